"""Knowing a signal again, whatever its id or file, and even if it was rescaled or rounded since.

A sketch is 16 sums of a signal's values under fixed signs. Close sketches mean the same signal.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from hashlib import shake_128

import numpy as np

from synapse.trials import Trial

_SIZE = 16
_ROUNDING = 0.005  # of a signal's length; bfloat16 changes it by about 0.002
_FLOAT_ERROR = 1e-6
_BATCH = 256


def _latents(trials: Sequence[Trial]) -> np.ndarray:
    return np.array([trial.latent for trial in trials], float)


def sketch(
    trials: Sequence[Trial], signals: Callable[[Sequence[Trial]], np.ndarray] = _latents
) -> np.ndarray:
    """(trials, 16), of their latents or of other `signals` (trials, values)."""
    batches = (signals(trials[start : start + _BATCH]) for start in range(0, len(trials), _BATCH))
    sums = [
        batch @ _signs(batch.shape[1]) / np.linalg.norm(batch, axis=1, keepdims=True).clip(1e-30)
        for batch in batches
    ]
    return np.concatenate(sums, dtype=np.float32)


class Sketches:
    def __init__(self, sketches: np.ndarray) -> None:
        self._given = sketches

    def holds(self, sketch: np.ndarray) -> bool:
        reach = self._reach
        start, stop = np.searchsorted(self._sorted[0], [sketch[0] - reach, sketch[0] + reach])
        gaps = self._sorted[:, start:stop] - sketch[:, None]
        return bool((np.einsum("sn,sn->n", gaps, gaps) <= reach**2).any())

    @cached_property
    def _sorted(self) -> np.ndarray:
        """(size, n), in order of the first sum, so that only a short stretch is compared."""
        return np.ascontiguousarray(self._given[np.argsort(self._given[:, 0])].T)

    @cached_property
    def _reach(self) -> np.float32:
        """Less than `_ROUNDING` where different trials lie close, as a weak encoder's do."""
        some = self._given[:: 1 + len(self._given) // 16]
        distances = (np.linalg.norm(self._given - sketch, axis=1) for sketch in some)
        nearest = [d[d > _FLOAT_ERROR].min(initial=1) for d in distances]
        return np.float32(np.clip(np.median(nearest) / 50, _FLOAT_ERROR, _ROUNDING))


@lru_cache(maxsize=4)
def _signs(length: int) -> np.ndarray:
    """(length, size). From a hash, since NumPy's random streams may change between versions."""
    bits = np.unpackbits(np.frombuffer(shake_128(b"").digest(length * _SIZE // 8), np.uint8))
    return np.asarray((2.0 * bits.reshape(length, _SIZE) - 1) / _SIZE**0.5)
