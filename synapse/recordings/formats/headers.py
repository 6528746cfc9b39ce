"""The header of a headset's table. Nothing heavy is imported, since every table is looked at."""

import re
from collections import Counter
from pathlib import Path

from synapse.errors import InputError
from synapse.recordings.channels import is_electrode, is_trigger
from synapse.recordings.formats.devices import COLUMNS, device_of
from synapse_common.tables import name_key, open_bytes, table_rows

UNNAMED = "the unnamed last column"

_TIME = re.compile(r"(lsl|unix)?time(stamps?)?([(\[]?(s|ms|sec|seconds)[)\]]?)?")
_OTHER_TIME = re.compile(r"ts?|sec(ond)?s?|elapsed.*|(date|sample)?time(stamp)?s?([un]s|\W.*)?")
_USUAL = ["timestamps", "timestamp", "time", "marker", "Marker0", "markers", "MarkerValueInt"]
_USUAL += ["trigger", "stim", "event", "Status", "Marker Channel", "Sample Index", *COLUMNS]
_USUAL += ["Fp1", "Fz", "Cz", "Pz", "Oz", "O1", "C3", "TP9", "AF7", "AF3", "EEG 1", "ch1"]
_TRIAL_COLUMNS = ["keywords", "latent", "eeg", "label", "reference", "caption"]
_TRIAL_COLUMNS += ["latent_0", "latent_1", "keyword_0", "keyword_1"]


def known_columns(markers: str | None) -> list[str]:
    """Names by which to tell the header from the lines above it."""
    return [*_USUAL, *filter(None, [markers])]


def own_names(header: list[str]) -> list[str]:
    """The header as it is spelt, less repeats such as OpenBCI's ``Not Used``.

    muselsl may write its header before it has seen the markers, which then follow without a name.
    """
    names = [name.strip() for name in header]
    uses = Counter(names)
    names = [n if uses[n] == 1 or is_electrode(n) or is_trigger(n) else "" for n in names]
    device = {name_key(name): name for name in COLUMNS}
    names = [device.get(name_key(name), name) for name in names]
    return names if marker_columns(names, None) else [*names, UNNAMED]


def marker_columns(names: list[str], markers: str | None) -> list[str]:
    device = device_of(names)
    named = {name_key(name) for name in (markers, *(device.markers if device else ())) if name}
    return [name for name in names if is_trigger(name) or name_key(name) in named]


def time_columns(names: list[str]) -> list[str]:
    """The first gives the rate."""
    usual = [name for name in names if _TIME.fullmatch(name_key(name))]
    return usual or [name for name in names if _OTHER_TIME.fullmatch(name_key(name))][:1]


def is_headset_table(path: Path) -> bool:
    """Whether a table has markers or electrodes, and no column of a trial file or event table."""
    names = _header(path)
    others = set(map(name_key, names)) & set(map(name_key, _TRIAL_COLUMNS))
    if _has_eeg(names) and time_columns(names):
        others.discard("label")  # here it holds the events
    return bool(_has_eeg(names) or marker_columns(names, None)) and not others


def names_electrodes(path: Path) -> bool:
    return _has_eeg(_header(path))


def _has_eeg(names: list[str]) -> bool:
    return bool(device_of(names)) or any(is_electrode(n) and not n.isdigit() for n in names)


def _header(path: Path) -> list[str]:
    try:
        with open_bytes(path) as stream:
            return table_rows(stream, path, [*_USUAL, *_TRIAL_COLUMNS], own_names)[0]
    except InputError:
        return []
