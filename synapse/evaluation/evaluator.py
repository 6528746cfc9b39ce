"""From a run to its scores, their gains over the controls, and intervals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from synapse.errors import InputError
from synapse.evaluation import leaks
from synapse.evaluation.caption_files import References, ReferencesLike
from synapse.evaluation.claims import score_claims
from synapse.evaluation.conclusion import conclude
from synapse.evaluation.controls.no_signal import no_signal_captions
from synapse.evaluation.metrics.families import EvaluationSettings, Scorer, load_scorers
from synapse.evaluation.metrics.labels import confusion
from synapse.evaluation.metrics.names import FAMILIES
from synapse.evaluation.metrics.protocol import (
    DESCRIPTIONS,
    NO_RESPONSE,
    first_sentence,
    prepare_caption,
)
from synapse.evaluation.rows import Row, Run, RunLike
from synapse.evaluation.scoring import (
    RUN,
    Columns,
    Scores,
    pruning_statistics,
    score_captions,
    score_keywords,
    score_labels,
    score_retrieval,
)
from synapse.evaluation.statistics.composites import is_scored, per_trial
from synapse.evaluation.statistics.estimates import break_down, estimate
from synapse.evaluation.statistics.intervals import MIN_UNITS
from synapse.evaluation.statistics.pairing import pair
from synapse.evaluation.summary import Against, Candidates, Counts, Summary
from synapse.settings import Settings

if TYPE_CHECKING:
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.evaluation.metrics.judge import Judge

_OTHER_OUTPUTS = {"retrieval": score_retrieval, "labels": score_labels, "keywords": score_keywords}


@dataclass(frozen=True)
class Evaluation:
    """A scored run.

    Attributes:
        run: Its trials, as `run.rows`, in the order of the file.
        columns: What `scores` is made from.
        summary: What `synapse evaluate --json` prints.
    """

    run: Run
    columns: Columns
    summary: Summary

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's figure, on the scale of 0 to 100 unless it is a rank or in bits."""
        return dict(self.summary["metrics"])

    @cached_property
    def scores(self) -> Scores:
        """(trials,) for each (metric, "run" or a control), with NaN where a trial is not scored.

        A figure is the mean of these. Corpus BLEU, AUC, balanced accuracy and the median rank have
        no score for one trial, so each trial has a share of them, which may lie off the scale.
        """
        everything = [np.arange(len(self.run.rows))]
        return {key: per_trial(column, everything) for key, column in self.columns.items()}

    def checked(self) -> "Evaluation":
        """Itself.

        Raises:
            InputError: There was nothing to score. The message says what the trials lack.
        """
        if not self.summary["pruning"]:
            require_scores(self.run, self.columns)
        return self

    def compare(self, other: "Evaluation", rows: int = 1) -> Against:
        """This run's gain over another, on the trials that both have scored.

        Args:
            other: Scored under the same protocol.
            rows: The intervals hold all at once for a table of this many comparisons.

        Returns:
            How the trials were paired, and each metric's gain. Retrieval among different numbers
            of candidates is left out.

        Raises:
            InputError: The runs differ in protocol, references or pooling, or share no stimulus.
        """
        if self.summary["protocol"] != other.summary["protocol"]:
            raise InputError("Cannot compare scores of different protocols.")
        pairing, unlike = pair([self.run, other.run]), incomparable([self.run, other.run])
        scores: Scores = {}
        for key in self.columns:
            if key[1] == RUN and key in other.columns and key[0] not in unlike:
                both = dict(enumerate([self.columns[key], other.columns[key]]))
                shared = pairing.shared({at: is_scored(column) for at, column in both.items()})
                own, theirs = (per_trial(both[at], [np.flatnonzero(shared[at])]) for at in both)
                scores |= {key: own, (key[0], "other"): pairing.align(theirs, 1, 0)}
        return Against(
            run=other.run.name,
            paired_by=pairing.key,
            failed=other.summary["counts"]["failed"],
            metrics=estimate(scores, self.run.design.for_rows(rows))["controls"].get("other", {}),
        )


