"""Scores as JSON and CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import orjson

from synapse.evaluation.evaluator import Evaluation
from synapse.evaluation.scoring import RUN
from synapse.evaluation.summary import Estimates, Summary
from synapse_common.spreadsheets import as_text

SCORE_COLUMNS = (
    *("run", "protocol", "breakdown", "group", "metric", "score", "score_low", "score_high"),
    *("control", "control_score", "gain", "gain_low", "gain_high", "paired_trials", "pooled"),
)
NO_INTERVAL = (None, None)


def to_json(summary: Mapping[str, object]) -> str:
    return orjson.dumps(summary, option=orjson.OPT_INDENT_2).decode()


def json_file(summary: Mapping[str, object]) -> bytes:
    return f"{to_json(summary)}\n".encode()


def csv_file(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in (header, *rows))
    # Without the mark, Excel misreads accents.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def score_rows(summary: Summary) -> Iterator[list[Any]]:
    """One row of `SCORE_COLUMNS` for each group, metric and control."""
    overall, pooled = summary.copy(), bool(summary["counts"]["pooled_from"])
    if comparison := summary.get("comparison"):
        overall["controls"] = summary["controls"] | {comparison["run"]: comparison["metrics"]}
    groups: list[tuple[str, str, Estimates]] = [("all", "", overall)]
    for kind, named in (("subject", summary["by_subject"]), ("class", summary["by_class"])):
        groups += [(kind, name, group) for name, group in named.items()]
    for breakdown, name, group in groups:
        for metric, score in group["metrics"].items():
            start: list[Any] = [summary["run"], summary["protocol"], breakdown, name, metric]
            start += [score, *(group["intervals"].get(metric) or NO_INTERVAL)]
            gains = [
                [control, e["score"], e["gain"], *(e["interval"] or NO_INTERVAL), e["trials"]]
                for control, entries in group["controls"].items()
                if (e := entries.get(metric))
            ]
            yield from ([*start, *gain, pooled] for gain in gains or [[None] * 6])


def trial_scores_file(evaluation: Evaluation) -> bytes:
    """A row for every trial, the failed ones too."""
    fields = ("id", "stimulus", "subject", "true_label", "reference", "caption", "error")
    names = [m if condition == RUN else f"{m}_{condition}" for m, condition in evaluation.scores]
    columns = [column.tolist() for column in evaluation.scores.values()]
    return csv_file(
        [*fields, *names],
        (
            [*(getattr(row, field) for field in fields), *scores]
            for row, *scores in zip(evaluation.run.rows, *columns, strict=True)
        ),
    )


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, 4)
    return as_text(value)
