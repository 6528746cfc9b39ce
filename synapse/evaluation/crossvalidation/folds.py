"""Dealing trials into folds, so that a stimulus, recording or subject lies in one of them."""

from collections.abc import Sequence

import numpy as np

from synapse.errors import InputError
from synapse.trials import Trial
from synapse.trials.stimuli import stimuli_of

_STIMULUS_FOLDS = 5
_MOST_FOLDS = 10  # by default; up to here, each recording or subject is a fold
_HOW_TO_NAME = {
    "stimulus": "Trials of a class, with no picture of their own, are held out --by recording.",
    "recording": "Add that field to the trials.",
    "subject": "Add that field, or name the recordings or their folders like sub-01.",
}


def deal_folds(trials: Sequence[Trial], by: str, count: int | None, seed: int) -> list[int]:
    """Each trial's fold, from 1. Each class's units are spread evenly over the folds."""
    if by not in _HOW_TO_NAME:
        raise InputError(f"--by takes stimulus, recording or subject, not {by!r}.")
    units = units_of(trials, by)
    if lacking := [trial.id for trial, unit in zip(trials, units, strict=True) if not unit]:
        raise InputError(
            f"{len(lacking):,} of {len(trials):,} trials have no {by}, the first being "
            f"{lacking[0]}. {_HOW_TO_NAME[by]}"
        )
    labels: dict[str | None, set[str]] = {}
    for trial, unit in zip(trials, units, strict=True):
        labels.setdefault(unit, set()).add(trial.true_label or "")
    names = sorted(labels, key=str)
    count = count or min(len(names), _STIMULUS_FOLDS if by == "stimulus" else _MOST_FOLDS)
    if not 2 <= count <= len(names):
        raise InputError(
            f"Cannot make {max(count, 2)} folds by {by}: the trials have {len(names)}. "
            "Choose another --by or --folds."
        )
    if count < len(names):
        random = np.random.default_rng(seed)
        classes = sorted({min(found) for found in labels.values()})
        places = dict(zip(classes, random.permutation(len(classes)).tolist(), strict=True))
        names = [names[at] for at in random.permutation(len(names))]
        names.sort(key=lambda name: places[min(labels[name])])
    fold_of = {name: at % count + 1 for at, name in enumerate(names)}
    return [fold_of[unit] for unit in units]


def units_of(trials: Sequence[Trial], by: str) -> list[str | None]:
    if by == "stimulus":
        return stimuli_of(trials)
    if by == "subject":
        return [trial.subject for trial in trials]
    # Each subject's recordings may count from 1.
    return [t.recording and " ".join(filter(None, (t.subject, t.recording))) for t in trials]
