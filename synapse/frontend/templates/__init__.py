"""The encoder for a few classes and few trials: each class's evoked response and rhythms.

It needs no torch. It reads each trial alone, so a stream and a file give the same result.
"""

from collections.abc import Sequence

import numpy as np

from synapse.trials import Trial

NAME = "templates"
FEWEST_TRIALS = 5  # of a class
MOST_CLASSES = 100


def by_label(trials: Sequence[Trial]) -> bool:
    """Whether the labels are the classes. Otherwise the captions are."""
    return len({trial.true_label for trial in trials} - {None}) > 1


def classes_of(trials: Sequence[Trial]) -> tuple[list[str], np.ndarray]:
    """The names of the classes, and each trial's number among them."""
    field = "true_label" if by_label(trials) else "reference"
    names, numbers = np.unique([getattr(t, field) for t in trials], return_inverse=True)
    return names.tolist(), numbers


def obstacle(trials: Sequence[Trial]) -> str | None:
    """In words, why no templates can be fitted to these trials."""
    if trials[0].eeg is None:
        return "the trials have latents, and no eeg"
    if by_label(trials) and any(trial.true_label is None for trial in trials):
        return "only some trials have a true_label"
    names, numbers = classes_of(trials)
    if not 2 <= len(names) <= MOST_CLASSES:
        return f"they need 2 to {MOST_CLASSES} classes, and there are {len(names):,}"
    if (counts := np.bincount(numbers)).min() < FEWEST_TRIALS:
        rarest = names[counts.argmin()]
        return f"a class needs {FEWEST_TRIALS} training trials, and {rarest!r} has {counts.min()}"
    return None
