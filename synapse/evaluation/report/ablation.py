"""An ablation as tables and files."""

from itertools import chain

from synapse.evaluation.ablation import Ablation
from synapse.evaluation.ablation.variants import FULL
from synapse.evaluation.metrics.families import FAMILIES, TITLES
from synapse.evaluation.report import export
from synapse.evaluation.report.page import render
from synapse.evaluation.report.tables import (
    CONTROLS,
    GAIN,
    Cell,
    Gain,
    Marked,
    Summary,
    Table,
    failures,
    headline,
    judge_usage,
    lead_metrics,
    run_tables,
)
from synapse_common.outputs import ReportFolder

FILES = ("report.html", "scores.json", "scores.csv")


def write_report(ablation: Ablation, folder: ReportFolder) -> None:
    """Write `report.html`, `scores.json` and `scores.csv`."""
    summary = ablation.summary
    tables = ablation_tables(summary, plotted=2)
    for table in run_tables(ablation.full.summary)[: 2 + bool(ablation.full.summary["claims"])]:
        table.title = f"The full pipeline: {table.title.lower()}"
        tables.append(table)
    page = render("Ablation", ablation_headline(summary), tables, ablation.full)
    rows = chain.from_iterable(map(export.score_rows, summary["variants"].values()))
    folder.write(
        {
            "report.html": page.encode(errors="replace"),
            "scores.json": export.json_file(summary),
            "scores.csv": export.csv_file(export.SCORE_COLUMNS, rows),
        }
    )


def ablation_headline(summary: Summary) -> str:
    variants = summary["variants"]
    failed = sum(variant["counts"]["failed"] for variant in variants.values())
    retry = f" All variants: {failed:,} failed, which the same command retries." if failed else ""
    return f"{headline(variants[FULL])} Decoder: {summary['decoder']}.{retry}"


def ablation_tables(summary: Summary, plotted: int = 1) -> list[Table]:
    """Every metric of every variant, then intervals for the most telling metrics."""
    variants = summary["variants"]
    full = variants[FULL]
    scored = [name for name in TITLES if name in full["metrics"]]
    keywords = [name for name in scored if name in FAMILIES["keywords"]]
    captions = [
        name for name in scored if name not in (*keywords, *FAMILIES["labels"], *FAMILIES["claims"])
    ]
    telling = [name for name in lead_metrics(full) if name in captions]
    failed = [
        {"id": f"{name}: {failure['id']}", "error": failure["error"]}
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


def _captions(variants: Summary, metrics: list[str]) -> Table:
    table = Table("Captions", ["Variant", *(TITLES[metric] for metric in metrics)])
    if not metrics:
        return table
    for name, variant in variants.items():
        failed = f" ({count:,} failed)" if (count := variant["counts"]["failed"]) else ""
        table.rows.append([name + failed, *_marked(variant, metrics)])
    for control in ("no_signal", "shuffled"):
        if entries := variants[FULL]["controls"].get(control):
            scores = [entries.get(metric, {}).get("score") for metric in metrics]
            table.rows.append([f"({control.replace('_', '-')})", *scores])
    notes = ["▲ and ▼ mark a difference from full that holds at 95% over all the variants."]
    if same := [f"{name} = {v['same_as']}" for name, v in variants.items() if v["same_as"]]:
        notes.append(f"On these trials some variants cannot differ: {', '.join(same)}.")
    if judged := [variant["judge"] for variant in variants.values() if "judge" in variant]:
        notes.append(judge_usage(judged))
    table.note = " ".join(notes)
    return table


def _differences(variants: Summary, metric: str) -> Table:
    header = ["Variant", "What it is", "Trials", "Its score", "Full's", GAIN]
    table = Table(f"{TITLES[metric]}, against full, on the trials that both scored", header)
    for name, variant in variants.items():
        if entry := _against_full(variant, metric):
            same = f" (same as {variant['same_as']})" if variant["same_as"] else ""
            paired = entry["trials"], entry["score"] + entry["gain"], entry["score"]
            table.rows.append([name, variant["description"] + same, *paired, Gain.of(entry)])
    return table


def _pruning(variants: Summary, metrics: list[str]) -> Table:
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
            table.rows.append([name, *sizes, *_marked(variant, metrics), entry and Gain.of(entry)])
            table.note = f"The gain is in {TITLES[metrics[0]]}. Control: {CONTROLS['truncation']}."
    return table


def _marked(variant: Summary, metrics: list[str]) -> list[Cell]:
    return [
        Marked(variant["metrics"][metric], Gain.of(entry))
        if (entry := _against_full(variant, metric))
        else variant["metrics"].get(metric)
        for metric in metrics
    ]


def _against_full(variant: Summary, metric: str) -> Summary | None:
    entry: Summary | None = variant.get("comparison", {"metrics": {}})["metrics"].get(metric)
    return entry
