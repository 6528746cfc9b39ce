"""From a run to its scores, their gains over the controls, and intervals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from synapse.errors import InputError
from synapse.evaluation import leaks
from synapse.evaluation.claims import score_claims
from synapse.evaluation.controls.no_signal import no_signal_captions
from synapse.evaluation.metrics.families import FAMILIES, EvaluationSettings, Scorer, load_scorers
from synapse.evaluation.metrics.protocol import (
    DESCRIPTIONS,
    NO_RESPONSE,
    first_sentence,
    prepare_caption,
)
from synapse.evaluation.rows import Row, Run, RunLike
from synapse.evaluation.scoring import (
    RUN,
    Scores,
    pruning_statistics,
    score_captions,
    score_keywords,
    score_labels,
)
from synapse.evaluation.statistics.estimates import break_down, estimate
from synapse.evaluation.statistics.intervals import MIN_UNITS
from synapse.evaluation.statistics.pairing import pair
from synapse.settings import Settings

if TYPE_CHECKING:
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.evaluation.metrics.judge import Judge


@dataclass(frozen=True)
class Evaluation:
    """`summary` is what `synapse evaluate --json` prints, and `scores` has each trial's."""

    run: Run
    scores: Scores
    summary: dict[str, Any]

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's mean, from 0 to 100."""
        return dict(self.summary["metrics"])

    def checked(self) -> "Evaluation":
        """Itself, unless there was nothing to score."""
        if not self.scores and not self.summary["pruning"]:
            raise InputError(f"Nothing to score in {self.run.name}: {_missing(self.run.rows)}.")
        return self

    def compare(self, other: "Evaluation", rows: int = 1) -> dict[str, Any]:
        """This run's gain over `other`, on the trials that both have scored.

        The intervals hold all at once for a table of `rows` such comparisons.
        """
        if self.summary["protocol"] != other.summary["protocol"]:
            raise InputError("Cannot compare scores of different protocols.")
        pairing = pair(self.run, other.run)
        scores = {key: column for key, column in self.scores.items() if key[1] == RUN}
        for metric, _ in scores.keys() & other.scores.keys():
            scores[metric, "other"] = pairing.align(other.scores[metric, RUN])
        estimates = estimate(scores, self.run.design.for_rows(rows))
        gains = estimates["controls"].get("other", {})
        return {
            "run": other.run.name,
            "paired_by": pairing.key,
            "failed": other.summary["counts"]["failed"],
            "metrics": {name: gains[name] for name in estimates["metrics"] if name in gains},
        }


