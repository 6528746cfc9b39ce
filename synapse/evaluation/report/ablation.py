"""An ablation as tables and files."""

from collections.abc import Mapping
from itertools import chain

from synapse.evaluation.ablation import Ablation, AblationSummary, VariantSummary
from synapse.evaluation.ablation.variants import FULL
from synapse.evaluation.conclusion import lead_metrics
from synapse.evaluation.gains import CONTROLS, Gain
from synapse.evaluation.metrics.names import OUTPUTS, TITLES
from synapse.evaluation.report import export
from synapse.evaluation.report.cells import GAIN, MARKS, Cell, Marked, Table
from synapse.evaluation.report.page import render_run
from synapse.evaluation.report.pictures import Thumbnails
from synapse.evaluation.report.tables import failures, headline, judge_usage, run_tables
from synapse.evaluation.summary import Contrast, Failure
from synapse_common.outputs import ReportFolder

FILES = ("report.html", "scores.json", "scores.csv")

_Variants = Mapping[str, VariantSummary]


def write_report(ablation: Ablation, folder: ReportFolder, pictures: Thumbnails) -> None:
    """Write `report.html`, `scores.json` and `scores.csv`."""
    summary = ablation.summary
    tables = ablation_tables(summary, plotted=2)
    for table in run_tables(ablation.full.summary):
        if table.title.split()[0] in OUTPUTS:
            table.title = f"The full pipeline: {table.title.lower()}"
            tables.append(table)
    opening = summary["conclusion"], ablation_headline(summary)
    page = render_run("Ablation", *opening, tables, ablation.full, pictures)
    rows = chain.from_iterable(map(export.score_rows, summary["variants"].values()))
    folder.write(
        {
            "report.html": page,
            "scores.json": export.json_file(summary),
            "scores.csv": export.csv_file(export.SCORE_COLUMNS, rows),
        }
    )


def ablation_headline(summary: AblationSummary) -> str:
    variants = summary["variants"]
    failed = sum(variant["counts"]["failed"] for variant in variants.values())
    retry = f" All variants: {failed:,} failed, which the same command retries." if failed else ""
    return f"{headline(variants[FULL])}{retry}"


def ablation_tables(summary: AblationSummary, plotted: int = 1) -> list[Table]:
    """Every metric of every variant, then intervals for the most telling metrics."""
    variants = summary["variants"]
    full = variants[FULL]
    captions, keywords = (
        [name for name in OUTPUTS[output] if name in full["metrics"]]
        for output in ("Captions", "Keywords")
    )
    telling = [name for name in lead_metrics(full["metrics"]) if name in captions]
    failed = [
        Failure(id=f"{name}: {failure['id']}", error=failure["error"])
        for name, variant in variants.items()
        for failure in variant["failures"]
    ]
    tables = [
        _captions(variants, captions),
        *(_differences(variants, m) for m in telling[:plotted]),
        _pruning(variants, keywords),
        failures(failed),
    ]
    return [table for table in tables if table.rows]


def _captions(variants: _Variants, metrics: list[str]) -> Table:
    table = Table("Captions", ["Variant", *(TITLES[metric] for metric in metrics)])
    if not metrics:
        return table
    for name, variant in variants.items():
        failed = f" ({count:,} failed)" if (count := variant["counts"]["failed"]) else ""
        table.rows.append([name + failed, *_marked(variant, metrics)])
    for control in ("no_signal", "shuffled"):
        if entries := variants[FULL]["controls"].get(control):
            scores = [entries[metric]["score"] if metric in entries else None for metric in metrics]
            table.rows.append([f"({control.replace('_', '-')})", *scores])
    notes = [f"{MARKS} a difference from full that holds at 95% over all the variants."]
    if same := [f"{name} = {v['same_as']}" for name, v in variants.items() if v["same_as"]]:
        notes.append(f"On these trials some variants cannot differ: {', '.join(same)}.")
    if judged := [variant["judge"] for variant in variants.values() if "judge" in variant]:
        notes.append(judge_usage(judged))
    table.note = " ".join(notes)
    return table


def _differences(variants: _Variants, metric: str) -> Table:
    header = ["Variant", "What it is", "Trials", "Its score", "Full's", GAIN]
    table = Table(f"{TITLES[metric]}, against full, on the trials that both scored", header)
    for name, variant in variants.items():
        if entry := _against_full(variant, metric):
            same = f" (same as {variant['same_as']})" if variant["same_as"] else ""
            paired = entry["trials"], entry["score"] + entry["gain"], entry["score"]
            gain = Gain.of(entry, metric)
            table.rows.append([name, variant["description"] + same, *paired, gain])
    return table


def _pruning(variants: _Variants, metrics: list[str]) -> Table:
    """One row for each way of pruning: the other variants keep the words that full keeps."""
    header = ["Variant", "Words kept", "Dropped, %", *(TITLES[metric] for metric in metrics), GAIN]
    table = Table("Pruning", header)
    seen = []
    for name, variant in variants.items():
        pruning = variant["pruning"]
        outcome = pruning, [variant["metrics"].get(metric) for metric in metrics]
        if pruning and metrics and (outcome not in seen or "protected" in variant["changes"]):
            seen.append(outcome)
            entry = variant["controls"]["truncation"].get(metrics[0])
            sizes = [pruning["words_kept"], pruning["rate"]]
            gain = Gain.of(entry, metrics[0]) if entry else None
            table.rows.append([name, *sizes, *_marked(variant, metrics), gain])
            table.note = f"The gain is in {TITLES[metrics[0]]}. Control: {CONTROLS['truncation']}."
    return table


def _marked(variant: VariantSummary, metrics: list[str]) -> list[Cell]:
    return [
        Marked(variant["metrics"][metric], Gain.of(entry, metric))
        if (entry := _against_full(variant, metric))
        else variant["metrics"].get(metric)
        for metric in metrics
    ]


def _against_full(variant: VariantSummary, metric: str) -> Contrast | None:
    return variant["comparison"]["metrics"].get(metric) if "comparison" in variant else None
