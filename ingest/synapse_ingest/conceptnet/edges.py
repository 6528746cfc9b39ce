"""From files of ConceptNet edges to the graph's edges, folded and merged."""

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
from synapse_ingest.conceptnet.files import FOREIGN, Batch, read_batches

ENGLISH = ("en",)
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
    is_conceptnet: bool  # in the layout of the official dump, or of its Hugging Face or CSKG copy
    languages: set[str]  # of those that were asked for, the ones that it has


def read_edges(
    paths: Sequence[Path], languages: Sequence[str] = ENGLISH
) -> tuple[pl.DataFrame, Report]:
    """The edges (start, relation, end, weight) of all `paths`, and what became of their lines."""
    report = Report()
    files = [read_file(path, languages) for path in paths]
    return merge_files(files, spellings(), report), report


def read_file(path: Path, languages: Sequence[str] = ENGLISH) -> EdgeFile:
    """A folder stands for its Parquet files. A file without one usable edge is an error."""
    report, known, is_conceptnet = Report(), spellings(), False
    pieces: list[pl.DataFrame] = []
    found: set[str] = set()
    for batch in _batches(path, languages):
        found.update(code for code in {*languages} - found if _has_language(batch, code))
        is_conceptnet |= batch.is_conceptnet
        if (piece := _fold(batch, languages, known, report)).height:
            pieces.append(piece)
    if not pieces:
        reasons = "".join(f" {n:,} lines are {why}." for why, n in report.skipped.items() if n)
        raise InputError(f"{path} holds no usable edge, so the graph is unchanged.{reasons}")
    return EdgeFile(path, pl.concat(pieces), report, is_conceptnet, found)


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


def _batches(path: Path, languages: Sequence[str]) -> Iterator[Batch]:
    for file in (sorted(path.glob("*.parquet")) if path.is_dir() else None) or [path]:
        with open_bytes(file) as stream:
            on_disk = getattr(stream, "fileobj", stream)  # beneath the gzip layer, if there is one
            size = file.stat().st_size
            with progress(f"Reading {file.name}", total=size, unit="B", unit_scale=True) as bar:
                for batch in read_batches(stream, file, languages):
                    yield batch
                    if not on_disk.closed and on_disk.seekable():
                        bar.update(on_disk.tell() - bar.n)


def _has_language(batch: Batch, code: str) -> bool:
    return any(batch.rows[end].str.starts_with(f"/c/{code}/").any() for end in ("start", "end"))


def _fold(
    batch: Batch, languages: Sequence[str], known: dict[str, str], report: Report
) -> pl.DataFrame:
    """The usable rows of `batch`, spelled as in the graph."""
    rows = batch.rows
    complete = rows.drop_nulls(["relation", "start", "end"])
    named = complete.select(
        start=_concepts(complete["start"], languages),
        relation=_relations(complete["relation"], known),
        end=_concepts(complete["end"], languages),
        weight="weight",
    )
    wanted = named.drop_nulls(["start", "end"])
    usable = wanted.filter(pl.col("start") != pl.col("end"))
    report.read += rows.height + sum(batch.skipped.values())
    report.skipped.update(batch.skipped)
    report.skipped[FOREIGN] += complete.height - wanted.height
    report.skipped[INCOMPLETE] += rows.height - complete.height
    report.skipped[SELF_LOOP] += wanted.height - usable.height
    report.empty_weights += usable["weight"].null_count()
    return usable.with_columns(pl.col("weight").fill_null(1.0))


def _concepts(terms: pl.Series, languages: Sequence[str]) -> pl.Series:
    """`_concept` of each term. Most need no more than cutting, which Polars does faster."""
    words = terms
    for prefix in (f"/c/{code}/" for code in languages):
        cut = terms.str.slice(len(prefix)).str.splitn("/", 2).struct[0]
        words = cut.zip_with(terms.str.starts_with(prefix), words)
    odd = words.filter(~words.str.contains("^[a-z0-9_]+$")).unique()
    names = pl.Series([_concept(term, languages) for term in odd], dtype=pl.String)
    return words.replace(odd, names) if len(odd) else words


def _concept(term: str, languages: Sequence[str]) -> str | None:
    """``/c/en/test/n/wn/act`` and ``Test`` are ``test``. A URI of no language kept is None."""
    name = concept_name(term)
    if any(name.startswith(f"/c/{code}/") for code in languages):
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
