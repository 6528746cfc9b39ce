"""Any number of runs in one table, on the trials that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from synapse.errors import InputError
from synapse.evaluation import leaks
from synapse.evaluation.caption_files import References, ReferencesLike
from synapse.evaluation.comparison.conclusion import conclude_comparison
from synapse.evaluation.comparison.joining import RunsLike, join, read_parts
from synapse.evaluation.comparison.summary import ComparedRun, ComparisonSummary, Difference
from synapse.evaluation.evaluator import (
    Evaluator,
    candidates_of,
    counts_of,
    incomparable,
    require_scores,
)
from synapse.evaluation.metrics.families import EvaluationSettings
from synapse.evaluation.metrics.names import TITLES
from synapse.evaluation.rows import Run
from synapse.evaluation.scoring import RUN, Columns, Scores
from synapse.evaluation.statistics.composites import balanced, is_scored, per_trial
from synapse.evaluation.statistics.estimates import estimate, positions_of
from synapse.evaluation.statistics.intervals import holm
from synapse.evaluation.statistics.pairing import Pairing, pair
from synapse_common.progress import progress

# Each run makes its claims on other trials, so their truth is never paired.
_OF_OWN_TRIALS = "claim_true"


@dataclass(frozen=True)
class Comparison:
    """Several runs, scored alike.

    Attributes:
        runs: Each with only the trials that all share.
        pairing: Which of those are the same trial, or show the same stimulus.
        summary: What `synapse compare --json` prints.
    """

    runs: list[Run]
    pairing: Pairing
    summary: ComparisonSummary


def compare(
    runs: RunsLike,
    *,
    baseline: str | None = None,
    references: ReferencesLike | None = None,
    evaluator: Evaluator | None = None,
    **settings: Any,
) -> Comparison:
    """Score runs on the trials that they share, and set each against a baseline.

    Args:
        runs: Files, or a dict from a name to a file, to records, or to a file for each subject.
        baseline: The name of the run that the others are set against. By default, the first.
        references: In place of the runs' own, as for `evaluate`.
        evaluator: Takes the place of `settings`.
        **settings: Fields of `EvaluationSettings`, such as `metrics` and `protocol`.

    Returns:
        Each run's figures, overall and by subject, and its paired differences from the baseline.
        Their p-values are corrected for all runs and metrics, by Holm's method.

    Raises:
        InputError: As for `evaluate`, or the runs differ in references or pooling, or share no
            trial or no metric.
        SynapseError: A metric lacks its extra, or the judge cannot be used.

    Example:
        >>> compare({"ours": "run.jsonl", "theirs": ["sub01.json", "sub02.json"]}).summary["runs"]
    """
    evaluator = evaluator or Evaluator(EvaluationSettings.load(**settings))
    parts = read_parts(runs, None if references is None else References.read(references))
    names = list(parts)
    if (baseline := names[0] if baseline is None else baseline) not in parts:
        raise InputError(f"There is no run {baseline} to be the baseline: {', '.join(names)}.")
    for part in (part for files in parts.values() for part in files):
        evaluator.require_fair(part)
    whole = [join(name, files) for name, files in parts.items()]
    shared, pairing = _on_shared_trials(whole)

    left_out, measured = incomparable(shared), []
    for run in progress("Scoring", shared, unit="run"):
        columns, _, _ = evaluator.measure(run)
        require_scores(run, columns)
        measured.append({key: column for key, column in columns.items() if key[0] not in left_out})
    scores = _by_subject_on_common_trials(shared, measured, pairing)
    differences = _differences(shared, scores, pairing, names.index(baseline))
    if not any(differences):
        cause = "their numbers of candidates differ" if left_out else "they have other fields"
        raise InputError(f"No run shares a metric with {baseline}, the baseline: {cause}.")

    summary = ComparisonSummary(
        conclusion="",
        baseline=baseline,
        paired_by=pairing.key,
        protocol=evaluator.settings.protocol,
        method=evaluator.describe(shared[0]),
        seed=evaluator.settings.seed,
        metrics=[name for name in TITLES if any((name, RUN) in each for each in scores)],
        left_out=left_out,
        comparisons=sum(map(len, differences)),
        runs={
            name: _summarised(parts[name], whole[at], shared[at], scores[at], differences[at])
            for at, name in enumerate(names)
        },
    )
    summary["conclusion"] = conclude_comparison(summary)
    return Comparison(shared, pairing, summary)


def _on_shared_trials(runs: Sequence[Run]) -> tuple[list[Run], Pairing]:
    """Without what any run lacks, failed at or was trained on."""
    pairing = pair(runs)
    usable = [np.array([not (r.error or r.seen_in_training) for r in run.rows]) for run in runs]
    kept = pairing.shared(dict(enumerate(usable)))
    if not kept[0].any():
        counts = (f"{run.name} {has.sum():,}" for run, has in zip(runs, usable, strict=True))
        raise InputError(
            "Each trial that the runs share failed in one of them, or was seen in training. "
            f"Usable trials: {', '.join(counts)}."
        )
    return (
        [replace(run, rows=list(compress(run.rows, kept[at]))) for at, run in enumerate(runs)],
        pairing._replace(codes=[codes[kept[at]] for at, codes in enumerate(pairing.codes)]),
    )


def _by_subject_on_common_trials(
    runs: Sequence[Run], measured: Sequence[Columns], pairing: Pairing
) -> list[Scores]:
    """Values whose mean in a subject is that subject's figure, on trials that all runs scored."""
    subjects = [_subjects(run) for run in runs]
    scores: list[Scores] = [{} for _ in runs]
    for metric in TITLES:
        own = {at: is_scored(c[metric, RUN]) for at, c in enumerate(measured) if (metric, RUN) in c}
        for at, kept in (own if metric == _OF_OWN_TRIALS else pairing.shared(own)).items():
            groups = [members[kept[members]] for members in subjects[at].values()]
            for key, column in measured[at].items() if kept.any() else ():
                if key[0] == metric:
                    scores[at][key] = per_trial(column, groups)
    return scores


