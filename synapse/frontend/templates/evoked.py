"""A trial as its class's evoked response, a little early or late, plus stationary noise.

The parts are xDAWN's spatial filters, a Toeplitz noise covariance, Woody's alignment of latencies,
and a prior over time and frequency that is learnt by maximising the evidence.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from synapse.frontend.templates.algebra import (
    cosines,
    count_below,
    scatter,
    shrunk,
    softmax,
    whitener,
)

_MOST_SOURCES = 8
_MOST_COSINES = 128
_MOST_HERTZ = 40.0
_WINDOWS = 16
_JITTER_SECONDS = 0.008  # the deviation of a response's latency, the marker's included
_DELAYS = np.arange(-3, 4)  # in those deviations
_ALIGNMENTS = 2
_PRIOR_STEPS = 10


@dataclass(frozen=True)
class Evoked:
    """A matched filter for each class and delay, on the cosine series of a few sources."""

    spatial: np.ndarray  # (sources, channels)
    temporal: np.ndarray  # (cosines, samples)
    filters: np.ndarray  # (delays, classes, sources, cosines)
    offsets: np.ndarray  # (delays, classes)

    @classmethod
    def fit(cls, eeg: np.ndarray, classes: np.ndarray, sfreq: float) -> Self:
        """From EEG (trials, channels, samples) and class numbers (trials,), from 0."""
        n_times = eeg.shape[2]
        count = min(count_below(_MOST_HERTZ, n_times, sfreq), _MOST_COSINES)
        temporal, counts = cosines(count, n_times), np.bincount(classes)
        averaging = np.eye(len(counts))[:, classes] / counts[:, None]
        spatial = _xdawn(eeg @ temporal[: (count + 1) // 2].T, averaging, classes)
        sources = spatial @ eeg
        noise = _toeplitz(sources - np.tensordot(averaging, sources, 1)[classes])
        noise = shrunk(temporal @ noise @ temporal.T)
        precision, atoms = np.linalg.inv(noise), _atoms(temporal)
        delays = _DELAYS * _JITTER_SECONDS * sfreq
        delaying = np.array([cosines(count, n_times, delay) @ temporal.T for delay in delays])

        aligned = series = sources @ temporal.T
        for _ in range(_ALIGNMENTS + 1):
            means = np.tensordot(averaging, aligned, 1)
            common = aligned.mean(0, keepdims=True)
            contrasts = (means - common) * np.sqrt(counts / (len(counts) - 1))[:, None, None]
            templates = _times(common, _wiener(common * np.sqrt(len(eeg)), noise, atoms))
            templates = templates + _times(means - common, _wiener(contrasts, noise, atoms))
            delayed = templates @ delaying[:, None]
            filters = _times(delayed, precision)
            offsets = -((filters * delayed).sum((2, 3)) + _DELAYS[:, None] ** 2) / 2
            model = cls(spatial, temporal, filters, offsets)
            chances = softmax(model._matches(series)[np.arange(len(eeg)), :, classes])
            aligned = sum(
                chance[:, None, None] * series @ delay.T
                for chance, delay in zip(chances.T, delaying, strict=True)
            )
        return model

    def series(self, eeg: np.ndarray) -> np.ndarray:
        """(trials, sources, cosines), the most telling source first."""
        return np.asarray(self.spatial @ eeg @ self.temporal.T)

    def logits(self, series: np.ndarray) -> np.ndarray:
        """(trials, classes): log likelihoods, over all delays."""
        return np.asarray(np.logaddexp.reduce(self._matches(series), axis=1))

    def _matches(self, series: np.ndarray) -> np.ndarray:
        return np.asarray(np.tensordot(series, self.filters, ((1, 2), (2, 3))) + self.offsets)


def _times(series: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Each source's series (..., sources, cosines) through that source's matrix."""
    return np.asarray((matrices @ series[..., None])[..., 0])


def _xdawn(series: np.ndarray, averaging: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(sources, channels): mixtures with unrelated noise, by how far the classes differ in them."""
    means = np.tensordot(averaging, series, 1)
    whiten = whitener(shrunk(scatter(series - means[classes])))
    _, directions = np.linalg.eigh(scatter(whiten @ (means - series.mean(0))))
    return np.asarray(directions.T[::-1][:_MOST_SOURCES] @ whiten)


def _toeplitz(noise: np.ndarray) -> np.ndarray:
    """(sources, samples, samples): covariances that depend on the lag alone, and taper with it."""
    n_times = noise.shape[2]
    by_lag = np.fft.irfft((abs(np.fft.rfft(noise, 2 * n_times)) ** 2).mean(0)) / n_times
    lags = abs(np.subtract.outer(np.arange(n_times), np.arange(n_times)))
    return np.asarray(by_lag[:, lags] * (1 - lags / n_times))


def _atoms(temporal: np.ndarray) -> np.ndarray:
    """(atoms, cosines, cosines): the covariance of a burst in each window of three bands."""
    count, n_times = temporal.shape
    places = np.linspace(0, _WINDOWS - 1, n_times) - np.arange(_WINDOWS)[:, None]
    windowing = temporal * np.exp(-(places[:, None] ** 2) / 2) @ temporal.T
    bands = [windowing[..., a:b] for a, b in pairwise([0, count // 4, count // 2, count]) if a < b]
    return np.concatenate([band @ band.swapaxes(1, 2) / np.sqrt(np.pi) for band in bands])


def _wiener(means: np.ndarray, noise: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """(sources, cosines, cosines): filters that keep of a mean what stands out from its noise.

    The response's covariance is a weighted sum of the `atoms`, times a gain for each source. The
    squares of `means` (n, sources, cosines) add up to an estimate of that plus `noise`.
    """
    weights, gains = np.ones(len(atoms)), np.ones(len(noise))

    def slopes() -> np.ndarray:
        """(2, sources, atoms): what raises a variance in the evidence's gradient, and lowers it."""
        inverse = np.linalg.inv(gains[:, None, None] * np.tensordot(weights, atoms, 1) + noise)
        whitened = _times(means, inverse)
        squares = whitened.transpose(1, 2, 0) @ whitened.swapaxes(0, 1)
        return np.asarray(np.tensordot([squares, inverse], atoms, ((2, 3), (1, 2))))

    for _ in range(_PRIOR_STEPS):
        up, down = slopes()
        weights = weights * np.sqrt((gains @ up + 1e-30) / (gains @ down + 1e-30))
        up, down = slopes()
        gains = gains * np.sqrt((up @ weights + 1e-30) / (down @ weights + 1e-30))
    response = gains[:, None, None] * np.tensordot(weights, atoms, 1)
    return np.asarray(response @ np.linalg.inv(response + noise))
