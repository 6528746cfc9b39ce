"""Where a recording is interrupted, by its own marks and by what its samples show."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from synapse.errors import InputError
from synapse.recordings.channels import is_counter
from synapse.recordings.clock import counter_jumps, runs_of
from synapse.recordings.recording import Recording, Span

_SLIP = 2  # samples by which a format's mark of a pause may be off
_STILL_SECONDS = 0.1
_MOST_STILL = 0.25  # a share; with more, it is a coarse or simulated signal, and no pause


def stretches_of(recording: Recording, signal: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each run of samples that no break or gap interrupts."""
    length, is_present = signal.shape[1], np.isfinite(signal).all(0)
    gaps = recording.gaps + _filled_in(signal, recording.sfreq)
    for start, stop in gaps:
        is_present[max(0, round(start)) : max(0, round(stop))] = False
    marks = {*recording.breaks, *_lost_samples(recording), *(end for gap in gaps for end in gap)}
    breaks = {_at_step(int(np.ceil(mark - 0.25)), signal) for mark in marks if 0 < mark < length}
    breaks |= set(range(0, length, recording.epoch[0])) if recording.epoch else set()
    edges = sorted({0, length, *breaks, *runs_of(is_present).ravel().tolist()})
    return [(start, stop) for start, stop in pairwise(edges) if is_present[start]]


def _lost_samples(recording: Recording) -> Iterator[float]:
    """Where a device's count of its samples jumps."""
    for row, channel in enumerate(recording.channels):
        if is_counter(channel.name) and not recording.epoch:
            with suppress(InputError):  # a column of that name may hold no numbers
                yield from counter_jumps(recording.codes(row), recording.sfreq)


def _filled_in(signal: np.ndarray, sfreq: float) -> list[Span]:
    """Where no channel moves: recorders fill a pause with zeros, or with the last sample."""
    is_still = (signal[:, 1:] == signal[:, :-1]).all(0)
    if is_still.mean() > _MOST_STILL:
        return []
    return [(a, b + 1) for a, b in runs_of(is_still).tolist() if b - a >= _STILL_SECONDS * sfreq]


def _at_step(mark: int, signal: np.ndarray) -> int:
    """The mark, or a sample next to it where the signal plainly steps."""
    first = max(1, mark - _SLIP)
    steps = np.nan_to_num(abs(np.diff(signal[:, first - 1 : mark + _SLIP + 1])).sum(0))
    is_plain = len(steps) > 1 and steps.max() > 4 * np.sort(steps)[-2]
    return first + int(steps.argmax()) if is_plain else mark
