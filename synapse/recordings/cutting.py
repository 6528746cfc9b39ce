"""Cutting recordings into trials, each stretch between two breaks by itself."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.recordings import channels, filtering, units
from synapse.recordings.breaks import stretches_of
from synapse.recordings.events import Events, EventTable, merged
from synapse.recordings.markers import Chosen, choose_events, event_sources, no_events, table_for
from synapse.recordings.origins import ORIGIN, origin_of
from synapse.recordings.preparation import (
    Preparation,
    fitted_to,
    is_from_first_version,
    preparation_of,
    require_fit,
)
from synapse.recordings.recording import Recording
from synapse.recordings.settings import RecordingSettings
from synapse.trials import Trial
from synapse_common.messages import say


class Cutter:
    """Cuts recordings alike: as a front end was `trained`, or else as the first one allows."""

    def __init__(self, settings: RecordingSettings, trained: Preparation | None = None) -> None:
        settings.require_usable()
        self.settings, self._trained = settings, trained
        self._names = list(settings.channels)
        self._is_settled = bool(trained)
        self._always_bad: set[str] | None = None
        self._has_other_kinds = False
        self._tables: list[Events] = []
        self._said: set[str] = set()

    def cut(
        self,
        recording: Recording,
        table: EventTable,
        about: Mapping[str, str],
        take_all: bool = False,
    ) -> list[Trial]:
        """A trial, in microvolts, for each event in the `table`, or with `take_all` for each.

        `about` gives the trials their subject, and further fields.
        """
        markers = self.settings.markers or (self._trained or {}).get("markers")
        kinds = channels.kinds_of(recording.channels, markers)
        sources = event_sources(recording, kinds, markers, required=bool(self.settings.markers))
        if not self._is_settled:
            self.settings = fitted_to(recording, self.settings)
        require_fit(recording, self.settings, self._trained)
        if not any(sources.values()):
            raise no_events(recording, sources)
        table = table_for(recording, sources, table, may_be_empty=take_all and bool(self._trained))
        chosen = choose_events(recording, sources, table.events, take_all)
        recording = recording.with_marks(table.events)
        rows, unusable = self._choose_channels(recording, kinds)
        self._is_settled = True
        self._tables.append(table.events)

        signal = recording.read(rows)
        name = self._name_of(recording, kinds, rows, signal)
        signal[unusable] = 0
        notes = self._faults(signal, unusable, recording.name)
        stretches = stretches_of(recording, signal)
        cut = dict(self._windows(recording, signal, stretches, chosen))
        eeg, scale = np.array(list(cut.values())), self.settings.scale
        gain = units.gain_for(eeg, self._names, recording.name, scale, self._trained) if cut else 1

        extra = {"recording": name, "ch_names": self._names, **self.settings.described}
        extra |= {field: value for field, value in about.items() if field != "subject"}
        extra |= {channels.CHOSEN: True} if self._has_other_kinds else {}
        middle = (np.quantile(self.settings.times, [0.25, 0.75]) * recording.sfreq).round()

        def origin(sample: float) -> dict[str, list[float]]:
            start, stop = (round(sample) + middle).astype(int)
            return {ORIGIN: origin_of(signal[~unusable, start : stop + 1])}

        trials = [
            Trial(
                id=f"{name}:{number:04d}",
                subject=about.get("subject"),
                eeg=(cut[number] * gain).astype(np.float32),
                **truth_of(meaning, extra | origin(sample)),
            )
            for number, sample, _, meaning in chosen.events
            if number in cut
        ]
        if len(stretches) > 1 and not recording.epoch:
            notes.append(f"{len(stretches)} stretches between breaks, each filtered alone")
        if lost := len(chosen.events) - len(trials):
            notes.append(f"{lost} dropped for touching an end, a break or a bad stretch")
        notes += [f"{count} events of {name} not used" for name, count in chosen.unused.items()]
        if others := Counter(chosen.others):
            notes.append(f"{others.total()} events not in the table ({', '.join(others):.80})")
        notes += [f"events from {table.source}", f"found in {' and '.join(chosen.sources)}"]
        say("; ".join([f"{recording.name}: {len(trials)} trials", *notes]))
        return trials

    def finish(self, trials: list[Trial]) -> tuple[list[Trial], Preparation]:
        """The trials less any channel that was bad throughout, and how to cut others alike."""
        names = self._names
        if self._always_bad and not self._trained:
            if self.settings.channels:
                raise InputError(
                    f"{min(self._always_bad)} is marked bad. Leave it out of --channels, or take "
                    "the mark away."
                )
            rows = [row for row, name in enumerate(names) if name not in self._always_bad]
            names = [names[row] for row in rows]
            trials = [
                replace(t, eeg=np.asarray(t.eeg)[rows], extra={**t.extra, "ch_names": names})
                for t in trials
            ]
        return trials, preparation_of(self.settings, names, merged(self._tables))

    def _name_of(
        self, recording: Recording, kinds: Sequence[str], rows: list[int], signal: np.ndarray
    ) -> str:
        """A hash keeps sub-01/run1 and sub-02/run1 apart, wherever they are read from.

        It is of all the EEG, so that runs on different channels can be paired by their ids.
        """
        eeg = [row for row, kind in enumerate(kinds) if kind == channels.EEG]
        if eeg and eeg != rows and not is_from_first_version(self._trained):
            with suppress(InputError):  # a column that was left out may hold no numbers
                signal = recording.read(eeg)
        stem = re.sub(r"(?i)\.\w+(\.gz)?$", "", Path(recording.name).name)
        return f"{stem}-{fingerprint(signal[:, :1000].astype('f4'))[:6]}"

    def _choose_channels(
        self, recording: Recording, kinds: Sequence[str]
    ) -> tuple[list[int], np.ndarray]:
        """The rows to read, and which of those must be blanked. It tells the user."""
        found = [channel.name for channel in recording.channels]
        self._names = self._names or [
            name for name, kind in zip(found, kinds, strict=True) if kind == channels.EEG
        ]
        if not self._names:
            raise channels.no_eeg(recording.name, found)
        rows = channels.eeg_rows(found, self._names, recording.name)
        if triggers := [found[row] for row in rows if kinds[row] == channels.TRIGGER]:
            raise channels.trigger_chosen(triggers[0])
        are_named = bool(self.settings.channels)
        self._has_other_kinds = are_named and any(map(channels.kind_by_name, self._names))
        reasons = {row: kind for row, kind in enumerate(kinds) if row not in rows or not are_named}
        reasons = {row: kind for row, kind in reasons.items() if kind != channels.EEG}
        reasons |= {row: "marked bad" for row in rows if recording.channels[row].is_bad}
        unusable = np.array([row in reasons for row in rows])
        bad = set(np.array(self._names)[unusable].tolist())
        self._always_bad = bad if self._always_bad is None else self._always_bad & bad

        taken = [found[row] for row in rows if row not in reasons]
        left = {
            n: reasons.get(row, "not asked for") for row, n in enumerate(found) if n not in taken
        }
        if (line := channels.describe_channels(taken, left)) not in self._said:
            say(f"{recording.name}: {line}")
            self._said.add(line)
        return rows, unusable

    def _faults(self, signal: np.ndarray, unusable: np.ndarray, owner: str) -> list[str]:
        """Remarks on missing values, and on flat channels, which it sets to zero."""
        names, missing, notes = np.array(self._names), ~np.isfinite(signal), []
        if (empty := missing.all(1)).any():
            raise InputError(
                f"{owner} has no values for {', '.join(names[empty])}. Leave them out with "
                "--channels."
            )
        if missing.any():
            notes.append(f"{missing.sum()} NaN values in {', '.join(names[missing.any(1)])}")
        if (flat := (np.nanmax(signal, 1) == np.nanmin(signal, 1)) & ~unusable).any():
            signal[flat] = 0  # else filtering leaves a residue that looks like signal
            notes.append(f"flat channels: {', '.join(names[flat])}")
        return notes

    def _windows(
        self,
        recording: Recording,
        signal: np.ndarray,
        stretches: Sequence[tuple[int, int]],
        chosen: Chosen,
    ) -> Iterator[tuple[int, np.ndarray]]:
        """The number and the signal (channels, n_times) of each event that can be cut."""
        settings, sfreq = self.settings, recording.sfreq
        numbers = np.array([event.number for event in chosen.events])
        samples = np.array([event.sample for event in chosen.events])
        samples = samples if recording.epoch else samples.round()
        is_repeat = np.diff((samples * settings.sfreq / sfreq).round(), prepend=-np.inf) == 0
        offsets = settings.times * sfreq
        is_good = np.ones(len(samples), bool)
        for start, stop in recording.bad:
            is_good &= (samples + offsets[0] >= stop) | (samples + offsets[-1] < start)
        # An epoch may lack the last sample at either end, by rounding.
        slack = max(1, sfreq / settings.sfreq) if recording.epoch else 0.5
        reach = offsets[0] + slack, offsets[-1] - slack
        if not recording.epoch:  # no break may lie between an event and its window either
            reach = min(reach[0], 0), max(reach[1], 0)
        taps = filtering.kernel(sfreq, *_edges_left(recording, settings))
        matrix = None
        for start, stop in stretches:
            inside = is_good & (samples + reach[0] >= start) & (samples + reach[1] <= stop - 1)
            if len(same := np.flatnonzero(inside & is_repeat)):
                first, second = chosen.events[same[0] - 1 : same[0] + 1]
                raise InputError(
                    f"{recording.name} has two events of the table at {first.sample / sfreq:.3f} "
                    f"s, {first.code} and {second.code}. Keep one of their codes in the table."
                )
            if recording.epoch and inside.any() and stop - start == recording.epoch[0]:
                if matrix is None:
                    matrix = filtering.window_matrix(
                        stop - start, sfreq, taps, recording.epoch[1] + offsets
                    )
                yield numbers[inside][0], signal[:, start:stop] @ matrix
            elif inside.any():
                ratio = settings.sfreq / sfreq
                stretch = filtering.resampled(
                    filtering.filtered(signal[:, start:stop], taps), ratio
                )
                firsts = ((samples[inside] - start) / sfreq * settings.sfreq).round().astype(int)
                firsts += round(settings.start * settings.sfreq)
                for number, at in zip(numbers[inside], firsts, strict=True):
                    if 0 <= at <= stretch.shape[1] - len(offsets):
                        yield number, stretch[:, at : at + len(offsets)]


def truth_of(meaning: Mapping[str, str], extra: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a trial that an event's meaning gives, with these `extra` ones."""
    return {
        "stimulus": meaning.get("stimulus"),
        "reference": meaning.get("caption") or meaning.get("label"),
        "true_label": meaning.get("label"),
        "extra": {**extra, **({"image": meaning["image"]} if "image" in meaning else {})},
    }


def _edges_left(recording: Recording, settings: RecordingSettings) -> tuple[float, float]:
    """The band, with 0 for an edge that epochs have already, from when they were whole."""
    had = recording.band if recording.epoch else (0, np.inf)
    return settings.low * (had[0] < settings.low), settings.high * (had[1] > settings.high)
