"""Standard output and error for a command: UTF-8, and no control codes but our own."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from synapse_common.messages import without_controls

# A progress bar begins each write by going back to the start of its line, or up to it.
_BAR_MOVE = re.compile(r"\r|(\x1b\[A)+\Z")


class _Guarded:
    """Whatever is printed, and by whichever library, a user's text in it stays text."""

    def __init__(self, stream: TextIO, has_bars: bool) -> None:
        self.unguarded, self._has_bars = stream, has_bars

    def write(self, text: str) -> int:
        move = found[0] if self._has_bars and (found := _BAR_MOVE.match(text)) else ""
        self.unguarded.write(move + without_controls(text[len(move) :]))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Code that prints colours, and escapes users' text itself, takes `sys.stdout.unguarded`."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    out: Any = _Guarded(sys.stdout, has_bars=False)
    err: Any = _Guarded(sys.stderr, has_bars=True)
    with redirect_stdout(out), redirect_stderr(err):
        yield
