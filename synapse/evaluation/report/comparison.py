"""A comparison as tables and files."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from synapse.errors import SynapseError, needs_extra
from synapse.evaluation.comparison import Comparison
from synapse.evaluation.comparison.conclusion import findings, lead_metric, shared_trials
from synapse.evaluation.comparison.summary import ComparedRun, ComparisonSummary
from synapse.evaluation.conclusion import counted, listed
from synapse.evaluation.gains import Gain, control_name
from synapse.evaluation.metrics.names import LOWER_IS_BETTER, OUTPUTS, TITLES
from synapse.evaluation.report import export, paper
from synapse.evaluation.report.cells import GAIN, MARKS, Cell, Marked, PValue, Score, Table
from synapse.evaluation.report.page import EXAMPLES, references_of, render
from synapse.evaluation.report.pictures import Thumbnails, data_url
from synapse.evaluation.report.tables import closed_set, unknown_provenance
from synapse.evaluation.run_names import short_name
from synapse_common.messages import warn
from synapse_common.outputs import ReportFolder

FILES = (
    *("report.html", "scores.json", "scores.csv", "tables.tex", "tables.md"),
    *(f"{name}.{kind}" for name in ("scores", "differences") for kind in ("pdf", "svg")),
)
_COLUMNS = (
    *("run", "protocol", "subject", "metric", "score", "sd", "score_low", "score_high", "trials"),
    *("baseline", "difference", "difference_low", "difference_high", "p_corrected", "pooled"),
)


def write_report(
    comparison: Comparison, folder: ReportFolder, pictures: Thumbnails | None = None
) -> None:
    """Write `FILES`. Without the `plot` extra, the figures are left out with a warning."""
    summary = comparison.summary
    tables, figures = comparison_tables(summary), _figures(summary)
    page = render(
        title="Comparison",
        conclusion=summary["conclusion"],
        lead=comparison_headline(summary),
        tables=tables,
        figures={
            name: data_url("image/svg+xml", content)
            for name, content in figures.items()
            if name.endswith(".svg")
        },
        examples=_examples(comparison, pictures or Thumbnails()),
        method=summary["method"],
    )
    notes = summary["conclusion"], comparison_headline(summary)
    folder.write(
        {
            "report.html": page,
            "scores.json": export.json_file(summary),
            "scores.csv": export.csv_file(_COLUMNS, _rows(summary)),
            "tables.tex": paper.latex(tables[:-1]).encode(),
            "tables.md": paper.markdown(notes, tables, summary["method"]).encode(),
            **figures,
        }
    )


def comparison_headline(summary: ComparisonSummary) -> str:
    runs = summary["runs"]
    sentences = [f"Paired by {summary['paired_by']}"]
    if _is_pooled(summary):
        sentences.append("POOLED: do not set these figures beside single-trial ones")
    if lost := [
        f"{run['counts']['trials'] - run['shared']:,} of {name}'s {run['counts']['trials']:,}"
        for name, run in runs.items()
        if run["shared"] < run["counts"]["trials"]
    ]:
        sentences.append(f"Left out, as not every run could score them: {listed(lost)}")
    if summary["left_out"]:
        sentences.append("Retrieval is left out, since the runs' numbers of candidates differ")
    sentences += _caveats(summary)
    return ". ".join([*sentences, f"Protocol: {summary['protocol']}"]) + "."


def comparison_tables(summary: ComparisonSummary) -> list[Table]:
    """The scores, their differences, the subjects and the controls; last, the runs' files."""
    outputs = {
        title: scored
        for title, metrics in OUTPUTS.items()
        if (scored := [metric for metric in metrics if metric in summary["metrics"]])
    }
    tables = [
        *(_scores(title, metrics, summary) for title, metrics in outputs.items()),
        _differences(summary),
        *(_subjects(title, metrics, summary) for title, metrics in outputs.items()),
        _controls(summary),
        _runs(summary),
    ]
    for table in tables if _is_pooled(summary) else ():
        table.title += " (pooled)"
    return [table for table in tables if table.rows]


def _is_pooled(summary: ComparisonSummary) -> bool:
    return any(run["counts"]["pooled_from"] for run in summary["runs"].values())


def _caveats(summary: ComparisonSummary) -> list[str]:
    """Each said once, with the runs that it is true of unless that is all of them."""
    whose: dict[str, list[str]] = {}
    for name, run in summary["runs"].items():
        for caveat in (closed_set(run["candidates"]), *unknown_provenance(run)):
            whose.setdefault(caveat, []).append(name)
    return [
        caveat + f" ({listed(names)})" * (len(names) < len(summary["runs"]))
        for caveat, names in whose.items()
        if caveat
    ]


def _scores(title: str, metrics: Sequence[str], summary: ComparisonSummary) -> Table:
    runs, baseline = summary["runs"], summary["baseline"]
    table = Table(title, ["Run", *map(TITLES.__getitem__, metrics)])
    for name, run in runs.items():
        table.rows.append([name, *(_score(run, metric, summary) for metric in metrics)])
    labels = {"chance": "chance", "no_signal": "no signal", "shuffled": "shuffled"}
    for control, label in labels.items():
        entries = runs[baseline]["controls"].get(control, {})
        levels = [Score(entries[m]["score"], m) if m in entries else None for m in metrics]
        if any(levels):
            table.footer += 1
            table.rows.append([f"({label})", *levels])
    has_subjects = any(run["deviations"] for run in runs.values())
    notes = [
        f"{'Mean ± SD over subjects, on' if has_subjects else 'On'} {shared_trials(summary)}",
        f"Protocol: {summary['protocol']}",
        f"{MARKS} a difference from {baseline} with p < 0.05, {_corrected(summary)}",
        f"In parentheses, the controls of {baseline}" * bool(table.footer),
        *_caveats(summary),
    ]
    table.note = " ".join(f"{note}." for note in notes if note)
    return table


