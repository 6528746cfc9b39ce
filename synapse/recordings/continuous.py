"""Cutting continuous recordings into trials. Filtering, resampling and epoching are MNE's."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import mne
import numpy as np

from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.recordings.channels import eeg_rows, trigger_chosen, without_triggers
from synapse.recordings.events import Events, EventTable, event_code
from synapse.recordings.headset import read_headset
from synapse.recordings.layouts import is_table, subject_of
from synapse.recordings.settings import RecordingSettings
from synapse.trials import Trial
from synapse_common.messages import say


def read_continuous(tables: Mapping[Path, EventTable], settings: RecordingSettings) -> list[Trial]:
    """A trial, in microvolts, for each event in a file's table. The first sets the channels."""
    n_times = round((settings.stop - settings.start) * settings.sfreq)
    if n_times < 2 or not settings.low < settings.high < settings.sfreq / 2:
        raise InputError(
            f"Trials need start < stop and low < high < sfreq / 2, but the window is "
            f"{settings.start:g} to {settings.stop:g} s, and the band {settings.low:g} to "
            f"{settings.high:g} Hz at {settings.sfreq:g} Hz."
        )
    trials: list[Trial] = []
    channels = list(settings.channels)
    for path, (source, events) in tables.items():
        with mne.use_log_level("ERROR"):
            raw = _open(path, settings, channels)
            onsets, codes = _take_events(raw, events)
            eeg = [raw.ch_names[row] for row in mne.pick_types(raw.info, eeg=True, exclude=())]
            channels = channels or without_triggers(eeg)
            if not channels:
                raise InputError(f"{path} has no EEG channels. It has {', '.join(raw.ch_names)}.")
            raw.pick(eeg_rows(raw.ch_names, channels, str(path))).load_data()
            if "stim" in raw:
                raise trigger_chosen(raw.ch_names[raw.get_channel_types().index("stim")])
            listed = np.isin(codes, list(events))
            if not listed.any():
                raise InputError(
                    f"{path} has none of the event table's codes ({', '.join(events):.200}). "
                    f"It has: {', '.join(sorted(set(codes))) or 'no events':.200}."
                )
            # The hash keeps sub-01/run1 and sub-02/run1 apart, wherever they are read from.
            name = re.sub(r"(?i)\.\w+(\.gz)?$", "", path.name)
            recording = f"{name}-{fingerprint((raw.get_data(stop=1000) * 1e6).astype('f4'))[:6]}"
            notes = _repair(raw, path)
            epochs = _cut(raw, onsets[listed], n_times, settings, path)
        extra = {
            "recording": recording,
            "ch_names": channels,
            "sfreq": settings.sfreq,
            "variant": f"{settings.low:g}-{settings.high:g} Hz, "
            f"{settings.start:g} to {settings.stop:g} s",
        }
        for number, signal in epochs.items():
            event = np.flatnonzero(listed)[number]
            meaning = events[codes[event]]
            trials.append(
                Trial(
                    id=f"{recording}:{event:04d}",
                    stimulus=meaning.get("stimulus"),
                    subject=subject_of(path),
                    eeg=signal,
                    reference=meaning.get("caption") or meaning["label"],
                    true_label=meaning.get("label"),
                    extra=extra | ({"image": meaning["image"]} if "image" in meaning else {}),
                )
            )
        if lost := listed.sum() - len(epochs):
            notes.append(f"{lost} dropped for touching an end, a gap or a bad stretch")
        if others := Counter(codes[~listed]):
            notes.append(f"{others.total()} events not in the table ({', '.join(others):.80})")
        say("; ".join([f"{path.name}: {len(epochs)} trials", *notes, f"events from {source}"]))
    return trials


def _open(path: Path, settings: RecordingSettings, channels: Sequence[str]) -> mne.io.BaseRaw:
    if is_table(path):
        return read_headset(path, settings.recorded_sfreq, channels)
    try:
        return mne.io.read_raw(path, preload=True)
    except Exception as error:  # each of MNE's readers fails in its own way
        raise InputError(f"MNE cannot read {path}: {' '.join(str(error).split()):.300}") from error