class Evaluator:
    """Scores runs. A metric's model is loaded once, when the first captions need it.

    Args:
        settings: What to score, and how.
        llm: How the judge is called. By default, as the environment says.

    Raises:
        InputError: The settings name an unknown metric.
    """

    def __init__(self, settings: EvaluationSettings, llm: "LLMSettings | None" = None) -> None:
        self.settings = settings
        self._llm = llm
        self._families = settings.families()
        self._scorers: list[Scorer] = []
        self._judge: Judge | None = None

    def load(self) -> list[Scorer]:
        """The scorers of captions. Call it early to learn of what is missing.

        Raises:
            SynapseError: A metric lacks its extra or its model, or the judge its key.
        """
        if not self._scorers:
            scorers = [s for family in self._families for s in load_scorers(family, self.settings)]
            if self.settings.judge:
                from synapse.evaluation.metrics.judge import QUALITIES, Judge

                self._judge = Judge(self.settings.judge, Settings.load().home, self._llm)
                scale = "Judged ratings of 1 to 5 are scaled to 0 to 100."
                judge = Scorer(QUALITIES, self._judge, first_sentence, "references", scale, 0)
                scorers.append(judge)
            self._scorers = scorers
        return self._scorers

    def evaluate(
        self,
        source: RunLike,
        against: RunLike | None = None,
        references: ReferencesLike | None = None,
    ) -> Evaluation:
        """As the function `evaluate`, with this evaluator's settings and models."""
        truth = None if references is None else References.read(references)
        run = Run.read(source, references=truth)
        self.require_fair(run)
        if against is None:
            return self.score(run).checked()
        other_run = Run.read(against, references=truth)
        self.require_fair(other_run)
        pair([run, other_run])  # refuses before anything is paid for
        evaluation, other = self.score(run).checked(), self.score(other_run).checked()
        evaluation.summary["comparison"] = evaluation.compare(other)
        if "judge" in other.summary:
            evaluation.summary["comparison"]["judge"] = other.summary["judge"]
        return evaluation

    def require_fair(self, run: Run) -> None:
        """Refuse a run whose scores would show what was memorised or copied.

        Raises:
            InputError: All its trials were seen in training, or the index held their references.
        """
        seen = sum(bool(row.seen_in_training) for row in run.rows)
        leaks.require_held_out(run.name, len(run.rows), seen)
        if not self.settings.closed_set:
            leaks.require_unseen_captions(run)

    def measure(self, run: Run) -> tuple[Columns, dict[str, Any], dict[str, str]]:
        """Each trial's scores, what the claims show as a whole, and the no-signal captions."""
        rows, seed = run.rows, self.settings.seed
        columns, claims = score_claims(run, seed) if "claims" in self._families else ({}, {})
        no_signal: dict[str, str] = {}
        if (captioned := [row for row in rows if row.caption is not None]) and self.load():
            no_signal = no_signal_captions(captioned, seed)
            columns |= score_captions(rows, no_signal, self.load(), self.settings.protocol, seed)
        for family, score in _OTHER_OUTPUTS.items():
            if family in self._families:
                columns |= score(rows, seed)
        return columns, claims, no_signal

    def score(self, run: Run) -> Evaluation:
        """`measure`, with means, gains and intervals. It refuses nothing."""
        rows = run.rows
        columns, claims, no_signal = self.measure(run)
        captions = [row.caption for row in rows if row.caption is not None]
        pruning = pruning_statistics(rows) if "keywords" in self._families else {}
        estimates = estimate(columns, run.design)
        subjects = [None if row.seen_in_training else row.subject for row in rows]
        classes = [None if row.seen_in_training else row.true_label for row in rows]
        if captions:
            distinct = {first_sentence(caption).lower() for caption in captions}
            estimates["metrics"]["distinct_captions"] = 100 * len(distinct) / len(captions)
        if pruning:
            estimates["metrics"]["pruning_rate"] = pruning["rate"]
        summary: Summary = {
            "run": run.name,
            "conclusion": "",
            "unknown_provenance": list(leaks.unknown_provenance(run)),
            "protocol": self.settings.protocol,
            "method": self.describe(run),
            "seed": self.settings.seed,
            "counts": counts_of(rows),
            "metrics": estimates["metrics"],
            "intervals": estimates["intervals"],
            "trials_scored": estimates["trials_scored"],
            "controls": estimates["controls"],
            "no_signal_captions": [c for c, _ in Counter(no_signal.values()).most_common()],
            "claims": claims,
            "pruning": pruning,
            "candidates": candidates_of(rows),
            "confusion": confusion(rows) if "labels" in self._families else {},
            "failures": [{"id": row.id, "error": row.error} for row in rows if row.error],
            "by_subject": break_down(subjects, columns, run.design),
            "by_class": break_down(classes, columns, run.design, are_classes=True),
        }
        summary.update(cast(Summary, run.provenance))
        summary["conclusion"] = conclude(summary)
        if self._judge and "fluency" in summary["metrics"]:
            ratings = {q: 1 + summary["metrics"][q] / 25 for q in FAMILIES["judge"]}
            summary["judge"] = ratings | self._judge.usage
        return Evaluation(run, columns, summary)

    def describe(self, run: Run) -> str:
        """The method, for a report, once the run has been scored."""
        return " ".join(filter(None, self._describe(run)))

    def _describe(self, run: Run) -> Iterator[str]:
        if self._scorers:
            yield DESCRIPTIONS[self.settings.protocol]
        yield from (scorer.description for scorer in self._scorers)
        if any(len(row.references) > 1 for row in run.rows):
            yield (
                "BLEU, CIDEr and the judge take a trial's references together, and the other "
                "metrics the one that suits best."
            )
        yield (
            "Intervals are 95%. They allow for trials that share a stimulus, subject or recording, "
            f"where there are {MIN_UNITS} or more of those. With fewer, the result holds for those "
            "alone."
        )
        if run.design.crossvalidated:
            yield "They are wider by √2, since the folds were trained on one another."
        if frontend := run.provenance.get("frontend"):
            facts = (
                f"{key.replace('_', ' ')} {value}"
                for key, value in frontend.items()
                if isinstance(value, str)
            )
            yield f"Front end: {', '.join(facts)}."


