"""Tables and JSON Lines as people save them, gzipped or not."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import orjson

from synapse_common.errors import InputError
from synapse_common.limits import limited_lines, read_whole

if TYPE_CHECKING:
    import polars as pl

Naming = Callable[[list[str]], list[str]]

MAX_TITLE_LINES = 50
MAX_CELL_CHARACTERS = 1 << 24
_MAX_TITLE_LENGTH = 1 << 18
_NO_SEPARATOR = "\x1f"  # a table of one column keeps its commas


class NoHeaderError(InputError):
    """No line near the top of a file names a column that is wanted."""


def name_key(name: str) -> str:
    """What spellings of a name share: ``True Label``, ``trueLabel`` and ``true_label``."""
    return re.sub(r"[\s_-]", "", name).lower()


@contextmanager
def open_bytes(path: Path | str) -> Iterator[io.BufferedReader]:
    """The content of a plain or gzipped file. A failure to read it becomes an `InputError`."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    with file:
        try:
            if file.peek().startswith(b"\x1f\x8b"):
                with _unzipped(file, path) as content:
                    yield content
            else:
                yield file
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path} is not UTF-8 text. If it is a table, save it as CSV UTF-8."
            ) from error


@contextmanager
def _unzipped(file: io.BufferedReader, path: Path | str) -> Iterator[io.BufferedReader]:
    from isal import igzip, isal_zlib

    try:
        with igzip.open(file) as content:  # type: ignore[no-untyped-call]
            yield cast(io.BufferedReader, content)
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{path} is a truncated or damaged gzip file. Copy it again.") from error


def seekable(stream: io.BufferedReader) -> BinaryIO:
    """`stream` if it is a plain file, else its content in memory. Parquet and NPZ jump about."""
    plain = isinstance(stream, io.BufferedReader) and stream.seekable()
    return stream if plain else read_whole(stream)


def json_lines(stream: io.BufferedReader, path: Path | str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Blank lines are passed over."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        for number, line in enumerate(limited_lines(text, path), 1):
            if line.isspace():
                continue
            try:
                value = _parse_json(line)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{path}, line {number}: not valid JSON ({getattr(error, 'msg', error)}). "
                    "JSON Lines has one whole object on each line."
                ) from None
            if not isinstance(value, dict):
                raise InputError(
                    f"{path}, line {number}: not an object. Each line must be one {{...}}."
                )
            yield number, value


def read_json(file: BinaryIO, path: Path | str) -> Any:
    """The one value of a `seekable` file."""
    try:
        return _parse_json(file.read().decode("utf-8-sig"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON ({error}). Check that it is whole, and holds one array."
        ) from None


def json_items(stream: io.BufferedReader, path: Path | str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a JSON array, and its number."""
    for number, value in enumerate(read_json(seekable(stream), path), 1):
        if not isinstance(value, dict):
            raise InputError(f"{path}, item {number}: not an object. Each must be one {{...}}.")
        yield number, value


def _parse_json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return json.loads(text)  # Python writes NaN, which strict JSON lacks


def table_rows(
    stream: io.BufferedReader,
    path: Path | str,
    known_columns: Collection[str],
    naming: Naming | None = None,
    header_line: str | None = None,
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The column names, and each row's line number and raw cells, one for each name.

    The header is the line near the top that names the most `known_columns`, and it decides the
    separator. Known columns get the spelling given; a column without a name is called ``""``.
    `naming` gives the names for the header's cells instead. `header_line` is for a file that
    has none.
    """
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    text = io.TextIOWrapper(stream, encoding="utf-8-sig")
    lines = limited_lines(text, path)
    top = [header_line] if header_line else list(_top_lines(lines))
    known = {name_key(name): name for name in known_columns}
    skipped, separator = _find_header(top, path, known)
    header = _split(top[skipped], separator)
    while not header[-1].strip():
        header.pop()
    names = naming(header) if naming else [known.get(name_key(c), c.strip()) for c in header]
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"{path} has two columns named {name}. Remove or rename one.")

    def rows() -> Iterator[tuple[int, list[str]]]:
        body = chain(top[skipped + 1 :], lines)
        reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
        number = first = 1 if header_line else skipped + 2
        width = len(names)
        try:
            for cells in reader:
                if len(cells) != width:
                    if "".join(cells[width:]).strip():
                        raise InputError(
                            f"{path}, line {number}: {len(cells)} cells under {width} column "
                            f"names. Put double quotes round a value that holds {separator!r}."
                        )
                    cells = (cells + [""] * width)[:width]
                is_header = cells[: len(header)] == header and width > 1  # of a joined file
                if "".join(cells).strip() and not is_header:
                    yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{path}, line {number}: a cell does not end where it should ({error}). "
                'Put the whole cell in double quotes, and write a quote inside it as "".'
            ) from None
        finally:
            text.close()

    return names, rows()


