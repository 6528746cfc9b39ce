"""Cosine series and covariance matrices."""

from collections.abc import Callable

import numpy as np

_SHRINKAGE = 0.02


def cosines(count: int, n_times: int, delay: float = 0) -> np.ndarray:
    """(count, n_times): the first rows of the orthonormal DCT-II, later by `delay` samples."""
    rows = np.cos(np.outer(np.arange(count), np.arange(n_times) - delay + 0.5) * np.pi / n_times)
    rows[0] /= np.sqrt(2)
    return np.asarray(rows * np.sqrt(2 / n_times))


def count_below(hertz: float, n_times: int, sfreq: float) -> int:
    """How many of the `cosines` are slower than this."""
    return int(np.clip(np.ceil(2 * hertz * n_times / sfreq), 1, n_times))


def scatter(signals: np.ndarray) -> np.ndarray:
    """(channels, channels): the mean product of signals (trials, channels, values)."""
    return np.asarray((signals @ signals.swapaxes(1, 2)).mean(0) / max(1, signals.shape[2]))


def shrunk(covariances: np.ndarray) -> np.ndarray:
    """Invertible, even with a flat channel, an average reference or an empty band."""
    size = covariances.shape[-1]
    variance = np.trace(covariances, axis1=-2, axis2=-1)[..., None, None] / size
    return np.asarray(covariances + (_SHRINKAGE * variance + 1e-9) * np.eye(size))


def of_eigenvalues(
    function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray
) -> np.ndarray:
    """A function of symmetric matrices, such as the logarithm."""
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray(vectors * function(values)[..., None, :] @ vectors.swapaxes(-1, -2))


def whitener(covariance: np.ndarray) -> np.ndarray:
    return of_eigenvalues(lambda values: values**-0.5, covariance)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the second axis."""
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))
