"""Copying files that are mostly holes, as those of a Qdrant shard are."""

import errno
import os
from pathlib import Path

_HOLE = bytes(1 << 16)
_NEXT_DATA = getattr(os, "SEEK_DATA", os.SEEK_SET)  # Windows cannot skip a hole


def copy_sparse(source: Path | str, target: Path | str) -> None:
    """Blocks of zeros become holes, and holes are not read."""
    with Path(source).open("rb", buffering=0) as content, Path(target).open("wb") as copy:
        size = copy.truncate(content.seek(0, os.SEEK_END))
        at = 0
        while at < size:
            try:
                copy.seek(content.seek(at, _NEXT_DATA))
            except OSError as error:
                if error.errno == errno.ENXIO:  # only a hole is left
                    return
                raise
            if (block := content.read(len(_HOLE))) != _HOLE:
                copy.write(block)
            at = content.tell() if block else size
