"""Matching the trials of two runs."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from synapse.errors import InputError
from synapse.evaluation.rows import Run


class Pairing(NamedTuple):
    """Trials with the same code are paired."""

    key: str
    codes: np.ndarray  # (trials,)
    other_codes: np.ndarray  # (the other run's trials,)

    def align(self, other_scores: np.ndarray) -> np.ndarray:
        """For each trial, the mean score of its partners in the other run, or NaN."""
        size = self.codes.max() + 1
        sums = np.bincount(self.other_codes, np.nan_to_num(other_scores), size)
        counts = np.bincount(self.other_codes, ~np.isnan(other_scores), size)
        with np.errstate(invalid="ignore"):
            return np.asarray((sums / counts)[self.codes])


def pair(run: Run, other: Run) -> Pairing:
    """By id where a shared id is the same trial in both runs, and else by stimulus."""
    if len({any(row.pooled for row in each.rows) for each in (run, other)}) > 1:
        raise InputError(
            f"Cannot compare {run.name} with {other.name}: only one of them is pooled."
        )
    mine, theirs = ({row.id: row.stimulus for row in each.rows} for each in (run, other))
    shared = mine.keys() & theirs.keys()
    unique = len(mine) == len(run.rows) and len(theirs) == len(other.rows)
    same_trials = unique and shared and all(mine[trial] == theirs[trial] for trial in shared)
    key = "id" if same_trials else "stimulus"

    references = defaultdict(set)
    for row in other.rows:
        references[getattr(row, key)].add(row.reference)
    partnered = [row for row in run.rows if getattr(row, key) in references]
    if not partnered:
        raise InputError(f"Cannot compare {run.name} with {other.name}: they share no stimulus.")
    for row in partnered:
        known = references[getattr(row, key)] - {None}
        if row.reference and known and row.reference not in known:
            raise InputError(
                f"Cannot compare {run.name} with {other.name}: their references differ for "
                f"{key} {getattr(row, key)}."
            )
    codes: dict[str, int] = {}
    return Pairing(
        key,
        *(
            np.array([codes.setdefault(getattr(row, key), len(codes)) for row in each.rows])
            for each in (run, other)
        ),
    )
