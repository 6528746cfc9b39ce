"""The parts of a run that are scored."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from synapse.errors import InputError
from synapse.evaluation.caption_files import References, read_records
from synapse.evaluation.metrics.protocol import squeeze
from synapse.evaluation.statistics.intervals import Design, codes
from synapse.evaluation.summary import Provenance
from synapse.records import Exposure, Record
from synapse.runs import read_manifest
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


class Ranking(NamedTuple):
    """Where a trial's answer stood among `size` candidates."""

    rank: int  # from 1, and 0 where the answer is no candidate
    size: int
    answer: str | None  # as the candidates name it
    best: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Row:
    """A trial that was seen in training has no outputs here, so nothing can score it."""

    id: str
    stimulus: str  # in one spelling; if the record names none, its reference or else its id
    names_stimulus: bool
    subject: str | None
    recording: str | None
    fold: str | None
    references: tuple[str, ...]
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
    ranking: Ranking | None = None

    @property
    def reference(self) -> str | None:
        return self.references[0] if self.references else None

    @property
    def stratum(self) -> tuple[str | None, ...]:
        """Outputs differ between strata for reasons other than the stimulus."""
        return self.subject, self.recording, self.fold


@dataclass(frozen=True)
class Run:
    name: str
    rows: list[Row]
    provenance: Provenance = field(default_factory=Provenance)
    path: Path | None = None

    @classmethod
    def read(
        cls, source: RunLike, name: str | None = None, references: References | None = None
    ) -> Self:
        """From a run file, with what its manifest says, or from records."""
        if isinstance(source, str | os.PathLike):
            path, name = Path(source), name or _clean(os.fspath(source))
            records, manifest = read_records(path), read_manifest(path) or {}
        else:
            path, name, manifest = None, name or "the run", {}
            records = [as_record(row, f"{name}, record {n}") for n, row in enumerate(source, 1)]
        if references and records:
            records = references.added_to(records, name)
        return cls(name, _rows(records, name), _provenance(path, manifest, records), path)

    @cached_property
    def design(self) -> Design:
        return Design(
            codes([row.stimulus for row in self.rows]),
            codes([row.subject for row in self.rows]),
            codes([(row.subject, row.recording) for row in self.rows]),
            crossvalidated=len({row.fold for row in self.rows}) > 1,
        )


def _provenance(
    path: Path | None, manifest: Mapping[str, Any], records: Sequence[Record]
) -> Provenance:
    known: dict[str, Any] = {}
    if path and (trials := manifest.get("inputs", {}).get("trials")):
        known["input"] = _clean(os.path.normpath(path.parent / trials))
    if len(decoders := {record.get("decoder") for record in records}) == 1 and all(decoders):
        known["decoder"] = {"name": _clean(str(decoders.pop()))}
    return cast(Provenance, known | {k: manifest[k] for k in _PROVENANCE if manifest.get(k)})


def _rows(records: Sequence[Record], source: str) -> list[Row]:
    """Among decoded records, one without a caption has failed."""
    if not records:
        raise InputError(f"There are no records in {source}.")
    decoded = any("caption" in record or "decoder" in record for record in records)
    rows = []
    for number, record in enumerate(records, 1):
        with fields.located(f"{source}, record {number}"):
            rows.append(_row(record, number, decoded))
    exposed = any(row.reference_in_index for row in rows)
    classes = class_captions((t, row.true_label) for row in rows if exposed for t in row.references)
    # A class's caption gives nothing away, even where too few are indexed to show that it is one.
    rows = [
        replace(row, reference_in_index=None)
        if row.reference_in_index and caption_key(row.reference or "") in classes
        else row
        for row in rows
    ]
    shown = [_Shown(r.stimulus, " ".join(sorted(r.references)), r.true_label) for r in rows]
    return [
        row if row.stimulus == name else replace(row, stimulus=name or row.id)
        for row, name in zip(rows, stimuli_of(shown), strict=True)
    ]


class _Shown(NamedTuple):
    stimulus: str
    reference: str  # all of them, since two pictures may share one
    true_label: str | None


def _row(record: Mapping[str, Any], number: int, decoded: bool) -> Row:
    def text(name: str) -> str | None:
        value = record.get(name)
        return None if value is None else _clean(fields.text(value, name, MAX_CHARACTERS))

    def words(name: str) -> list[str] | None:
        return list(dict.fromkeys(map(_spelling, record[name]))) if name in record else None

    picture = text("image_id")  # as COCO's results name both
    name, caption = text("id") or picture or f"#{number}", text("caption")
    stimulus = text("stimulus") or picture or ""
    given = record.get("references") or [record.get("reference", "")]
    cleaned = (_clean(fields.text(each, "reference", MAX_CHARACTERS)) for each in given)
    references = tuple(each for each in cleaned if any(map(str.isalnum, each)))
    error = text("error") or ("no caption" if decoded and caption is None else None)
    row = partial(
        Row,
        id=name,
        stimulus=stimulus,
        names_stimulus=bool(stimulus),
        subject=text("subject"),
        recording=text("recording"),
        fold=text("fold"),
        references=references,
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
        reference_in_index=record.get("reference_in_index") or _exposure(record, given),
        claim=_claimed(record) if "claim" in record else None,
        ranking=_ranking(record),
    )


def _ranking(record: Mapping[str, Any]) -> Ranking | None:
    rank, size = record.get("true_rank"), record.get("ranked_among")
    if rank is not None and not 1 <= rank <= (size or 0):
        raise InputError(
            f"true_rank is {rank}, but it counts from 1 up to ranked_among, the number of "
            f"candidates, which is {size or 'missing'}."
        )
    best = tuple(record.get("best_candidates", ()))
    return Ranking(rank or 0, size, record.get("true_candidate"), best) if size else None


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


def _exposure(record: Mapping[str, Any], references: Sequence[str]) -> Exposure | None:
    """As far as its exemplars show it, for a record that does not say."""
    for exemplar in record.get("exemplars", ()):
        if isinstance(exemplar, dict) and exemplar.get("caption") in references:
            named = record.get("stimulus") and exemplar.get("stimulus")
            return "other_stimulus" if named else "unnamed_stimulus"
    return None


def _clean(text: str) -> str:
    """One line of valid Unicode. JSON allows half a surrogate pair, which no file can hold."""
    return squeeze(text.encode(errors="replace").decode())


@lru_cache(maxsize=1 << 16)
def _spelling(word: str) -> str:
    return _clean(concept_name(word).replace("_", " "))
