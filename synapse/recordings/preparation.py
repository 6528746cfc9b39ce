"""How a front end's training trials were cut, and whether a recording can be cut alike."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from synapse.errors import InputError
from synapse.recordings.channels import without_triggers
from synapse.recordings.events import Events
from synapse.recordings.recording import Recording
from synapse.recordings.settings import RecordingSettings
from synapse_common.messages import say

Preparation = Mapping[str, Any]

_REPEATED = ("channels", "low", "high", "start", "stop", "sfreq", "things_split")
_VARIANT = re.compile(r"(\S+?)-(\S+) Hz, (\S+) to (\S+) s")
_LOW_SLACK, _HIGH_SLACK = 0.5, 0.95  # hertz, and a share


def preparation_of(
    settings: RecordingSettings, names: Sequence[str], events: Events
) -> Preparation:
    used = settings.model_dump(mode="json", include={*_REPEATED, "markers", "scale"})
    return used | {"channels": list(names), "events": events}


def trained_preparation(config: Mapping[str, Any]) -> Preparation | None:
    """That of a front end. One trained on a trial file has it only if `synapse epochs` cut that."""
    signal = config["signal"] or {}
    if config.get("preparation") or not (found := _VARIANT.fullmatch(str(signal.get("variant")))):
        return config.get("preparation")
    try:
        cut = dict(zip(("low", "high", "start", "stop"), map(float, found.groups()), strict=True))
    except ValueError:
        return None
    about = {"channels": signal["ch_names"], "sfreq": signal["sfreq"]}
    return cut | about | {"scale": None} if all(about.values()) else None


def is_from_first_version(trained: Preparation | None) -> bool:
    """Whether version 0.1.0 trained it. Its stopped runs and indexes depend on how that cut."""
    return bool(trained and "scale" not in trained)


def settings_for(trained: Preparation | None, settings: RecordingSettings) -> RecordingSettings:
    """`settings`, with the channels, band, window and rate of a front end's training."""
    if not trained:
        return settings
    stored = {name: trained[name] for name in _REPEATED if name in trained}
    if "things_split" in settings.model_fields_set:
        stored.pop("things_split", None)
    stored["channels"] = without_triggers(stored["channels"])  # version 0.1.0 kept them
    return settings.replace(**stored)


def fitted_to(recording: Recording, settings: RecordingSettings) -> RecordingSettings:
    """`settings`, with a default band or window narrowed to what the recording still holds."""
    unmet = _unmet(recording, settings)
    changes = {name: held for name, held in unmet.items() if name not in settings.model_fields_set}
    if not changes:
        return settings
    narrowed = settings.replace(**changes)
    if narrowed.low >= narrowed.high or narrowed.start >= narrowed.stop:
        return settings
    say(f"{recording.name} holds no more than {narrowed.variant}, so the trials are that.")
    return narrowed


def require_fit(
    recording: Recording, settings: RecordingSettings, trained: Preparation | None
) -> None:
    if settings.high >= recording.sfreq / 2:
        raise InputError(
            f"{recording.name} is sampled at {recording.sfreq:g} Hz, too slowly for a band that "
            f"reaches {settings.high:g} Hz. {recording.hint}".strip()
        )
    unmet = _unmet(recording, settings)
    if is_from_first_version(trained):  # which trained on any band under its own name
        unmet = {name: held for name, held in unmet.items() if name in ("start", "stop")}
    if unmet:
        needs = "the front end takes" if trained else "the trials are to be"
        flags = " ".join(f"--{name} {held:g}" for name, held in unmet.items())
        raise InputError(
            f"{recording.name} is already filtered or cut to {settings.replace(**unmet).variant}, "
            f"but {needs} {settings.variant}. Give it as it was recorded, or train with {flags}."
        )


def _unmet(recording: Recording, settings: RecordingSettings) -> dict[str, float]:
    """The settings that ask for what the recording has lost, and the nearest that it can meet."""
    (low, high), unmet = recording.band, {}
    if low > settings.low + _LOW_SLACK:
        unmet["low"] = round(low, 3)
    if high < settings.high * _HIGH_SLACK:
        unmet["high"] = round(high, 3)
    if recording.epoch:
        length, zero = recording.epoch
        first, last = -zero / recording.sfreq, (length - 1 - zero) / recording.sfreq
        slack = 1 / min(settings.sfreq, recording.sfreq)
        if first > settings.times[0] + slack:
            unmet["start"] = round(first, 3) + 0
        if last < settings.times[-1] - slack:
            unmet["stop"] = round(last, 3)
    return unmet
