"""One self-contained HTML page, with no script in it."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from synapse.evaluation.conclusion import lead_metrics
from synapse.evaluation.evaluator import Evaluation
from synapse.evaluation.gains import CONTROLS, Gain
from synapse.evaluation.metrics.names import LOWER_IS_BETTER, OUTPUTS, TITLES
from synapse.evaluation.report import export
from synapse.evaluation.report.cells import Marked, Pictured, Score, Table, show
from synapse.evaluation.report.pictures import Thumbnails
from synapse.evaluation.report.tables import MOST_CLASSES, headline, run_tables
from synapse.evaluation.rows import Row
from synapse.evaluation.run_names import short_name
from synapse.evaluation.scoring import RUN
from synapse_common.outputs import ReportFolder

EXAMPLES = 8
_BINS = np.linspace(0, 100, 11)
_MOST_CLASSES_DRAWN = 200
_ALL_OR_NOTHING = ("object_named", "true_concept_kept", "top1", "top5", "accuracy")
_NOT_OF_A_TRIAL = ("auc", *OUTPUTS["Claims"])


def write_report(
    evaluation: Evaluation, folder: ReportFolder, pictures: Thumbnails | None = None
) -> None:
    """Write `report.html`, `scores.json`, `scores.csv` and `trial_scores.csv`."""
    summary = evaluation.summary
    opening = short_name(summary["run"]), summary["conclusion"], headline(summary)
    page = render_run(*opening, run_tables(summary), evaluation, pictures or Thumbnails())
    folder.write(
        {
            "report.html": page,
            "scores.json": export.json_file(summary),
            "scores.csv": export.csv_file(export.SCORE_COLUMNS, export.score_rows(summary)),
            "trial_scores.csv": export.trial_scores_file(evaluation),
        }
    )


def render_run(
    title: str,
    conclusion: str,
    lead: str,
    tables: Sequence[Table],
    evaluation: Evaluation,
    pictures: Thumbnails,
) -> bytes:
    """The page of `tables`, with the plots and the extreme trials of `evaluation`."""
    summary = evaluation.summary
    each = [
        name
        for name in lead_metrics(summary["metrics"])
        if name not in _NOT_OF_A_TRIAL and isinstance(evaluation.columns[name, RUN], np.ndarray)
    ]
    graded = [name for name in each if name not in _ALL_OR_NOTHING]
    claims = summary["claims"]
    return render(
        title=title,
        conclusion=conclusion,
        lead=lead,
        tables=tables,
        method=summary["method"],
        claims=claims,
        curve=[(point["coverage"], point["true"]) for point in claims.get("curve", ())],
        reliability=[
            (100 * b["probability"], 100 * b["true"]) for b in claims.get("reliability", ())
        ],
        confusion=_heat_map(summary["confusion"]),
        histograms=[_histogram(evaluation, name) for name in graded if name != "cider"][:2],
        examples=_extremes(evaluation, (graded or each)[0], pictures) if each else [],
    )


def render(**content: Any) -> bytes:
    """The page, from the variables that ``report.html`` lists at its top."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(show=show, axis=_axis)
    for kind in (Gain, Marked, Pictured, Score):
        environment.tests[kind.__name__.lower()] = lambda cell, kind=kind: isinstance(cell, kind)
    return environment.get_template("report.html").render(content).encode(errors="replace")


def _axis(table: Table) -> tuple[int, int] | None:
    """The ends of the axis that holds zero and the gains in a table's last column, if any."""
    gains = [row[-1] for row in table.rows if isinstance(row[-1], Gain)]
    gains = [gain for gain in gains if gain.metric not in LOWER_IS_BETTER]
    ends = [end for gain in gains for end in (gain.mean, *(gain.interval or ()))]
    return (math.floor(min(*ends, -1)), math.ceil(max(*ends, 1))) if ends else None


def _heat_map(matrix: Mapping[str, Mapping[str, int]]) -> dict[str, Any] | None:
    """For more classes than a table can show. A cell has its share of its true class."""
    classes = sorted({*matrix, *chain(*matrix.values())})
    if not MOST_CLASSES < len(classes) <= _MOST_CLASSES_DRAWN:
        return None
    cells = [
        (classes.index(truth), classes.index(label), count, count / sum(said.values()))
        for truth, said in matrix.items()
        for label, count in said.items()
    ]
    return {"classes": classes, "cells": cells}


def _histogram(evaluation: Evaluation, metric: str) -> dict[str, Any]:
    """The share of trials in each tenth of the scale, for the run and two controls."""
    series = {
        wording: 100 * np.histogram(column, _BINS)[0] / np.count_nonzero(~np.isnan(column))
        for condition, wording in {RUN: "this run", **CONTROLS}.items()
        if condition not in ("unpruned", "chance")
        and (column := evaluation.scores.get((metric, condition))) is not None
    }
    top = 10 * np.ceil(max(shares.max() for shares in series.values()) / 10)
    return {"title": TITLES[metric], "series": series, "top": top}


def _extremes(evaluation: Evaluation, metric: str, pictures: Thumbnails) -> list[Table]:
    """The best and the worst trials, one a stimulus."""
    rows, scores = evaluation.run.rows, evaluation.scores[metric, RUN]
    ranked = [int(i) for i in np.argsort(-scores, kind="stable") if not np.isnan(scores[i])]
    half = (len(ranked) + 1) // 2
    tables = []
    for title, order in (("Best", ranked[:half]), ("Worst", ranked[half:][::-1])):
        first_of_stimulus: dict[str, int] = {}
        for i in order:
            first_of_stimulus.setdefault(rows[i].stimulus, i)
        chosen = list(first_of_stimulus.values())[:EXAMPLES]
        columns = [_described(rows[i], metric) for i in chosen]
        names = [name for name in next(iter(columns), {}) if any(each[name] for each in columns)]
        table = Table(f"{title} trials", ["Trial", *names, TITLES[metric]])
        for i, texts in zip(chosen, columns, strict=True):
            trial = pictures.beside_id(rows[i], evaluation.run)
            table.rows.append([trial, *map(texts.get, names), float(scores[i])])
        tables.append(table)
    return [table for table in tables if table.rows]


def _described(row: Row, metric: str) -> dict[str, str | None]:
    if metric in OUTPUTS["Captions"]:
        decoded = row.caption or "(empty)"
    elif metric in OUTPUTS["Labels"]:
        decoded = row.label or ""
    elif metric in OUTPUTS["Retrieval"]:
        decoded = ", ".join((row.ranking and row.ranking.best) or (row.keywords or [])[:5])
    else:
        decoded = ", ".join(row.kept or row.keywords or [])
    return {
        "Claim": row.claim and (row.claim.text or "(none)"),
        "Decoded": decoded,
        "Class": row.true_label,
        "Reference": references_of(row),
    }


def references_of(row: Row) -> str:
    more = len(row.references) - 1
    return (row.reference or "") + f" (and {more:,} more)" * (more > 0)
