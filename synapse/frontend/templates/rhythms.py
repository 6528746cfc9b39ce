"""Power that is not locked to the event, as in motor imagery: covariances in a tangent space."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from synapse.frontend.templates.algebra import (
    cosines,
    count_below,
    of_eigenvalues,
    scatter,
    shrunk,
    whitener,
)

_BAND_HERTZ = 8.0, 30.0
_MOST_SOURCES = 32
_SHRINKAGE = 0.9  # there may be more features than trials


@dataclass(frozen=True)
class Tangents:
    """The logarithm of a trial's covariance in the band, relative to the training trials' mean."""

    spatial: np.ndarray  # (sources, channels)
    temporal: np.ndarray  # (cosines, samples)

    @classmethod
    def fit(cls, eeg: np.ndarray, sfreq: float) -> Self:
        """From EEG (trials, channels, samples)."""
        low, high = (count_below(hertz, eeg.shape[2], sfreq) for hertz in _BAND_HERTZ)
        temporal = cosines(high, eeg.shape[2])[low:]
        strongest = np.linalg.eigh(scatter(eeg @ temporal.T))[1].T[-_MOST_SOURCES:]
        mean = of_eigenvalues(np.exp, cls(strongest, temporal)._logarithms(eeg).mean(0))
        return cls(whitener(mean) @ strongest, temporal)

    def of(self, eeg: np.ndarray) -> np.ndarray:
        """(trials, features)."""
        rows, columns = np.triu_indices(len(self.spatial))
        return np.asarray(self._logarithms(eeg)[:, rows, columns] * np.sqrt(1 + (rows != columns)))

    def _logarithms(self, eeg: np.ndarray) -> np.ndarray:
        series = self.spatial @ eeg @ self.temporal.T
        return of_eigenvalues(np.log, shrunk(series @ series.swapaxes(1, 2)))


@dataclass(frozen=True)
class Discriminant:
    """Linear discriminant analysis, with the covariance shrunk towards a sphere."""

    weights: np.ndarray  # (features, classes)
    offsets: np.ndarray  # (classes,)

    @classmethod
    def fit(cls, features: np.ndarray, classes: np.ndarray) -> Self:
        means = np.array([features[classes == number].mean(0) for number in np.unique(classes)])
        noise = features - means[classes]
        sphere = (noise.var() + 1e-9) * np.eye(noise.shape[1])
        covariance = (1 - _SHRINKAGE) * noise.T @ noise / len(noise) + _SHRINKAGE * sphere
        weights = np.linalg.solve(covariance, means.T)
        return cls(weights, -(means.T * weights).sum(0) / 2)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(features @ self.weights + self.offsets)
