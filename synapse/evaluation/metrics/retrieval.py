"""Scores of where the answer stands among the candidates."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from synapse.evaluation.metrics.names import WAYS
from synapse.evaluation.statistics.composites import Column, Composite, median_shares

TOPS = (1, 5)


def rank_scores(ranks: np.ndarray, sizes: np.ndarray) -> dict[str, Column]:
    """From each answer's rank, from 1, among `sizes` candidates: both (trials,), or NaN.

    An n-way score is the chance that the answer beats n - 1 others drawn at random, taken exactly
    over all draws.
    """
    scores: dict[str, Column] = {f"top{k}": 100.0 * (ranks <= k) + 0 * ranks for k in TOPS}
    scores["median_rank"] = Composite(ranks[:, None], median_shares)
    for ways in WAYS:
        drawn = np.arange(ways - 1)[:, None]
        beaten = np.maximum(sizes - ranks - drawn, 0) / np.maximum(sizes - 1 - drawn, 1)
        scores[f"way{ways}"] = 100 * beaten.prod(axis=0)
    return scores


def chance_levels(sizes: np.ndarray) -> dict[str, np.ndarray]:
    """What a random order scores, for each metric that so many candidates allow."""
    fewest = np.nanmin(sizes)
    return {
        **{f"top{k}": 100 * k / sizes for k in TOPS if k < fewest},
        "median_rank": (sizes + 1) / 2,
        **{f"way{ways}": 100 / ways + 0 * sizes for ways in WAYS if ways <= fewest},
    }


def fixed_ranks(answers: Sequence[str], size: float) -> list[int] | None:
    """The answers' ranks in the best fixed order, commonest first. None where that is chance."""
    counts = Counter(sorted(answers))
    if len(counts) >= size and len(set(counts.values())) == 1:
        return None
    ranks = {answer: rank for rank, (answer, _) in enumerate(counts.most_common(), 1)}
    return [ranks[answer] for answer in answers]
