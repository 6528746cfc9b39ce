"""A table of the other fields, joined to latents or scores that are kept apart from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.trials import TRIAL_FIELDS
from synapse.trials.fields import is_missing, trimmed
from synapse.trials.stimuli import StimulusNames
from synapse_common.tables import name_key

Row = Mapping[str, Any]

#: What tables of stimuli call our fields. Each serves only where our own name is absent.
SYNONYMS = {
    "stimulus": ("image", "image_name", "image_id", "file_name"),
    "reference": ("caption",),
    "references": ("captions",),
    "true_label": ("concept", "class"),
}
_SIGNALS = {"eeg", "latent", "keywords", "candidate_scores", "label"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def table_beside(path: Path) -> Path | None:
    """``latents.csv`` for ``latents.npy``. Never JSON Lines, which may be a run of that name."""
    stem = Path(path.name.removesuffix(".gz")).stem
    found = [table for end in _TABLE_SUFFIXES if (table := path.with_name(stem + end)).is_file()]
    if len(found := [table for table in found if table != path]) > 1:
        raise InputError(
            f"Both {found[0]} and {found[1]} lie beside {path}. Remove one, or choose with "
            f"`synapse trials {path} --table FILE`."
        )
    return next(iter(found), None)


def in_our_names(row: Row) -> dict[str, Any]:
    named = {TRIAL_FIELDS.name(key) or key: value for key, value in row.items()}
    given = {name_key(key): value for key, value in row.items()}
    for field, others in SYNONYMS.items():
        for other in filter(given.__contains__, map(name_key, others)):
            named.setdefault(field, given[other])
    return named


def as_captioned(row: Row) -> Row:
    """A row with no signal is one of a table of stimuli, as `synapse index` may be given."""
    if not isinstance(row, Mapping) or not _SIGNALS.isdisjoint(map(TRIAL_FIELDS.name, row)):
        return row
    return in_our_names(row) if "caption" in map(name_key, row) else row


def require_predicted_label(row: Row) -> None:
    """Most data sets call the truth `label`, and decoding would put that in the caption."""
    if "label" in row and not row.keys() & {"true_label", "label_confidence"}:
        raise InputError(
            "label means the class that was predicted, which decoding reads. If this is the true "
            "class, rename it true_label. If it is predicted, add true_label or label_confidence."
        )


def joined(rows: Sequence[Row], table: Sequence[Row]) -> list[Row]:
    """By `id` or `stimulus` if both sides have one, and else in order."""
    ours = next((key for key in ("id", "stimulus") if key in rows[0] and key in table[0]), None)
    ours, theirs = (ours, ours) if ours else ("id", "stimulus")
    if ours in rows[0] and theirs in table[0] and (ours == theirs or len(rows[0]) == 2):
        table = _matched([_key(row, ours) for row in rows], table, theirs)
    if len(rows) != len(table):
        raise InputError(
            f"there are {len(rows):,} trials but {len(table):,} rows. Give one row for each trial, "
            "in the same order."
        )
    for row, fields in zip(rows, table, strict=True):
        for name in filter(TRIAL_FIELDS.name, row.keys() & fields.keys() - {theirs}):
            if str(row[name]).removesuffix(".0") != str(fields[name]).strip():
                raise InputError(f"both give {name}, and they differ. Remove it from one.")
    return [{**fields, **row} for row, fields in zip(rows, table, strict=True)]


def _key(row: Row, name: str) -> str:
    return "" if is_missing(row.get(name)) else trimmed(row[name], name) or ""


def _matched(wanted: list[str], table: Sequence[Row], name: str) -> Sequence[Row]:
    if wanted == (keys := [_key(row, name) for row in table]):
        return table
    spellings, matched = StimulusNames(keys), []
    for key in wanted:
        found = spellings.rows(key)
        if len(found := [at for at in found if keys[at] == key] or found) != 1:
            raise InputError(f"the table has {len(found)} rows for the {name} {key!r}, not one.")
        matched.append(table[found[0]])
    return matched
