"""Telling from EEG itself whether it was filtered like other EEG.

People, sessions and blinks move power about, but only a filter empties a band or takes away an
amplifier's offset. So only those two differences count. EEG is (trials, channels, samples).
"""

import re
from collections.abc import Sequence

import numpy as np

_FIRST_BIN = 2  # under a Hann window, an offset fills the bins below
_EMPTY = 1e-3  # of an even share of the power
_CONTRAST = 100  # what a band must hold of the other's power there, to count as filled
_MOST_STRAY_POWER = 0.02
_CENTRED = 0.75  # deviations; a baseline correction leaves about 0.3, and an amplifier several
_BAND = re.compile(r"(\d+\.?\d*)-(\d+\.?\d*) Hz")


def power_shares(eeg: np.ndarray) -> np.ndarray:
    """Each frequency's share of the power. All trials and channels weigh alike, flat ones apart."""
    rows = eeg[np.ptp(eeg, axis=2) > 0].astype(float)
    power = abs(np.fft.rfft(rows * np.hanning(eeg.shape[2] + 1)[:-1])[:, _FIRST_BIN:]) ** 2
    shares = power / power.sum(1, keepdims=True).clip(min=1e-300)
    return np.asarray(shares.sum(0) / max(len(rows), 1))


def stated_shares(variant: str | None, n_times: int, sfreq: float | None) -> np.ndarray | None:
    """`power_shares` in outline, for a variant that begins with a band such as ``1-30 Hz``."""
    if not (sfreq and (band := _BAND.match(str(variant)))):
        return None
    low, high = map(float, band.groups())
    hertz, blur = np.fft.rfftfreq(n_times, 1 / sfreq)[_FIRST_BIN:], 2 * sfreq / n_times
    inside = (hertz >= low) & (hertz <= high)
    slopes = (hertz >= low / 2 - blur) & (hertz <= 1.25 * high + blur)
    # Power is taken to fall with frequency, and on a filter's slopes to be neither there nor not.
    shares = np.where(inside, 1 / hertz, 0)
    return shares / shares.sum() + slopes * 2 * _EMPTY / len(hertz) if inside.any() else None


def band_difference(
    eeg: np.ndarray, trained: np.ndarray, sfreq: float | None, only_lost: bool = False
) -> str | None:
    """In words, a band that holds power in only one of `eeg` and the training data."""
    given = power_shares(eeg)
    added = given, trained, "{:.0%} of its power lies around {}, where the training has none"
    cases = [] if only_lost else [added]
    if given.any() and eeg[..., 0].size >= 4:  # in fewer signals, a frequency is empty by chance
        cases.append((trained, given, "it has no power around {1}, where the training has some"))
    for filled, empty, wording in cases:
        stray = filled * ((empty * len(empty) < _EMPTY) & (filled > _CONTRAST * empty))
        if stray.sum() > _MOST_STRAY_POWER:
            peak = (stray.argmax() + _FIRST_BIN) / eeg.shape[2]
            place = f"{peak * sfreq:.0f} Hz" if sfreq else f"{peak:.2f} of the sampling rate"
            return wording.format(stray.sum(), place)
    return None


def typical_offset(eeg: np.ndarray) -> float:
    """How far a trial's channel lies from zero, in its own deviations."""
    rows = eeg[np.ptp(eeg, axis=2) > 0]
    return float(np.median(abs(rows.mean(1)) / rows.std(1))) if len(rows) else 0.0


def offset_difference(
    eeg: np.ndarray, centre: Sequence[float], scale: Sequence[float], trained: float | None
) -> str | None:
    """In words, an offset that only one of `eeg` and the training data has.

    `trained` is the training data's `typical_offset`, if it is known.
    """
    live = (np.array(scale) > 0) & np.ptp(eeg, axis=2).any(0)
    if not live.any():
        return None
    eeg, centres, scales = eeg[:, live], np.array(centre)[live], np.array(scale)[live]
    if trained is None:
        trained = float(np.median(abs(centres) / scales))
    # A blink moves a trial's mean, but its deviation too.
    shifts = (eeg.mean(2) - centres) / np.maximum(eeg.std(2), scales)
    if (shift := np.median(abs(shifts.mean(0)))) < 0.5 + 2.5 / len(eeg) ** 0.5:
        return None
    if trained < _CENTRED:
        return f"it has an offset of {shift:.1f} deviations, as before a high-pass filter"
    if typical_offset(eeg) < _CENTRED:
        return "it is centred on zero, while the training data has the offset of unfiltered EEG"
    return None
