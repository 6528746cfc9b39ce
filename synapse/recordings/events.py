"""The table that says what each event code showed."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from synapse.errors import InputError
from synapse_common.tables import open_bytes, read_table, table_rows

Events: TypeAlias = dict[str, dict[str, str]]  # code to label, caption, stimulus and image

DEFAULT_NAME = "events.csv"
STORED = "the front end's table"
MEANINGS = ("label", "caption", "stimulus", "image")
SYNONYMS = {"event": "code", "marker": "code", "reference": "caption", "true_label": "label"}
_COLUMNS = ["code", *MEANINGS, *SYNONYMS]
_NUMBER = re.compile(r"(?:stimulus/s\s*|s\s+)?0*(\d+)(?:[.,]0*)?")


class EventTable(NamedTuple):
    source: str  # for messages
    events: Events
    is_own: bool = False  # the user gave it for this recording
    lack: str = ""  # how to give one, should it be needed


def event_tables(
    recordings: Mapping[Path, Path], chosen: Path | None, stored: Events | None
) -> dict[Path, EventTable]:
    """The table of each recording. `recordings` gives the folder up to which each may look.

    It is the `chosen` one, or else the nearest. A front end's `stored` table is the last resort,
    and only while nothing shows that a code's meaning varies: it is empty if its training did.
    """
    read = cache(given_table)
    paths = {file: chosen or _nearest(file, top) for file, top in recordings.items()}
    tables = {file: read(path) for file, path in paths.items() if path}
    holds = stored and merged([stored, *(table.events for table in tables.values())])
    varies = "" if stored is None else " A code's meaning varies between the other recordings."

    def last_resort(file: Path) -> EventTable:
        lack = (
            f"with the columns code, label and caption.{varies} Save it as "
            f"{file.parent / DEFAULT_NAME}, or give it with --events or SYNAPSE_EVENTS."
        )
        return EventTable(STORED, stored if stored and holds else {}, lack=lack)

    return {file: tables.get(file) or last_resort(file) for file in paths}


def given_table(given: Path | str | Mapping[Any, str | Mapping[str, str]]) -> EventTable:
    """From a table's path, or from each code's label or fields."""
    if isinstance(given, Path | str):
        return EventTable(str(given), read_events(Path(given)), is_own=True)
    if not isinstance(given, Mapping):
        raise InputError(
            'Give events as a table\'s path, or as in {1: "house"}. For an array of events, make '
            "mne.Epochs of it first."
        )
    events: Events = {}
    for code, value in given.items():
        fields = value if isinstance(value, Mapping) else {"label": value}
        meaning = {SYNONYMS.get(name, name): text for name, text in fields.items()}
        is_text = all(isinstance(text, str) for text in meaning.values())
        if not (
            is_text and meaning.keys() <= {*MEANINGS} and meaning.keys() & {"label", "caption"}
        ):
            raise InputError(
                f"The event {code} needs a label, or a dict of {', '.join(MEANINGS)}, as in "
                f'{{1: "house"}}, not {value!r:.60}.'
            )
        events[event_code(str(code))] = meaning
    return EventTable("the table given", events, is_own=True)


def _nearest(recording: Path, top: Path) -> Path | None:
    """BIDS and others give these names to lists of onsets too, which are passed over."""
    own = recording.name.removesuffix(".gz").rpartition(".")[0] + "_events"
    names = [f"{stem}.{end}".casefold() for stem in (own, "events") for end in ("csv", "tsv")]
    for folder in recording.relative_to(top).parents:
        files = {file.name.casefold(): file for file in (top / folder).iterdir()}
        for name in filter(files.__contains__, names):
            if name == DEFAULT_NAME or _is_event_table(files[name]):
                return files[name]
    return None


def _is_event_table(path: Path) -> bool:
    try:
        with open_bytes(path) as stream:
            names, _ = table_rows(stream, path, [*_COLUMNS, "onset"])
    except InputError:
        return False
    found = {SYNONYMS.get(name, name) for name in names}
    return "code" in found and "onset" not in found and bool(found & {"label", "caption"})


def merged(tables: Iterable[Events]) -> Events:
    """One table for them all. It is empty if a code has two meanings among them."""
    events: Events = {}
    for table in tables:
        for code, meaning in table.items():
            # An image's path varies with the table's folder, and `stimulus` stands for it.
            if events.setdefault(code, meaning) | {"image": ""} != meaning | {"image": ""}:
                return {}
    return events


def event_code(text: str) -> str:
    """One spelling for ``1``, ``01``, ``1.0`` and BrainVision's ``Stimulus/S  1``."""
    text = text.strip().casefold()
    match = _NUMBER.fullmatch(text)
    return match[1] if match else text


def read_events(path: Path) -> Events:
    """A table with the columns code and caption or label, and optionally stimulus and image."""
    table = read_table(path, _COLUMNS, "line")
    for synonym, name in SYNONYMS.items():
        if synonym in table.columns and name not in table.columns:
            table = table.rename({synonym: name})
    if "code" not in table.columns or not {"label", "caption"} & set(table.columns):
        raise InputError(f"{path} needs the column code, and caption or label or both.")
    events: Events = {}
    for row in table.iter_rows(named=True):
        meaning = {name: row[name] for name in MEANINGS if row.get(name)}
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
