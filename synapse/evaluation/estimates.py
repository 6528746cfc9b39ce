"""From per-trial scores to means, paired gains and their intervals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from synapse.evaluation.bootstrap import bootstrap_means
from synapse.evaluation.scoring import RUN, Scores


def estimate(scores: Scores, stimuli: np.ndarray, seed: int) -> dict[str, Any]:
    """Each metric's mean and interval, and its gain over each control where both are scored."""
    columns = {
        (metric, condition): column if condition == RUN else scores[metric, RUN] - column
        for (metric, condition), column in scores.items()
        if (metric, RUN) in scores
    }
    result: dict[str, Any] = {"metrics": {}, "intervals": {}, "controls": {}}
    for (metric, condition), (mean, *interval) in bootstrap_means(columns, stimuli, seed).items():
        bounds = None if None in interval else interval
        if condition == RUN:
            result["metrics"][metric], result["intervals"][metric] = mean, bounds
            continue
        paired = ~np.isnan(columns[metric, condition])
        result["controls"].setdefault(condition, {})[metric] = {
            "score": float(scores[metric, condition][paired].mean()),
            "gain": mean,
            "interval": bounds,
            "trials": int(paired.sum()),
        }
    return result


def break_down(
    groups: Sequence[str | None], scores: Scores, stimuli: np.ndarray, seed: int
) -> dict[str, Any]:
    """`estimate` for the trials of each group, such as a subject or a class."""
    members = defaultdict(list)
    for position, group in enumerate(groups):
        if group is not None:
            members[group].append(position)
    return {
        group: {"trials": len(chosen)}
        | estimate({key: column[chosen] for key, column in scores.items()}, stimuli[chosen], seed)
        for group, chosen in sorted(members.items(), key=lambda item: _natural_order(item[0]))
    }


def _natural_order(name: str) -> tuple[int, str]:
    """Subject 2 comes before subject 10."""
    return (len(name) if name[-1].isdigit() else 0), name.lower()
