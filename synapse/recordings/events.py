"""The table that says what each event code showed."""

import re
from pathlib import Path
from typing import TypeAlias

from synapse.errors import InputError
from synapse_ingest.tables import read_table

Events: TypeAlias = dict[str, dict[str, str]]  # code to label, caption, stimulus and image

DEFAULT_NAME = "events.csv"
_MEANINGS = ("label", "caption", "stimulus", "image")
_SYNONYMS = {"event": "code", "marker": "code", "reference": "caption", "true_label": "label"}
_NUMBER = re.compile(r"(?:stimulus/s\s*|s\s+)?0*(\d+)(?:[.,]0*)?")


def event_code(text: str) -> str:
    """One spelling for ``1``, ``01``, ``1.0`` and BrainVision's ``Stimulus/S  1``."""
    text = text.strip().casefold()
    match = _NUMBER.fullmatch(text)
    return match[1] if match else text


def read_events(path: Path) -> Events:
    """A table with the columns code and caption or label, and optionally stimulus and image."""
    table = read_table(path, ["code", *_MEANINGS, *_SYNONYMS], "line")
    for synonym, name in _SYNONYMS.items():
        if synonym in table.columns and name not in table.columns:
            table = table.rename({synonym: name})
    if "code" not in table.columns or not {"label", "caption"} & set(table.columns):
        raise InputError(f"{path} needs the column code, and caption or label or both.")
    events: Events = {}
    for row in table.iter_rows(named=True):
        meaning = {name: row[name] for name in _MEANINGS if row.get(name)}
        if not row["code"] or not meaning.keys() & {"label", "caption"}:
            raise InputError(f"{path}, line {row['line']}: needs a code, and a caption or label.")
        if "image" in meaning:
            meaning.setdefault("stimulus", Path(meaning["image"]).stem)
            meaning["image"] = str(path.parent / meaning["image"])
        if events.setdefault(event_code(row["code"]), meaning) != meaning:
            raise InputError(
                f"{path}, line {row['line']}: the code {row['code']} already has another meaning."
            )
    if not events:
        raise InputError(f"{path} lists no events.")
    return events
