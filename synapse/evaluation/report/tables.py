"""What a summary says, as the tables and notes that the terminal and the report both show."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synapse.evaluation.metrics.families import FAMILIES, TITLES

Summary = Mapping[str, Any]

CONTROLS = {
    "no_signal": "no-signal caption",
    "truncation": "cut to same length",
    "unpruned": "before pruning",
    "word_only": "a word or nothing",
    "shuffled": "shuffled",
}
_UNKNOWN = {
    "frontend": "The front end's provenance is unknown: it may have been trained on these trials",
    "index": "The index's provenance is unknown: its latents may be another encoder's",
}
_COMMONEST = "accuracy", "no_signal"
BITS = "claim_bits"
GAIN = "Gain [95% interval]"
_SCORES_OF_A_TRIAL = [name for name in TITLES if name not in FAMILIES["claims"]]
_MOST_TELLING = ("content_f1", "true_concept_kept", "rouge1", "object_named", *_SCORES_OF_A_TRIAL)


@dataclass(frozen=True)
class Gain:
    """A paired difference, and its interval if it has one."""

    mean: float
    interval: list[float] | None
    decimals: int = 1

    @classmethod
    def of(cls, entry: Summary, metric: str = "") -> "Gain":
        return cls(entry["gain"], entry["interval"], 1 + (metric == BITS))

    @property
    def verdict(self) -> str:
        """``better`` or ``worse`` where the interval, as it is printed, excludes zero."""
        low, high = (round(bound, self.decimals) for bound in self.interval or (0, 0))
        return "better" if low > 0 else "worse" if high < 0 else "unclear"

    def __str__(self) -> str:
        bounds = ", ".join(f"{bound:z.{self.decimals}f}" for bound in self.interval or ())
        return f"{self.mean:+z.{self.decimals}f}" + f" [{bounds}]" * bool(bounds)


class Bits(float):
    """Shown to two decimals, as it is not on the scale of 0 to 100."""


@dataclass(frozen=True)
class Marked:
    """A score, marked by how it differs from a baseline."""

    score: float
    gain: Gain

    def __str__(self) -> str:
        return {"better": "▲ ", "worse": "▼ ", "unclear": ""}[self.gain.verdict] + show(self.score)


Cell = str | int | float | Gain | Marked | None


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]] = field(default_factory=list)
    note: str = ""
    ranked: bool = False  # best first, so that the middle may be left out

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) and row[column] for row in self.rows)


def show(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.{1 + isinstance(cell, Bits)}f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell or "")


def lead_metrics(summary: Summary) -> list[str]:
    """The scored metrics, most telling first."""
    return [name for name in dict.fromkeys(_MOST_TELLING) if name in summary["metrics"]]


def headline(summary: Summary) -> str:
    counts = summary["counts"]
    trials, stimuli = counts["trials"], counts["stimuli"]
    shown = f" of {stimuli:,} {'stimulus' if stimuli == 1 else 'stimuli'}"
    unit = "pooled record" if counts["pooled_from"] else "trial"
    parts = [f"{trials:,} {unit}{'s' * (trials != 1)}{shown * (stimuli < trials)}"]
    if counts["captions"] or counts["failed"]:
        parts.append(f"{counts['failed']:,} failed")
    if counts["empty"]:
        parts.append(f"{counts['empty']:,} with no scorable text, scored as “No response”")
    if counts["without_reference"]:
        parts.append(f"{counts['without_reference']:,} without a reference")
    sentences = [", ".join(parts), *_provenance(summary), f"Protocol: {summary['protocol']}"]
    return ". ".join(sentences) + "."


def _provenance(summary: Summary) -> Iterator[str]:
    counts = summary["counts"]
    if pooled := counts["pooled_from"]:
        yield f"POOLED from {pooled:,} trials: do not set these figures beside single-trial ones"
    if folds := summary.get("crossvalidation"):
        yield f"Cross-validated by {folds['by']}, in {len(folds['folds'])} folds"
    if seen := counts["seen_in_training"]:
        yield f"Seen in training, and not scored: {seen:,} of the trials"
    if stimuli := counts["stimuli_in_training"]:
        yield f"Seen in training through other trials: {stimuli:,} of the stimuli"
    if exposed := counts["reference_in_index"]:
        yield f"The index held the very reference of {exposed:,} of the trials"
    yield from (_UNKNOWN[store] for store in summary["unknown_provenance"])


def run_tables(summary: Summary) -> list[Table]:
    keywords, labels = list(FAMILIES["keywords"]), list(FAMILIES["labels"])
    captions = [name for name in _SCORES_OF_A_TRIAL if name not in keywords + labels]
    tables = [
        _scores("Claims", list(FAMILIES["claims"]), summary, " ".join(_claim_notes(summary))),
        _scores("Captions", captions, summary, " ".join(_caption_notes(summary))),
        _scores("Keywords", keywords, summary, _pruning_note(summary["pruning"]))
        if summary["counts"]["keyword_sets"] != 1 or summary["counts"]["trials"] == 1
        else Table("Keywords", [], note="Every trial has the same words, so they tell nothing."),
        _scores("Labels", labels, summary, ""),
        _comparison(summary.get("comparison")),
        failures(summary["failures"]),
        _breakdown("Subject", summary["by_subject"], summary, ranked=False),
        _breakdown("Class", summary["by_class"], summary, ranked=True),
    ]
    shown = [table for table in tables if table and (table.rows or table.note)]
    for table in shown if summary["counts"]["pooled_from"] else ():
        table.title += " (pooled)"
    return shown


def failures(failed: Sequence[Summary]) -> Table:
    table = Table("Failed trials, left out of the caption scores", ["Error", "Trials", "First"])
    first = {failure["error"]: failure["id"] for failure in reversed(failed)}
    counts = Counter(failure["error"] for failure in failed)
    table.rows = [[error[:200], count, first[error]] for error, count in counts.most_common(10)]
    if more := len(counts) - len(table.rows):
        table.note = f"The JSON lists {more:,} other errors."
    return table


def _scores(title: str, names: list[str], summary: Summary, note: str) -> Table:
    table = Table(title, ["Metric", "Trials", "Score", "Control", "Its score", GAIN], note=note)
    for name in filter(summary["metrics"].__contains__, names):
        number = Bits if name == BITS else float
        score = number(summary["metrics"][name])
        start: list[Cell] = [TITLES[name], summary["trials_scored"][name], score]
        for control, wording in CONTROLS.items():
            entry = summary["controls"].get(control, {}).get(name)
            if entry and "same_as" not in entry:
                wording = "commonest class" if (name, control) == _COMMONEST else wording
                table.rows.append([*start, wording, number(entry["score"]), Gain.of(entry, name)])
                start = [None] * len(start)
        if start[0]:
            table.rows.append([*start, "none", None, None])
    return table


def _claim_notes(summary: Summary) -> Iterator[str]:
    if not (claims := summary["claims"]):
        return
    if claims["certainty"]:
        yield f"The calibration promises {claims['certainty']:.0%} true."
    if (error := claims["calibration_error"]) is not None:
        yield f"The stated probabilities are off by {error:.1f} points on average."
    words = claims["word_only"]
    true = f", {words['claim_true']:.1f}% of them true" if words["claimed"] else ""
    yield f"A word or nothing, with no graph, claims on {words['claimed']:.1f}% of trials{true}."
    if lacking := claims["truths_without_kinds"]:
        yield f"The graph has no kind for {lacking:,} true labels, so kinds count as false there."


def _caption_notes(summary: Summary) -> Iterator[str]:
    if "distinct_captions" in summary["metrics"]:
        yield f"{summary['metrics']['distinct_captions']:.1f}% of the captions are distinct."
    if summary["no_signal_captions"]:
        yield f"A no-signal caption: “{summary['no_signal_captions'][0]}”"
    if judge := summary.get("judge"):
        usages = [judge, *filter(None, [summary.get("comparison", {}).get("judge")])]
        yield (
            f"{judge['model']} rates fluency {judge['fluency']:.2f} and adequacy "
            f"{judge['adequacy']:.2f} out of 5. {judge_usage(usages)}"
        )


def judge_usage(usages: list[Summary]) -> str:
    sent, received = (sum(u["tokens"][side] for u in usages) for side in ("input", "output"))
    text = f"The judge used {sent:,} tokens in and {received:,} out."
    if failed := [usage for usage in usages if usage["failed"]]:
        text += (
            f" {sum(usage['failed'] for usage in failed):,} ratings failed and are left out; the "
            f"same command retries them. The first: {failed[0]['first_error']}"
        )
    return text


def _pruning_note(pruning: Summary) -> str:
    wording = (
        "Pruning keeps {words_kept:.2f} words a trial and drops {words_dropped:.2f} "
        "({rate:.1f}%), at most {most_dropped}."
    )
    return wording.format(**pruning) if pruning else ""


def _comparison(comparison: Summary | None) -> Table | None:
    if not comparison:
        return None
    return Table(
        "Against the other run",
        ["Metric", "Trials", "This run", "The other", GAIN],
        [
            [TITLES[name], e["trials"], e["score"] + e["gain"], e["score"], Gain.of(e, name)]
            for name, e in comparison["metrics"].items()
        ],
        f"The other run is {Path(comparison['run']).name}, with {comparison['failed']:,} failed "
        f"trials. Paired by {comparison['paired_by']}, on what both runs scored.",
    )


def _breakdown(kind: str, groups: Summary, summary: Summary, ranked: bool) -> Table | None:
    """Against the shuffle, since one fixed caption suits some groups and not others."""
    names = lead_metrics(summary)
    if not names or len(groups) < 2:
        return None
    lead = names[0]
    gains = {name: g["controls"].get("shuffled", {}).get(lead) for name, g in groups.items()}
    order = list(groups)
    if ranked:
        order.sort(key=lambda name: -groups[name]["metrics"].get(lead, -1))
    table = Table(f"By {kind.lower()}", [kind, "Trials", TITLES[lead], "Shuffled", GAIN])
    for name in order:
        entry, group = gains[name], groups[name]
        gain = Gain.of(entry) if entry and entry["interval"] else None
        trials = group["trials_scored"].get(lead, 0)
        table.rows.append(
            [name, trials, group["metrics"].get(lead), entry and entry["score"], gain]
        )
    table.ranked = ranked
    table.note = f"The intervals are widened to hold for all {len(groups):,} rows at once."
    if not all(row[-1] for row in table.rows):
        table.note += " Where there are too few trials or stimuli to tell, no gain is given."
    return table
