"""From files of ConceptNet edges to the graph's English edges, folded and merged."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from synapse_common.errors import InputError
from synapse_common.progress import progress
from synapse_common.tables import open_bytes
from synapse_graph.names import concept_name
from synapse_graph.relations import bare_relation, relation_key, spellings
from synapse_ingest.conceptnet.files import Batch, read_batches

ENGLISH = "/c/en/"
FOREIGN = "not between English concepts"
INCOMPLETE = "without a relation, start or end"
SELF_LOOP = "from a word to itself"


@dataclass
class Report:
    """Where the lines went: `read` is `kept` + `merged` + all that is `skipped`."""

    read: int = 0
    kept: int = 0
    merged: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    empty_weights: int = 0

    def __str__(self) -> str:
        counts = [
            (self.read, "lines read"),
            (self.kept, "edges kept"),
            (self.merged, "merged into an equal edge, keeping the highest weight"),
            *((count, f"skipped: {reason}") for reason, count in self.skipped.items() if count),
            (self.empty_weights, "empty weights taken as 1.0"),
        ]
        width = len(f"{self.read:,}")
        return "\n".join(f"{count:>{width},}  {what}" for count, what in counts)


class EdgeFile(NamedTuple):
    path: Path
    rows: pl.DataFrame  # the usable edges, not yet merged
    report: Report
    is_conceptnet: bool  # in the layout of the official dump, or of its Hugging Face copy


def read_edges(paths: Sequence[Path]) -> tuple[pl.DataFrame, Report]:
    """The edges (start, relation, end, weight) of all `paths`, and what became of their lines."""
    report = Report()
    return merge_files([read_file(path) for path in paths], spellings(), report), report


def read_file(path: Path) -> EdgeFile:
    """A folder stands for its Parquet files. A file without one usable edge is an error."""
    report, known, is_conceptnet = Report(), spellings(), False
    pieces: list[pl.DataFrame] = []
    for batch in _batches(path):
        is_conceptnet |= batch.is_conceptnet
        if (piece := _fold(batch, known, report)).height:
            pieces.append(piece)
    if not pieces:
        reasons = "".join(f" {n:,} lines are {why}." for why, n in report.skipped.items() if n)
        raise InputError(f"{path} holds no usable edge, so the graph is unchanged.{reasons}")
    return EdgeFile(path, pl.concat(pieces), report, is_conceptnet)


def merge_files(files: Sequence[EdgeFile], known: dict[str, str], report: Report) -> pl.DataFrame:
    """The distinct edges of `files`. Adds their relations to `known`, their lines to `report`."""
    usable = pl.concat(
        file.rows.with_columns(_relations(file.rows["relation"], known)) for file in files
    )
    # Few edges repeat, and grouping only those takes a fraction of the time and memory.
    repeats = usable.drop("weight").hash_rows().is_duplicated()
    merged = usable.filter(repeats).group_by("start", "relation", "end", maintain_order=True).max()
    edges = pl.concat([usable.filter(~repeats), merged])
    for file in files:
        report.read += file.report.read
        report.skipped.update(file.report.skipped)
        report.empty_weights += file.report.empty_weights
    report.kept += edges.height
    report.merged += usable.height - edges.height
    return edges


def _batches(path: Path) -> Iterator[Batch]:
    for file in (sorted(path.glob("*.parquet")) if path.is_dir() else None) or [path]:
        with open_bytes(file) as stream:
            on_disk = getattr(stream, "fileobj", stream)  # beneath the gzip layer, if there is one
            size = file.stat().st_size
            with progress(f"Reading {file.name}", total=size, unit="B", unit_scale=True) as bar:
                for batch in read_batches(stream, file):
                    yield batch
                    if not on_disk.closed and on_disk.seekable():
                        bar.update(on_disk.tell() - bar.n)


def _fold(batch: Batch, known: dict[str, str], report: Report) -> pl.DataFrame:
    """The usable rows of `batch`, spelled as in the graph."""
    rows = batch.rows
    complete = rows.drop_nulls(["relation", "start", "end"])
    named = complete.select(
        start=_concepts(complete["start"]),
        relation=_relations(complete["relation"], known),
        end=_concepts(complete["end"]),
        weight="weight",
    )
    english = named.drop_nulls(["start", "end"])
    usable = english.filter(pl.col("start") != pl.col("end"))
    report.read += rows.height + batch.foreign
    report.skipped[FOREIGN] += batch.foreign + complete.height - english.height
    report.skipped[INCOMPLETE] += rows.height - complete.height
    report.skipped[SELF_LOOP] += english.height - usable.height
    report.empty_weights += usable["weight"].null_count()
    return usable.with_columns(pl.col("weight").fill_null(1.0))


def _concepts(terms: pl.Series) -> pl.Series:
    """`_concept` of each term. Most need no more than cutting, which Polars does faster."""
    cut = terms.str.slice(len(ENGLISH)).str.splitn("/", 2).struct[0]
    words = cut.zip_with(terms.str.starts_with(ENGLISH), terms)
    odd = words.filter(~words.str.contains("^[a-z0-9_]+$")).unique()
    return words.replace(odd, pl.Series(map(_concept, odd), dtype=pl.String)) if len(odd) else words


def _concept(term: str) -> str | None:
    """``/c/en/test/n/wn/act`` and ``Test`` are ``test``. Any other URI is None."""
    name = concept_name(term)
    if name.startswith(ENGLISH):
        return name.split("/")[3] or None
    return None if name.startswith(("/c/", "http://", "https://")) else name or None


def _relations(relations: pl.Series, known: dict[str, str]) -> pl.Series:
    """``/r/AtLocation`` and ``at location`` are ``AtLocation``. A new one keeps its first form."""
    names = {
        given: known.setdefault(relation_key(given), bare_relation(given))
        for given in relations.unique(maintain_order=True)
    }
    if list(names) == list(names.values()):
        return relations
    return relations.replace_strict(names, return_dtype=pl.String)
