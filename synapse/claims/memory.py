"""A calibration's record of the trials that it was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import orjson

from synapse.learning.sketches import Sketches, sketch
from synapse.trials import Trial
from synapse.trials.ids import id_of
from synapse.trials.stimuli import StimulusNames

_TELLING_WORDS = 8  # two trials hardly ever list this many in the same order


@dataclass(frozen=True, eq=False)
class Memory:
    stimuli: list[str]
    digests: np.ndarray  # (trials,), of those without latents
    sketches: np.ndarray  # (trials, 16), of the others

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        with_latents = [trial for trial in trials if trial.latent is not None]
        return cls(
            sorted({trial.stimulus for trial in trials if trial.stimulus}),
            _digests([trial for trial in trials if trial.latent is None]),
            sketch(with_latents) if with_latents else np.empty((0, 0), np.float32),
        )

    def mark(self, trials: Sequence[Trial]) -> list[Trial]:
        """The trials with `seen_in_training` and `stimulus_in_training`. No mark is taken off."""
        seen = (
            np.isin(_digests(trials), self.digests) if len(self.digests) else [False] * len(trials)
        )
        rows = [row for row, trial in enumerate(trials) if trial.latent is not None]
        if rows and len(self.sketches):
            for row, each in zip(rows, sketch([trials[row] for row in rows]), strict=True):
                seen[row] |= self._sketches.holds(each)
        return [
            replace(
                trial,
                seen_in_training=trial.seen_in_training or bool(is_seen),
                stimulus_in_training=trial.stimulus_in_training or self._showed(trial.stimulus),
            )
            for trial, is_seen in zip(trials, seen, strict=True)
        ]

    def _showed(self, stimulus: str | None) -> bool | None:
        return bool(self._stimuli.rows(stimulus)) if stimulus and self.stimuli else None

    @cached_property
    def _stimuli(self) -> StimulusNames:
        return StimulusNames(self.stimuli)

    @cached_property
    def _sketches(self) -> Sketches:
        return Sketches(self.sketches)


def _digests(trials: Sequence[Trial]) -> np.ndarray:
    """A trial is known by its evidence where that is rich enough, and else by its names too."""

    def content(trial: Trial) -> object:
        if len(trial.keywords or ()) >= _TELLING_WORDS:
            return trial.keywords
        evidence = trial.keywords, trial.scores, trial.label, trial.label_confidence
        if len(trial.scores or ()) > 2 or len(str(trial.label_confidence)) > 8:
            return evidence
        return id_of(trial), trial.stimulus, trial.subject, evidence

    digests = b"".join(sha256(orjson.dumps(content(trial))).digest()[:8] for trial in trials)
    return np.frombuffer(digests, "<i8")
