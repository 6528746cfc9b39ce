"""Noticing that a store's files have changed since they were written.

`seal` records a checksum of a file or folder beside it, with a stamp of its files' sizes, times and
inodes. Any write changes the stamp, so a reader hashes the content again only when it differs.
"""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_hexdigest

from synapse_common.atomic import replacing
from synapse_common.sparse import blocks_of

_NO_STAMP = "-"


class _Stamp(NamedTuple):
    digest: str
    changed_ns: int


def seal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.checksum")


def seal(path: Path) -> None:
    """Record a file or folder that is in its place and will not be written again."""
    _record(path, _checksum(path), _stamp(path).digest)


def is_sealed(path: Path) -> bool:
    """False for what version 0.1.0 wrote, whose damage cannot be told."""
    return seal_path(path).exists()


def is_damaged(path: Path, *, thorough: bool = False) -> bool:
    """Whether `path` is missing or differs from its seal.

    `thorough` hashes it whatever its stamp, and so finds what a failing disk has changed.
    """
    try:
        stamp = _stamp(path)
        if not thorough:
            return _differs_once(path, stamp)
        _differs_once.cache_clear()
        return _differs(path, stamp, trust_stamp=False)
    except FileNotFoundError:
        return True


@lru_cache(maxsize=64)
def _differs_once(path: Path, stamp: _Stamp) -> bool:
    return _differs(path, stamp, trust_stamp=True)


def _differs(path: Path, stamp: _Stamp, trust_stamp: bool) -> bool:
    if not is_sealed(path):
        return False
    record = seal_path(path)
    checksum, _, stamped = record.read_text("ascii", "replace").strip().partition(" ")
    # A write within the clock tick of the seal would have left the stamp as it was.
    is_current = stamped == stamp.digest and stamp.changed_ns < record.stat().st_mtime_ns
    if is_current and trust_stamp:
        return False
    differs = _checksum(path) != checksum
    if differs == is_current:  # a sound copy gets its own stamp, and a rotten file loses it
        with suppress(OSError):  # the store may be read-only
            _record(path, checksum, _NO_STAMP if differs else stamp.digest)
    return differs


def _record(path: Path, checksum: str, stamp: str) -> None:
    with replacing(seal_path(path)) as draft:
        draft.write_text(f"{checksum} {stamp}\n", "ascii", "replace")


def _stamp(path: Path) -> _Stamp:
    stats = [file.stat() for file in _files(path)]
    fields = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]
    changed = max((s.st_ctime_ns for s in stats), default=0)
    return _Stamp(xxh3_64_hexdigest(repr(fields).encode()), changed)


def _checksum(path: Path) -> str:
    digest = xxh3_64()
    for file in _files(path):
        digest.update(os.fsencode(f"{file.relative_to(path).as_posix()} {file.stat().st_size}"))
        for block in blocks_of(file):
            digest.update(block)
    return digest.hexdigest()


def _files(path: Path) -> list[Path]:
    """Hidden files are left out, as file managers add their own."""
    return sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]
