"""The index with no server: a Qdrant Edge shard.

Each version has a folder of its own, which never changes, and `current.json` names the one in use.
"""

import shutil
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple
from uuid import NAMESPACE_OID, uuid4, uuid5

import numpy as np
import orjson

from synapse.errors import StoreError
from synapse.exemplars.catalog import Catalog
from synapse.exemplars.edge_writer import write_shard
from synapse.exemplars.entries import Entry, fingerprint
from synapse.exemplars.search import PointId
from synapse.exemplars.shard import Shard, damaged
from synapse.exemplars.store import FORMAT, VECTOR, Change
from synapse_common.atomic import replacing, writing
from synapse_common.checksums import is_damaged, is_sealed, seal
from synapse_common.errors import require_format
from synapse_common.subprocesses import write_in_subprocess

_SHARD = "shard"
_ENTRIES = "entries.json"  # the shard's payloads, which load faster from here


class _Version(NamedTuple):
    """What `current.json` holds."""

    format: int
    version: str  # its folder
    dimension: int | None
    fingerprint: str


class EmbeddedStore:
    locked = nullcontext  # no other home writes here

    def __init__(self, folder: Path, exact: bool) -> None:
        self.location = str(folder)
        self._folder, self._exact = folder, exact
        self._pointer = folder / "current.json"
        self._loading = threading.Lock()
        self._loaded: tuple[_Version, Shard, Catalog] | None = None

    def read(self) -> Catalog | None:
        with self._loading:
            while (current := self._current()) is not None:
                if self._loaded and self._loaded[0] == current and self._loaded[1].is_unchanged():
                    return self._loaded[2]
                try:
                    self._loaded = current, *self._open(current)
                except (OSError, StoreError):
                    if self._current() == current:  # else a writer retired it just now
                        raise
            return None

    def write(self, change: Change) -> None:
        if change.base and (previous := self._current()):
            self._require_sound(previous, thorough=True)
        version = self._folder / f"version-{uuid4().hex[:12]}"
        self._remove_unused_versions()  # a killed writer may hold the room that this needs
        try:
            with writing(self._folder):
                (shard := version / _SHARD).mkdir(parents=True)
                points = change.points(change.entries, 0, np.ndarray.tobytes)
                sizes = change.dimension or 1, len(change.entries)
                write_in_subprocess(write_shard, shard, shard, VECTOR, *sizes, batches=points)
                seal(shard)
                _write_entries(version / _ENTRIES, change.entries)
            current = _Version(FORMAT, version.name, change.dimension, fingerprint(change.entries))
            with replacing(self._pointer) as draft:
                draft.write_bytes(orjson.dumps(current._asdict()))
        finally:
            self._remove_unused_versions()

    def verify(self) -> bool:
        if (current := self._current()) is None:
            return True
        version = self._folder / current.version
        try:
            self._require_sound(current, thorough=True)
            if is_damaged(version / _ENTRIES, thorough=True):
                raise StoreError(
                    f"The exemplar index in {self.location} is damaged ({_ENTRIES}: changed or "
                    "missing). The next `synapse index` or `synapse decode` restores it."
                )
        except StoreError:
            if self._current() == current:
                raise
        is_checked = is_sealed(version / _SHARD)
        return is_checked if self._current() == current else self.verify()

    def close(self) -> None:
        self._loaded = None

    def _current(self) -> _Version | None:
        try:
            current = orjson.loads(self._pointer.read_bytes())
            require_format(f"The exemplar index in {self.location}", current["format"], FORMAT)
            return _Version(**current)
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(self._folder, error) from error

    def _open(self, current: _Version) -> tuple[Shard, Catalog]:
        """Older formats open as they are, and the next write brings them up to date."""
        self._require_sound(current)
        version = self._folder / current.version
        shard, entries = Shard(version / _SHARD, self._exact), _read_entries(version / _ENTRIES)
        if len(entries) != len(shard) or not entries:
            payloads = Shard(version / _SHARD, with_payloads=True).payloads()
            entries = sorted((Entry(**fields) for fields in payloads), key=lambda entry: entry.key)
            if fingerprint(entries) != current.fingerprint:
                raise damaged(self._folder, "trials are missing")
            with suppress(OSError):  # the store may be read-only
                _write_entries(version / _ENTRIES, entries)
        ids: Sequence[PointId] = range(len(entries))
        if current.format < 3:
            ids = [uuid5(NAMESPACE_OID, ascii(entry.key)) for entry in entries]
        return shard, Catalog(entries, current.dimension, current.fingerprint, shard, ids)

    def _require_sound(self, current: _Version, thorough: bool = False) -> None:
        if is_damaged(self._folder / current.version / _SHARD, thorough=thorough):
            raise damaged(self._folder, "its Qdrant shard is changed or missing")

    def _remove_unused_versions(self) -> None:
        in_use = self._current()
        for folder in self._folder.glob("version-*"):
            if in_use is None or folder.name != in_use.version:
                shutil.rmtree(folder, ignore_errors=True)


def _read_entries(path: Path) -> list[Entry]:
    """Nothing, if the file is damaged."""
    with suppress(ValueError, TypeError):  # damage that has no checksum
        if not is_damaged(path):
            return [Entry(*row) for row in orjson.loads(path.read_bytes())]
    return []


def _write_entries(path: Path, entries: Sequence[Entry]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(orjson.dumps(entries, default=tuple))
    seal(path)
