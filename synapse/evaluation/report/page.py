"""One self-contained HTML page, with no script in it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from synapse.evaluation.evaluator import Evaluation
from synapse.evaluation.metrics.families import FAMILIES, TITLES
from synapse.evaluation.report import export
from synapse.evaluation.report.tables import (
    CONTROLS,
    Gain,
    Marked,
    Table,
    headline,
    lead_metrics,
    run_tables,
    show,
)
from synapse.evaluation.scoring import RUN
from synapse_common.outputs import ReportFolder

_EXAMPLES = 8
_BINS = np.linspace(0, 100, 11)
_ALL_OR_NOTHING = ("object_named", "true_concept_kept", *FAMILIES["labels"])


def write_report(evaluation: Evaluation, folder: ReportFolder) -> None:
    """Write `report.html`, `scores.json`, `scores.csv` and `trial_scores.csv`."""
    summary = evaluation.summary
    page = render(
        Path(evaluation.run.name).name, headline(summary), run_tables(summary), evaluation
    )
    folder.write(
        {
            "report.html": page.encode(errors="replace"),
            "scores.json": export.json_file(summary),
            "scores.csv": export.csv_file(export.SCORE_COLUMNS, export.score_rows(summary)),
            "trial_scores.csv": export.trial_scores_file(evaluation),
        }
    )


def render(title: str, lead: str, tables: Sequence[Table], evaluation: Evaluation) -> str:
    """The page of `tables`, followed by the spread and the extremes of `evaluation`'s trials."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(show=show, axis=_axis)
    environment.tests.update(
        gain=lambda cell: isinstance(cell, Gain), marked=lambda cell: isinstance(cell, Marked)
    )
    graded = [name for name in lead_metrics(evaluation.summary) if name not in _ALL_OR_NOTHING]
    return environment.get_template("report.html").render(
        title=title,
        lead=lead,
        tables=tables,
        run=None if title == Path(evaluation.run.name).name else evaluation.run.name,
        method=evaluation.summary["method"],
        claims=(claims := evaluation.summary["claims"]),
        curve=[(point["coverage"], point["true"]) for point in claims.get("curve", ())],
        reliability=[
            (100 * b["probability"], 100 * b["true"]) for b in claims.get("reliability", ())
        ],
        histograms=[_histogram(evaluation, name) for name in graded[:2]],
        extremes=_extremes(evaluation, graded[0]) if graded else [],
    )


def _axis(table: Table) -> tuple[int, int] | None:
    """The ends of the axis that holds zero and the gains in a table's last column, if any."""
    gains = [row[-1] for row in table.rows if isinstance(row[-1], Gain)]
    ends = [end for gain in gains for end in (gain.mean, *(gain.interval or ()))]
    return (math.floor(min(*ends, -1)), math.ceil(max(*ends, 1))) if ends else None


def _histogram(evaluation: Evaluation, metric: str) -> dict[str, Any]:
    """The share of trials in each tenth of the scale, for the run and two controls."""
    series = {
        wording: 100 * np.histogram(column, _BINS)[0] / np.count_nonzero(~np.isnan(column))
        for condition, wording in {RUN: "this run", **CONTROLS}.items()
        if condition != "unpruned"
        and (column := evaluation.scores.get((metric, condition))) is not None
    }
    top = 10 * np.ceil(max(shares.max() for shares in series.values()) / 10)
    return {"title": TITLES[metric], "series": series, "top": top}


def _extremes(evaluation: Evaluation, metric: str) -> list[Table]:
    """The best and the worst trials, one a stimulus."""
    rows, scores = evaluation.run.rows, evaluation.scores[metric, RUN]
    ranked = [int(i) for i in np.argsort(-scores, kind="stable") if not np.isnan(scores[i])]
    half = (len(ranked) + 1) // 2
    tables = []
    for title, order in (("Best", ranked[:half]), ("Worst", ranked[half:][::-1])):
        first_of_stimulus: dict[str, int] = {}
        for i in order:
            first_of_stimulus.setdefault(rows[i].stimulus, i)
        claim = ["Claim"] * any(row.claim for row in rows)
        table = Table(
            f"{title} trials", ["Trial", *claim, "Decoded", "Class", "Reference", TITLES[metric]]
        )
        for i in list(first_of_stimulus.values())[:_EXAMPLES]:
            row = rows[i]
            words = ", ".join(row.kept or row.keywords or [])
            decoded = words if metric in FAMILIES["keywords"] else row.caption or "(empty)"
            said = [(row.claim and row.claim.text) or "(none)" for _ in claim]
            truth = row.true_label, row.reference
            table.rows.append([row.id, *said, decoded, *truth, float(scores[i])])
        tables.append(table)
    return [table for table in tables if table.rows]
