"""A calibration's record of the trials that it was fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import orjson

from synapse.learning.sketches import Sketches, sketch
from synapse.trials import Trial
from synapse.trials.ids import is_made_up
from synapse.trials.stimuli import StimulusNames

_TELLING_WORDS = 8
_COINCIDENCE = 0.002  # the share of new trials that may be taken for the calibration's own
_NO_KEY = 0

Key = Callable[[Trial], object]  # what a trial may be known by, or None


@dataclass(frozen=True, eq=False)
class Memory:
    """A trial is known by its latent, or by evidence that sets it apart, or else by its name too.

    A label, or the order of a few classes, recurs in new trials. To take those for old ones would
    leave the most typical trials out of the scores.
    """

    stimuli: list[str]
    digests: np.ndarray  # (trials,), of those without latents
    names: np.ndarray  # of the same, where their evidence does not set them apart
    sketches: np.ndarray  # (trials, 16), of the others

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        with_latents = [trial for trial in trials if trial.latent is not None]
        others = [trial for trial in trials if trial.latent is None]
        key = next((key for key in (_words, _numbers, _name) if _tells_apart(key, others)), None)
        return cls(
            sorted({trial.stimulus for trial in trials if trial.stimulus}),
            _digests(_named_evidence if key is _name else key or (lambda _: None), others),
            _digests(_name, others if key is _name else []),
            sketch(with_latents) if with_latents else np.empty((0, 0), np.float32),
        )

    def mark(self, trials: Sequence[Trial]) -> list[Trial]:
        """The trials with `seen_in_training` and `stimulus_in_training`. No mark is taken off."""
        seen = self._recalls(trials)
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

    def _recalls(self, trials: Sequence[Trial]) -> np.ndarray:
        def among(key: Key, known: np.ndarray) -> np.ndarray:
            digests = _digests(key, trials)
            return np.asarray(np.isin(digests, known) & (digests != _NO_KEY))

        if not self.digests.any():
            return np.zeros(len(trials), bool)
        if not len(self.names):
            return np.asarray(among(_words, self.digests) | among(_numbers, self.digests))
        # Each file may count from 1. A name that has other evidence here shows that this one does.
        same = among(_named_evidence, self.digests)
        return np.asarray(same & np.array_equal(same, among(_name, self.names)))

    def _showed(self, stimulus: str | None) -> bool | None:
        return bool(self._stimuli.rows(stimulus)) if stimulus and self.stimuli else None

    @cached_property
    def _stimuli(self) -> StimulusNames:
        return StimulusNames(self.stimuli)

    @cached_property
    def _sketches(self) -> Sketches:
        return Sketches(self.sketches)


def _words(trial: Trial) -> object:
    """Without the scores, which another file may round."""
    words = (trial.keywords or [])[:_TELLING_WORDS]
    return words if len(words) == _TELLING_WORDS else None


def _numbers(trial: Trial) -> object:
    is_rich = len(trial.scores or ()) > 2 or len(str(trial.label_confidence)) > 8
    return _evidence(trial) if is_rich else None


def _evidence(trial: Trial) -> object:
    lists = (values and values[:_TELLING_WORDS] for values in (trial.keywords, trial.scores))
    return *lists, trial.label, trial.label_confidence


def _name(trial: Trial) -> object:
    """An id that was made from the content says no more than the content does."""
    own = None if trial.id is None or is_made_up(trial.id) else trial.id
    return (own, trial.stimulus, trial.subject) if own or trial.stimulus else None


def _named_evidence(trial: Trial) -> object:
    return (name := _name(trial)) and (name, _evidence(trial))


def _tells_apart(key: Key, trials: Sequence[Trial]) -> bool:
    """As often as these trials share a key with one another, a new one would with them."""
    return len(np.setdiff1d(_digests(key, trials), _NO_KEY)) >= (1 - _COINCIDENCE) * len(trials)


def _digests(key: Key, trials: Sequence[Trial]) -> np.ndarray:
    found = (orjson.dumps(value) if (value := key(trial)) else None for trial in trials)
    return np.frombuffer(b"".join(sha256(v).digest()[:8] if v else bytes(8) for v in found), "<i8")
