"""Scores of the predicted label."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from synapse.errors import InputError
from synapse.evaluation.controls.shuffling import usable_strata
from synapse.evaluation.metrics.pairs import Pair
from synapse.evaluation.rows import Row
from synapse.evaluation.statistics.composites import balanced
from synapse.evaluation.statistics.intervals import MIN_UNITS, codes
from synapse_graph.names import concept_name


def class_name(label: str) -> str:
    """pandas writes a column of class numbers that has a gap as 0.0, 1.0 and so on."""
    return concept_name(re.sub(r"^(-?\d+)[.,]0+$", r"\1", label))


def is_right(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    return [(float(label == truth),) for label, truth in pairs]


def balanced_shares(parts: np.ndarray) -> np.ndarray:
    """Shares (n,) of the mean recall over classes, from each trial's accuracy and class (n, 2)."""
    return balanced(parts[:, 0], parts[:, 1])


def confusion(rows: Sequence[Row]) -> dict[str, dict[str, int]]:
    """Trials, by true label and then by label."""
    pairs = ((row.true_label, row.label) for row in rows if row.true_label and row.label)
    counts = Counter((class_name(truth), class_name(label)) for truth, label in pairs)
    matrix: dict[str, dict[str, int]] = {}
    for (truth, label), count in sorted(counts.items()):
        matrix.setdefault(truth.replace("_", " "), {})[label.replace("_", " ")] = count
    return matrix


def auc_shares(rows: Sequence[Row]) -> np.ndarray:
    """(trials,): values whose mean is the AUC, and whose spread gives DeLong's variance of it.

    Trials are ranked within their subject, recording and fold, as confidences from two models do
    not compare. All is NaN unless there are two classes and every label has a confidence.
    """
    shares = np.full(len(rows), np.nan)
    truths = [class_name(row.true_label or "") for row in rows]
    labels = [class_name(row.label or "") for row in rows]
    confidence = np.array([row.label_confidence for row in rows], float)
    if len({*truths, *labels}) != 2 or np.isnan(confidence).any():
        return shares
    is_first = np.array(truths) == min(truths)
    for_first = _chance_of_first(np.array(labels) == min(truths), confidence)
    for members in usable_strata(is_first.astype(int), codes([row.stratum for row in rows])):
        first, second = members[is_first[members]], members[~is_first[members]]
        for own, other, sign in ((first, second, 1), (second, first, -1)):
            if len(own) and len(other):
                rivals, values = np.sort(sign * for_first[other]), sign * for_first[own]
                beaten = np.searchsorted(rivals, values) + np.searchsorted(rivals, values, "right")
                wins = beaten / (2 * len(other))
                shares[own] = wins.mean() + (wins - wins.mean()) * len(members) / len(own)
    return shares


def _chance_of_first(says_first: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    if len(odd := confidence[(confidence < 0) | (confidence > 1)]):
        raise InputError(f"label_confidence must be a number from 0 to 1, not {odd[0]:g}.")
    # No one names the less likely of two classes every time. So this is one class's probability.
    for says, chance in ((says_first, 1 - confidence), (~says_first, confidence)):
        if says.sum() >= MIN_UNITS and np.array_equal(confidence < 0.5, says & (confidence != 0.5)):
            return chance
    return np.where(says_first, confidence, 1 - confidence)
