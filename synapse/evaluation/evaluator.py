"""From a run's records to its scores, their gains over the controls, and intervals."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from synapse.errors import InputError
from synapse.evaluation.bootstrap import RESAMPLES, bootstrap_means
from synapse.evaluation.controls import no_signal_captions
from synapse.evaluation.metrics import FAMILIES, EvaluationSettings, Scorer, load_scorers
from synapse.evaluation.protocol import DESCRIPTIONS, NO_RESPONSE, first_sentence, prepare_caption
from synapse.evaluation.rows import Row, as_rows
from synapse.evaluation.scoring import (
    RUN,
    Scores,
    pruning_statistics,
    score_captions,
    score_keywords,
)
from synapse.runs import read_run
from synapse.settings import Settings

if TYPE_CHECKING:
    from synapse.evaluation.judge import Judge

Run = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Evaluation:
    """`summary` is what `synapse evaluate --json` prints, and `scores` has each trial's."""

    name: str
    rows: list[Row]
    scores: Scores
    summary: dict[str, Any]

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's mean, from 0 to 100."""
        return dict(self.summary["metrics"])

    def checked(self) -> "Evaluation":
        """Itself, unless there was nothing to score."""
        if not self.scores and not self.summary["pruning"]:
            raise InputError(f"Nothing to score in {self.name}: {_what_is_missing(self.rows)}.")
        return self

    def compare(self, other: "Evaluation") -> dict[str, Any]:
        """This run's gain over `other`, on the trials that both have scored.

        Trials are paired by id. Where ids differ, each meets the other's mean for its stimulus.
        """
        key = _pairing_key(self.name, self.rows, other.name, other.rows)
        codes: dict[str, int] = {}
        mine, theirs = (
            np.array([codes.setdefault(getattr(row, key), len(codes)) for row in run.rows])
            for run in (self, other)
        )
        scores = {}
        for (metric, condition), own in self.scores.items():
            if condition == RUN and (values := other.scores.get((metric, RUN))) is not None:
                sums = np.bincount(theirs, np.nan_to_num(values), len(codes))
                with np.errstate(invalid="ignore"):
                    paired = (sums / np.bincount(theirs, ~np.isnan(values), len(codes)))[mine]
                scores[metric, RUN], scores[metric, "other"] = own, paired
        stimuli = np.array([row.stimulus for row in self.rows])
        return {
            "run": other.name,
            "paired_by": key,
            "failed": other.summary["counts"]["failed"],
            "metrics": _estimate(scores, stimuli, self.summary["seed"])["controls"].get(
                "other", {}
            ),
        }


class Evaluator:
    """Scores runs. A metric's model is loaded once, when the first captions need it."""

    def __init__(self, settings: EvaluationSettings) -> None:
        self.settings = settings
        self.families = settings.families()
        self._scorers: list[Scorer] = []
        self._judge: Judge | None = None

    def load(self) -> list[Scorer]:
        """The scorers of captions. Call it early to learn of a missing model, extra or key."""
        if not self._scorers:
            scorers = [s for family in self.families for s in load_scorers(family, self.settings)]
            if self.settings.judge:
                from synapse.evaluation.judge import Judge

                self._judge = Judge(self.settings.judge, Settings.load().home)
                scale = "Judged ratings of 1 to 5 are scaled to 0 to 100."
                scorers.append(
                    Scorer(FAMILIES["judge"], self._judge, first_sentence, description=scale)
                )
            self._scorers = scorers
        return self._scorers

    def evaluate(self, run: Run, against: Run | None = None) -> Evaluation:
        """Score a run file or its records, and compare it with the run `against`."""
        first = _read(run, "the run")
        if against is None:
            return self.score(*first).checked()
        second = _read(against, "the other run")
        _pairing_key(*first, *second)  # refuse before anything is paid for
        evaluation = self.score(*first).checked()
        evaluation.summary["comparison"] = evaluation.compare(self.score(*second).checked())
        return evaluation

    def score(self, name: str, rows: list[Row]) -> Evaluation:
        seed = self.settings.seed
        captions = [row.caption for row in rows if row.caption is not None]
        scores: Scores = {}
        no_signal: dict[str, str] = {}
        if captions:
            references = [(row.stimulus, row.reference) for row in rows if row.reference]
            no_signal = no_signal_captions(references, seed)
            scores |= score_captions(rows, no_signal, self.load(), self.settings.protocol, seed)
        if "keywords" in self.families:
            scores |= score_keywords(rows, seed)
        pruning = pruning_statistics(rows) if "keywords" in self.families else {}

        stimuli = np.array([row.stimulus for row in rows])
        estimates = _estimate(scores, stimuli, seed)
        if captions:
            distinct = {first_sentence(caption).lower() for caption in captions}
            estimates["metrics"]["distinct_captions"] = 100 * len(distinct) / len(captions)
        if pruning:
            estimates["metrics"]["pruning_rate"] = pruning["rate"]
        summary = {
            "run": name,
            "protocol": self.settings.protocol,
            "method": self._describe(),
            "seed": seed,
            "counts": _counts(rows, captions),
            **estimates,
            "no_signal_captions": [c for c, _ in Counter(no_signal.values()).most_common()],
            "pruning": pruning,
            "failures": [{"id": row.id, "error": row.error} for row in rows if row.error],
            "by_subject": _break_down([row.subject for row in rows], scores, stimuli, seed),
            "by_class": _break_down([row.true_label for row in rows], scores, stimuli, seed),
        }
        if self._judge and "fluency" in summary["metrics"]:
            ratings = {q: 1 + summary["metrics"][q] / 25 for q in FAMILIES["judge"]}
            summary["judge"] = ratings | self._judge.usage
        return Evaluation(name, rows, scores, summary)

    def _describe(self) -> str:
        parts = [DESCRIPTIONS[self.settings.protocol]]
        parts += [scorer.description for scorer in self._scorers]
        parts.append(f"Intervals are 95%, from {RESAMPLES:,} bootstrap draws of the stimuli.")
        return " ".join(filter(None, parts))


