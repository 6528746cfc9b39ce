"""The three layouts of a file of edges: the official dump, an edge list, and Parquet."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from synapse_common.errors import InputError
from synapse_common.formats import format_of
from synapse_common.limits import MAX_LINE_LENGTH, line_too_long
from synapse_common.parquet import reading_parquet
from synapse_common.tables import name_key, number_column, seekable, table_batches

BLOCK_BYTES = 1 << 22
BLOCKS_PER_BATCH = 32
THREADS = 2

_FOREIGN_URI = r"^/c/([^eE]|.[^nN])"  # most of them, found before the costlier work
_DUMP_HEADER = b"relation\tstart\tend\textra_info"
_HUGGING_FACE_NAMES = {"rel": "relation", "arg1": "start", "arg2": "end"}
_ENDS = ["relation", "start", "end"]
_KNOWN = [*_ENDS, "weight", *_HUGGING_FACE_NAMES, "extra_info"]


class Batch(NamedTuple):
    """Rows of relation, start, end and weight as the file spells them; null where empty."""

    rows: pl.DataFrame
    foreign: int = 0  # lines already left out for being in another language
    is_conceptnet: bool = False  # by its layout


def read_batches(stream: io.BufferedReader, path: Path) -> Iterator[Batch]:
    """The edges of an open file, a piece at a time. The content tells the layout."""
    if (found := format_of(stream, path)) == "conceptnet":
        return _dump_batches(stream, path)
    if found == "parquet":
        return _named_batches(_parquet_tables(stream, path), path)
    return _named_batches(table_batches(stream, path, _KNOWN, "line"), path)


def _weight_in_json() -> pl.Expr:
    """Several times faster than parsing the JSON. A spreadsheet doubles the quotes."""
    text = pl.col("extra_info").str.extract(r'"weight"+: *([-+.\deE]+) *[,}]')
    return text.cast(pl.Float64, strict=False).alias("weight")


def _dump_batches(stream: io.BufferedReader, path: Path) -> Iterator[Batch]:
    """Threads take turns to unzip a block, and each sifts its own while that is still in cache."""
    turn = Lock()

    def read_batch() -> Batch | None:
        buffer = bytearray(BLOCK_BYTES + (1 << 16))  # with room to finish the last line
        english, lines = [bytearray(_DUMP_HEADER)], 0
        for _ in range(BLOCKS_PER_BATCH):
            with turn:
                size = _read_whole_lines(stream, buffer, path)
            if not size:
                break
            found, count = _english_lines(buffer, size)
            english += found
            lines += count
        try:
            text = b"\n".join(english)
            cells = pl.read_csv(text, separator="\t", quote_char=None, infer_schema=False)
        except pl.exceptions.ComputeError as error:
            raise InputError(f"{path} is not UTF-8 text. Copy it again.") from error
        rows = cells.select(*_ENDS, _weight_in_json())
        return Batch(rows, lines - rows.height, True) if lines or size else None

    with ThreadPoolExecutor(THREADS) as pool:
        pending = deque(pool.submit(read_batch) for _ in range(THREADS + 1))
        while pending:
            if batch := pending.popleft().result():
                pending.append(pool.submit(read_batch))
                yield batch


def _read_whole_lines(stream: io.BufferedReader, buffer: bytearray, path: Path) -> int:
    """Fill the start of `buffer` with lines, and return their size: 0 at the end of the file."""
    size = stream.readinto(memoryview(buffer)[:BLOCK_BYTES])
    if not size:
        return 0
    begun = size - 1 - buffer.rfind(b"\n", 0, size)
    rest = stream.readline(MAX_LINE_LENGTH + 1 - begun)
    if begun + len(rest) > MAX_LINE_LENGTH:
        raise line_too_long(path)
    if not rest.endswith(b"\n"):
        if not (buffer[:size] + rest).rstrip(b' "').endswith((b"}", b"\n")):
            raise InputError(f"{path} breaks off in the middle of a line. Copy it again.")
        rest += b"\n"
    buffer[size : size + len(rest) + 8] = rest + bytes(8)  # `_english_lines` reads eight at a time
    return size + len(rest)


def _english_lines(buffer: bytearray, size: int) -> tuple[list[bytearray], int]:
    """The lines between English concepts, less their first cell, and a count of all lines.

    Nine lines in ten are foreign. Reading the bytes at each tab as one integer finds that out in
    half the time of parsing them.
    """
    breaks = np.flatnonzero(np.frombuffer(buffer, np.uint8, size) <= ord("\n"))
    eight_bytes = np.ndarray(size, "<u8", buffer, strides=1)[breaks]
    is_tab = eight_bytes.astype(np.uint8) == ord("\t")
    english = eight_bytes << 8 == int.from_bytes(b"\0\t/c/en/", "little")
    relation = np.flatnonzero(english[1:-2] & english[2:-1])  # the two cells after it are English
    line_end = relation + 3 + is_tab[relation + 3]
    spans = zip((breaks[relation] + 1).tolist(), breaks[line_end].tolist(), strict=True)
    lines = np.count_nonzero(is_tab[:-1] & ~is_tab[1:])
    return [buffer[start:end] for start, end in spans], int(lines)


def _parquet_tables(stream: io.BufferedReader, path: Path) -> Iterator[pl.DataFrame]:
    known = {name_key(name): name for name in _KNOWN}
    with reading_parquet(path):
        file = pl.scan_parquet(seekable(stream))
        names = {n: known[name_key(n)] for n in file.collect_schema() if name_key(n) in known}
        _require_ends([_HUGGING_FACE_NAMES.get(name, name) for name in names.values()], path)
        for batch in file.select(list(names)).collect_batches(chunk_size=1 << 17):
            table = batch.rename(names).fill_nan(None)
            yield table.select(pl.all().cast(pl.String).str.strip_chars().replace("", None))


def _require_ends(columns: list[str], path: Path) -> None:
    if missing := [name for name in _ENDS if name not in columns]:
        raise InputError(
            f"{path} has no column {' or '.join(missing)}. "
            "An edge list has the header: relation, start, end, weight."
        )


def _named_batches(tables: Iterable[pl.DataFrame], path: Path) -> Iterator[Batch]:
    for table in tables:
        aliases = {old: new for old, new in _HUGGING_FACE_NAMES.items() if new not in table}
        is_conceptnet = {*_HUGGING_FACE_NAMES, "extra_info"} <= set(table.columns)
        table = table.rename(aliases, strict=False)
        _require_ends(table.columns, path)
        # Hugging Face's weight column is wrongly 1.0 throughout, so the JSON comes first.
        weights: list[pl.Expr | pl.Series] = [_weight_in_json()] if "extra_info" in table else []
        lines = table.height
        table = table.remove(pl.any_horizontal(pl.col("start", "end").str.contains(_FOREIGN_URI)))
        if "weight" in table:
            weights.append(number_column(table, "weight", path))
        weight = pl.coalesce(*weights, pl.lit(None, pl.Float64))
        yield Batch(table.select(*_ENDS, weight=weight), lines - table.height, is_conceptnet)
