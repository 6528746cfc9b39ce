"""Reading and copying files that are mostly holes, as those of a Qdrant shard are."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path

_HOLE = bytes(1 << 16)
_NEXT_DATA = getattr(os, "SEEK_DATA", os.SEEK_SET)  # Windows cannot skip a hole


def blocks_of(path: Path | str) -> Iterator[bytes]:
    """A file's content. Holes are not read, as the system would fill its cache with their zeros."""
    with Path(path).open("rb", buffering=0) as content:
        while True:
            at = content.tell()
            try:
                data = content.seek(at, _NEXT_DATA)
            except OSError as error:
                if error.errno != errno.ENXIO:  # which says that only a hole is left
                    raise
                data = content.seek(0, os.SEEK_END)
            yield from (_HOLE[: data - start] for start in range(at, data, len(_HOLE)))
            if not (block := content.read(len(_HOLE))):
                return
            yield block


def copy_sparse(source: Path | str, target: Path | str) -> None:
    """Blocks of zeros become holes."""
    with Path(target).open("wb") as copy:
        for block in blocks_of(source):
            copy.seek(len(block), os.SEEK_CUR) if _HOLE.startswith(block) else copy.write(block)
        copy.truncate()
