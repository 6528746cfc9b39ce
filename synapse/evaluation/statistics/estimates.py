"""From per-trial scores to means, paired gains and their intervals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from synapse.evaluation.metrics.names import bounds_of
from synapse.evaluation.scoring import PRUNING, RUN, Key, Scores
from synapse.evaluation.statistics.composites import Column, per_trial
from synapse.evaluation.statistics.intervals import Design
from synapse.evaluation.summary import Contrast, Estimates, Group

_NEED_CLASSES = ("auc", "balanced_accuracy")

_Controls = dict[str, dict[str, Contrast]]


def estimate(columns: Mapping[Key, Column], design: Design) -> Estimates:
    """Each metric's mean and interval, and its gain over each control."""
    [result] = _estimates(columns, design, [np.arange(len(design.stimuli))], are_classes=False)
    return result


def break_down(
    names: Sequence[str | None],
    columns: Mapping[Key, Column],
    design: Design,
    *,
    are_classes: bool = False,
) -> dict[str, Group]:
    """`estimate` for each subject or class, with intervals that hold for all of them at once."""
    if not (groups := positions_of(names)):
        return {}
    if are_classes:
        columns = {key: column for key, column in columns.items() if key[0] not in _NEED_CLASSES}
    results = _estimates(columns, design.for_rows(len(groups)), [*groups.values()], are_classes)
    return {
        name: {"trials": len(members), **result}
        for (name, members), result in zip(groups.items(), results, strict=True)
    }


def positions_of(names: Iterable[str | None]) -> dict[str, np.ndarray]:
    """Where each name stands, in `natural_order`."""
    members = defaultdict(list)
    for position, name in enumerate(names):
        if name is not None:
            members[name].append(position)
    return {name: np.array(members[name]) for name in sorted(members, key=natural_order)}


def natural_order(name: str) -> tuple[int, str]:
    """Subject 2 comes before subject 10."""
    return (len(name) if name[-1:].isdigit() else 0), name.lower()


def _estimates(
    columns: Mapping[Key, Column], design: Design, groups: Sequence[np.ndarray], are_classes: bool
) -> list[Estimates]:
    scores = {key: per_trial(column, groups) for key, column in columns.items()}
    results = [Estimates(metrics={}, intervals={}, trials_scored={}, controls={}) for _ in groups]
    for (metric, condition), column in scores.items():
        values = _values(scores, metric, condition)
        known = (chosen[~np.isnan(values[chosen])] for chosen in groups)
        scored = {at: chosen for at, chosen in enumerate(known) if len(chosen)}
        estimates = design.estimates(values, list(scored.values())) if scored else []
        for (at, chosen), (mean, low, high) in zip(scored.items(), estimates, strict=True):
            result, bounds = results[at], None if low is None or high is None else [low, high]
            if condition == RUN:
                result["metrics"][metric], result["trials_scored"][metric] = mean, len(chosen)
                result["intervals"][metric] = (
                    bounds and np.clip(bounds, *bounds_of(metric)).tolist()
                )
            else:
                result["controls"].setdefault(condition, {})[metric] = Contrast(
                    score=float(column[chosen].mean()),
                    gain=mean,
                    interval=bounds,
                    trials=len(chosen),
                )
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


def _discount_chance(controls: _Controls) -> None:
    """Pruning gains on noise too, by favouring common words. Its gain must hold net of that."""
    for control, shuffled in PRUNING.items():
        for metric, net in controls.pop(shuffled, {}).items():
            if (interval := controls[control][metric]["interval"]) and net["interval"]:
                interval[0] = min(interval[0], net["interval"][0])


def _raise_to_chance(controls: _Controls, one_class: bool) -> None:
    """Ignoring the signal can always match the shuffle, so `no_signal` is never below it.

    Within one class a fixed answer is right or wrong throughout, so it is no control there. Where
    a fixed order of candidates does better than chance, a gain over chance proves nothing.
    """
    for metric, fixed in controls.get("no_signal", {}).items():
        if chance := controls.get("chance", {}).get(metric):
            chance["interval"] = None
        shuffled = controls.get("shuffled", {}).get(metric)
        if shuffled and (one_class or shuffled["score"] > fixed["score"]):
            controls["no_signal"][metric] = {**shuffled, "same_as": "shuffled"}
