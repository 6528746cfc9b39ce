"""The layouts of a file of edges: the official dump, edge lists, and Parquet."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from synapse_graph.relations import relation_key, spellings

BLOCK_BYTES = 1 << 22
BLOCKS_PER_BATCH = 32
THREADS = 2

FOREIGN = "not between concepts of the languages kept"
FALSE = "marked false, with a 0"
NOT_CONCEPTNET = "from parts of CSKG other than ConceptNet"

_DUMP_HEADER = b"relation\tstart\tend\textra_info"
_HUGGING_FACE_NAMES = {"rel": "relation", "arg1": "start", "arg2": "end"}
_ENDS = ["relation", "start", "end"]
_ALIASES = {
    **_HUGGING_FACE_NAMES,
    **{":TYPE": "relation", ":START_ID": "start", ":END_ID": "end"},  # Neo4j's importer
    **{"weight:float": "weight", "weight:double": "weight"},
    **{"node1": "start", "node2": "end"},  # KGTK
}
_CSKG = ["node1;label", "relation;dimension", "source"]
_KNOWN = [*_ENDS, "weight", *_ALIASES, "extra_info"]


class Batch(NamedTuple):
    """Rows of relation, start, end and weight as the file spells them; null where empty."""

    rows: pl.DataFrame
    skipped: Mapping[str, int]  # lines already left out, by reason
    is_conceptnet: bool = False  # by its layout


def read_batches(
    stream: io.BufferedReader, path: Path, languages: Sequence[str]
) -> Iterator[Batch]:
    """The edges of an open file, a piece at a time. The content tells the layout."""
    if (found := format_of(stream, path)) == "conceptnet":
        return _dump_batches(stream, path, languages)
    if found == "parquet":
        return _named_batches(_parquet_tables(stream, path), path, languages)
    header = _missing_header(stream)
    tables = table_batches(stream, path, _KNOWN, "line", header_line=header)
    batches = _named_batches(tables, path, languages)
    return map(_without_false, batches) if header else batches


def _missing_header(stream: io.BufferedReader) -> str | None:
    """For a list that opens with an edge of ConceptNet's, as CKBC's and QA-GNN's do."""
    top = stream.peek(4096).decode("utf-8-sig", "replace").lstrip()
    first_cell = re.match(r'"?([/\w]+)"?([\t,;])', top)
    if first_cell and relation_key(first_cell[1]) in spellings():
        return first_cell[2].join([*_ENDS, "weight"])
    return None


def _without_false(batch: Batch) -> Batch:
    """In CKBC's test files, the fourth column says whether the edge is true."""
    rows = batch.rows.remove(weight=0)
    return batch._replace(rows=rows, skipped={**batch.skipped, FALSE: len(batch.rows) - len(rows)})


def _weight_in_json() -> pl.Expr:
    """Several times faster than parsing the JSON. A spreadsheet doubles the quotes."""
    text = pl.col("extra_info").str.extract(r'"weight"+: *([-+.\deE]+) *[,}]')
    return text.cast(pl.Float64, strict=False).alias("weight")


def _dump_batches(
    stream: io.BufferedReader, path: Path, languages: Sequence[str]
) -> Iterator[Batch]:
    """Threads take turns to unzip a block, and each sifts its own while that is still in cache."""
    turn = Lock()

    def read_batch() -> Batch | None:
        buffer = bytearray(BLOCK_BYTES + (1 << 16))  # with room to finish the last line
        wanted, lines = [bytearray(_DUMP_HEADER)], 0
        for _ in range(BLOCKS_PER_BATCH):
            with turn:
                size = _read_whole_lines(stream, buffer, path)
            if not size:
                break
            found, count = _lines_in(languages, buffer, size)
            wanted += found
            lines += count
        try:
            text = b"\n".join(wanted)
            cells = pl.read_csv(text, separator="\t", quote_char=None, infer_schema=False)
        except pl.exceptions.ComputeError as error:
            raise InputError(f"{path} is not UTF-8 text. Copy it again.") from error
        rows = cells.select(*_ENDS, _weight_in_json())
        return Batch(rows, {FOREIGN: lines - rows.height}, True) if lines or size else None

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
    buffer[size : size + len(rest) + 8] = rest + bytes(8)  # `_lines_in` reads eight at a time
    return size + len(rest)


