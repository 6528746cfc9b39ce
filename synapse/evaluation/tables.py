"""What a summary says, as the tables and notes that the terminal and the report both show."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synapse.evaluation.metrics import FAMILIES, TITLES

Summary = Mapping[str, Any]

CONTROLS = {
    "no_signal": "no-signal caption",
    "truncation": "cut to same length",
    "unpruned": "before pruning",
    "shuffled": "shuffled",
}
GAIN = "Gain [95% interval]"
_MOST_TELLING = ("content_f1", "true_concept_kept", "rouge1", "object_named", *TITLES)


@dataclass(frozen=True)
class Gain:
    """A paired difference, and its interval if it has one."""

    mean: float
    interval: list[float] | None

    @classmethod
    def of(cls, entry: Summary) -> "Gain":
        return cls(entry["gain"], entry["interval"])

    @property
    def verdict(self) -> str:
        """``better`` or ``worse`` where the interval excludes zero."""
        low, high = self.interval or (0, 0)
        return "better" if low > 1e-9 else "worse" if high < -1e-9 else "unclear"

    def __str__(self) -> str:
        bounds = f" [{self.interval[0]:z.1f}, {self.interval[1]:z.1f}]" if self.interval else ""
        return f"{self.mean:+z.1f}{bounds}"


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
        return f"{cell:.1f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell or "")


def lead_metrics(summary: Summary) -> list[str]:
    """The scored metrics, most telling first."""
    return [name for name in dict.fromkeys(_MOST_TELLING) if name in summary["metrics"]]


def lead_control(summary: Summary, metric: str) -> str | None:
    return next((name for name in CONTROLS if metric in summary["controls"].get(name, {})), None)


def headline(summary: Summary) -> str:
    counts = summary["counts"]
    trials, stimuli = counts["trials"], counts["stimuli"]
    parts = [
        f"{trials:,} {'trial' if trials == 1 else 'trials'} of "
        f"{stimuli:,} {'stimulus' if stimuli == 1 else 'stimuli'}"
    ]
    if counts["captions"] or counts["failed"]:
        parts.append(f"{counts['failed']:,} failed")
    if counts["empty"]:
        parts.append(f"{counts['empty']:,} with no scorable text, scored as “No response”")
    if counts["without_reference"]:
        parts.append(f"{counts['without_reference']:,} without a reference")
    return f"{', '.join(parts)}. Protocol: {summary['protocol']}."


def run_tables(summary: Summary) -> list[Table]:
    keywords = list(FAMILIES["keywords"])
    captions = [name for name in TITLES if name not in keywords]
    tables = [
        _scores("Captions", captions, summary, " ".join(_caption_notes(summary))),
        _scores("Keywords", keywords, summary, _pruning_note(summary["pruning"])),
        _comparison(summary.get("comparison")),
        failures(summary["failures"]),
        _breakdown("Subject", summary["by_subject"], summary, ranked=False),
        _breakdown("Class", summary["by_class"], summary, ranked=True),
    ]
    return [table for table in tables if table and (table.rows or table.note)]


def failures(failed: Sequence[Summary]) -> Table:
    table = Table("Failed trials, left out of the caption scores", ["Error", "Trials", "First"])
    first = {failure["error"]: failure["id"] for failure in reversed(failed)}
    counts = Counter(failure["error"] for failure in failed)
    table.rows = [[error[:200], count, first[error]] for error, count in counts.most_common(10)]
    if more := len(counts) - len(table.rows):
        table.note = f"The JSON lists {more:,} other errors."
    return table


def _scores(title: str, names: list[str], summary: Summary, note: str) -> Table:
    table = Table(title, ["Metric", "Score", "Control", "Its score", GAIN], note=note)
    for name in filter(summary["metrics"].__contains__, names):
        start: list[Cell] = [TITLES[name], summary["metrics"][name]]
        for control, wording in CONTROLS.items():
            if entry := summary["controls"].get(control, {}).get(name):
                table.rows.append([*start, wording, entry["score"], Gain.of(entry)])
                start = [None, None]
        if start[0]:
            table.rows.append([*start, "none", None, None])
    return table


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
            [TITLES[name], e["trials"], e["score"] + e["gain"], e["score"], Gain.of(e)]
            for name, e in comparison["metrics"].items()
        ],
        f"The other run is {Path(comparison['run']).name}, with {comparison['failed']:,} failed "
        f"trials. Paired by {comparison['paired_by']}, on what both runs scored.",
    )


def _breakdown(kind: str, groups: Summary, summary: Summary, ranked: bool) -> Table | None:
    names = lead_metrics(summary)[:2]
    if not names or len(groups) < 2:
        return None
    lead, control = names[0], lead_control(summary, names[0])
    order = list(groups)
    if ranked:
        order.sort(key=lambda group: -groups[group]["metrics"].get(lead, -1))
    table = Table(f"By {kind.lower()}", [kind, "Trials", *(TITLES[n] for n in names[::-1]), GAIN])
    for name in order:
        group = groups[name]
        entry = group["controls"].get(control, {}).get(lead)
        scores = [group["metrics"].get(metric) for metric in names[::-1]]
        table.rows.append([name, group["trials"], *scores, Gain.of(entry) if entry else None])
    table.ranked = ranked
    if control:
        table.note = f"The gain is in {TITLES[lead]}. Control: {CONTROLS[control]}."
    return table
