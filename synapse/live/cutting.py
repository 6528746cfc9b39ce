"""Cutting a trial from a stream as soon as the last sample of its window has come."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from synapse.errors import InputError
from synapse.recordings import channels, clock, filtering, units
from synapse.recordings.cutting import truth_of
from synapse.recordings.events import Events
from synapse.recordings.markers import SAME_EVENT, trigger_events
from synapse.recordings.preparation import Preparation
from synapse.recordings.recording import spellings
from synapse.recordings.settings import RecordingSettings
from synapse.recordings.streams import Stream
from synapse.records import Record
from synapse.trials import Trial
from synapse_common.messages import say, warn

_KEPT_SECONDS = 30  # besides the window and the filter's reach, for a marker that comes late
_JITTER_SECONDS = 0.05
_SETTLING = 2  # samples, after which a trigger's value is known to be an event
_OTHERS_NAMED = 10
_MOST_CHUNKS = 64


class _Due(NamedTuple):
    time: float
    number: int
    code: str


class StreamCutter:
    """Takes samples and markers in any order, and gives trials like those of a front end.

    Attributes:
        dropped: How many trials were lost, by the cause.
    """

    def __init__(
        self,
        settings: RecordingSettings,
        trained: Preparation,
        table: Events,
        every_marker: bool = False,
    ) -> None:
        self.dropped = Counter[str]()
        self._settings, self._trained, self._table = settings, trained, table
        self._every_marker, self._times = every_marker, settings.times
        self._name = f"live-{datetime.now():%Y%m%d-%H%M%S}"
        self._due: list[_Due] = []
        self._latest = deque[tuple[_Due, int | None]](maxlen=64)  # and the channel of each
        self._count = 0
        self._others: set[str] = set()
        self._chunks: list[np.ndarray] = []  # each (1 + channels, samples): stamps, then EEG

    def connect(self, stream: Stream, names: Sequence[str] = ()) -> None:
        """Begin a new stretch. `names` are those of its first channels, in place of its own."""
        found, self._gains = stream.typed_channels()
        found[: len(names)] = [c._replace(name=n) for c, n in zip(found, names, strict=False)]
        labels, markers = [c.name for c in found], self._settings.markers
        kinds = channels.kinds_of(found, markers or self._trained.get("markers"))
        try:
            self._rows = channels.eeg_rows(labels, self._settings.channels, stream.name)
        except InputError as error:
            raise InputError(f"{error} To name them, in order, give --channel-names.") from None
        if self._settings.high >= stream.sfreq / 2:
            raise InputError(
                f"{stream.name} is sampled at {stream.sfreq:g} Hz, too slowly for a band that "
                f"reaches {self._settings.high:g} Hz."
            )
        others = {row: kind for row, kind in enumerate(kinds) if row not in self._rows}
        left = {labels[r]: "not asked for" if k == channels.EEG else k for r, k in others.items()}
        say(channels.describe_channels([labels[row] for row in self._rows], left))
        self._triggers = [
            row
            for row, kind in others.items()
            if kind == channels.TRIGGER and (markers or labels[row]).lower() == labels[row].lower()
        ]
        self._tail = np.empty((0, 1 + len(self._triggers)))  # the last second of stamps and codes
        self._sfreq, self._owner, self._chunks = stream.sfreq, stream.name, []
        self._reach = (
            len(filtering.kernel(self._sfreq, self._settings.low, self._settings.high)) // 2
        )
        self._first, self._final = (self._times[[0, -1]] * self._sfreq).tolist()
        self._matrix(self._reach)  # so that the first trial does not wait for it

    def add_samples(self, values: np.ndarray, stamps: np.ndarray) -> None:
        """`values` is (samples, channels), as the stream gives them."""
        tail = np.vstack([self._tail, np.column_stack([stamps, values[:, self._triggers]])])
        recent = tail[max(0, len(self._tail) - _SETTLING - 1) :, 1:]
        for column in (1 + np.flatnonzero(np.ptp(recent, axis=0))).tolist():
            for event in trigger_events(tail[:, column]):
                if len(self._tail) <= event.sample + _SETTLING < len(tail):
                    self.add_marker(float(tail[int(event.sample), 0]), *event.codes, channel=column)
        self._tail = tail[-round(self._sfreq) - _SETTLING :]
        self._chunks.append(np.vstack([stamps, (values * self._gains)[:, self._rows].T]))
        if len(self._chunks) > _MOST_CHUNKS:
            self._join()

    def add_marker(self, time: float, *texts: str, channel: int | None = None) -> None:
        """An event that is in both a trigger `channel` and the marker stream is one trial."""
        codes = spellings(texts)
        code = next((code for code in codes if code in self._table), codes[0])
        if code not in self._table and not self._every_marker:
            if code not in self._others and len(self._others) < _OTHERS_NAMED:
                self._others.add(code)
                warn(f"Passing over the marker {code:.40}, which is not in the event table.")
        elif self._chunks and abs(apart := time - self._chunks[-1][0, -1]) > _KEPT_SECONDS:
            detail = f"They are {abs(apart):,.0f} s apart. Do both streams use the same clock?"
            self.drop(f"the marker {code}", "it is far from the latest EEG", detail)
        elif not any(
            due.code == code
            and abs(time - due.time) <= (_JITTER_SECONDS if source == channel else SAME_EVENT)
            for due, source in self._latest
        ):
            due, self._count = _Due(time, self._count, code), self._count + 1
            self._latest.append((due, channel))
            self._due = sorted([*self._due, due])

    def trials(self) -> Iterator[Trial]:
        """Those whose window is now whole."""
        # Stamps jitter, so the count of samples has the last word.
        while self._due and self._chunks and self._is_near(due := self._due[0]):
            self._join()
            stamps, eeg = self._chunks[0][0], self._chunks[0][1:]
            start, stop = self._stretch_around(due.time, stamps, eeg)
            at = start + round(clock.sample_at(due.time, stamps[start:stop], self._sfreq))
            first, last = at + int(np.floor(self._first)), at + int(np.ceil(self._final))
            if last >= stop == len(stamps):
                return
            del self._due[0]
            history = min(self._reach, first - start)
            signal = eeg[:, max(first - history, 0) : last + 1]
            if history < 0 or last >= stop or not np.isfinite(signal).all():
                self.drop(f"the trial of marker {due.code}", "it touches a break in the stream")
            else:
                flat = np.ptp(signal, axis=1, keepdims=True) == 0
                yield self._trial(due, np.where(flat, 0, signal) @ self._matrix(history))

    def drop(self, what: str, cause: str, detail: str = "") -> None:
        self.dropped[cause] += 1
        warn(f"Dropped {what}: {cause}. {detail}".strip())

    def finish(self) -> None:
        """Count the markers whose EEG never came."""
        self.dropped += Counter({"its EEG never came": len(self._due)})
        self._due = []

    def _join(self) -> None:
        """One chunk, which reaches back no further than a late marker could need."""
        kept = self._reach + self._final - self._first + _KEPT_SECONDS * self._sfreq
        self._chunks = [np.hstack(self._chunks)[:, -round(kept) :]]

    def _is_near(self, due: _Due) -> bool:
        return bool(self._chunks[-1][0, -1] >= due.time + self._times[-1] - _JITTER_SECONDS)

    def _stretch_around(self, time: float, stamps: np.ndarray, eeg: np.ndarray) -> tuple[int, int]:
        """The unbroken run of samples in which `time` falls, or else the one after it."""
        at = min(int(np.searchsorted(stamps, time)), len(stamps) - 1)
        since = max(0, at + round(min(self._first, 0)) - 2 * self._reach)
        breaks = [since + int(b) for b in clock.jumps(stamps[since:], 1 / self._sfreq, self._sfreq)]
        missing = since + clock.runs_of(~np.isfinite(eeg[:, since:]).all(0)).ravel()
        edges = [since, *breaks, *missing.tolist(), len(stamps)]
        return max(e for e in edges if e <= at), min(e for e in edges if e > at)

    def _matrix(self, history: int) -> np.ndarray:
        band = self._settings.low, self._settings.high
        return _matrix(history, self._sfreq, band, self._first, self._final, len(self._times))

    def _trial(self, due: _Due, eeg: np.ndarray) -> Trial:
        extra = {"recording": self._name, "ch_names": list(self._settings.channels)}
        about = extra | self._settings.described | {"marker": due.code, "onset": due.time}
        truth = truth_of(self._table.get(due.code, {}), about)
        return Trial(id=f"{self._name}:{due.number:04d}", eeg=eeg.astype(np.float32), **truth)

    def in_microvolts(self, trial: Trial) -> Trial:
        """Raises `InputError` if its amplitude cannot be that of EEG."""
        eeg, names = np.asarray(trial.eeg), list(self._settings.channels)
        gain = units.gain_for(eeg[None], names, self._owner, self._settings.scale, self._trained)
        return replace(trial, eeg=eeg * np.float32(gain))


def timing_of(trial: Trial) -> Record:
    return Record(marker=trial.extra["marker"], onset=trial.extra["onset"])


@lru_cache(maxsize=8)
def _matrix(
    history: int, sfreq: float, band: tuple[float, float], first: float, final: float, count: int
) -> np.ndarray:
    """For a window from sample `first` to `final` of its event, with `history` more before it."""
    origin = np.floor(first) - history
    places = np.linspace(first, final, count) - origin
    length = int(np.ceil(final) - origin) + 1
    return filtering.window_matrix(length, sfreq, filtering.kernel(sfreq, *band), places)