def _lines_in(
    languages: Sequence[str], buffer: bytearray, size: int
) -> tuple[list[bytearray], int]:
    """The lines between concepts of `languages`, less their first cell, and a count of all lines.

    Nine lines in ten are foreign. Reading the bytes at each tab as one integer finds that out in
    half the time of parsing them.
    """
    breaks = np.flatnonzero(np.frombuffer(buffer, np.uint8, size) <= ord("\n"))
    eight_bytes = np.ndarray(size, "<u8", buffer, strides=1)[breaks]
    is_tab = eight_bytes.astype(np.uint8) == ord("\t")
    is_wanted = np.zeros_like(is_tab)
    for prefix in (f"\t/c/{code}/".encode()[:8] for code in languages):
        is_wanted |= eight_bytes & (256 ** len(prefix) - 1) == int.from_bytes(prefix, "little")
    relation = np.flatnonzero(is_wanted[1:-2] & is_wanted[2:-1])  # by the two cells after it
    line_end = relation + 3 + is_tab[relation + 3]
    spans = zip((breaks[relation] + 1).tolist(), breaks[line_end].tolist(), strict=True)
    lines = np.count_nonzero(is_tab[:-1] & ~is_tab[1:])
    return [buffer[start:end] for start, end in spans], int(lines)


def _parquet_tables(stream: io.BufferedReader, path: Path) -> Iterator[pl.DataFrame]:
    known = {name_key(name): name for name in _KNOWN}
    with reading_parquet(path):
        file = pl.scan_parquet(seekable(stream))
        names = {n: known[name_key(n)] for n in file.collect_schema() if name_key(n) in known}
        _require_ends([_ALIASES.get(name, name) for name in names.values()], path)
        for batch in file.select(list(names)).collect_batches(chunk_size=1 << 17):
            table = batch.rename(names).fill_nan(None)
            yield table.select(pl.all().cast(pl.String).str.strip_chars().replace("", None))


def _require_ends(columns: list[str], path: Path) -> None:
    if missing := [name for name in _ENDS if name not in columns]:
        raise InputError(
            f"{path} has no column {' or '.join(missing)}. "
            "An edge list has the header: relation, start, end, weight."
        )


def _named_batches(
    tables: Iterable[pl.DataFrame], path: Path, languages: Sequence[str]
) -> Iterator[Batch]:
    ends = pl.col("start", "end")  # most foreign lines go here, before the costlier work
    is_foreign = ends.str.starts_with("/c/") & ~ends.str.contains(
        f"(?i)^/c/({'|'.join(languages)})"
    )
    for table in tables:
        given = {new: old for old, new in _ALIASES.items() if old in table and new not in table}
        is_conceptnet = {*_HUGGING_FACE_NAMES, "extra_info"} <= set(table.columns)
        table = table.rename({old: new for new, old in given.items()})
        skipped = {}
        if set(_CSKG) <= set(table.columns):
            ours = table.filter(pl.col("source").str.contains(r"\bCN\b"))
            table, skipped[NOT_CONCEPTNET], is_conceptnet = ours, len(table) - len(ours), True
        _require_ends(table.columns, path)
        # Hugging Face's weight column is wrongly 1.0 throughout, so the JSON comes first.
        weights: list[pl.Expr | pl.Series] = [_weight_in_json()] if "extra_info" in table else []
        lines = table.height
        table = table.remove(pl.any_horizontal(is_foreign))
        skipped[FOREIGN] = lines - table.height
        if "weight" in table:
            weights.append(number_column(table, "weight", path))
        weight = pl.coalesce(*weights, pl.lit(None, pl.Float64))
        yield Batch(table.select(*_ENDS, weight=weight), skipped, is_conceptnet)
