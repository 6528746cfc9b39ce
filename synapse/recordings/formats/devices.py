"""All that is particular to one headset's export."""

from collections.abc import Collection
from typing import NamedTuple


class Device(NamedTuple):
    signature: tuple[str, ...]  # any of these columns tells it from the others
    markers: tuple[str, ...] = ()  # columns of events, besides those with a usual name
    valid: tuple[tuple[str, int], ...] = ()  # a column, and its value in a true sample
    sfreq: float | None = None  # where the file has no times
    hint: str = ""


DEVICES = {
    "OpenBCI": Device(
        ("EXG Channel 0",),
        hint="A trigger wire is in one of OpenBCI's Digital Channel columns.",
    ),
    "Mind Monitor": Device(
        ("RAW_TP9",),
        markers=("Elements",),
        valid=(("HeadBandOn", 1),),
        hint="In Mind Monitor, set the recording interval to Constant, and use its markers.",
    ),
    "muselsl": Device(
        ("Right AUX",), hint="muselsl records markers only if their stream is started first."
    ),
    "Emotiv": Device(("EEG.Counter",), valid=(("EEG.Interpolated", 0),)),
    "Unicorn": Device(
        ("Validation Indicator", "Battery Level", "VALID"),
        valid=(("Validation Indicator", 1), ("VALID", 1)),
        sfreq=250,
    ),
}
COLUMNS = [
    column
    for device in DEVICES.values()
    for column in (*device.signature, *device.markers, *dict(device.valid))
]


def device_of(columns: Collection[str]) -> Device | None:
    return next((d for d in DEVICES.values() if set(d.signature) & set(columns)), None)
