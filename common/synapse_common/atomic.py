"""Writing a file all at once, or not at all."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from synapse_common.errors import WriteError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in a failure to write, which the system reports of a draft or of no file."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(path, error) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which replaces `path` only if the block finishes."""
    draft = path.with_name(f".{token_hex(4)}.{path.name}")
    try:
        with writing(path):
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def replace_files(*files: tuple[Path, bytes]) -> None:
    """Replace these in order, once all are on the disk. So a full disk changes none of them."""
    with ExitStack() as drafts:
        for path, content in reversed(files):
            drafts.enter_context(replacing(path)).write_bytes(content)
