"""The parts of a run's records that are scored, checked once."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from synapse.errors import InputError
from synapse.evaluation.protocol import squeeze
from synapse.trials import field_name
from synapse_graph.names import concept_name

MAX_CHARACTERS = 100_000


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


def as_rows(records: Iterable[Mapping[str, Any]], source: str) -> list[Row]:
    """One row a record. Among decoded records, one without a caption has failed."""
    named = [{field_name(k) or str(k).lower(): v for k, v in r.items()} for r in records]
    if not named:
        raise InputError(f"{source} holds no trials.")
    decoded = any("caption" in record or "decoder" in record for record in named)
    rows = []
    for number, record in enumerate(named, 1):
        try:
            rows.append(_row(record, number, decoded))
        except InputError as error:
            raise InputError(f"{source}, record {number}: {error}") from None
    return rows


def _row(record: Mapping[str, Any], number: int, decoded: bool) -> Row:
    name = _text(record, "id") or f"#{number}"
    reference = _text(record, "reference")
    if reference and not any(map(str.isalnum, reference)):
        reference = None
    caption, error = _text(record, "caption"), str(record.get("error") or "") or None
    if decoded and caption is None:
        error = error or "no caption"
    return Row(
        id=name,
        stimulus=_text(record, "stimulus") or reference or name,
        subject=_text(record, "subject") or None,
        reference=reference or None,
        true_label=_text(record, "true_label") or None,
        caption=None if error else caption,
        error=error,
        keywords=_words(record, "keywords") or None,
        kept=_words(record, "kept"),
        dropped=_words(record, "dropped"),
    )


def _text(record: Mapping[str, Any], name: str) -> str | None:
    value = record.get(name)
    if value is None or value != value:  # pandas writes a gap as NaN
        return None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"{name} must be one piece of text, not {value!r:.40}.")
    text = value if isinstance(value, str) else str(value).removesuffix(".0")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name} is over the limit of {MAX_CHARACTERS:,} characters.")
    return unicodedata.normalize("NFC", squeeze(text.encode(errors="replace").decode()))


def _words(record: Mapping[str, Any], name: str) -> list[str] | None:
    words = record.get(name)
    if words is None or words != words:
        return None
    if not isinstance(words, list | tuple) or not set(map(type, words)) <= {str}:
        raise InputError(f"{name} must be a list of words, not {words!r:.40}.")
    return list(dict.fromkeys(map(_spelling, words)))


@lru_cache(maxsize=1 << 16)
def _spelling(word: str) -> str:
    return concept_name(word).replace("_", " ")