def _score(run: ComparedRun, metric: str, summary: ComparisonSummary) -> Cell:
    if (value := run["metrics"].get(metric)) is None:
        return None
    rivals = [r["metrics"][metric] for r in summary["runs"].values() if metric in r["metrics"]]
    best = (min if metric in LOWER_IS_BETTER else max)(rivals)
    is_best = value == best and len(set(rivals)) > 1
    score = Score(value, metric, run["intervals"][metric], run["deviations"].get(metric), is_best)
    difference = run["differences"].get(metric)
    return Marked(score, Gain.of(difference, metric)) if difference else score


def _corrected(summary: ComparisonSummary) -> str:
    return f"corrected for {counted(summary['comparisons'], 'comparison')} (Holm)"


def _differences(summary: ComparisonSummary) -> Table:
    header = ["Metric", "Run", "Trials", "p", "Difference [95% interval]"]
    table = Table(f"Differences from {summary['baseline']}", header)
    for metric in summary["metrics"]:
        title: str | None = TITLES[metric]
        for name, run in summary["runs"].items():
            if entry := run["differences"].get(metric):
                p = None if entry["p"] is None else PValue(entry["p"])
                table.rows.append([title, name, entry["trials"], p, Gain.of(entry, metric)])
                title = None
    table.note = (
        f"Paired by {summary['paired_by']}. Each interval is for its row alone. The p-values are "
        f"{_corrected(summary)}, and they decide what is marked."
    )
    return table


def _subjects(title: str, metrics: Sequence[str], summary: ComparisonSummary) -> Table:
    table = Table(f"{title}, by subject", ["Run", "Subject", *map(TITLES.__getitem__, metrics)])
    for name, run in summary["runs"].items():
        for at, (subject, scores) in enumerate(run["by_subject"].items()):
            cells = [Score(scores[m], m) if m in scores else None for m in metrics]
            if any(cells):
                table.rows.append([None if at else name, subject, *cells])
    return table


def _controls(summary: ComparisonSummary) -> Table:
    metric = lead_metric(summary)
    title = f"{TITLES[metric]}, beside each run's nearest control"
    table = Table(title, ["Run", "Score", "Control", "Its score", GAIN])
    for name, found in findings(summary).items():
        score, level = Score(found.score, metric), Score(found.control_score, metric)
        table.rows.append([name, score, control_name(found.control, metric), level, found.gain])
    table.note = "Each interval is for its run alone, with no correction."
    return table


def _runs(summary: ComparisonSummary) -> Table:
    table = Table("Runs", ["Run", "Files", "Decoder", "Input", "Trials", "Failed", "Compared"])
    for name, run in summary["runs"].items():
        files = ", ".join(map(short_name, run["files"])) or "(records)"
        made = run.get("decoder", {}).get("name"), PurePath(run.get("input", "")).name
        counts = run["counts"]["trials"], run["counts"]["failed"], run["shared"]
        table.rows.append([name, files, *(part or "not named" for part in made), *counts])
    return table


def _examples(comparison: Comparison, pictures: Thumbnails) -> list[Table]:
    """Trials spread evenly over the baseline, so that none is picked for its caption."""
    runs, codes = comparison.runs, comparison.pairing.codes
    first = list(comparison.summary["runs"]).index(comparison.summary["baseline"])
    table = Table("Some trials", ["Trial", "Reference", "Captions"])
    table.note = "Taken at even steps through the trials, whatever their scores."
    rows = runs[first].rows
    for place in range(0, len(rows), -(-len(rows) // EXAMPLES)):
        row, code = rows[place], codes[first][place]
        partners = (run.rows[np.argmax(own == code)] for run, own in zip(runs, codes, strict=True))
        captions = "\n".join(
            f"{run.name}: {partner.caption or '(empty)'}"
            for run, partner in zip(runs, partners, strict=True)
            if partner.caption is not None
        )
        truth = references_of(row) or row.true_label
        table.rows += [[pictures.beside_id(row, runs[first]), truth, captions]] if captions else []
    return [table] if table.rows else []


def _rows(summary: ComparisonSummary) -> Iterator[list[Any]]:
    """`_COLUMNS` for each run and metric: over all subjects, and then for each."""
    pooled = _is_pooled(summary)
    for name, run in summary["runs"].items():
        start = [name, summary["protocol"]]
        for metric, score in run["metrics"].items():
            row = [*start, None, metric, score, run["deviations"].get(metric)]
            row += [*(run["intervals"][metric] or export.NO_INTERVAL), run["trials_scored"][metric]]
            if entry := run["differences"].get(metric):
                row += [
                    summary["baseline"],
                    entry["gain"],
                    *(entry["interval"] or export.NO_INTERVAL),
                ]
                row.append(entry["p"])
            yield [*row, *[None] * (len(_COLUMNS) - len(row) - 1), pooled]
        for subject, scores in run["by_subject"].items():
            for metric, score in scores.items():
                yield [*start, subject, metric, score, *[None] * (len(_COLUMNS) - 6), pooled]


def _figures(summary: ComparisonSummary) -> dict[str, bytes]:
    try:
        with needs_extra("plot"):
            from synapse.evaluation.report.figures import draw_figures
    except SynapseError as error:
        warn(f"The figures are left out. {error}")
        return {}
    return draw_figures(summary, "Pooled over trials" * _is_pooled(summary))