class Evaluator:
    """Scores runs. A metric's model is loaded once, when the first captions need it."""

    def __init__(self, settings: EvaluationSettings, llm: "LLMSettings | None" = None) -> None:
        self.settings = settings
        self._llm = llm
        self._families = settings.families()
        self._scorers: list[Scorer] = []
        self._judge: Judge | None = None

    def load(self) -> list[Scorer]:
        """The scorers of captions. Call it early to learn of a missing model, extra or key."""
        if not self._scorers:
            scorers = [s for family in self._families for s in load_scorers(family, self.settings)]
            if self.settings.judge:
                from synapse.evaluation.metrics.judge import Judge

                self._judge = Judge(self.settings.judge, Settings.load().home, self._llm)
                scale = "Judged ratings of 1 to 5 are scaled to 0 to 100."
                names = FAMILIES["judge"]
                scorers.append(Scorer(names, self._judge, first_sentence, "reference", scale, True))
            self._scorers = scorers
        return self._scorers

    def evaluate(self, source: RunLike, against: RunLike | None = None) -> Evaluation:
        """Score a run file or its records, and compare it with the run `against`."""
        run = Run.read(source)
        self.require_fair(run)
        if against is None:
            return self.score(run).checked()
        other_run = Run.read(against)
        self.require_fair(other_run)
        pair(run, other_run)  # refuses before anything is paid for
        evaluation, other = self.score(run).checked(), self.score(other_run).checked()
        evaluation.summary["comparison"] = evaluation.compare(other)
        if "judge" in other.summary:
            evaluation.summary["comparison"]["judge"] = other.summary["judge"]
        return evaluation

    def require_fair(self, run: Run) -> None:
        """Refuse a run whose scores would show what was memorised or copied."""
        seen = sum(bool(row.seen_in_training) for row in run.rows)
        leaks.require_held_out(run.name, len(run.rows), seen)
        if not self.settings.closed_set:
            leaks.require_unseen_captions(run)

    def score(self, run: Run) -> Evaluation:
        rows, seed = run.rows, self.settings.seed
        captions = [row.caption for row in rows if row.caption is not None]
        scores, claims = score_claims(run, seed) if "claims" in self._families else ({}, {})
        no_signal: dict[str, str] = {}
        pruning: dict[str, float] = {}
        if captions:
            no_signal = no_signal_captions([row for row in rows if row.caption is not None], seed)
            scores |= score_captions(rows, no_signal, self.load(), self.settings.protocol, seed)
        if "labels" in self._families:
            scores |= score_labels(rows, seed)
        if "keywords" in self._families:
            scores |= score_keywords(rows, seed)
            pruning = pruning_statistics(rows)

        estimates = estimate(scores, run.design)
        subjects = [None if row.seen_in_training else row.subject for row in rows]
        classes = [None if row.seen_in_training else row.true_label for row in rows]
        if captions:
            distinct = {first_sentence(caption).lower() for caption in captions}
            estimates["metrics"]["distinct_captions"] = 100 * len(distinct) / len(captions)
        if pruning:
            estimates["metrics"]["pruning_rate"] = pruning["rate"]
        summary = {
            "run": run.name,
            **run.provenance,
            "unknown_provenance": list(leaks.unknown_provenance(run)),
            "protocol": self.settings.protocol,
            "method": " ".join(filter(None, self._describe(run))),
            "seed": seed,
            "counts": _counts(rows, captions),
            **estimates,
            "no_signal_captions": [c for c, _ in Counter(no_signal.values()).most_common()],
            "claims": claims,
            "pruning": pruning,
            "failures": [{"id": row.id, "error": row.error} for row in rows if row.error],
            "by_subject": break_down(subjects, scores, run.design),
            "by_class": break_down(classes, scores, run.design, are_classes=True),
        }
        if self._judge and "fluency" in summary["metrics"]:
            ratings = {q: 1 + summary["metrics"][q] / 25 for q in FAMILIES["judge"]}
            summary["judge"] = ratings | self._judge.usage
        return Evaluation(run, scores, summary)

    def _describe(self, run: Run) -> Iterator[str]:
        if self._scorers:
            yield DESCRIPTIONS[self.settings.protocol]
        yield from (scorer.description for scorer in self._scorers)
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


def evaluate(run: RunLike, against: RunLike | None = None, **settings: Any) -> Evaluation:
    """Score a run file or its records. `settings` are the fields of `EvaluationSettings`."""
    return Evaluator(EvaluationSettings.load(**settings)).evaluate(run, against)


def _counts(rows: Sequence[Row], captions: Sequence[str]) -> dict[str, int]:
    held_out = [row for row in rows if not row.seen_in_training]
    return {
        "trials": len(rows),
        "stimuli": len({row.stimulus for row in rows}),
        "pooled_from": sum(row.pooled or 0 for row in rows),
        "captions": len(captions),
        "failed": sum(row.error is not None for row in rows),
        "empty": sum(prepare_caption(caption) == NO_RESPONSE for caption in captions),
        "without_reference": sum(row.reference is None for row in rows),
        "keyword_sets": len(
            {frozenset(words) for row in rows if (words := row.kept or row.keywords)}
        ),
        "seen_in_training": len(rows) - len(held_out),
        "stimuli_in_training": len({row.stimulus for row in held_out if row.stimulus_in_training}),
        "reference_in_index": sum(row.reference_in_index is not None for row in rows),
    }


def _missing(rows: Sequence[Row]) -> str:
    rows = [row for row in rows if not row.seen_in_training]
    if all(row.error for row in rows):
        return f"every trial failed, the first with: {rows[0].error}".rstrip(".")
    if not any(row.reference or row.true_label for row in rows):
        return "no trial has a reference or a true_label. Add them to the trials"
    if not any(row.caption is not None for row in rows):
        return "no trial has a caption. Score the output of `synapse decode`"
    return "no trial has the reference or keywords that the chosen metrics need"
