"""Telling what a file holds, and reading its rows in whichever format they come."""

import io
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from synapse_common.errors import InputError
from synapse_common.parquet import parquet_rows
from synapse_common.tables import json_items, json_lines, table_rows
from synapse_common.workbooks import workbook_rows

Format = Literal[
    "zip", "npy", "pickle", "safetensors", "matlab", "json matrix",
    "workbook", "parquet", "conceptnet", "json array", "json", "text",
]  # fmt: skip
Rows = Iterable[tuple[int, Mapping[str, Any]]]
Cells = Iterable[tuple[int, Sequence[Any]]]

#: Those that hold arrays, and no rows.
ARRAY_FORMATS: tuple[Format, ...] = get_args(Format)[:6]

_TEXT = rb"(\xef\xbb\xbf)?\s*"
_SIGNATURES: dict[Format, bytes] = {
    "workbook": rb"(?s)PK\x03\x04.{26}(\[Content_Types\]\.xml|_rels/|docProps/|xl/)",
    "zip": rb"PK\x03\x04",  # NPZ, and torch's files
    "npy": rb"\x93NUMPY",
    "safetensors": rb"(?s).{4}\x00{4}\{",
    "pickle": rb"\x80[\x02-\x05]",  # and torch's files before 1.6
    "matlab": rb"MATLAB \d\.\d MAT-file",
    "parquet": rb"PAR1",
    "conceptnet": _TEXT + rb"/a/\[[^\t\n]*\t",
    "json matrix": _TEXT + rb"\[\s*\[\s*[-\d\[]",
    "json array": _TEXT + rb"""\[\s*[{"\]]""",
    "json": _TEXT + rb"""\{\s*["'}]""",  # JSON Lines
}
_UNITS: dict[Format, str] = {"parquet": "row", "workbook": "row", "json array": "item"}


def format_of(stream: io.BufferedReader, path: Path | str) -> Format:
    """By the first bytes of an open file, which stay unread. Broken JSON Lines go by their name."""
    start = stream.peek(4096)
    found = (name for name, signature in _SIGNATURES.items() if re.match(signature, start))
    return next(found, "json" if suffix_of(path) == ".jsonl" else "text")


def is_npz(stream: io.BufferedReader) -> bool:
    """Which kind of "zip" an open file is, by the name of its first member."""
    return bool(re.match(rb"(?s)PK\x03\x04.{26}[^/]{1,200}?\.npy", stream.peek(4096)))


def unit_of(found: Format) -> str:
    """What the numbers of `read_rows` count."""
    return _UNITS.get(found, "line")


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
    """Each row's number and fields, from JSON, Parquet, a workbook or a table (see `table_rows`).

    `gather` turns the column names and cells of the last three into fields.
    """
    match found := format_of(stream, path):
        case "json":
            return json_lines(stream, path)
        case "parquet":
            return gather(*parquet_rows(stream, path))
        case "json array":
            return json_items(stream, path)
        case "workbook":
            return gather(*workbook_rows(stream, path, known_columns))
    if found in ARRAY_FORMATS:
        raise InputError(f"{path} holds arrays, where a table is needed. Give CSV or JSON.")
    return gather(*table_rows(stream, path, known_columns))
