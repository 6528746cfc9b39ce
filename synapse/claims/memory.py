"""A calibration's record of the trials that it was fitted on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import orjson

from synapse.claims import MIN_TRIALS
from synapse.learning.sketches import Sketches, sketch
from synapse.trials import Trial
from synapse.trials.ids import is_made_up
from synapse.trials.stimuli import StimulusNames

_TELLING_WORDS = 8
_COINCIDENCE = 0.002  # the share of new trials that may be taken for the calibration's own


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
        for key in (_words, _numbers):
            digests, names = _digests(map(key, others)), _digests([])
            # As often as these trials share a key with one another, a new one would with them.
            if np.count_nonzero(np.unique(digests)) >= (1 - _COINCIDENCE) * len(others):
                break
        else:
            digests, names = _named(others)
        return cls(
            sorted({trial.stimulus for trial in trials if trial.stimulus}),
            digests,
            names,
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
        if not len(self.digests):
            return np.zeros(len(trials), bool)
        if not len(self.names):
            known = self.digests[self.digests != 0]
            by_words, by_numbers = (_digests(map(key, trials)) for key in (_words, _numbers))
            return np.asarray(np.isin(by_words, known) | np.isin(by_numbers, known))
        digests, names = _named(trials)
        same = np.isin(digests, self.digests)
        # Each file may count from 1. A name that has other evidence here shows that this one does.
        same &= np.array_equal(same, np.isin(names, self.names))
        if same.sum() < MIN_TRIALS:  # too few for their order to tell
            same &= np.array([bool(_own_id(trial)) for trial in trials], bool)
        return same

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


def _own_id(trial: Trial) -> str | None:
    """An id that was made from the content says no more than the content does."""
    return None if trial.id is None or is_made_up(trial.id) else trial.id


def _named(trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """Digests of the names with the evidence, and alone. Trials of one name go by their order."""
    uses, names = Counter[object](), []
    for trial in trials:
        uses[name := (_own_id(trial), trial.stimulus, trial.subject)] += 1
        names.append((name, uses[name]))
    return _digests(zip(names, map(_evidence, trials), strict=True)), _digests(names)


def _digests(values: Iterable[object]) -> np.ndarray:
    """0 for None."""
    digests = (sha256(orjson.dumps(value)).digest()[:8] if value else bytes(8) for value in values)
    return np.frombuffer(b"".join(digests), "<i8")
