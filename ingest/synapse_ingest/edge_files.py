"""The three layouts of a file of edges: the official dump, an edge list, and Parquet."""

import io
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from synapse_graph.errors import InputError
from synapse_ingest.tables import name_key, number_column, seekable, table_batches

BLOCK_BYTES = 1 << 20  # small enough to stay in the processor's cache
BLOCKS_PER_BATCH = 128
MAX_LINE_BYTES = 1 << 17

_DUMP_START = re.compile(rb"(\xef\xbb\xbf)?\s*/a/\[[^\t\n]*\t")
_FOREIGN_URI = r"^/c/([^eE]|.[^nN])"  # most of them, found before the costlier work
_DUMP_HEADER = b"edge\trelation\tstart\tend\textra_info\n"
_HUGGING_FACE_NAMES = {"rel": "relation", "arg1": "start", "arg2": "end"}
_ENDS = ["relation", "start", "end"]
_KNOWN = [*_ENDS, "weight", *_HUGGING_FACE_NAMES, "extra_info"]


class Batch(NamedTuple):
    """Rows of relation, start, end and weight as the file spells them; null where empty."""

    rows: pl.DataFrame
    foreign: int = 0  # lines already left out for being in another language


def read_batches(stream: io.BufferedReader, path: Path) -> Iterator[Batch]:
    """The edges of an open file, a piece at a time. The content tells the layout."""
    start = stream.peek(4096)
    if _DUMP_START.match(start):
        return _dump_batches(stream, path)
    if start.startswith(b"PAR1"):
        return _named_batches(_parquet_tables(stream, path), path)
    return _named_batches(table_batches(stream, path, _KNOWN, "line"), path)


def _weight_in_json() -> pl.Expr:
    """Several times faster than parsing the JSON. A spreadsheet doubles the quotes."""
    text = pl.col("extra_info").str.extract(r'"weight"+: *([-+.\deE]+) *[,}]')
    return text.cast(pl.Float64, strict=False).alias("weight")


def _dump_batches(stream: io.BufferedReader, path: Path) -> Iterator[Batch]:
    blocks = _whole_lines(stream, path)
    with ThreadPoolExecutor(2) as sifters:  # they work while this thread unzips
        while sifted := list(sifters.map(_english_lines, islice(blocks, BLOCKS_PER_BATCH))):
            english, counts = zip(*sifted, strict=True)
            try:
                cells = pl.read_csv(
                    b"".join([_DUMP_HEADER, *english]),
                    separator="\t",
                    quote_char=None,
                    infer_schema=False,
                    truncate_ragged_lines=True,
                )
            except pl.exceptions.ComputeError as error:
                raise InputError(f"{path} is not UTF-8 text. Copy it again.") from error
            yield Batch(cells.select(*_ENDS, _weight_in_json()), sum(counts) - cells.height)


def _whole_lines(stream: io.BufferedReader, path: Path) -> Iterator[bytearray]:
    while stream.peek(1):
        block = bytearray(BLOCK_BYTES + MAX_LINE_BYTES)  # with room to end its last line in place
        size = stream.readinto(memoryview(block)[:BLOCK_BYTES])
        block[size:] = stream.readline(MAX_LINE_BYTES)
        if not block.endswith(b"\n"):
            if stream.peek(1) or not block.rstrip(b' "').endswith((b"}", b"\n")):
                raise InputError(f"{path} breaks off in the middle of a line. Copy it again.")
            block += b"\n"
        yield block


def _english_lines(block: bytearray) -> tuple[bytes, int]:
    """The lines of `block` between English concepts, and how many lines it has that hold a tab.

    Nine lines in ten are foreign, and finding that out from the bytes after each tab takes
    half the time of parsing them.
    """
    codes = np.frombuffer(block, np.uint8)
    breaks = np.flatnonzero(codes <= ord("\n"))
    is_tab = codes[breaks] == ord("\t")
    line_starts = np.append(0, breaks[~is_tab] + 1)
    cells = np.flatnonzero(codes.take(breaks + 4, mode="clip") == ord("e"))  # most fail here
    for offset, code in enumerate(b"\t/c/en/"):
        cells = cells[codes.take(breaks[cells] + offset, mode="clip") == code]
    two_in_a_row = cells[1:][np.diff(cells) == 1]
    following = np.searchsorted(line_starts, breaks[two_in_a_row])
    spans = zip(line_starts[following - 1].tolist(), line_starts[following].tolist(), strict=True)
    english = b"".join([block[start:end] for start, end in spans])
    return english, int(np.count_nonzero(is_tab[:-1] & ~is_tab[1:]))


def _parquet_tables(stream: io.BufferedReader, path: Path) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    known = {name_key(name): name for name in _KNOWN}
    try:
        file = pq.ParquetFile(seekable(stream))
        names = {n: known[name_key(n)] for n in file.schema_arrow.names if name_key(n) in known}
        _require_ends([_HUGGING_FACE_NAMES.get(name, name) for name in names.values()], path)
        for batch in file.iter_batches(1 << 17, columns=list(names)):
            table = pl.DataFrame(batch).rename(names).fill_nan(None)
            yield table.cast(pl.String)
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{path} is a truncated or damaged Parquet file.") from error


def _require_ends(columns: list[str], path: Path) -> None:
    if missing := [name for name in _ENDS if name not in columns]:
        raise InputError(
            f"{path} has no column {' or '.join(missing)}. "
            "An edge list has the header: relation, start, end, weight."
        )


def _named_batches(tables: Iterable[pl.DataFrame], path: Path) -> Iterator[Batch]:
    for table in tables:
        aliases = {old: new for old, new in _HUGGING_FACE_NAMES.items() if new not in table}
        table = table.rename(aliases, strict=False)
        _require_ends(table.columns, path)
        # Hugging Face's weight column is wrongly 1.0 throughout, so the JSON comes first.
        weights: list[pl.Expr | pl.Series] = [_weight_in_json()] if "extra_info" in table else []
        lines = table.height
        table = table.remove(pl.any_horizontal(pl.col("start", "end").str.contains(_FOREIGN_URI)))
        if "weight" in table:
            weights.append(number_column(table, "weight", path))
        weight = pl.coalesce(*weights, pl.lit(None, pl.Float64))
        yield Batch(table.select(*_ENDS, weight=weight), lines - table.height)