def _top_lines(lines: Iterator[str]) -> Iterator[str]:
    """The lines that may be the header. A very long one is no title, so none lies below it."""
    for line in islice(lines, MAX_TITLE_LINES + 1):
        yield line
        if len(line) > _MAX_TITLE_LENGTH:
            return


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _find_header(top: list[str], path: Path | str, known: dict[str, str]) -> tuple[int, str]:
    """How many lines stand above the header, and the separator."""
    best, header = (0, 0, 0), None
    for skipped, line in enumerate(top):
        for separator in (_NO_SEPARATOR, "\t", ",", ";", "|", " "):
            keys = {name_key(cell) for cell in _split(line[:10_000], separator)} - {""}
            if separator == " " and not keys <= known.keys():
                continue  # a title, such as "Keywords for subject 3"
            found = len(keys & known.keys())
            if found and (score := (found, -skipped, len(keys))) > best:
                best, header = score, (skipped, separator)
    if header is None:
        if not "".join(top).strip():
            raise NoHeaderError(f"{path} is empty.")
        raise NoHeaderError(f"{path} has no header row with any of: {', '.join(known.values())}.")
    return header


def read_table(
    path: Path | str,
    known_columns: Collection[str],
    line_column: str | None = None,
    naming: Naming | None = None,
) -> "pl.DataFrame":
    """A CSV or TSV file as trimmed strings, where an empty cell is null. See `table_rows`.

    With `line_column`, an integer column of that name gives each row's line, for messages.
    """
    import polars as pl

    with open_bytes(path) as stream:
        return pl.concat(table_batches(stream, path, known_columns, line_column, naming))


def table_batches(
    stream: io.BufferedReader,
    path: Path | str,
    known_columns: Collection[str],
    line_column: str | None = None,
    naming: Naming | None = None,
    header_line: str | None = None,
) -> "Iterator[pl.DataFrame]":
    """`read_table` for a file that is already open, in one or more pieces."""
    import polars as pl

    names, rows = table_rows(stream, path, known_columns, naming, header_line)
    width = len(names)
    size = max(1, 200_000 // width)
    while True:
        numbers: list[int] = []
        cells: list[str] = []
        for number, row in islice(rows, size):
            numbers.append(number)
            cells += row
        column = pl.Series(cells, dtype=pl.String).str.strip_chars("\0").str.strip_chars()
        column = column.replace("", None)
        batch = {name: column.gather_every(width, at) for at, name in enumerate(names) if name}
        if line_column:
            batch[line_column] = pl.Series(numbers, dtype=pl.Int64)
        yield pl.DataFrame(batch)
        if len(numbers) < size:
            return


def number_column(table: "pl.DataFrame", name: str, path: Path | str) -> "pl.Series":
    """A column of `read_table` as finite floats, null where empty. ``0,5`` is a half.

    A message names the line if the table has a column ``line``.
    """
    import polars as pl

    def refuse(wrong: pl.Series, problem: str) -> None:
        if (rows := table.filter(wrong)).height:
            where = f"{path}, line {rows['line'][0]}" if "line" in rows.columns else path
            raise InputError(f"{where}: {name} is {rows[name][0]!r:.60}, {problem}")

    text = table[name].cast(pl.String)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    refuse(text.is_not_null() & ~numbers.is_finite().fill_null(False), "which is not a number.")
    like_thousands = text.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")
    if like_thousands.sum() == text.str.contains(",", literal=True).sum():
        refuse(like_thousands, "where the comma may mark thousands or decimals. Use a point.")
    return numbers
