"""Parquet files, through Polars. One that is read whole is measured first."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from synapse_common.arrays import ROW_BYTES, require_unpackable
from synapse_common.errors import InputError
from synapse_common.tables import seekable

if TYPE_CHECKING:
    import polars as pl


@contextmanager
def reading_parquet(path: Path | str) -> Iterator[None]:
    """Turn what goes wrong with the file inside the block into an `InputError`."""
    from polars.exceptions import PanicException, PolarsError

    try:
        yield
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Split it into several files.") from None
    except (PolarsError, PanicException, OSError) as error:
        raise InputError(f"{path} is a truncated or damaged Parquet file.") from error


def parquet_rows(
    stream: io.BufferedReader, path: Path | str
) -> tuple[list[str], Iterator[tuple[int, tuple[Any, ...]]]]:
    """The column names, and each row's number and cells. A list of numbers is an array."""
    import polars as pl

    file = seekable(stream)
    with reading_parquet(path):
        packed, size = file.seek(0, io.SEEK_END), _stated_size(file)
        require_unpackable(size, packed, path)
        file.seek(0)
        table = pl.read_parquet(file)
        # Polars holds a repeated text once, and no header says how long its uses are together.
        require_unpackable(size + sum(map(_text_bytes, table)), packed, path)
        return table.columns, enumerate(zip(*map(_cells, table), strict=True), 1)


def _cells(column: "pl.Series") -> list[Any]:
    inner: Any = getattr(column.dtype, "inner", None)
    if inner is not None and inner.is_numeric():  # Python's lists would be far larger
        return [None if cell is None else cell.to_numpy() for cell in column]
    if inner is not None and hasattr(inner, "inner"):
        return [None if cell is None else _cells(cell) for cell in column]
    return column.to_list()


def _text_bytes(column: "pl.Series") -> int:
    import polars as pl

    if column.dtype == pl.Struct:
        return sum(map(_text_bytes, column.struct.unnest()))
    if column.dtype.is_nested():
        return _text_bytes(column.map.entries() if column.dtype == pl.Map else column.explode())
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    is_text = column.dtype in (pl.String, pl.Binary)
    return int(column.cast(pl.Binary).bin.size().cast(pl.Int64).sum()) if is_text else 0


def _stated_size(file: BinaryIO) -> int:
    """The unpacked size by the footer, which Polars does not show. See parquet.thrift."""
    row_groups, columns, num_rows, meta_data, num_values, uncompressed_size = 4, 1, 3, 3, 5, 6
    try:
        file.seek(-8, io.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        file.seek(-8 - length, io.SEEK_END)
        groups = _thrift(io.BytesIO(file.read(length)))[row_groups]
        chunks = [chunk[meta_data] for group in groups for chunk in group[columns]]
        sizes = (max(chunk[uncompressed_size], 8 * chunk[num_values]) for chunk in chunks)
        return int(sum(sizes) + ROW_BYTES * sum(group[num_rows] for group in groups))
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise OSError("unreadable footer") from error


def _thrift(source: BinaryIO, kind: int = 12) -> Any:
    """A value in Thrift's compact protocol. A struct is a dict by field number."""

    def unsigned() -> int:
        number = 0
        for shift in range(0, 70, 7):
            number |= ((byte := source.read(1)[0]) & 127) << shift
            if byte < 128:
                break
        return number

    match kind:
        case 1 | 2 | 3 | 7 | 8:  # true, false, a byte, a double, a string
            return source.read(unsigned() if kind == 8 else {3: 1, 7: 8}.get(kind, 0))
        case 4 | 5 | 6:  # integers
            return ((number := unsigned()) >> 1) ^ -(number & 1)
        case 9:  # a list, in which true and false take a byte
            count, item = divmod(source.read(1)[0], 16)
            count = unsigned() if count == 15 else count
            if count > len(source.getbuffer()):  # type: ignore[attr-defined]
                raise ValueError("a list is longer than the footer")
            return [_thrift(source, max(item, 3)) for _ in range(count)]
        case 12:
            fields, field = {}, 0
            while header := source.read(1)[0]:
                field = field + (header >> 4) if header >> 4 else _thrift(source, 4)
                fields[field] = _thrift(source, header & 15)
            return fields
    raise ValueError(f"unknown type {kind}")
