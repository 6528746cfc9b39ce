"""How much of a file is held in memory at once. A small gzip file can unzip to gigabytes."""

import io
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, AnyStr

from synapse_common.errors import InputError

MAX_LINE_LENGTH = 1 << 25  # raw EEG of 128 x 10,000 values, in full precision, fits a JSON line
MAX_UNZIPPED_BYTES = 1 << 27
MAX_UNZIPPED_RATIO = 20  # lets a larger file through if it unzips as real data does


def limited_lines(stream: IO[AnyStr], path: Path | str) -> Iterator[AnyStr]:
    """The lines of an open file. One that is too long is refused before it is read whole."""
    read_line = partial(stream.readline, MAX_LINE_LENGTH + 1)
    for number, line in enumerate(iter(read_line, stream.read(0)), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise line_too_long(f"{path}, line {number}")
        yield line


def line_too_long(where: Path | str) -> InputError:
    return InputError(
        f"{where}: a line is over the limit of {MAX_LINE_LENGTH:,} characters. "
        "Check that this is the right file, and save long arrays as NPZ."
    )


def read_whole(stream: io.BufferedReader) -> io.BytesIO:
    """All that is left of a file from `open_bytes`, in memory."""
    if (zipped := getattr(stream, "fileobj", None)) is None:
        return io.BytesIO(stream.read())
    limit = max(MAX_UNZIPPED_BYTES, MAX_UNZIPPED_RATIO * os.fstat(zipped.fileno()).st_size)
    content = io.BytesIO()
    while block := stream.read(1 << 20):
        if content.tell() + len(block) > limit:
            raise InputError(
                f"{zipped.name} unzips to more than {limit >> 20:,} MiB, the limit for a gzip file "
                "of its size that is read whole. If it is the right file, unzip it first."
            )
        content.write(block)
    content.seek(0)
    return content
