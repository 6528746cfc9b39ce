"""Matching the trials of several runs."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from synapse.errors import InputError
from synapse.evaluation.metrics.labels import class_name
from synapse.evaluation.rows import Row, Run
from synapse.trials.stimuli import StimulusNames, same_stimulus


class Pairing(NamedTuple):
    """Trials with the same code are paired."""

    key: str
    codes: list[np.ndarray]  # (trials,) for each run
    size: int  # the number of codes

    def shared(self, usable: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Of some runs' `usable` trials (trials,), those with a usable partner in all the rest."""
        found = (np.bincount(self.codes[run], has, self.size) > 0 for run, has in usable.items())
        everywhere = np.all(list(found), axis=0)
        return {run: has & everywhere[self.codes[run]] for run, has in usable.items()}

    def align(self, scores: np.ndarray, source: int, target: int) -> np.ndarray:
        """For each trial of run `target`, the mean score of its partners in `source`, or NaN."""
        sums = np.bincount(self.codes[source], np.nan_to_num(scores), self.size)
        counts = np.bincount(self.codes[source], ~np.isnan(scores), self.size)
        with np.errstate(invalid="ignore"):
            return np.asarray((sums / counts)[self.codes[target]])


def pair(runs: Sequence[Run]) -> Pairing:
    """By id where a shared id is the same trial in all runs, and else by stimulus.

    Runs with subjects in common are paired within those.
    """
    first = runs[0]
    for run in runs:
        if any(row.pooled for row in run.rows) != any(row.pooled for row in first.rows):
            raise _refusal(first, run, "only one of them is pooled")
    subjects = set.intersection(*({row.subject for row in run.rows} for run in runs))

    def keys(name: Callable[[Row], str]) -> list[list[Hashable]]:
        return [[(bool(subjects) and r.subject, name(r)) for r in run.rows] for run in runs]

    key, names = "id", keys(lambda row: row.id)
    if not _name_the_same_trials(names, runs):
        stimuli = StimulusNames({row.stimulus for run in runs for row in run.rows})
        spelling = cache(stimuli.first_spelling)
        key, names = "stimulus", keys(lambda row: spelling(row.stimulus))
    shared = set(names[0])
    for at, (run, own) in enumerate(zip(runs, names, strict=True)):
        if not (shared := shared.intersection(own)):
            others = " that the runs before it all have" * (at > 1)
            raise _refusal(first, run, f"they share no stimulus{others}")
    _require_same_truth(runs, names, key)
    codes: dict[Hashable, int] = {}
    coded = [np.array([codes.setdefault(name, len(codes)) for name in own]) for own in names]
    return Pairing(key, coded, len(codes))


def _name_the_same_trials(names: Sequence[Sequence[Hashable]], runs: Sequence[Run]) -> bool:
    """Another system's results may name no stimulus, but then have the same references."""
    first: dict[Hashable, Row] = {}
    for own, run in zip(names, runs, strict=True):
        if len(set(own)) < len(own):
            return False
        for name, row in zip(own, run.rows, strict=True):
            other = first.setdefault(name, row)
            if row.stimulus != other.stimulus and not same_stimulus(row.stimulus, other.stimulus):
                is_unnamed = not (row.names_stimulus and other.names_stimulus)
                if not (is_unnamed and {*row.references} == {*other.references}):
                    return False
    return len(runs) in Counter(name for own in names for name in own).values()


def _require_same_truth(runs: Sequence[Run], names: Sequence[Sequence[Hashable]], key: str) -> None:
    known: dict[Hashable, tuple[Run, set[frozenset[str]]]] = {}
    for run, own in zip(runs, names, strict=True):
        for name, row in zip(own, run.rows, strict=True):
            field = "references" if row.references else "true labels"
            if truth := frozenset(row.references or {class_name(row.true_label or "")} - {""}):
                holder, sets = known.setdefault((name, field), (run, set()))
                if holder is run:
                    sets.add(truth)
                elif truth not in sets:
                    cause = f"their {field} differ for {key} {getattr(row, key)}"
                    raise _refusal(holder, run, cause)


def _refusal(run: Run, other: Run, cause: str) -> InputError:
    return InputError(f"Cannot compare {run.name} with {other.name}: {cause}.")
