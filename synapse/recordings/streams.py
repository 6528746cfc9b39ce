"""What a Lab Streaming Layer stream says of itself, in an XDF file or on the network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from synapse.errors import InputError
from synapse.recordings.channels import OTHER, Channel, is_trigger
from synapse.recordings.units import microvolts_in


class Stream(NamedTuple):
    name: str
    type: str
    sfreq: float  # 0 if samples come at no set rate
    is_text: bool
    channels: Sequence[tuple[str, str, str]] = ()  # a label, a type and a unit; any may be blank

    @property
    def is_signal(self) -> bool:
        return (self.sfreq > 0 or self.type.lower() == "eeg") and not self.is_text

    @property
    def is_markers(self) -> bool:
        return self.is_text or is_trigger(self.type) or self.type.lower() == "annotations"

    def typed_channels(self) -> tuple[list[Channel], np.ndarray]:
        """The channels, numbered from 1 if they have no label, and what makes each microvolts."""
        channels, gains = [], []
        for number, (label, kind, unit) in enumerate(self.channels, 1):
            is_power = unit.lstrip("-").isdigit()  # MNE-LSL gives a power of ten of volts
            gain = 10.0 ** (int(unit) + 6) if is_power else microvolts_in(unit)
            is_other = not gain and unit.lower() not in ("", "n/a", "none", "unknown", "raw")
            channels.append(Channel(label or str(number), kind or OTHER * is_other))
            gains.append(1.0 if is_trigger(kind) or is_trigger(label) else gain or 1.0)
        return channels, np.array(gains)

    def codes_in(self, sample: Sequence[Any]) -> list[str]:
        """What one sample of markers says. MNE-LSL gives each annotation a channel of its own."""
        if self.type.lower() == "annotations" and not self.is_text:
            return [label for (label, *_), on in zip(self.channels, sample, strict=False) if on]
        text = str(sample[0]).strip()
        return [text] if text and (self.is_text or sample[0]) else []


def choose_signal(streams: Sequence[Stream], name: str | None, owner: str) -> int | None:
    """Which stream is the EEG: the one of that `name`, or else the only one that can be."""
    rows = [row for row, s in enumerate(streams) if s.is_signal and not s.is_markers]
    if name:
        rows = [row for row in rows if streams[row].name.casefold() == name.casefold()]
    else:
        typed = [row for row in rows if streams[row].type.lower() == "eeg"]
        rows = typed or [row for row in rows if streams[row].type.lower() in ("", "exg", "data")]
    if len(rows) > 1:
        raise InputError(
            f"{owner} has several EEG streams: {describe([streams[row] for row in rows])}. "
            "Name one with --stream."
        )
    return rows[0] if rows else None


def describe(streams: Sequence[Stream]) -> str:
    return ", ".join(f"{stream.name} ({stream.type or 'no type'})" for stream in streams) or "none"
