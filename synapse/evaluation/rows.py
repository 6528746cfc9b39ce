"""The parts of a run that are scored."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self

from synapse.errors import InputError
from synapse.evaluation.metrics.protocol import squeeze
from synapse.evaluation.statistics.intervals import Design, codes
from synapse.records import Exposure, Record
from synapse.runs import read_manifest, read_run
from synapse.runs.reading import as_record
from synapse.trials import fields
from synapse.trials.stimuli import caption_key, class_captions, stimuli_of
from synapse_graph.names import concept_name

MAX_CHARACTERS = 100_000
_PROVENANCE = ("decoder", "frontend", "index", "calibration", "crossvalidation")

RunLike = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


class Claimed(NamedTuple):
    """What a calibrated trial claims. Names are concept names, and empty for no claim."""

    concept: str
    text: str
    probability: float
    worth: float  # in bits, if it is true
    word: str  # the control's claim
    candidates: int


@dataclass(frozen=True, slots=True)
class Row:
    """A trial that was seen in training has no outputs here, so nothing can score it."""

    id: str
    stimulus: str  # in one spelling; if the record names none, its reference or else its id
    subject: str | None
    recording: str | None
    fold: str | None
    reference: str | None
    true_label: str | None
    encoder_id: str | None
    seen_in_training: bool | None
    stimulus_in_training: bool | None
    pooled: int | None

    caption: str | None = None  # None if the trial failed, or was only denoised
    error: str | None = None
    label: str | None = None
    label_confidence: float | None = None
    keywords: list[str] | None = None  # best first, without repeats
    kept: list[str] | None = None
    dropped: list[str] | None = None
    reference_in_index: str | None = None
    claim: Claimed | None = None  # None without a calibration

    @property
    def stratum(self) -> tuple[str | None, ...]:
        """Outputs differ between strata for reasons other than the stimulus."""
        return self.subject, self.recording, self.fold


@dataclass(frozen=True)
class Run:
    name: str
    rows: list[Row]
    provenance: dict[str, Any] = field(default_factory=dict)  # its decoder, front end and index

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
        return cls(name, rows, {key: manifest[key] for key in _PROVENANCE if manifest.get(key)})

    @cached_property
    def design(self) -> Design:
        return Design(
            codes([row.stimulus for row in self.rows]),
            codes([row.subject for row in self.rows]),
            codes([(row.subject, row.recording) for row in self.rows]),
            crossvalidated=len({row.fold for row in self.rows}) > 1,
        )


def _rows(records: Sequence[Record], source: str) -> list[Row]:
    """Among decoded records, one without a caption has failed."""
    if not records:
        raise InputError(f"There are no records in {source}.")
    decoded = any("caption" in record or "decoder" in record for record in records)
    rows = []
    for number, record in enumerate(records, 1):
        with fields.located(f"{source}, record {number}"):
            rows.append(_row(record, number, decoded))
    classes = class_captions((row.reference, row.true_label) for row in rows if row.reference)
    # A class's caption gives nothing away, even where too few are indexed to show that it is one.
    rows = [
        replace(row, reference_in_index=None)
        if row.reference_in_index and caption_key(row.reference or "") in classes
        else row
        for row in rows
    ]
    return [
        row if row.stimulus == name else replace(row, stimulus=name or row.id)
        for row, name in zip(rows, stimuli_of(rows), strict=True)
    ]


def _row(record: Mapping[str, Any], number: int, decoded: bool) -> Row:
    def text(name: str) -> str | None:
        return (value := record.get(name)) and _clean(fields.text(value, name, MAX_CHARACTERS))

    def words(name: str) -> list[str] | None:
        return list(dict.fromkeys(map(_spelling, record[name]))) if name in record else None

    name, caption, reference = text("id") or f"#{number}", text("caption"), text("reference")
    if not any(map(str.isalnum, reference or "")):
        reference = None
    error = text("error") or ("no caption" if decoded and caption is None else None)
    row = partial(
        Row,
        id=name,
        stimulus=text("stimulus") or "",
        subject=text("subject"),
        recording=text("recording"),
        fold=text("fold"),
        reference=reference,
        true_label=text("true_label"),
        encoder_id=record.get("encoder_id"),
        seen_in_training=record.get("seen_in_training"),
        stimulus_in_training=record.get("stimulus_in_training"),
        pooled=record.get("pooled"),
    )
    if record.get("seen_in_training"):
        return row()
    return row(
        caption=None if error else caption,
        error=error,
        label=text("label"),
        label_confidence=record.get("label_confidence"),
        keywords=words("keywords") or None,
        kept=words("kept"),
        dropped=words("dropped"),
        reference_in_index=record.get("reference_in_index") or _exposure(record),
        claim=_claimed(record) if "claim" in record else None,
    )


def _claimed(record: Mapping[str, Any]) -> Claimed:
    claim = record["claim"] or {"concept": "", "probability": 0}
    if not claim.keys() >= {"concept", "probability"}:
        raise InputError("a claim needs a concept and a probability.")
    return Claimed(
        concept_name(fields.text(claim["concept"], "a claim's concept")),
        _clean(fields.text(claim.get("text", claim["concept"]), "a claim's text")),
        fields.number(claim["probability"], "a claim's probability") or 0,
        record.get("claim_worth", 0),
        concept_name(record.get("word_claim") or ""),
        record.get("candidates", 0),
    )


def _exposure(record: Mapping[str, Any]) -> Exposure | None:
    """As far as its exemplars show it, for a record that does not say."""
    for exemplar in record.get("exemplars", ()):
        if isinstance(exemplar, dict) and exemplar.get("caption") == record.get("reference", ""):
            named = record.get("stimulus") and exemplar.get("stimulus")
            return "other_stimulus" if named else "unnamed_stimulus"
    return None


def _clean(text: str) -> str:
    """One line of valid Unicode. JSON allows half a surrogate pair, which no file can hold."""
    return squeeze(text.encode(errors="replace").decode())


@lru_cache(maxsize=1 << 16)
def _spelling(word: str) -> str:
    return _clean(concept_name(word).replace("_", " "))
