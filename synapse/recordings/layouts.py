"""Telling from names and headers what a path holds. Nothing heavy is imported."""

import re
from pathlib import Path
from typing import Literal

from synapse.recordings.formats.headers import is_headset_table
from synapse_common.formats import suffix_of

Layout = Literal["recordings", "ImageNet-EEG", "THINGS-EEG2"]

THINGS_FILES = {
    "preprocessed_eeg_training.npy": "train",
    "preprocessed_eeg_test.npy": "test",
    "train.pt": "train",
    "test.pt": "test",
}
_MNE_SUFFIXES = {".fif", ".edf", ".bdf", ".gdf", ".vhdr", ".set", ".cnt", ".mff", ".nxe", ".cdt"}
_BIDS_NAME = re.compile(r"sub-[^_]+(_[a-z]+-[^_]+)*_eeg\.[\w.]+", re.IGNORECASE)
_BIDS_FIELDS = {"sub": "subject", "ses": "session", "task": "task", "run": "run"}
_SUBJECT = re.compile(r"(?<![a-z])(?:sub-([a-z\d]+)|sub(?:ject)?[-_ ]?(\d+))", re.IGNORECASE)


def layout_of(path: Path) -> Layout | None:
    """The kind of EEG data that a file holds. None for a trial file or anything else."""
    if path.name in THINGS_FILES:
        return "THINGS-EEG2"
    if path.suffix == ".pth" and "splits" not in path.name:
        return "ImageNet-EEG"
    first_part = path.parent / re.sub(r"-\d+\.fif$", ".fif", path.name)
    if first_part != path and first_part.exists():
        return None  # MNE reads the later parts of a large FIF file along with the first
    if suffix_of(path) in (*_MNE_SUFFIXES, ".xdf", ".xdfz"):
        return "recordings"
    # BIDS keeps a table of events beside each recording.
    if is_table(path) and path.is_file() and "events." not in path.name.lower():
        return "recordings" if is_headset_table(path) else None
    return None


def is_table(path: Path) -> bool:
    return suffix_of(path) in (".csv", ".tsv", ".txt")


def bids_entities(path: Path) -> dict[str, str]:
    """The subject, session, task and run of a recording that is named as BIDS asks."""
    parts = path.name.split("_") if _BIDS_NAME.fullmatch(path.name) else ()
    pairs = (part.partition("-") for part in parts)
    return {_BIDS_FIELDS[key]: value for key, _, value in pairs if key in _BIDS_FIELDS}


def subject_of(path: Path) -> str | None:
    """The subject that a file or its nearest folder is named for: ``sub-01``, ``subject1``."""
    for part in reversed(path.absolute().parts):
        if match := _SUBJECT.search(part):
            return match[1] or match[2]
    return None
