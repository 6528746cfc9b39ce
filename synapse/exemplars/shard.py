"""Searching a Qdrant Edge shard without writing to it."""

import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import qdrant_edge as edge

from synapse.errors import StoreError
from synapse.exemplars.search import PointId, Request
from synapse.exemplars.store import VECTOR
from synapse_common.atomic import writing
from synapse_common.sparse import copy_sparse
from synapse_common.subprocesses import raise_if_full

_VECTOR_FILES = "matrix.dat", "quantized.data", "chunk_"


class Shard:
    """Edge rewrites small files as it opens a shard, so it gets copies, and links to the rest.

    The store is then never written: any number of processes can open it, on any kind of disk.
    """

    def __init__(self, path: Path, exact: bool = True, with_payloads: bool = False) -> None:
        self._index = path.parents[1]
        self._mapped = [f for f in path.rglob("*") if f.name.startswith(_VECTOR_FILES)]
        self.is_rough = not exact and any(f.name == "quantized.data" for f in self._mapped)
        self._stamp = self._current_stamp()
        with ExitStack() as opened:
            scratch = TemporaryDirectory(prefix="synapse-", ignore_cleanup_errors=True)
            with writing((view := Path(opened.enter_context(scratch))).parent):
                _mirror(path.absolute(), view, with_payloads)
                with self._explained(view):
                    self._edge = opened.enter_context(closing(edge.EdgeShard.load(str(view))))
            _detach(view)
            weakref.finalize(self, opened.pop_all().close)

    def __len__(self) -> int:
        return self._edge.info().points_count

    def is_unchanged(self) -> bool:
        """Whether the files that Edge has mapped are as they were, and no fork lost its threads."""
        with suppress(FileNotFoundError):
            return self._current_stamp() == self._stamp
        return False

    def search(self, requests: Sequence[Request], limit: int, exact: bool) -> list[list[Any]]:
        rescored = edge.QuantizationSearchParams(ignore=exact, rescore=True)
        queries = [
            edge.QueryRequest(
                limit,
                query=edge.Query.Nearest(unit, VECTOR),
                filter=edge.Filter(must_not=[edge.HasIdCondition({*hidden})]) if hidden else None,
                params=edge.SearchParams(exact=exact, quantization=rescored),
            )
            for unit, hidden in requests
        ]
        with self._explained():
            return self._edge.query_batch(edge.QueryBatchRequest(queries))

    def latents(self, ids: Sequence[PointId]) -> list[np.ndarray]:
        with self._explained():
            points: list[Any] = self._edge.retrieve([*ids], with_payload=False, with_vector=True)
            vectors = {point.id: point.vector[VECTOR] for point in points}
        return [np.array(vectors[point], np.float32) for point in ids]

    def payloads(self) -> list[dict[str, Any]]:
        points, _ = self._edge.scroll(edge.ScrollRequest(limit=len(self) + 1, with_payload=True))
        return [point.payload or {} for point in points]

    def _current_stamp(self) -> object:
        return os.getpid(), [(s.st_size, s.st_mtime_ns) for s in map(os.stat, self._mapped)]

    @contextmanager
    def _explained(self, view: Path | None = None) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # Edge has no error class, and its panic is no `Exception`
            if view:
                raise_if_full(view, str(error))
            raise damaged(self._index, " ".join(str(error).split())[:200]) from error


def damaged(index: Path, cause: object) -> StoreError:
    return StoreError(
        f"The exemplar index in {index} is damaged ({cause}). "
        "Delete that folder and run `synapse index` again."
    )


def _mirror(folder: Path, view: Path, with_payloads: bool) -> None:
    for source in folder.glob("[!.]*"):
        target = view / source.name
        # Only older formats have many chunks. Edge writes their count again, unchanged.
        is_chunks = (source / "chunk_1.mmap").exists() and os.access(source, os.W_OK)
        if sys.platform != "win32" and (is_chunks or source.name in _VECTOR_FILES):
            target.symlink_to(source)
        elif source.is_dir():
            target.mkdir()
            _mirror(source, target, with_payloads)
        elif with_payloads or not source.name.startswith("page_"):
            copy_sparse(source, target)
        else:
            target.touch()
            os.truncate(target, source.stat().st_size)


def _detach(view: Path) -> None:
    """Edge maps vectors with no read-ahead, and on closing evicts them from the system's cache.

    So read ahead for it, and leave empty files under the names by which it would evict.
    """
    for link in [file for file in view.rglob("*") if file.is_symlink()]:
        if link.name == "quantized.data":
            with link.open("rb") as content:
                while content.read(1 << 20):
                    pass
        names = [*link.iterdir()] if link.is_dir() else [link]
        link.unlink()
        for name in names:
            name.parent.mkdir(exist_ok=True)
            name.touch()
