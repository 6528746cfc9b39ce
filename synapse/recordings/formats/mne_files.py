"""The files that MNE opens, and the marks of a pause that it passes over."""

from pathlib import Path
from typing import Any

import mne
import numpy as np

from synapse.errors import InputError
from synapse.recordings.channels import EEG, kinds_of
from synapse.recordings.formats.edf import apply_record_times
from synapse.recordings.formats.mne_objects import from_epochs, from_raw
from synapse.recordings.recording import Recording
from synapse_common.formats import suffix_of

_NEW_EPOCH = 1 << 16  # in BioSemi's status channel
_PARTS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}


def read_mne_file(path: Path) -> Recording:
    """A continuous or an epoched file."""
    if (main := path.with_suffix(_PARTS.get(path.suffix, path.suffix))) != path and main.exists():
        raise InputError(f"{path} is a part of {main}. Give only that, or the folder.")
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} is a link to nothing. With DataLad, run `datalad get` on it.")
    try:
        with mne.use_log_level("CRITICAL"):
            return _read(path, suffix_of(path))
    except (InputError, ModuleNotFoundError):
        raise
    except Exception as error:  # each of MNE's readers fails in its own way
        cause = " ".join(str(error).split()) or type(error).__name__
        if isinstance(error, FileNotFoundError):
            cause = f"a file that belongs to it is missing. {cause}"
        elif "Unsupported file type" in cause:
            cause = "it is in no format that SYNAPSE reads. Convert it to EDF, FIF or CSV"
        else:
            cause = f"it is damaged, or not what its name says ({cause:.200})"
        raise InputError(f"Cannot read {path} as a recording: {cause:.300}.") from error


def _read(path: Path, suffix: str) -> Recording:
    if suffix == ".set":
        return _read_eeglab(path)
    if suffix == ".fif" and (kind := mne.what(path)) != "raw":
        if kind != "epochs":
            held = "averages" if kind == "evoked" else "no recording, or is damaged"
            raise InputError(f"{path} holds {held}. Give the continuous file, or the epochs.")
        return from_epochs(mne.read_epochs(path), str(path))
    raw = mne.io.read_raw(path, preload=True)
    recording = from_raw(raw, str(path), states_types=suffix == ".fif")
    if suffix in (".edf", ".bdf"):
        apply_record_times(recording, path)
        _keep_channels_apart(recording, path)
    if suffix == ".bdf" and "Status" in raw.ch_names:
        is_new = raw.get_data("Status")[0].astype(int) & _NEW_EPOCH
        recording.breaks += (np.flatnonzero(np.diff(is_new) > 0) + 1).tolist()
    return recording


def _keep_channels_apart(recording: Recording, path: Path) -> None:
    """EDF gives each channel a filter and a rate.

    MNE reports the narrowest filter, such as a muscle channel's, and interpolates slower channels,
    which smears their codes.
    """

    def alone(rows: list[int]) -> Recording:
        names = [recording.channels[row].name for row in rows]
        with mne.use_log_level("CRITICAL"):
            raw = mne.io.read_raw(path, include=names, exclude_after_unique=True)
        return from_raw(raw, recording.name, False)

    def read(rows: list[int]) -> np.ndarray:
        values = together(rows)
        if len(rows) == 1 and rows[0] not in eeg and (own := alone(rows)).sfreq < recording.sfreq:
            held = (np.arange(values.shape[1]) * own.sfreq / recording.sfreq).astype(int)
            return own.read([0]).take(held, 1, mode="clip")
        return values

    eeg = [row for row, kind in enumerate(kinds_of(recording.channels)) if kind == EEG]
    if 0 < len(eeg) < len(recording.channels):
        together, recording.read, recording.band = recording.read, read, alone(eeg).band


def _read_eeglab(path: Path) -> Recording:
    from pymatreader import read_mat

    fields = read_mat(path, ["EEG", "trials", "event", "chanlocs"])
    fields = fields.get("EEG", fields)
    if fields.get("trials", 1) == 1:
        recording = from_raw(mne.io.read_raw_eeglab(path, preload=True), str(path), False)
    else:
        # MNE joins the names of all the events in an epoch, and only one of them is at time zero.
        types, places = (_column(fields.get("event"), name) for name in ("type", "latency"))
        notes = [(float(at) - 1, 0.0, str(text)) for at, text in zip(places, types, strict=True)]
        count = int(fields["trials"])
        numbered = np.column_stack([np.arange(count), np.zeros(count), np.ones(count)]).astype(int)
        epochs = mne.read_epochs_eeglab(path, numbered, {"epoch": 1})
        recording = from_epochs(epochs, str(path), notes, states_types=False)
    types = _column(fields.get("chanlocs"), "type")
    for row, stated in enumerate(types[: len(recording.channels)]):
        if isinstance(stated, str) and stated:
            recording.channels[row] = recording.channels[row]._replace(stated=stated)
    return recording


def _column(structs: Any, name: str) -> list[Any]:
    """One field of a MATLAB array of structs, which may have no element, one or several."""
    if isinstance(structs, list):
        return [struct.get(name) for struct in structs]
    values = structs.get(name, []) if isinstance(structs, dict) else []
    return list(values) if isinstance(values, list | np.ndarray) else [values]
