"""Results written as they arrive, so that the same command resumes after any stop."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import orjson
from filelock import FileLock, Timeout

from synapse.errors import InputError, SynapseError
from synapse_common.errors import require_format
from synapse_common.outputs import in_the_way
from synapse_common.progress import progress

Result = TypeVar("Result", bound=Mapping[str, Any])

FORMAT = 1
_ROOM_A_RESULT = 1024  # bytes claimed on disk before a call is sent
_MOST_IN_FLIGHT = 256
_START = b'{"synapse_journal":'


def difference(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """How the identity `wanted` first departs from the `saved` one, in words.

    A setting that is newer than the saved run cannot differ from it, except through the prompts.
    """
    if wanted and not saved.keys() & wanted.keys():
        return "another command"
    for name, new in orjson.loads(orjson.dumps(wanted)).items():
        if (old := saved.get(name, new)) != new:
            is_digest = re.fullmatch("[0-9a-f]{16,}", str(new))
            return f"other {name}" if is_digest else f"{name} {old!r}, not {new!r}"
    return None


class Journal(Generic[Result]):
    """A file of numbered results, held by one process at a time. Use it in a `with` block.

    `identity` names all that decides the results: settings, and a fingerprint of the input. A
    journal with another identity is refused, or begun anew if `overwrite` is set. A result with
    a true `error` is a failure, and is tried again.

    The first line is a header, and each later one is ``[number, result]``. Blank lines at the end
    are room claimed for the calls in flight, so that a full disk loses none of them.
    """

    def __init__(self, path: Path, identity: Mapping[str, Any], *, overwrite: bool = False) -> None:
        self.path = path
        self.results: dict[int, Result] = {}
        self._identity = identity
        self._overwrite = overwrite
        self._end = self._size = 0  # of the results, and of the room after them
        self._synced = time.monotonic()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.path.with_name(f".{self.path.name}.lock"), 0))
            except Timeout:
                raise SynapseError(
                    f"Another command is writing {self.path}. Wait for it, or name another output."
                ) from None
            self._load()
            stack.callback(self._remove_if_empty)
            self.path.touch()
            self._file = stack.enter_context(self.path.open("r+b", buffering=0))
            self._file.truncate(self._end)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def complete(
        self,
        numbers: Iterable[int],
        work: Callable[[Iterator[int]], Iterable[tuple[int, Result]]],
        description: str,
    ) -> list[Result]:
        """The result for each of `numbers`, from the journal where it has succeeded before.

        `work` gets the other numbers, lazily, and yields ``(position among them, result)``.
        """
        numbers = list(numbers)
        # Failures go last, so that a few hopeless ones cannot keep the rest from being tried.
        todo = sorted((n for n in numbers if not self.has(n)), key=lambda n: n in self.results)
        answered = 0

        def with_room() -> Iterator[int]:
            for taken, number in enumerate(todo, 1):
                self._claim(min(taken - answered, _MOST_IN_FLIGHT) * _ROOM_A_RESULT)
                yield number

        if todo:
            if not self._end:
                self._append({"synapse_journal": FORMAT, "identity": self._identity})
            bar: Any = progress(description, total=len(numbers), initial=len(numbers) - len(todo))
            with bar:
                for position, result in work(with_room()):
                    self._append([todo[position], result])
                    self.results[todo[position]] = result
                    answered += 1
                    bar.update()
            os.fsync(self._file.fileno())
        return [self.results[number] for number in numbers]

    def has(self, number: int) -> bool:
        """Whether result `number` is here and is no failure."""
        return number in self.results and not self.results[number].get("error")

    def discard(self) -> None:
        """Have the file removed on leaving, once its results are safe elsewhere."""
        self.results.clear()

    def _load(self) -> None:
        content = self.path.read_bytes().rstrip() if self.path.exists() else b""
        # A kill can cut the header short, and a power cut can leave zeros.
        if not _START.startswith(content.rstrip(b"\0")[: len(_START)]):
            raise in_the_way(self.path)
        entries = []
        for line in content.splitlines():
            with suppress(orjson.JSONDecodeError):  # torn by a kill; its call is made again
                entries.append(orjson.loads(line))
        if len(entries) < 2:
            return
        header, *rest = entries
        if not (isinstance(header, dict) and "synapse_journal" in header):
            raise InputError(f"{self.path} is damaged. Delete it to start again.")
        require_format(str(self.path), header["synapse_journal"], FORMAT)
        results = dict(rest)
        if not (other := difference(header["identity"], self._identity)):
            self.results, self._end, self._size = results, len(content), len(content)
        elif not self._overwrite and not all(result.get("error") for result in results.values()):
            raise InputError(
                f"{self.path} holds an unfinished run made with {other}. Resume it as it was "
                "begun, name another output, or pass --overwrite to drop it."
            )

    def _claim(self, room: int) -> None:
        if (missing := self._end + room - self._size) > 0:
            self._write(self._size, b"\n" * missing)

    def _append(self, entry: Any) -> None:
        line = b"\n" * bool(self._end) + orjson.dumps(entry)
        self._write(self._end, line)
        self._end += len(line)
        if time.monotonic() - self._synced > 1:  # against a power cut; a kill needs no sync
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def _write(self, offset: int, data: bytes) -> None:
        self._file.seek(offset)
        try:
            while data:
                data = data[self._file.write(data) :]
                self._size = max(self._size, self._file.tell())
        except OSError as error:
            raise SynapseError(
                f"Cannot write {self.path}: {error.strerror}. Make room, then run the same command."
            ) from error

    def _remove_if_empty(self) -> None:
        if not self.results:
            self.path.unlink(missing_ok=True)
