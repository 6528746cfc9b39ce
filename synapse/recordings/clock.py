"""What the time stamps of samples show, though devices stamp late and in packets."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

LEAST_PAUSE = 0.02  # seconds; fewer lost samples do no harm

_USUAL_RATES = (100, 125, 128, 200, 220, 250, 256, 300, 500, 512, 1000, 1024, 2000, 2048)
_MOST_JITTER = 0.25
_SECONDS_COMPARED = 2


def usual_step(stamps: np.ndarray) -> float:
    """From one sample to the next, in the unit of `stamps`. NaN if there are too few."""
    lag = min(512, len(stamps) // 8)  # long enough to even out jitter, short enough to skip gaps
    steps = (stamps[max(lag, 1) :] - stamps[: -max(lag, 1)]) / max(lag, 1)
    return float(np.median(steps)) if len(steps := steps[np.isfinite(steps)]) else np.nan


def exact_step(stamps: np.ndarray, breaks: Sequence[float]) -> float:
    """`usual_step`, from a line through the longest stretch, which long packets do not mislead."""
    start, stop = max(pairwise([0, *map(int, breaks), len(stamps)]), key=lambda s: s[1] - s[0])
    known = start + np.flatnonzero(np.isfinite(stamps[start:stop]))
    if len(known) < 2:
        return usual_step(stamps)
    return float(np.polyfit(known, stamps[known] - stamps[known[0]], 1)[0])


def rate_of(step: float, stated: float = 0) -> float:
    """The rate in hertz for a step in seconds: the `stated` or a usual one, if that is near."""
    near = (r for r in (stated, *_USUAL_RATES) if abs(r * step - 1) < 0.01)
    return float(next(near, round(1 / step)))


def jumps(stamps: np.ndarray, step: float, sfreq: float) -> list[float]:
    """The samples at which the clock moves on, or back, for good.

    Stamps that are late and then catch up are jitter, since no sample was lost.
    """
    known = np.flatnonzero(np.isfinite(stamps))
    if len(known) < 2:
        return []
    lead = ((stamps[known] - stamps[known[0]]) / step - known) / sfreq  # seconds
    moves = np.diff(lead)
    jitter = min(2 * np.quantile(abs(moves), 0.98), _MOST_JITTER)
    least, reach = max(jitter, LEAST_PAUSE, 1.5 / sfreq), round(_SECONDS_COMPARED * sfreq)

    def lasts(at: int) -> bool:
        shift = np.median(lead[at : at + reach]) - np.median(lead[max(0, at - reach) : at])
        return bool(shift * np.sign(moves[at - 1]) > max(least, abs(moves[at - 1]) / 2))

    return [float(known[at]) for at in np.flatnonzero(abs(moves) > least) + 1 if lasts(int(at))]


def counter_jumps(counts: np.ndarray, sfreq: float) -> list[float]:
    """`jumps` of a device's count of samples, which may start again at the top of its range."""
    known = np.flatnonzero(np.isfinite(counts))
    if len(known) < 2:
        return []
    whole = counts[known].round()
    steps, top = np.diff(whole), int(whole.max())
    if top > 0 and (top <= 256 or (top + 1).bit_count() == 1 or (whole == top).sum() > 1):
        steps %= top + 1
    total = np.full(len(counts), np.nan)
    total[known] = np.append(0, steps.cumsum())
    step = usual_step(total)
    return jumps(total, step, sfreq) if step > 0.4 else []  # a slower one counts something else


def sample_at(time: float, stamps: np.ndarray, sfreq: float) -> float:
    """Where `time` falls among the `stamps` of one unbroken stretch, with their jitter evened."""
    nearest, reach = int(np.searchsorted(stamps, time)), round(sfreq / 2) + 1
    near = np.arange(max(0, nearest - reach), min(len(stamps), nearest + reach))
    return float(np.median(near + (time - stamps[near]) * sfreq))


def runs_of(flags: np.ndarray) -> np.ndarray:
    """(runs, 2): the start and stop of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
