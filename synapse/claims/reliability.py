"""Whether probabilities mean what they say."""

from typing import NamedTuple

import numpy as np

_BINS = 10


class Bin(NamedTuple):
    probability: float  # the mean of those in the bin
    true: float  # the share of them that came true
    trials: int


def reliability(chances: np.ndarray, are_true: np.ndarray) -> list[Bin]:
    """One bin for each tenth of the scale that has any `chances` (n,)."""
    tenths = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    bins = (tenths == tenth for tenth in np.unique(tenths))
    return [Bin(float(chances[b].mean()), float(are_true[b].mean()), int(b.sum())) for b in bins]


def calibration_error(chances: np.ndarray, are_true: np.ndarray) -> float:
    """The mean gap between probability and truth, over those bins."""
    gaps = (
        abs(part.probability - part.true) * part.trials for part in reliability(chances, are_true)
    )
    return sum(gaps) / len(chances)
