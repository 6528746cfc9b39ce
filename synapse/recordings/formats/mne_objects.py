"""MNE's `Raw` and `Epochs` as recordings. Neither is changed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import mne
import numpy as np

from synapse.errors import InputError
from synapse.recordings.channels import OTHER, Channel
from synapse.recordings.events import MEANINGS, SYNONYMS, event_code
from synapse.recordings.recording import Event, Recording, spellings
from synapse.recordings.units import microvolts_in

ANNOTATIONS, EPOCHS = "the annotations", "the epochs"
Note = tuple[float, float, str]


def from_raw(raw: mne.io.BaseRaw, name: str, states_types: bool = True) -> Recording:
    """Without `states_types`, the type EEG is only MNE's default for a format that has none."""
    recording = _recording(raw, name, lambda rows: raw.get_data(rows, verbose=False), states_types)
    notes, sfreq = raw.annotations, raw.info["sfreq"]
    starts, lengths = (notes.onset - raw.first_time) * sfreq, notes.duration * sfreq
    recording.annotate(ANNOTATIONS, zip(starts, lengths, map(str, notes.description), strict=True))
    return recording


def from_epochs(
    epochs: mne.BaseEpochs, name: str, notes: Sequence[Note] = (), states_types: bool = True
) -> Recording:
    """The epochs end to end. `notes` are a file's own events, of which those at time zero count."""
    if not epochs.preload:
        epochs = epochs.copy().load_data()
    if not len(epochs):
        raise InputError(f"{name} holds no epochs: all were dropped.")

    def read(rows: list[int]) -> np.ndarray:
        return np.concatenate(epochs.get_data(rows, verbose=False), axis=1)

    recording = _recording(epochs, name, read, states_types)
    length, zero = recording.epoch = len(epochs.times), -epochs.times[0] * recording.sfreq
    zeros = zero + length * np.arange(len(epochs))
    recording.annotate(ANNOTATIONS, notes or _notes_within(epochs, zeros))
    events = recording.events.pop(ANNOTATIONS)
    if notes:
        shown = [event for event in events if not event.mark()]
        places = [zero + length * round((event.sample - zero) / length) for event in shown]
        misses = abs(np.subtract(places, [event.sample for event in shown]))
        limit = misses.min(initial=1) + 0.5  # a whole file may be off by one
        locked = [
            Event(at, event.codes, label_of(event.codes[-1]))
            for event, at, miss in zip(shown, places, misses, strict=True)
            if miss < limit
        ]
    else:
        texts = {number: text for text, number in epochs.event_id.items()}
        annotated = set(epochs.annotations.description if epochs.annotations else ())
        codes = {number: _codes(text, number, text in annotated) for number, text in texts.items()}
        if epochs.event_id == {"1": 1} and (epochs.events[:, 0] == range(len(epochs))).all():
            codes = {1: ("unmarked",)}  # an EpochsArray was given no events, so MNE made these up
        described = zip(zeros, epochs.events[:, 2].tolist(), _metadata(epochs), strict=True)
        locked = [
            Event(at, codes[number], label_of(texts[number]) | meaning)
            for at, number, meaning in described
        ]
    recording.events[EPOCHS] = locked + [event for event in events if event.mark()]
    recording.curated = EPOCHS
    return recording


def _notes_within(epochs: mne.BaseEpochs, zeros: np.ndarray) -> Iterator[Note]:
    found = epochs.get_annotations_per_epoch() if epochs.annotations else ()
    first, last, sfreq = epochs.times[0], epochs.times[-1], epochs.info["sfreq"]
    for zero, notes in zip(zeros, found, strict=False):
        for onset, duration, text, *_ in notes:
            start, stop = np.clip([onset, onset + duration], first, last) * sfreq
            yield zero + start, stop - start, text


def label_of(text: str) -> dict[str, str]:
    """A word names what was shown. A number does not."""
    return {} if event_code(text).lstrip("-").isdigit() else {"label": text}


def _codes(text: str, number: int, is_annotation: bool) -> tuple[str, ...]:
    """The name, its tags as in ``face/left``, and the number, unless that is only a serial one."""
    if not label_of(text):
        return spellings([text])
    return spellings(
        [text, *filter(label_of, text.split("/")), *[str(number)] * (not is_annotation)]
    )


def _metadata(epochs: mne.BaseEpochs) -> list[dict[str, str]]:
    if epochs.metadata is None:
        return [{} for _ in epochs.events]
    table = epochs.metadata.rename(columns=lambda n: SYNONYMS.get(str(n).lower(), str(n).lower()))
    return [
        {name: str(value) for name, value in row.dropna().items() if name in MEANINGS}
        for _, row in table.astype(object).iterrows()
    ]


def _recording(
    source: Any, name: str, read: Callable[[list[int]], np.ndarray], states_types: bool
) -> Recording:
    if np.iscomplexobj(getattr(source, "_data", 0)):
        raise InputError(f"{name} holds complex numbers. Give it as it was before apply_hilbert.")
    info, units = source.info, getattr(source, "_orig_units", None) or {}

    def channel(name: str, kind: str) -> Channel:
        if kind == "eeg" and not states_types:
            unit = units.get(name, "n/a")
            kind = "" if unit == "n/a" or microvolts_in(unit) else OTHER
        return Channel(name, kind, name in info["bads"])

    channels = list(map(channel, source.ch_names, source.get_channel_types()))
    gains = np.array([1 if channel.stated == "stim" else 1e6 for channel in channels])
    high = info["lowpass"] if info["lowpass"] < info["sfreq"] / 2 else np.inf
    return Recording(
        name,
        info["sfreq"],
        channels,
        lambda rows: read(rows) * gains[rows, None],
        band=(info["highpass"], high),
    )