def evaluate(
    run: RunLike,
    against: RunLike | None = None,
    *,
    references: ReferencesLike | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a run beside controls that have no brain signal.

    Args:
        run: A run file or its records, COCO's results, or a JSON map from id to caption.
        against: A second run, over which to give this one's gains, pair by pair.
        references: In place of the runs' own: COCO's annotations or another file of captions, or
            a map from id or stimulus to one caption or several.
        **settings: Fields of `EvaluationSettings`, such as `metrics`, `protocol` and `judge`.

    Returns:
        The figures as `metrics`, everything as `summary`, and each trial's as `scores`.

    Raises:
        InputError: A file or setting cannot be used, there is nothing to score, the run has
            leaked, or the two runs cannot be paired.
        SynapseError: A metric lacks its extra, or the judge cannot be used.

    Example:
        >>> evaluate("results.json", references="captions.json", protocol="coco").metrics["cider"]
    """
    return Evaluator(EvaluationSettings.load(**settings)).evaluate(run, against, references)


def require_scores(run: Run, columns: Columns) -> None:
    if not columns:
        raise InputError(f"Nothing to score in {run.name}: {_missing(run.rows)}.")


def incomparable(runs: Sequence[Run]) -> list[str]:
    """The metrics that mean different things in these runs."""
    sizes = {found["count"] for run in runs if (found := candidates_of(run.rows))}
    return [*FAMILIES["retrieval"]] if len(sizes) > 1 else []


def candidates_of(rows: Sequence[Row]) -> Candidates | None:
    if not (rankings := [row.ranking for row in rows if row.ranking]):
        return None
    return Candidates(
        count=max(ranking.size for ranking in rankings),
        trials=len(rankings),
        held_answer=sum(ranking.rank > 0 for ranking in rankings),
    )


def counts_of(rows: Sequence[Row]) -> Counts:
    captions = [row.caption for row in rows if row.caption is not None]
    held_out = [row for row in rows if not row.seen_in_training]
    return {
        "trials": len(rows),
        "stimuli": len({row.stimulus for row in rows}),
        "pooled_from": sum(row.pooled or 0 for row in rows),
        "captions": len(captions),
        "failed": sum(row.error is not None for row in rows),
        "empty": sum(prepare_caption(caption) == NO_RESPONSE for caption in captions),
        "without_reference": sum(row.reference is None for row in rows),
        "most_references": max(len(row.references) for row in rows),
        "keyword_sets": len(
            {frozenset(words) for row in rows if (words := row.kept or row.keywords)}
        ),
        "seen_in_training": len(rows) - len(held_out),
        "stimuli_in_training": len({row.stimulus for row in held_out if row.stimulus_in_training}),
        "reference_in_index": sum(row.reference_in_index is not None for row in rows),
        "unchecked_labels": sum(
            bool(row.label) and not row.true_label and row.label_confidence is None for row in rows
        ),
    }


def _missing(rows: Sequence[Row]) -> str:
    rows = [row for row in rows if not row.seen_in_training]
    if all(row.error for row in rows):
        return f"every trial failed, the first with: {rows[0].error}".rstrip(".")
    if not any(row.reference or row.true_label for row in rows):
        return "no trial has a reference or a true_label. Add them, or pass --references"
    if not any(row.caption is not None for row in rows):
        return "no trial has a caption. Score the output of `synapse decode`"
    return "no trial has the reference or keywords that the chosen metrics need"