def evaluate(run: Run, against: Run | None = None, **settings: Any) -> Evaluation:
    """Score a run file or its records. `settings` are those of `synapse evaluate`."""
    return Evaluator(EvaluationSettings.load(**settings)).evaluate(run, against)


def _read(run: Run, name: str) -> tuple[str, list[Row]]:
    if isinstance(run, str | os.PathLike):
        name, run = str(run).encode(errors="replace").decode(), read_run(Path(run))
    return name, as_rows(run, name)


def _estimate(scores: Scores, stimuli: np.ndarray, seed: int) -> dict[str, Any]:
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


def _break_down(
    groups: Sequence[str | None], scores: Scores, stimuli: np.ndarray, seed: int
) -> dict[str, Any]:
    members = defaultdict(list)
    for position, group in enumerate(groups):
        if group is not None:
            members[group].append(position)
    return {
        group: {"trials": len(chosen)}
        | _estimate({key: column[chosen] for key, column in scores.items()}, stimuli[chosen], seed)
        for group, chosen in sorted(members.items(), key=lambda item: _natural_order(item[0]))
    }


def _natural_order(name: str) -> tuple[int, str]:
    """Subject 2 comes before subject 10."""
    return (len(name) if name[-1].isdigit() else 0), name.lower()


def _counts(rows: Sequence[Row], captions: Sequence[str]) -> dict[str, int]:
    return {
        "trials": len(rows),
        "stimuli": len({row.stimulus for row in rows}),
        "captions": len(captions),
        "failed": sum(row.error is not None for row in rows),
        "empty": sum(prepare_caption(caption) == NO_RESPONSE for caption in captions),
        "without_reference": sum(row.reference is None for row in rows),
    }


def _what_is_missing(rows: Sequence[Row]) -> str:
    if all(row.error for row in rows):
        return f"all {len(rows):,} trials failed, the first with: {rows[0].error}".rstrip(".")
    if not any(row.reference or row.true_label for row in rows):
        return "no trial has a reference or a true_label. Add them to the trials"
    if not any(row.caption is not None for row in rows):
        return "no trial has a caption. Score the output of `synapse decode`"
    return "no trial has the reference or keywords that the chosen metrics need"


def _pairing_key(name: str, rows: list[Row], other_name: str, other_rows: list[Row]) -> str:
    """``id`` where a shared id is the same trial in both runs, else ``stimulus``."""
    truths = [{row.id: row.stimulus for row in run} for run in (rows, other_rows)]
    shared = truths[0].keys() & truths[1].keys()
    unique = len(truths[0]) == len(rows) and len(truths[1]) == len(other_rows)
    if unique and shared and all(truths[0][trial] == truths[1][trial] for trial in shared):
        key = "id"
    elif set(truths[0].values()).isdisjoint(truths[1].values()):
        raise InputError(f"{name} and {other_name} share no trial or stimulus to compare.")
    else:
        key = "stimulus"
    references = defaultdict(set)
    for row in other_rows:
        references[getattr(row, key)].add(row.reference)
    for row in rows:
        theirs = references[getattr(row, key)] - {None}
        if row.reference and theirs and row.reference not in theirs:
            raise InputError(
                f"{name} and {other_name} have different references for {key} "
                f"{getattr(row, key)}, so their scores cannot be compared."
            )
    return key