def _take_events(raw: mne.io.BaseRaw, events: Events) -> tuple[np.ndarray, np.ndarray]:
    """Seconds from the first sample, and codes, from the annotations and any trigger channel."""
    notes = raw.annotations
    texts = list(map(event_code, notes.description))
    found = [
        (onset - raw.first_time, code)
        for onset, code in zip(notes.onset, texts, strict=True)
        if code in events or not code.startswith(("bad", "edge"))
    ]
    # MNE would take the event "badger" for a bad stretch.
    notes.delete([row for row, code in enumerate(texts) if code in events])
    if "stim" in raw:
        # Above 16 bits, BioSemi's status channel describes the amplifier.
        triggers = mne.find_events(
            raw, consecutive=True, shortest_event=1, mask=0xFFFF, initial_event=True
        )
        found += [((at - raw.first_samp) / raw.info["sfreq"], str(n)) for at, _, n in triggers]
    sfreq = raw.info["sfreq"]
    distinct = sorted({(round(onset * sfreq), code) for onset, code in found})
    onsets = np.array([sample / sfreq for sample, _ in distinct])
    return onsets, np.array([code for _, code in distinct], str)


def _repair(raw: mne.io.BaseRaw, path: Path) -> list[str]:
    """Bridge missing samples, which a filter would spread, and mark them bad. Returns remarks."""
    data, names, notes = raw.get_data(), np.array(raw.ch_names), []
    missing = ~np.isfinite(data)
    if (empty := missing.all(1)).any():
        raise InputError(
            f"{path} has no values for {', '.join(names[empty])}. Leave them out with --channels."
        )
    for row in np.flatnonzero(missing.any(1)):
        known = np.flatnonzero(~missing[row])
        raw[row, :] = data[row] = np.interp(np.arange(raw.n_times), known, data[row, known])
    if missing.any():
        edges = np.flatnonzero(np.diff(missing.any(0), prepend=False, append=False))
        starts, stops = edges.reshape(-1, 2).T / raw.info["sfreq"]
        raw.annotations.append(starts + raw.first_time, stops - starts, ["BAD_NaN"] * len(starts))
        notes.append(f"{missing.sum()} NaN values in {', '.join(names[missing.any(1)])}")
    if (flat := np.ptp(data, axis=1) == 0).any():
        raw[np.flatnonzero(flat), :] = 0  # else filtering leaves a residue that looks like signal
        notes.append(f"flat channels: {', '.join(names[flat])}")
    return notes


def _cut(
    raw: mne.io.BaseRaw, onsets: np.ndarray, n_times: int, settings: RecordingSettings, path: Path
) -> dict[int, np.ndarray]:
    """The signal (channels, n_times) of each onset that could be cut, by its position."""
    if settings.high >= raw.info["sfreq"] / 2:
        raise InputError(
            f"{path} is sampled at {raw.info['sfreq']:g} Hz, too slowly for a band that reaches "
            f"{settings.high:g} Hz."
        )
    raw.filter(settings.low or None, settings.high, picks="all").resample(settings.sfreq)
    samples = np.round(onsets * settings.sfreq).astype(int) + raw.first_samp
    if not np.diff(samples).all():
        raise InputError(
            f"{path} has two events of the table at {onsets[np.diff(samples).argmin()]:.3f} s. "
            "Keep one of their codes in the table."
        )
    first = round(settings.start * settings.sfreq)
    epochs = mne.Epochs(
        raw,
        np.column_stack([samples, 0 * samples, 0 * samples + 1]),
        tmin=first / settings.sfreq,
        tmax=(first + n_times - 1) / settings.sfreq,
        baseline=None,
        proj=False,
        preload=True,
    )
    signals = (epochs.get_data() * 1e6).astype(np.float32) if len(epochs) else []
    return dict(zip(epochs.selection, signals, strict=True))
