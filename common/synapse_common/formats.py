"""Telling what a file holds, and reading its rows in whichever format they come."""

import io
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from synapse_common.errors import InputError
from synapse_common.parquet import parquet_rows
from synapse_common.tables import json_lines, table_rows

Format = Literal["zip", "npy", "parquet", "conceptnet", "json", "text"]
Rows = Iterable[tuple[int, Mapping[str, Any]]]
Cells = Iterable[tuple[int, Sequence[Any]]]

_SIGNATURES: dict[Format, bytes] = {
    "zip": rb"PK\x03\x04",  # NPZ, torch's files and workbooks
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1",
    "conceptnet": rb"(\xef\xbb\xbf)?\s*/a/\[[^\t\n]*\t",
    "json": rb"""(\xef\xbb\xbf)?\s*(\{\s*["'}]|\[\s*[{"])""",
}


def format_of(stream: io.BufferedReader, path: Path | str) -> Format:
    """By the first bytes of an open file, which stay unread. Broken JSON Lines go by their name."""
    start = stream.peek(4096)
    found = (name for name, signature in _SIGNATURES.items() if re.match(signature, start))
    return next(found, "json" if suffix_of(path) == ".jsonl" else "text")


def suffix_of(path: Path | str) -> str:
    """In lower case, and beneath any ``.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _by_name(names: list[str], rows: Cells) -> Rows:
    return ((number, dict(zip(names, cells, strict=True))) for number, cells in rows)


def read_rows(
    stream: io.BufferedReader,
    path: Path | str,
    known_columns: Collection[str],
    gather: Callable[[list[str], Cells], Rows] = _by_name,
) -> Rows:
    """Each row's number and fields, from JSON Lines, Parquet or a table (see `table_rows`).

    `gather` turns the column names and cells of the last two into fields.
    """
    match format_of(stream, path):
        case "json":
            return json_lines(stream, path)
        case "parquet":
            return gather(*parquet_rows(stream, path))
        case "zip" | "npy":
            raise InputError(f"{path} holds arrays or a workbook. Save a sheet as CSV UTF-8.")
    return gather(*table_rows(stream, path, known_columns))
