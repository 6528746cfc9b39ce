"""What was run on what, and whether it beats its controls on meaning, in two sentences."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePath
from typing import NamedTuple

from synapse.evaluation.gains import Gain, control_name
from synapse.evaluation.metrics.names import OUTPUTS, TITLES, decimals_of
from synapse.evaluation.run_names import short_name
from synapse.evaluation.summary import Counts, Estimates, Summary

# A conclusion rests on the first of these that was scored, so it is never chosen by its result.
_OF_CAPTIONS = ("content_f1", "object_named", "adequacy", "cider")
_OF_RANKS = ("top5", "top1")
_OF_THE_REST = ("accuracy", "true_concept_kept", *_OF_RANKS, "claim_bits")
_BEATS = {"better": "beat", "unclear": "do not clearly beat", "worse": "do not beat"}
_WITHOUT_SIGNAL = ("no_signal", "shuffled", "chance")


class Finding(NamedTuple):
    """A metric beside the control that it beats least clearly."""

    metric: str
    score: float
    control: str
    control_score: float
    gain: Gain

    @property
    def output(self) -> str:
        name = next(name for name, metrics in OUTPUTS.items() if self.metric in metrics)
        return "rankings" if name == "Retrieval" else name.lower()

    def __str__(self) -> str:
        decimals = decimals_of(self.metric)
        return (
            f"{in_sentence(self.metric)} is {self.score:.{decimals}f} against "
            f"{self.control_score:.{decimals}f} ({control_name(self.control, self.metric)}), "
            f"a gain of {self.gain}"
        )


def lead_metrics(scored: Collection[str]) -> list[str]:
    """Those that were scored, most telling first."""
    is_ranked = "median_rank" in scored  # else top-5 is of keywords that need not name the class
    meaning = [*_OF_CAPTIONS, *_OF_RANKS * is_ranked, *_OF_THE_REST]
    others = [name for name in TITLES if name not in OUTPUTS["Claims"]]
    return [name for name in dict.fromkeys([*meaning, *others]) if name in scored]


def is_meaning(metric: str) -> bool:
    return metric in (*_OF_CAPTIONS, *_OF_THE_REST)


def finding(estimates: Estimates, metric: str) -> Finding | None:
    """None if the metric has no control."""
    found = [
        Finding(metric, estimates["metrics"][metric], name, entry["score"], Gain.of(entry, metric))
        for name in _WITHOUT_SIGNAL
        if (entry := estimates["controls"].get(name, {}).get(metric)) and "same_as" not in entry
    ]
    judged = [each for each in found if each.gain.interval] or found
    return min(judged, key=lambda f: (f.gain.verdict == "better", f.gain.mean), default=None)


def conclude(summary: Summary) -> str:
    return f"{_what_was_run(summary)}. {_verdict(summary)}."


def conclude_ablation(full: Summary, variants: Mapping[str, Summary]) -> str:
    """As `conclude`, with the variants that differ from the full pipeline on the same metric."""
    metric = next(iter(lead_metrics(full["metrics"])), "")
    gains = {
        name: Gain.of(entry, metric)
        for name, variant in variants.items()
        if "comparison" in variant and (entry := variant["comparison"]["metrics"].get(metric))
    }
    others = counted(len(variants) - 1, "variant")
    result = f"; of {others}, on {in_sentence(metric)}, {contrasted(gains)}" if gains else ""
    verdict = _verdict(full, "With every part on, its")
    return f"{_what_was_run(full, named=False)}{result}. {verdict}."


def contrasted(gains: Mapping[str, Gain]) -> str:
    """Which of the named runs differ clearly from a baseline."""
    clauses = [
        f"{listed(names)} {'does' if len(names) == 1 else 'do'} {verdict}"
        for verdict in ("better", "worse")
        if (names := [name for name, gain in gains.items() if gain.verdict == verdict])
    ]
    neither = f"{listed(gains)} does not differ" if len(gains) == 1 else "none differs"
    return ", and ".join(clauses) or f"{neither} clearly"


def trials_in(counts: Counts, trials: int | None = None) -> str:
    unit = "pooled record" if counts["pooled_from"] else "trial"
    return counted(counts["trials"] if trials is None else trials, unit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def in_sentence(metric: str) -> str:
    """A metric's title, with a small letter unless it is a name such as BLEU."""
    title = TITLES[metric]
    return title[0].lower() + title[1:] if title[1].islower() else title


def _what_was_run(summary: Summary, named: bool = True) -> str:
    trials, run = trials_in(summary["counts"]), short_name(summary["run"])
    source = f" of {PurePath(summary['input']).name}" if "input" in summary else ""
    if decoder := summary.get("decoder", {}).get("name"):
        made = f", as {run}" if named and run != "the run" else ""
        return f"The decoder {decoder} was run on {trials}{source}{made}"
    return f"{'The run' if run == 'the run' else run} has {trials}{source}, and names no decoder"


def _verdict(summary: Summary, whose: str = "Its") -> str:
    findings = [f for metric in lead_metrics(summary["metrics"]) if (f := finding(summary, metric))]
    unreferenced = summary["counts"]["without_reference"] == summary["counts"]["trials"]
    if unreferenced and not findings and not any(map(is_meaning, summary["metrics"])):
        return (
            "No trial has a reference or a true_label, so nothing shows whether it is right; give "
            "the trials fields of those names, or pass --references"
        )
    if not findings:
        return "No control can be made from these trials, so its scores show nothing of the signal"
    lead = findings[0]
    start = f"{whose} {lead.output}"
    if lead.gain.interval is None:
        return f"There are too few trials or stimuli to tell whether it beats its controls: {lead}"
    beats = _BEATS[lead.gain.verdict]
    if not is_meaning(lead.metric):
        return f"{start} {beats} their controls, but meaning was not scored: {lead}"
    other = next((f for f in findings if is_meaning(f.metric) and f.output != lead.output), None)
    though = ""
    if other and other.gain.verdict == "better" != lead.gain.verdict:
        though = f"; its {other.output} do, on {in_sentence(other.metric)}"
    return f"{start} {beats} their controls on meaning: {lead}{though}"
