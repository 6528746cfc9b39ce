"""An Excel workbook's table, by the same rules as a CSV file's."""

import csv
import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from synapse_common.arrays import require_unpackable
from synapse_common.errors import InputError, SynapseError, needs_extra
from synapse_common.tables import NoHeaderError, seekable, table_rows


def workbook_rows(
    stream: io.BufferedReader, path: Path | str, known_columns: Collection[str]
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """`table_rows` of the one sheet that has any of the `known_columns`."""
    tables = {}
    for title, text in sheet_texts(stream, path).items():
        with suppress(NoHeaderError):
            tables[title] = table_rows(io.BufferedReader(io.BytesIO(text)), path, known_columns)
    if not tables:
        raise InputError(f"{path} has no header row with any of: {', '.join(known_columns)}.")
    if len(tables) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {', '.join(tables)}. "
            "Save the one that you mean as a file of its own."
        )
    return tables.popitem()[1]


def sheet_texts(stream: io.BufferedReader, path: Path | str) -> dict[str, bytes]:
    """Each visible sheet as CSV. A formula gives the value that was saved with it."""
    with needs_extra("files"):
        import openpyxl

    file = seekable(stream)
    try:
        packed = file.seek(0, io.SEEK_END)
        require_unpackable(sum(m.file_size for m in zipfile.ZipFile(file).infolist()), packed, path)
        with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _as_csv(sheet, packed, path) for sheet in shown}
    except SynapseError:
        raise
    except Exception as error:  # a damaged file can raise anything
        raise InputError(f"{path} is a truncated or damaged workbook. Save it again.") from error


def _as_csv(sheet: Any, packed: int, path: Path | str) -> bytes:
    sheet.reset_dimensions()  # some programs state them wrongly
    writer = csv.writer(text := io.StringIO())
    for row in sheet.iter_rows(values_only=True):
        writer.writerow(row)
        if row:  # a text is stored once, however many cells show it
            require_unpackable(text.tell(), packed, path)
    return text.getvalue().encode()
