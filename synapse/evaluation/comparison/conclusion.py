"""A comparison in two sentences."""

from synapse.evaluation.comparison.summary import ComparisonSummary
from synapse.evaluation.conclusion import (
    Finding,
    contrasted,
    finding,
    in_sentence,
    is_meaning,
    lead_metrics,
    listed,
    trials_in,
)
from synapse.evaluation.gains import Gain
from synapse.evaluation.metrics.names import decimals_of


def lead_metric(summary: ComparisonSummary) -> str:
    """The most telling of the metrics on which the most runs are set against the baseline."""
    runs = summary["runs"].values()
    return max(
        lead_metrics(summary["metrics"]) or summary["metrics"],
        key=lambda metric: sum(metric in run["differences"] for run in runs),
    )


def findings(summary: ComparisonSummary) -> dict[str, Finding]:
    """Each run beside its controls, on the lead metric."""
    metric = lead_metric(summary)
    found = {name: finding(run, metric) for name, run in summary["runs"].items()}
    return {name: each for name, each in found.items() if each}


def shared_trials(summary: ComparisonSummary) -> str:
    """Such as "the 982 trials of 4 subjects that they share"."""
    runs = summary["runs"].values()
    first = summary["runs"][summary["baseline"]]
    subjects = {tuple(run["by_subject"]) for run in runs}
    whose = f" of {len(own)} subjects" if (own := subjects.pop()) and not subjects else ""
    trials = trials_in(first["counts"], first["shared"]) + whose
    if len({run["shared"] for run in runs}) > 1:
        return f"the stimuli that they share ({trials} in {summary['baseline']})"
    is_whole = all(run["shared"] == run["counts"]["trials"] for run in runs)
    return f"the same {trials}" if is_whole else f"the {trials} that they share"


def conclude_comparison(summary: ComparisonSummary) -> str:
    metric, runs, baseline = lead_metric(summary), summary["runs"], summary["baseline"]

    def scored(name: str) -> str:
        return f"{name} ({runs[name]['metrics'][metric]:.{decimals_of(metric)}f})"

    gains = {
        scored(name): Gain.of(run["differences"][metric], metric)
        for name, run in runs.items()
        if metric in run["differences"]
    }
    return (
        f"{len(runs)} runs were compared on {shared_trials(summary)}: against {scored(baseline)} "
        f"on {in_sentence(metric)}, {contrasted(gains)}. {_against_controls(summary)}."
    )


def _against_controls(summary: ComparisonSummary) -> str:
    judged = {name: f for name, f in findings(summary).items() if f.gain.interval}
    if not judged:
        return "There are too few trials or stimuli to tell whether any beats its controls"
    on = " on meaning" if is_meaning(lead_metric(summary)) else ", though meaning was not scored"
    winners = [name for name, found in judged.items() if found.gain.verdict == "better"]
    if not winners:
        return f"None clearly beats its controls{on}"
    if len(winners) == len(summary["runs"]):
        return f"{'Both' if len(winners) == 2 else 'All'} beat their controls{on}"
    beat = "beats its" if len(winners) == 1 else "beat their"
    return f"Only {listed(winners)} clearly {beat} controls{on}"
