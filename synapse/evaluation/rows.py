"""The parts of a run that are scored."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

from synapse.errors import InputError
from synapse.evaluation.protocol import squeeze
from synapse.records import Record
from synapse.runs import read_manifest, read_run
from synapse.runs.reading import as_record
from synapse_graph.names import concept_name

MAX_CHARACTERS = 100_000

RunLike = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    stimulus: str  # if the record names none, trials that share a reference share a stimulus
    subject: str | None
    reference: str | None
    true_label: str | None
    caption: str | None  # None if the trial failed, or was only denoised
    error: str | None
    keywords: list[str] | None  # best first, without repeats
    kept: list[str] | None
    dropped: list[str] | None


@dataclass(frozen=True)
class Run:
    name: str
    rows: list[Row]
    provenance: dict[str, Any] = field(default_factory=dict)  # its decoder and front end

    @classmethod
    def read(cls, source: RunLike, name: str | None = None) -> Self:
        """From a run file, with what its manifest says, or from records."""
        if not isinstance(source, str | os.PathLike):
            name = name or "the run"
            records = [as_record(row, f"{name}, record {n}") for n, row in enumerate(source, 1)]
            return cls(name, _rows(records, name))
        path = os.fspath(source)
        name = name or _clean(path)
        rows, manifest = _rows(read_run(path), name), read_manifest(path) or {}
        return cls(name, rows, {k: manifest[k] for k in ("decoder", "frontend") if manifest.get(k)})


def _rows(records: Sequence[Record], source: str) -> list[Row]:
    """Among decoded records, one without a caption has failed."""
    if not records:
        raise InputError(f"There are no records in {source}.")
    decoded = any("caption" in record or "decoder" in record for record in records)
    rows = [_row(record, source, number, decoded) for number, record in enumerate(records, 1)]
    # A reference stands in for a missing stimulus, unless so many share it that it names a class.
    # Controls avoid a trial's own stimulus, so among a few classes they would be below chance.
    shared = Counter(row.reference for row in rows if row.stimulus == row.reference)
    classes = {text for text, count in shared.items() if count >= max(20, len(rows) / 20)}
    return [replace(row, stimulus=row.id) if row.stimulus in classes else row for row in rows]


def _row(record: Mapping[str, Any], source: str, number: int, decoded: bool) -> Row:
    def text(name: str) -> str | None:
        if (value := record.get(name)) and len(value) > MAX_CHARACTERS:
            limit = f"the limit of {MAX_CHARACTERS:,} characters"
            raise InputError(f"{source}, record {number}: {name} is over {limit}.")
        return value and _clean(value)

    def words(name: str) -> list[str] | None:
        return list(dict.fromkeys(map(_spelling, record[name]))) if name in record else None

    name, caption, reference = text("id") or f"#{number}", text("caption"), text("reference")
    if not any(map(str.isalnum, reference or "")):
        reference = None
    error = text("error") or ("no caption" if decoded and caption is None else None)
    return Row(
        id=name,
        stimulus=text("stimulus") or reference or name,
        subject=text("subject") or None,
        reference=reference,
        true_label=text("true_label") or None,
        caption=None if error else caption,
        error=error,
        keywords=words("keywords") or None,
        kept=words("kept"),
        dropped=words("dropped"),
    )


def _clean(text: str) -> str:
    """One line of valid Unicode. JSON allows half a surrogate pair, which no file can hold."""
    return unicodedata.normalize("NFC", squeeze(text.encode(errors="replace").decode()))


@lru_cache(maxsize=1 << 16)
def _spelling(word: str) -> str:
    return _clean(concept_name(word).replace("_", " "))
