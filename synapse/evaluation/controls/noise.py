"""The noise control: trials whose brain signal, and all that came from it, is random."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from synapse.recordings.signals import NOISE_CONTROL
from synapse.trials import Trial

_GAUSSIAN = ("eeg", "latent", "candidate_scores")


def noise_trials(trials: Sequence[Trial], seed: int) -> list[Trial]:
    """The same ids, stimuli and truth. Each input is drawn on the scale of the whole set's.

    EEG, latents and rows of a matrix of scores are Gaussian. Keywords and labels are uniform over
    those that occur, and their scores and confidences are uniform over their range.
    """
    random = np.random.default_rng(seed)
    words = np.array(sorted({word for trial in trials for word in trial.keywords or []}))
    labels = sorted({trial.label for trial in trials if trial.label})
    score_range = _range([score for trial in trials for score in trial.scores or []])
    confidence_range = _range([trial.label_confidence for trial in trials])
    scales = {name: _scale([getattr(t, name) for t in trials]) for name in _GAUSSIAN}

    def scramble(trial: Trial) -> Trial:
        noise: dict[str, Any] = {}
        for name, (mean, deviation) in scales.items():
            if (signal := getattr(trial, name)) is not None:
                noise[name] = mean + deviation * random.standard_normal(signal.shape, np.float32)
        if trial.keywords:
            count = len(set(trial.keywords))
            noise["keywords"] = random.choice(words, count, replace=False).tolist()
            if trial.scores:
                noise["scores"] = sorted(random.uniform(*score_range, count).tolist(), reverse=True)
        if trial.label:
            noise["label"] = labels[random.integers(len(labels))]
        if trial.label_confidence is not None:
            noise["label_confidence"] = random.uniform(*confidence_range)
        return replace(trial, **noise, extra={**trial.extra, NOISE_CONTROL: True})

    return [scramble(trial) for trial in trials]


def _range(values: Sequence[float | None]) -> tuple[float, float]:
    known = [value for value in values if value is not None]
    return min(known, default=0), max(known, default=0)


def _scale(signals: Sequence[np.ndarray | None]) -> tuple[float, float]:
    """One mean and deviation for all values: one a dimension would keep a small set's signal."""
    moments = [(s.mean(dtype=float), s.std(dtype=float)) for s in signals if s is not None]
    mean, deviation = np.mean(moments or [(0, 0)], axis=0)
    return float(mean), float(deviation)
