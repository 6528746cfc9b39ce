"""What was loaded from a file, loaded again when the file changes."""

from collections.abc import Callable
from pathlib import Path
from stat import S_ISREG
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Followed(Generic[T]):
    """Thread-safe. A file that has gone, or a pipe, leaves what was loaded in use."""

    def __init__(self, path: Path, load: Callable[[], T]) -> None:
        self._path, self._load = path, load
        self._loaded: tuple[object, T] | None = None
        self._lock = Lock()

    def current(self) -> T:
        with self._lock:
            # Checking again after a load catches a file that changed while it was being read.
            while self._loaded is None or self._stamp() not in (None, self._loaded[0]):
                self._loaded = self._stamp(), self._load()
            return self._loaded[1]

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        stamp = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return stamp if S_ISREG(found.st_mode) else None
