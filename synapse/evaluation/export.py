"""Scores as JSON and CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from synapse.errors import InputError
from synapse.evaluation.evaluator import Evaluation
from synapse.evaluation.scoring import RUN
from synapse.evaluation.tables import Summary
from synapse_graph.atomic import replacing

FILES = ("report.html", "scores.json", "scores.csv", "trial_scores.csv")
SCORE_COLUMNS = (
    *("run", "protocol", "breakdown", "group", "metric", "score", "score_low", "score_high"),
    *("control", "control_score", "gain", "gain_low", "gain_high", "paired_trials"),
)
_NO_INTERVAL = (None, None)


def to_json(summary: Summary) -> str:
    return orjson.dumps(summary, option=orjson.OPT_INDENT_2).decode()


def protect(inputs: Iterable[Path | None], folder: Path, runs: bool = False) -> None:
    """Refuse a `folder` in which a report, or with `runs` a run, would replace an input."""
    written = [folder / name for name in FILES] + (list(folder.glob("*.jsonl")) if runs else [])
    for path in filter(None, inputs):
        if any(target.exists() and target.samefile(path) for target in written):
            raise InputError(f"The output could replace {path}. Name another folder.")


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(text.encode(encoding, errors="replace"))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in (header, *rows))
    write_text(path, text.getvalue(), "utf-8-sig")  # without the mark, Excel misreads accents


def score_rows(summary: Summary) -> Iterator[list[Any]]:
    """One row of `SCORE_COLUMNS` for each group, metric and control."""
    overall = dict(summary)
    if comparison := summary.get("comparison"):
        overall["controls"] = summary["controls"] | {comparison["run"]: comparison["metrics"]}
    groups = [("all", "", overall)]
    for kind in ("subject", "class"):
        groups += [(kind, name, group) for name, group in summary[f"by_{kind}"].items()]
    for breakdown, name, group in groups:
        for metric, score in group["metrics"].items():
            start = [summary["run"], summary["protocol"], breakdown, name, metric, score]
            start += group["intervals"].get(metric) or _NO_INTERVAL
            gains = [
                [control, e["score"], e["gain"], *(e["interval"] or _NO_INTERVAL), e["trials"]]
                for control, entries in group["controls"].items()
                if (e := entries.get(metric))
            ]
            yield from (start + gain for gain in gains or [[None] * 6])


def write_trial_scores(path: Path, evaluation: Evaluation) -> None:
    """A row for every trial, the failed ones too."""
    fields = ("id", "stimulus", "subject", "true_label", "reference", "caption", "error")
    names = [m if condition == RUN else f"{m}_{condition}" for m, condition in evaluation.scores]
    columns = [column.tolist() for column in evaluation.scores.values()]
    write_csv(
        path,
        [*fields, *names],
        (
            [*(getattr(row, field) for field in fields), *scores]
            for row, *scores in zip(evaluation.run.rows, *columns, strict=True)
        ),
    )


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, 4)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
