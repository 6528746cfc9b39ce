"""A front end's record of the trials that it was fitted on, which knows them again by signal.

A trial is kept as a sketch: 16 sums of its values under fixed signs. Close sketches mean the same
signal, whatever its id or file, and even if it has been rescaled or rounded since.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from hashlib import shake_128
from typing import Any

import numpy as np

from synapse.recordings.signals import Signal
from synapse.trials import Trial
from synapse.trials.stimuli import StimulusNames

_SIZE = 16
_ROUNDING = 0.005  # of a signal's length; bfloat16 changes it by about 0.002
_FLOAT_ERROR = 1e-6
_BATCH = 256


def remember(
    train: Sequence[Trial], validation: Sequence[Trial], signal: Signal | None
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The JSON and the arrays of a `TrainingMemory`, for trials that have their latents."""
    trials = [*train, *validation]
    record = {
        "train": [trial.id for trial in train],
        "validation": [trial.id for trial in validation],
        "stimuli": sorted({trial.stimulus for trial in trials if trial.stimulus}),
        "encoder_id": None if signal else trials[0].encoder_id,
    }
    arrays = {"training.latent": _sketches(trials, None)}
    return record, arrays | ({"training.eeg": _sketches(trials, signal)} if signal else {})


class TrainingMemory:
    def __init__(self, record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        self._stimuli = StimulusNames(record["stimuli"])
        self._names_stimuli = bool(record["stimuli"])
        self._latents = _Sketches(arrays["training.latent"])
        self._eeg = _Sketches(arrays["training.eeg"]) if "training.eeg" in arrays else None

    def mark(self, trials: Sequence[Trial], signal: Signal | None) -> list[Trial]:
        """The trials with both marks. One that another front end set is never taken off."""
        from_eeg = [row for row, t in enumerate(trials) if signal and t.eeg is not None]
        others = {row for row, t in enumerate(trials) if t.latent is not None}.difference(from_eeg)
        seen: dict[int, bool] = {}
        for rows, known, kind in ((from_eeg, self._eeg, signal), ([*others], self._latents, None)):
            if rows and known:
                sketches = _sketches([trials[row] for row in rows], kind)
                seen.update(zip(rows, map(known.holds, sketches), strict=True))
        return [
            replace(
                trial,
                seen_in_training=trial.seen_in_training or seen.get(row),
                stimulus_in_training=trial.stimulus_in_training or self._showed(trial.stimulus),
            )
            for row, trial in enumerate(trials)
        ]

    def _showed(self, stimulus: str | None) -> bool | None:
        return bool(self._stimuli.rows(stimulus)) if stimulus and self._names_stimuli else None


class _Sketches:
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


def _sketches(trials: Sequence[Trial], signal: Signal | None) -> np.ndarray:
    """(trials, size), of the EEG as the encoder takes it or, without `signal`, of the latents."""

    def batches() -> Iterator[np.ndarray]:
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            if signal is None:
                values = np.array([trial.latent for trial in batch], float)
            else:
                eeg = signal.stack(batch).astype(float)
                values = (eeg - eeg.mean(2, keepdims=True)).reshape(len(batch), -1)
            lengths = np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-30)
            yield values @ _signs(values.shape[1]) / lengths

    return np.concatenate(list(batches()), dtype=np.float32)


@lru_cache(maxsize=4)
def _signs(length: int) -> np.ndarray:
    """(length, size). From a hash, since NumPy's random streams may change between versions."""
    bits = np.unpackbits(np.frombuffer(shake_128(b"").digest(length * _SIZE // 8), np.uint8))
    return np.asarray((2.0 * bits.reshape(length, _SIZE) - 1) / _SIZE**0.5)
