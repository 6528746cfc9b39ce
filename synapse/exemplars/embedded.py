"""The index with no server: a Qdrant Edge shard, and a copy of it that readers map.

Edge admits one process at a time and scores one query at a time, so searches run on the copy.
Each version has a folder of its own, and `current.json` names the one in use.
"""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import orjson
from numpy.lib import format as npy

from synapse.errors import StoreError
from synapse.exemplars.catalog import Catalog
from synapse.exemplars.edge_writer import upsert_points
from synapse.exemplars.entries import Entry, fingerprint
from synapse.exemplars.search import MatrixSearch
from synapse.exemplars.store import FORMAT, VECTOR, Change
from synapse_common.atomic import replacing, writing
from synapse_common.checksums import is_damaged, is_sealed, seal
from synapse_common.errors import require_format
from synapse_common.messages import say
from synapse_common.subprocesses import write_in_subprocess

_SHARD = "shard"
_COPY = _LATENTS, _ENTRIES = "latents.npy", "entries.json"
_SHARD_CHANGED = "its Qdrant shard is changed or missing"


class _Version(NamedTuple):
    """What `current.json` holds."""

    format: int
    version: str  # its folder
    dimension: int | None
    fingerprint: str


class EmbeddedStore:
    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        self._folder = folder
        self._pointer = folder / "current.json"
        self._loading = threading.Lock()
        self._loaded: tuple[_Version, Catalog] | None = None

    def read(self) -> Catalog | None:
        with self._loading:
            while (current := self._current()) is not None:
                try:
                    return self._catalog(current)
                except (OSError, StoreError):
                    if self._current() == current:  # else a writer retired it just now
                        raise
            return None

    def write(self, change: Change) -> None:
        previous = self._current()
        version = self._folder / f"version-{uuid4().hex[:12]}"
        base = self._folder / previous.version if previous and change.base else None
        self._remove_unused_versions()  # a killed writer may hold the room that this needs
        try:
            with writing(self._folder):
                self._write_shard(version / _SHARD, base, change)
                _write_copy(version, change.entries, _merged_latents(base, change))
            current = _Version(FORMAT, version.name, change.dimension, fingerprint(change.entries))
            with replacing(self._pointer) as draft:
                draft.write_bytes(orjson.dumps(current._asdict()))
        finally:
            self._remove_unused_versions()

    def verify(self) -> bool:
        if (current := self._current()) is None:
            return True
        parts = [self._folder / current.version / name for name in (_SHARD, *_COPY)]
        damaged = [part.name for part in parts if is_damaged(part, thorough=True)]
        is_checked = all(map(is_sealed, parts))
        if self._current() != current:
            return self.verify()
        if _SHARD in damaged:
            raise self._damaged(_SHARD_CHANGED)
        if damaged:
            raise StoreError(
                f"The exemplar index in {self.location} is damaged ({', '.join(damaged)}: changed "
                "or missing). The next `synapse index` or `synapse decode` restores it."
            )
        return is_checked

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
            raise self._damaged(error) from error

    def _catalog(self, current: _Version) -> Catalog:
        if not any(is_damaged(self._folder / current.version / name) for name in _COPY):
            with suppress(EOFError, ValueError, TypeError):  # damage that has no checksum
                if not self._loaded or self._loaded[0] != current:
                    self._loaded = current, self._load(current)
                return self._loaded[1]
        self._restore_copy(current)
        self._loaded = current, self._load(current)
        return self._loaded[1]

    def _load(self, current: _Version) -> Catalog:
        version = self._folder / current.version
        latents = np.asarray(np.load(version / _LATENTS, mmap_mode="r"))
        entries = [Entry(*row) for row in orjson.loads((version / _ENTRIES).read_bytes())]
        search = MatrixSearch(
            latents, [row for row, e in enumerate(entries) if not e.latent_digest]
        )
        return Catalog(entries, current.dimension, current.fingerprint, search)

    def _write_shard(self, path: Path, base: Path | None, change: Change) -> None:
        """Work on a duplicate, so that a kill cannot harm the shard in use."""
        if base:
            self._duplicate_shard(base, path)
        else:
            path.mkdir(parents=True)
        size = change.dimension or 1
        points = change.points(lambda unit: unit.astype(np.float32).tobytes())
        write_in_subprocess(upsert_points, path, path, VECTOR, size, batches=points)
        seal(path)

    def _duplicate_shard(self, version: Path, duplicate: Path) -> None:
        if is_damaged(shard := version / _SHARD, thorough=True):
            raise self._damaged(_SHARD_CHANGED)
        duplicate.mkdir(parents=True)
        for path in sorted(shard.rglob("*")):  # `copytree` would go on after the disk is full
            target = duplicate / path.relative_to(shard)
            target.mkdir() if path.is_dir() else shutil.copyfile(path, target)

    def _restore_copy(self, current: _Version) -> None:
        """The shard is the record, so a copy that is lost or damaged can be made again."""
        from filelock import FileLock

        version = self._folder / current.version
        blank = np.zeros(current.dimension or 0, np.float32)
        latents = {}
        with writing(self._folder), FileLock(self._folder / "shard.lock"):
            with TemporaryDirectory(prefix="version-", dir=self._folder) as scratch:
                self._duplicate_shard(version, Path(scratch, _SHARD))  # Edge writes as it opens
                try:
                    for point in _scroll(Path(scratch, _SHARD)):
                        latent = point.vector.get(VECTOR, blank)
                        latents[Entry(**point.payload)] = np.asarray(latent, np.float32)
                except Exception as error:  # Edge has no error class of its own
                    raise self._damaged(error) from error
            entries = sorted(latents, key=lambda entry: entry.key)
            if fingerprint(entries) != current.fingerprint:
                raise self._damaged("trials are missing")
            _write_copy(version, entries, np.stack([latents[entry] for entry in entries]))
        say(f"Restored the damaged exemplar index in {self.location} from its Qdrant shard.")

    def _remove_unused_versions(self) -> None:
        in_use = self._current()
        for folder in self._folder.glob("version-*"):
            if in_use is None or folder.name != in_use.version:
                shutil.rmtree(folder, ignore_errors=True)

    def _damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"The exemplar index in {self.location} is damaged ({cause}). "
            "Delete that folder and run `synapse index` again."
        )


def _scroll(path: Path) -> Iterator[Any]:
    import qdrant_edge as edge

    with closing(edge.EdgeShard.load(str(path))) as shard:
        offset = None
        while True:
            request = edge.ScrollRequest(offset, 2048, with_payload=True, with_vector=True)
            points, offset = shard.scroll(request)
            yield from points
            if offset is None:
                return


def _merged_latents(base: Path | None, change: Change) -> np.ndarray:
    """The next version's latents (n, d), with a row of zeros for an entry that has none."""
    source = dict(change.written)
    if base and change.base:
        stored = np.asarray(np.load(base / _LATENTS, mmap_mode="r"))
        source.update(zip(change.base.entries, stored, strict=True))
    latents = np.zeros((len(change.entries), change.dimension or 0), np.float32)
    for row, entry in enumerate(change.entries):
        if entry.latent_digest:
            latents[row] = source[entry]
    return latents


def _write_copy(version: Path, entries: Sequence[Entry], latents: np.ndarray) -> None:
    with replacing(version / _LATENTS) as draft, draft.open("wb") as file:
        # `np.save` would not say why a write failed.
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(latents))
        file.write(latents.data)
    with replacing(version / _ENTRIES) as draft:
        draft.write_bytes(orjson.dumps(entries, default=tuple))
    for name in _COPY:
        seal(version / name)
