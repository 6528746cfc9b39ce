"""What a summary says, as the tables and notes that the terminal and the report both show."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from synapse.evaluation.conclusion import lead_metrics, trials_in
from synapse.evaluation.gains import CONTROLS, Gain, control_name
from synapse.evaluation.metrics.names import OUTPUTS, TITLES
from synapse.evaluation.report.cells import GAIN, Cell, Score, Table
from synapse.evaluation.run_names import distinct_names
from synapse.evaluation.summary import Candidates, Failure, Group, Summary

MOST_CLASSES = 6  # of a confusion matrix in numbers
_UNKNOWN = {
    "frontend": "The front end's provenance is unknown: it may have been trained on these trials",
    "index": "The index's provenance is unknown: its latents may be another encoder's",
}


def headline(summary: Summary) -> str:
    """What was scored and what was not, and all that a reader must know of how."""
    counts = summary["counts"]
    stimuli = counts["stimuli"]
    shown = f" of {stimuli:,} {'stimulus' if stimuli == 1 else 'stimuli'}"
    parts = [trials_in(counts) + shown * (stimuli < counts["trials"])]
    if counts["captions"] or counts["failed"]:
        parts.append(f"{counts['failed']:,} failed")
    if counts["empty"]:
        scored = ", scored as “No response”" * (summary["protocol"] != "coco")
        parts.append(f"{counts['empty']:,} with no scorable text{scored}")
    if counts["without_reference"]:
        parts.append(f"{counts['without_reference']:,} without a reference")
    if counts["most_references"] > 1:
        parts.append(f"up to {counts['most_references']:,} references each")
    sentences = [", ".join(parts), *_provenance(summary), f"Protocol: {summary['protocol']}"]
    return ". ".join(sentences) + "."


def closed_set(candidates: Candidates | None) -> str:
    """Empty unless the answers were among the candidates."""
    if not candidates or not (held := candidates["held_answer"]):
        return ""
    which = "every trial" if held == candidates["trials"] else f"{held:,} of the trials"
    return (
        f"The {candidates['count']:,} candidates were a closed set that held the answer for {which}"
        ", which is easier than decoding with no such list"
    )


def _provenance(summary: Summary) -> Iterator[str]:
    counts = summary["counts"]
    if pooled := counts["pooled_from"]:
        yield f"POOLED from {pooled:,} trials: do not set these figures beside single-trial ones"
    yield from filter(None, [closed_set(summary["candidates"])])
    if folds := summary.get("crossvalidation"):
        yield f"Cross-validated by {folds['by']}, in {len(folds['folds'])} folds"
    if seen := counts["seen_in_training"]:
        yield f"Seen in training, and not scored: {seen:,} of the trials"
    if stimuli := counts["stimuli_in_training"]:
        yield f"Seen in training through other trials: {stimuli:,} of the stimuli"
    if exposed := counts["reference_in_index"]:
        yield f"The index held the very reference of {exposed:,} of the trials"
    if counts["captions"] and (unchecked := counts["unchecked_labels"]):
        yield (
            f"For {unchecked:,} of the trials, decoding read a label that has no true_label beside "
            "it. If that is the true class, these scores are void: rename it true_label"
        )
    yield from unknown_provenance(summary)


def unknown_provenance(summary: Mapping[str, Any]) -> list[str]:
    return [_UNKNOWN[store] for store in summary["unknown_provenance"]]


def run_tables(summary: Summary) -> list[Table]:
    tables = [
        _scores("Claims", summary, " ".join(_claim_notes(summary))),
        _scores("Captions", summary, " ".join(_caption_notes(summary))),
        _scores("Retrieval", summary, " ".join(_retrieval_notes(summary))),
        _scores("Keywords", summary, _pruning_note(summary["pruning"]))
        if summary["counts"]["keyword_sets"] != 1 or summary["counts"]["trials"] == 1
        else Table("Keywords", [], note="Every trial has the same words, so they tell nothing."),
        _scores("Labels", summary, _labels_note(summary["confusion"])),
        _confusion(summary["confusion"]),
        _comparison(summary),
        failures(summary["failures"]),
        _breakdown("Subject", summary["by_subject"], summary, ranked=False),
        _breakdown("Class", summary["by_class"], summary, ranked=True),
    ]
    shown = [table for table in tables if table and (table.rows or table.note)]
    for table in shown if summary["counts"]["pooled_from"] else ():
        table.title += " (pooled)"
    return shown


def failures(failed: Sequence[Failure]) -> Table:
    table = Table("Failed trials, left out of the caption scores", ["Error", "Trials", "First"])
    first = {failure["error"]: failure["id"] for failure in reversed(failed)}
    counts = Counter(failure["error"] for failure in failed)
    table.rows = [[error[:200], count, first[error]] for error, count in counts.most_common(10)]
    if more := len(counts) - len(table.rows):
        table.note = f"The JSON lists {more:,} other errors."
    return table


def _scores(title: str, summary: Summary, note: str) -> Table:
    table = Table(title, ["Metric", "Trials", "Score", "Control", "Its score", GAIN], note=note)
    for name in filter(summary["metrics"].__contains__, OUTPUTS[title]):
        score = Score(summary["metrics"][name], name, summary["intervals"][name])
        start: list[Cell] = [TITLES[name], summary["trials_scored"][name], score]
        for control in CONTROLS:
            entry = summary["controls"].get(control, {}).get(name)
            if entry and "same_as" not in entry:
                level, gain = Score(entry["score"], name), Gain.of(entry, name)
                table.rows.append([*start, control_name(control, name), level, gain])
                start = [None] * len(start)
        if start[0]:
            table.rows.append([*start, "none", None, None])
    return table


def _labels_note(confusion: Mapping[str, Mapping[str, int]]) -> str:
    labels = {label for row in confusion.values() for label in row}
    if not labels or not labels.isdisjoint(confusion):
        return ""
    return (
        f"No label, such as {min(labels)}, is any trial's true_label, such as {min(confusion)}. "
        "Spell them alike."
    )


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
        other = summary["comparison"].get("judge") if "comparison" in summary else None
        usages = [judge, other] if other else [judge]
        yield (
            f"{judge['model']} rates fluency {judge['fluency']:.2f} and adequacy "
            f"{judge['adequacy']:.2f} out of 5. {judge_usage(usages)}"
        )


def _retrieval_notes(summary: Summary) -> Iterator[str]:
    if not (candidates := summary["candidates"]):
        if "top1" in summary["metrics"]:
            yield "By the order of the keywords. The run does not say how many candidates it had."
    elif "median_rank" in summary["metrics"]:
        yield f"Among {candidates['count']:,} candidates. A lower median rank is better."
        if lacking := candidates["trials"] - candidates["held_answer"]:
            yield f"Left out, since their answer is no candidate: {lacking:,} of the trials."
        if "median_rank" in summary["controls"].get("no_signal", {}):
            yield (
                "The candidates are not all the answer equally often, so a fixed order beats "
                "chance, and a gain over chance gets no interval."
            )


def _confusion(matrix: Mapping[str, Mapping[str, int]]) -> Table | None:
    """In full for a few classes, and else the commonest mistakes."""
    classes = sorted({*matrix, *chain(*matrix.values())})
    if len(classes) < 2:
        return None
    if len(classes) <= MOST_CLASSES:
        table = Table("Confusion", ["Shown", *classes], note="Trials, by the label that they got.")
        for truth, said in matrix.items():
            table.rows.append([truth, *(said.get(label, 0) for label in classes)])
        return table
    mistakes = Counter(
        {(t, label): n for t, said in matrix.items() for label, n in said.items() if label != t}
    )
    table = Table("Confusion", ["Shown", "Labelled", "Trials", "Of the class, %"])
    for (truth, label), count in mistakes.most_common(10):
        table.rows.append([truth, label, count, 100 * count / sum(matrix[truth].values())])
    table.note = "The commonest mistakes. The JSON has the whole matrix." * bool(mistakes)
    return table


def judge_usage(usages: Sequence[Mapping[str, Any]]) -> str:
    sent, received = (sum(u["tokens"][side] for u in usages) for side in ("input", "output"))
    text = f"The judge used {sent:,} tokens in and {received:,} out."
    if failed := [usage for usage in usages if usage["failed"]]:
        text += (
            f" {sum(usage['failed'] for usage in failed):,} ratings failed and are left out; the "
            f"same command retries them. The first: {failed[0]['first_error']}"
        )
    return text


def _pruning_note(pruning: Mapping[str, float]) -> str:
    wording = (
        "Pruning keeps {words_kept:.2f} words a trial and drops {words_dropped:.2f} "
        "({rate:.1f}%), at most {most_dropped}."
    )
    return wording.format(**pruning) if pruning else ""


def _comparison(summary: Summary) -> Table | None:
    if not (comparison := summary.get("comparison")):
        return None
    own, other = distinct_names([summary["run"], comparison["run"]])
    table = Table(f"Against {other}", ["Metric", "Trials", own, other, GAIN])
    for name in filter(comparison["metrics"].__contains__, TITLES):
        entry = comparison["metrics"][name]
        scores = (Score(entry["score"] + gain, name) for gain in (entry["gain"], 0))
        table.rows.append([TITLES[name], entry["trials"], *scores, Gain.of(entry, name)])
    table.note = (
        f"Paired by {comparison['paired_by']}, on what both runs scored. {other} has "
        f"{comparison['failed']:,} failed trials."
    )
    return table


def _breakdown(
    kind: str, groups: Mapping[str, Group], summary: Summary, ranked: bool
) -> Table | None:
    """Against the shuffle, since one fixed caption suits some groups and not others."""
    names = [name for name in lead_metrics(summary["metrics"]) if name not in OUTPUTS["Claims"]]
    if not names or len(groups) < 2:
        return None
    lead = names[0]
    control = "shuffled" if lead in summary["controls"].get("shuffled", {}) else "chance"
    gains = {name: g["controls"].get(control, {}).get(lead) for name, g in groups.items()}
    order = list(groups)
    if ranked:
        order.sort(key=lambda name: -groups[name]["metrics"].get(lead, -1))
    table = Table(f"By {kind.lower()}", [kind, "Trials", TITLES[lead], control.title(), GAIN])
    for name in order:
        entry, group = gains[name], groups[name]
        gain = Gain.of(entry, lead) if entry and entry["interval"] else None
        trials = group["trials_scored"].get(lead, 0)
        table.rows.append(
            [name, trials, group["metrics"].get(lead), entry and entry["score"], gain]
        )
    table.ranked = ranked
    table.note = f"The intervals are widened to hold for all {len(groups):,} rows at once."
    if not all(row[-1] for row in table.rows):
        table.note += " Where there are too few trials or stimuli to tell, no gain is given."
    return table
