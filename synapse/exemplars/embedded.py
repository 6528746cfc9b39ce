"""The index with no server: a Qdrant Edge shard, and a copy of it that readers map.

Edge admits one process at a time and scores one query at a time, so searches run on the copy.
Each version has a folder of its own, and `current.json` names the one in use.
"""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import orjson
import qdrant_edge as edge

from synapse.errors import StoreError
from synapse.exemplars.catalog import Catalog
from synapse.exemplars.entries import Entry, fingerprint
from synapse.exemplars.search import MatrixSearch
from synapse.exemplars.store import FORMAT, VECTOR, Change
from synapse_graph.atomic import replacing
from synapse_graph.errors import require_format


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
                if self._loaded and self._loaded[0] == current:
                    return self._loaded[1]
                try:
                    self._loaded = current, self._load(current)
                except (FileNotFoundError, EOFError, ValueError, TypeError):
                    if self._current() == current:  # else a writer retired it just now
                        self._restore_copy(current)
                        self._loaded = current, self._load(current)
            return None

    def write(self, change: Change) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        previous = self._current()
        version = self._folder / f"version-{uuid4().hex[:12]}"
        base = self._folder / previous.version if previous and change.base else None
        try:
            self._write_shard(version / "shard", base, change)
            _write_copy(version, change.entries, _merged_latents(base, change))
            current = _Version(FORMAT, version.name, change.dimension, fingerprint(change.entries))
            with replacing(self._pointer) as draft:
                draft.write_bytes(orjson.dumps(current._asdict()))
        finally:
            in_use = self._current()
            for folder in self._folder.glob("version-*"):
                if in_use is None or folder.name != in_use.version:
                    shutil.rmtree(folder, ignore_errors=True)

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

    def _load(self, current: _Version) -> Catalog:
        version = self._folder / current.version
        latents = np.asarray(np.load(version / "latents.npy", mmap_mode="r"))
        entries = [Entry(*row) for row in orjson.loads((version / "entries.json").read_bytes())]
        search = MatrixSearch(
            latents, [row for row, e in enumerate(entries) if not e.latent_digest]
        )
        return Catalog(entries, current.dimension, current.fingerprint, search)

    def _write_shard(self, path: Path, base: Path | None, change: Change) -> None:
        """Work on a duplicate, so that a kill cannot harm the shard in use."""
        size = change.dimension or 1
        config = edge.EdgeConfig(
            {VECTOR: edge.EdgeVectorParams(size, edge.Distance.Cosine, on_disk=True)},
            wal_enabled=False,
        )
        if base:
            shutil.copytree(base / "shard", path)
        else:
            path.mkdir(parents=True)
        try:
            with closing(edge.EdgeShard.load(str(path), config)) as shard:
                for points in change.points():
                    batch = [edge.Point(*point) for point in points]
                    shard.update(edge.UpdateOperation.upsert_points(batch))
                shard.flush()
        except Exception as error:  # Edge has no error class of its own
            raise StoreError(
                f"Qdrant Edge could not write in {self.location} ({error}). The index is unchanged."
            ) from error

    def _restore_copy(self, current: _Version) -> None:
        """The shard is the record, so a copy that is lost or cut short can be made again."""
        from filelock import FileLock

        version = self._folder / current.version
        blank = np.zeros(current.dimension or 0, np.float32)
        latents = {}
        with FileLock(self._folder / "shard.lock"):
            try:
                for point in _scroll(version / "shard"):
                    latent = point.vector.get(VECTOR, blank)
                    latents[Entry(**point.payload)] = np.asarray(latent, np.float32)
            except Exception as error:
                raise self._damaged(error) from error
        entries = sorted(latents, key=lambda entry: entry.key)
        if fingerprint(entries) != current.fingerprint:
            raise self._damaged("trials are missing")
        _write_copy(version, entries, np.stack([latents[entry] for entry in entries]))

    def _damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"The exemplar index in {self.location} is damaged ({cause}). "
            "Delete that folder and run `synapse index` again."
        )


def _scroll(path: Path) -> Iterator[Any]:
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
        stored = np.asarray(np.load(base / "latents.npy", mmap_mode="r"))
        source.update(zip(change.base.entries, stored, strict=True))
    latents = np.zeros((len(change.entries), change.dimension or 0), np.float32)
    for row, entry in enumerate(change.entries):
        if entry.latent_digest:
            latents[row] = source[entry]
    return latents


def _write_copy(version: Path, entries: Sequence[Entry], latents: np.ndarray) -> None:
    with replacing(version / "latents.npy") as draft:
        np.save(draft, latents)
    with replacing(version / "entries.json") as draft:
        draft.write_bytes(orjson.dumps(entries, default=tuple))