def _differences(
    runs: Sequence[Run], scores: Sequence[Scores], pairing: Pairing, baseline: int
) -> list[dict[str, Difference]]:
    shared = [key for key in scores[baseline] if key[1] == RUN and key[0] != _OF_OWN_TRIALS]
    cells = [(at, k) for at, own in enumerate(scores) if at != baseline for k in shared if k in own]
    differences: list[dict[str, Difference]] = [{} for _ in runs]
    for at, key in cells:
        run, theirs = runs[at], pairing.align(scores[baseline][key], baseline, at)
        gains, design = _evened(scores[at][key] - theirs, run), run.design
        mean, low, high = design.estimate(gains)
        differences[at][key[0]] = Difference(
            score=float(np.nanmean(_evened(scores[at][key], run))) - mean,
            gain=mean,
            interval=None if low is None or high is None else [low, high],
            trials=int(np.count_nonzero(~np.isnan(gains))),
            p=design.p_value(gains),
        )
    entries = [entry for each in differences for entry in each.values()]
    for entry, p in zip(entries, holm([entry["p"] for entry in entries]), strict=True):
        entry["p"] = p
    return differences


def _summarised(
    files: Sequence[Run], whole: Run, run: Run, scores: Scores, differences: dict[str, Difference]
) -> ComparedRun:
    own = {metric: values for (metric, condition), values in scores.items() if condition == RUN}
    by_subject = {
        subject: {m: float(np.nanmean(v[at])) for m, v in own.items() if not np.isnan(v[at]).all()}
        for subject, at in _subjects(run).items()
    }
    figures = {m: [each[m] for each in by_subject.values() if m in each] for m in own}
    return {
        "files": [part.name for part in files if part.path],
        **whole.provenance,
        "unknown_provenance": sorted({s for part in files for s in leaks.unknown_provenance(part)}),
        "counts": counts_of(whole.rows),
        "shared": len(run.rows),
        "candidates": candidates_of(run.rows),
        **estimate({key: _evened(values, run) for key, values in scores.items()}, run.design),
        "deviations": {m: float(np.std(f, ddof=1)) for m, f in figures.items() if len(f) > 1},
        "by_subject": by_subject if len(by_subject) > 1 else {},
        "differences": differences,
    }


def _subjects(run: Run) -> dict[str, np.ndarray]:
    return positions_of(row.subject or "(none)" for row in run.rows)


def _evened(values: np.ndarray, run: Run) -> np.ndarray:
    """So that each subject counts alike, however many trials it has."""
    known, evened = ~np.isnan(values), values.copy()
    evened[known] = balanced(values[known], run.design.subjects[known])
    return evened
