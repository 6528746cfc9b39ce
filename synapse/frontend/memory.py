"""A front end's record of the trials that it was fitted on, which knows them again by signal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from synapse.learning.sketches import Sketches, sketch
from synapse.recordings.origins import ORIGIN
from synapse.recordings.signals import Signal
from synapse.trials import Trial
from synapse.trials.stimuli import StimulusNames


def remember(
    train: Sequence[Trial],
    validation: Sequence[Trial],
    calibration: Sequence[Trial],
    signal: Signal | None,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The JSON and the arrays of a `TrainingMemory`, for trials that have their latents."""
    trials = [*train, *validation, *calibration]
    record = {
        "train": [trial.id for trial in train],
        "validation": [trial.id for trial in validation],
        "calibration": [trial.id for trial in calibration],
        "stimuli": sorted({trial.stimulus for trial in trials if trial.stimulus}),
        "encoder_id": None if signal else trials[0].encoder_id,
    }
    arrays = {"training.latent": _sketches(trials, None)}
    if origins := list(_origins(trials).values()):
        arrays["training.origins"] = np.array(origins)
    return record, arrays | ({"training.eeg": _sketches(trials, signal)} if signal else {})


class TrainingMemory:
    def __init__(self, record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        self._stimuli = StimulusNames(record["stimuli"])
        self._names_stimuli = bool(record["stimuli"])
        self._latents = Sketches(arrays["training.latent"])
        self._eeg, self._origins = (
            Sketches(arrays[name]) if name in arrays else None
            for name in ("training.eeg", "training.origins")
        )

    def mark(self, trials: Sequence[Trial], signal: Signal | None) -> list[Trial]:
        """The trials with both marks. One that another front end set is never taken off."""
        from_eeg = [row for row, t in enumerate(trials) if signal and t.eeg is not None]
        others = {row for row, t in enumerate(trials) if t.latent is not None}.difference(from_eeg)
        seen: dict[int, bool] = {}
        for rows, known, kind in ((from_eeg, self._eeg, signal), ([*others], self._latents, None)):
            if rows and known:
                sketches = _sketches([trials[row] for row in rows], kind)
                seen.update(zip(rows, map(known.holds, sketches), strict=True))
        if self._origins:
            seen |= {row: True for row, o in _origins(trials).items() if self._origins.holds(o)}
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


def _origins(trials: Sequence[Trial]) -> dict[int, np.ndarray]:
    """By row, of the trials that were cut from recordings."""
    found = enumerate(np.asarray(trial.extra.get(ORIGIN)) for trial in trials)
    return {row: o.astype(np.float32) for row, o in found if o.dtype.kind == "f" and o.any()}


def _sketches(trials: Sequence[Trial], signal: Signal | None) -> np.ndarray:
    """Of the EEG as the encoder takes it or, without `signal`, of the latents."""
    if signal is None:
        return sketch(trials)

    def without_offsets(batch: Sequence[Trial]) -> np.ndarray:
        eeg = signal.stack(batch).astype(float)
        return np.asarray(eeg - eeg.mean(2, keepdims=True)).reshape(len(batch), -1)

    return sketch(trials, without_offsets)
