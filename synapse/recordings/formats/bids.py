"""What the sidecars of a BIDS recording say. MNE-BIDS finds them, also where they are inherited.

They are read here, since `read_raw_bids` discards the file's own marks of a pause, the rows that
have a `stim_file` but no `trial_type`, and the `value` by which an event table may list a row.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import mne
from mne_bids import get_bids_path_from_fname

from synapse.errors import InputError
from synapse.recordings.channels import Channel
from synapse.recordings.formats.mne_objects import label_of
from synapse.recordings.recording import Event, Recording, spellings
from synapse_common.tables import name_key, number_column, read_table

_CODES = ("trial_type", "stim_type", "value", "stim_file")
_ANY_STIMULUS = re.compile(r"(?i)(show_?)?(stim|stimulus|image|picture|visual|trial)(_?onset)?")
_NO_VALUE = ["n/a", "N/A", "NaN", "nan"]


def apply_sidecars(recording: Recording, path: Path, markers: str | None) -> None:
    """`markers` may name the column of events.tsv that holds the codes."""
    if channels := _sidecar(path, "channels", ".tsv"):
        recording.channels = _typed(recording.channels, channels)
    if recording.epoch:  # its events are at time zero, and its own
        return
    if events := _sidecar(path, "events", ".tsv"):
        _add_events(recording, events, path, markers)
    if about := _sidecar(path, "eeg", ".json"):
        try:
            fields = json.loads(about.read_bytes())
            is_epoched = fields.get("RecordingType") == "epoched"
            length = float(fields["EpochLength"]) * recording.sfreq if is_epoched else 0
        except (ValueError, KeyError, AttributeError) as error:
            raise InputError(f"{about} is no JSON object, or lacks its EpochLength.") from error
        if length >= 1:
            count = round(recording.read([0]).shape[1] / length)
            recording.breaks += [length * n for n in range(1, count)]


def _sidecar(path: Path, suffix: str, extension: str) -> Path | None:
    beside = path.with_name(f"{path.name.rpartition('_')[0]}_{suffix}{extension}")
    if beside.exists() or path.absolute().parent.name != "eeg":
        return beside if beside.exists() else None
    try:
        with mne.use_log_level("CRITICAL"):
            bids_path = get_bids_path_from_fname(path.absolute(), check=False)
            found = bids_path.find_matching_sidecar(suffix, extension, on_error="ignore")
    except (ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is not named as BIDS asks: {error}") from error
    return found and Path(found)


def _typed(channels: list[Channel], path: Path) -> list[Channel]:
    table = read_table(path, ["name", "type", "status"])
    if "name" not in table.columns:
        raise InputError(f"{path} needs the column name.")
    rows = {str(row["name"]).casefold(): row for row in table.iter_rows(named=True)}
    if rows and not rows.keys() & {channel.name.casefold() for channel in channels}:
        raise InputError(
            f"{path} names none of the recording's channels, such as {channels[0][0]}."
        )

    def typed(channel: Channel) -> Channel:
        row = _filled(rows.get(channel.name.casefold(), {}))
        is_bad = channel.is_bad or row.get("status", "").lower() == "bad"
        return Channel(channel.name, row.get("type", channel.stated), is_bad)

    return list(map(typed, channels))


def _add_events(recording: Recording, path: Path, file: Path, markers: str | None) -> None:
    table = read_table(path, ["onset", "duration", *_CODES], "line")
    if "onset" not in table.columns:
        raise InputError(f"{path} needs the column onset.")
    named = [name for name in table.columns if name_key(name) == name_key(markers or "")]
    source, columns = (str(markers), named) if named else (path.name, list(_CODES))
    times = [
        number_column(
            table.with_columns(table[name].replace(_NO_VALUE, None)), name, path
        ).to_list()
        if name in table.columns
        else [0.0] * table.height
        for name in ("onset", "duration")
    ]
    rows = list(map(_filled, table.iter_rows(named=True)))
    if not named and any(not label_of(row.get("trial_type", "none")) for row in rows):
        columns = [name for name in _CODES if name != "value"]  # MNE-BIDS's is then a serial one
    has_stimuli = any("stim_file" in row for row in rows)
    stimuli = next(
        (f / "stimuli" for f in file.absolute().parents if (f / "stimuli").is_dir()), None
    )
    events: list[Event] = []
    recording.events, recording.curated = {source: events, **recording.events}, source
    for row, onset, duration in zip(rows, *times, strict=True):
        if onset is None or not (texts := [row[name] for name in columns if name in row]):
            continue
        is_shown = bool(named) or "stim_file" in row or not has_stimuli
        says_more = _ANY_STIMULUS.fullmatch(texts[0]) and label_of(row.get("value", "0"))
        kind = row["value"] if says_more and not named else texts[0]
        meaning = _meaning(kind, row.get("stim_file"), stimuli) if is_shown else {}
        names = [*texts, *(meaning[name] for name in ("stimulus", "label") if name in meaning)]
        length = (duration or 0) * recording.sfreq
        events.append(Event(onset * recording.sfreq, spellings(names), meaning, length))


def _meaning(kind: str, stim_file: str | None, stimuli: Path | None) -> dict[str, str]:
    """The label is the trial's type or, where that says nothing, the name of its stimulus."""
    if not stim_file:
        return label_of(kind)
    file = PurePosixPath(stim_file.replace("\\", "/"))
    is_plain = kind == stim_file or _ANY_STIMULUS.fullmatch(kind) or not label_of(kind)
    meaning = {"label": file.stem if is_plain else kind, "stimulus": str(file.with_suffix(""))}
    is_picture = file.suffix.lower() in (".jpg", ".jpeg", ".png", ".bmp")
    if stimuli and is_picture and (stimuli / file).is_file():
        meaning["image"] = str(stimuli / file)
    return meaning


def _filled(row: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in row.items() if value and value not in _NO_VALUE}
