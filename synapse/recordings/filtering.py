"""The band-pass filter and the change of rate. Signals are (channels, samples).

On a whole stretch these equal MNE's `Raw.filter` and `Raw.resample` by default, as a test checks.
They are written out so that a trained front end never meets another filter after an upgrade, and
because importing MNE's takes longer than decoding a recording.
"""

from functools import lru_cache

import numpy as np

_MAINS = np.array([50, 60])
_MOST_DRIFT = 8  # the degree of the hum's envelope, which follows a frequency that is slightly off
_HAMMING_LENGTH = 3.3  # in periods of the transition band's width


@lru_cache(maxsize=16)
def kernel(sfreq: float, low: float | None, high: float | None) -> np.ndarray:
    """A zero-phase FIR filter of odd length. An edge that is None, or 0, is not applied."""
    edges = []  # the sign, cut-off and transition width of each low-pass that it is the sum of
    if high:
        width = min(max(high / 4, 2), sfreq / 2 - high)
        edges.append((1, high + width / 2, width))
    if low:
        width = min(max(low / 4, 2), low)
        edges.append((-1, low - width / 2, width))
    reach = max((int(np.ceil(_HAMMING_LENGTH * sfreq / w)) // 2 for *_, w in edges), default=0)
    taps = np.zeros(2 * reach + 1)
    taps[reach] = not high
    for sign, cutoff, width in edges:
        half = round(_HAMMING_LENGTH * sfreq / width) // 2
        part = np.sinc(2 * cutoff / sfreq * np.arange(-half, half + 1)) * np.hamming(2 * half + 1)
        taps[reach - half : reach + half + 1] += sign * part / part.sum()
    return taps


def filtered(signal: np.ndarray, taps: np.ndarray) -> np.ndarray:
    reach, length = len(taps) // 2, signal.shape[1]
    size = 1 << (length + 2 * reach).bit_length()
    response = np.fft.rfft(taps, size)
    rows = (np.fft.irfft(np.fft.rfft(_extended(r, reach, reach), size) * response) for r in signal)
    return np.array([row[2 * reach : 2 * reach + length].copy() for row in rows])


def resampled(signal: np.ndarray, ratio: float) -> np.ndarray:
    """By the Fourier transform, to `ratio` times the rate."""
    if np.isclose(ratio, 1, rtol=1e-6):
        return signal
    length = signal.shape[1]
    size = 1 << (length + 2 * min(length // 8, 100) - 1).bit_length()
    before, new_size = (size - length) // 2, max(round(ratio * size), 1)
    first, shorter = round(ratio * before), min(size, new_size)

    def change(row: np.ndarray) -> np.ndarray:
        spectrum = np.fft.rfft(_extended(row, before, size - length - before))
        if shorter % 2 == 0:
            spectrum[shorter // 2] *= 2 if new_size < size else 0.5
        changed = np.fft.irfft(spectrum, new_size)[first : first + max(round(ratio * length), 1)]
        return np.asarray(changed * (new_size / size))

    return np.array(list(map(change, signal)))


def _extended(row: np.ndarray, before: int, after: int) -> np.ndarray:
    return np.pad(row, (before, after), "reflect", reflect_type="odd")


def window_matrix(length: int, sfreq: float, taps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(length, places): filters a short signal, and reads it at these evenly spaced samples.

    An epoch, or a live trial, ends before the filter does. The signal is taken to go on as its own
    mirror image, which makes it a sum of cosines that can be read between samples too.
    """
    spacing = max(1.0, float(places[1] - places[0]))
    turns = np.pi * np.arange(np.ceil(length / spacing)) / length  # up to half the new rate
    gains = _gains(taps, turns) * (2 / length)
    gains[0] /= 2
    analysis = np.cos(np.outer(np.arange(length) + 0.5, turns))
    matrix = analysis * gains @ np.cos(np.outer(turns, places + 0.5))

    # Mirrored mains hum has a kink, which would get through. So hum is fitted and taken away first.
    samples, slope = np.arange(length), np.linspace(-1, 1, length)
    mains = 2 * np.pi * _MAINS[sfreq / 2 > _MAINS] / sfreq
    stopped = mains[abs(_gains(taps, mains)) < 0.01]
    waves = [wave(turn * samples) for turn in stopped for wave in (np.sin, np.cos)]
    drifts = np.polynomial.legendre.legvander(slope, min(1 + int(length / sfreq), _MOST_DRIFT)).T
    hum = np.array([wave * drift for wave in waves for drift in drifts]).reshape(-1, length)
    shares = np.linalg.pinv(np.vstack([hum, np.ones(length), slope]))[:, : len(hum)]
    return np.asarray(matrix - shares @ (hum @ matrix))


def _gains(taps: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """At these frequencies, in radians a sample."""
    return np.asarray(np.cos(np.outer(turns, np.arange(len(taps)) - len(taps) // 2)) @ taps)
