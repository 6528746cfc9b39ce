"""From per-trial scores to means, paired gains and their intervals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from synapse.evaluation.scoring import PRUNING, RUN, Scores
from synapse.evaluation.statistics.intervals import Design


def estimate(scores: Scores, design: Design) -> dict[str, Any]:
    """Each metric's mean and interval, and its gain over each control."""
    [result] = _estimates(scores, design, [np.arange(len(design.stimuli))], are_classes=False)
    return result


def break_down(
    groups: Sequence[str | None], scores: Scores, design: Design, *, are_classes: bool = False
) -> dict[str, Any]:
    """`estimate` for each subject or class, with intervals that hold for all of them at once."""
    members = defaultdict(list)
    for position, group in enumerate(groups):
        if group is not None:
            members[group].append(position)
    names = sorted(members, key=_natural_order)
    if are_classes:
        scores = {key: column for key, column in scores.items() if key[0] != "auc"}
    positions = [np.array(members[name]) for name in names]
    results = _estimates(scores, design.for_rows(len(names)), positions, are_classes)
    return {n: {"trials": len(members[n])} | r for n, r in zip(names, results, strict=True)}


def _estimates(
    scores: Scores, design: Design, groups: Sequence[np.ndarray], are_classes: bool
) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = [
        {"metrics": {}, "intervals": {}, "trials_scored": {}, "controls": {}} for _ in groups
    ]
    for (metric, condition), column in scores.items():
        values = _values(scores, metric, condition)
        known = (chosen[~np.isnan(values[chosen])] for chosen in groups)
        scored = {at: chosen for at, chosen in enumerate(known) if len(chosen)}
        estimates = design.estimates(values, list(scored.values())) if scored else []
        for (at, chosen), (mean, low, high) in zip(scored.items(), estimates, strict=True):
            result, bounds = results[at], None if low is None or high is None else [low, high]
            if condition == RUN:
                result["metrics"][metric], result["trials_scored"][metric] = mean, len(chosen)
                result["intervals"][metric] = bounds and np.clip(bounds, 0, 100).tolist()
            else:
                result["controls"].setdefault(condition, {})[metric] = {
                    "score": float(column[chosen].mean()),
                    "gain": mean,
                    "interval": bounds,
                    "trials": len(chosen),
                }
    for result in results:
        _raise_to_chance(result["controls"], are_classes)
        _discount_chance(result["controls"])
    return results


def _values(scores: Scores, metric: str, condition: str) -> np.ndarray:
    """The run's scores, or its gains over a control."""
    own, column = scores[metric, RUN], scores[metric, condition]
    for control, shuffled in PRUNING.items():
        if condition == shuffled:
            return np.asarray(own - scores[metric, control] - (scores[metric, "shuffled"] - column))
    return own if condition == RUN else own - column


def _discount_chance(controls: dict[str, Any]) -> None:
    """Pruning gains on noise too, by favouring common words. Its gain must hold net of that."""
    for control, shuffled in PRUNING.items():
        for metric, net in controls.pop(shuffled, {}).items():
            if interval := controls[control][metric]["interval"]:
                interval[0] = min(interval[0], net["interval"][0])


def _raise_to_chance(controls: dict[str, Any], one_class: bool) -> None:
    """Ignoring the signal can always match the shuffle, so `no_signal` is never below it.

    Within one class a fixed answer is right or wrong throughout, so it is no control there.
    """
    for metric, fixed in controls.get("no_signal", {}).items():
        shuffled = controls.get("shuffled", {}).get(metric)
        if shuffled and (one_class or shuffled["score"] > fixed["score"]):
            controls["no_signal"][metric] = shuffled | {"same_as": "shuffled"}


def _natural_order(name: str) -> tuple[int, str]:
    """Subject 2 comes before subject 10."""
    return (len(name) if name[-1].isdigit() else 0), name.lower()
