"""A comparison's figures, as wide as a two-column page and legible in grey."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from synapse.evaluation.comparison.conclusion import lead_metric
from synapse.evaluation.comparison.summary import ComparisonSummary
from synapse.evaluation.conclusion import finding
from synapse.evaluation.gains import Gain
from synapse.evaluation.metrics.names import TITLES
from synapse.evaluation.summary import Interval

_USUAL = ("cider", "top1", "top5", "balanced_accuracy", "auc", "rougeL", "bleu4", "claim_bits")
_PANELS = 4
_INK, _SOFT, _CONTROL = "#1b4f9c", "#8a94a3", "#c4541c"
_STYLE: Any = {
    **{"font.size": 8, "axes.titlesize": 8, "axes.linewidth": 0.6, "lines.markersize": 4},
    **{"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False},
    "text.parse_math": False,  # a run's name may hold $
    "figure.constrained_layout.wspace": 0.06,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "synapse",  # with no date either, the same scores give the same file
}
_NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def draw_figures(summary: ComparisonSummary, title: str) -> dict[str, bytes]:
    """``scores`` and ``differences``, each as PDF and SVG, for up to four metrics."""
    compared = {metric for run in summary["runs"].values() for metric in run["differences"]}
    wanted = dict.fromkeys([lead_metric(summary), *_USUAL, *summary["metrics"]])
    metrics = [metric for metric in wanted if metric in compared][:_PANELS]
    others = [name for name in summary["runs"] if name != summary["baseline"]]
    files = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, panel, runs in (
            ("scores", _scores, list(summary["runs"])),
            ("differences", _differences, others),
        ):
            figure = Figure(
                (6.75, 1.05 + 0.2 * len(runs) + 0.2 * bool(title)), layout="constrained"
            )
            panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
            for axes, metric in zip(panels, metrics, strict=True):
                panel(axes, summary, runs, metric)
                axes.set_title(TITLES[metric])
                axes.locator_params("x", nbins=4)
                axes.tick_params("y", length=0)
            panels[0].set_yticks(range(len(runs)), runs)
            panels[0].set_ylim(len(runs) - 0.4, -0.6)
            keys = {k: mark for a in panels for mark, k in zip(*a.get_legend_handles_labels())}  # noqa: B905
            figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys) or 1)
            if title:
                figure.suptitle(title)
            for kind, metadata in _NO_DATE.items():
                figure.savefig(content := io.BytesIO(), format=kind, metadata=metadata)
                files[f"{name}.{kind}"] = content.getvalue()
    return files


def _scores(axes: Axes, summary: ComparisonSummary, names: Sequence[str], metric: str) -> None:
    for row, name in enumerate(names):
        if metric in (run := summary["runs"][name])["metrics"]:
            if own := [scores[metric] for scores in run["by_subject"].values() if metric in scores]:
                style: Any = {"color": _SOFT, "markersize": 2.5, "label": "A subject"}
                axes.plot(own, [row + 0.28] * len(own), ".", **style)
            _point(
                axes, row, run["metrics"][metric], run["intervals"][metric], "Score, 95% interval"
            )
            if found := finding(run, metric):
                axes.plot(found.control_score, row, "x", color=_CONTROL, label="Nearest control")


def _differences(axes: Axes, summary: ComparisonSummary, names: Sequence[str], metric: str) -> None:
    axes.axvline(0, color=_SOFT, linewidth=0.6)
    for row, name in enumerate(names):
        if entry := summary["runs"][name]["differences"].get(metric):
            is_clear = Gain.of(entry, metric).verdict != "unclear"
            label = f"Differs from {summary['baseline']} (corrected p < 0.05)"
            label = label if is_clear else f"No clear difference from {summary['baseline']}"
            _point(axes, row, entry["gain"], entry["interval"], label, filled=is_clear)


def _point(
    axes: Axes, row: int, value: float, interval: Interval, label: str, filled: bool = True
) -> None:
    if interval:
        axes.plot(interval, [row, row], color=_INK, linewidth=1)
    axes.plot(value, row, "o", color=_INK, markerfacecolor=_INK if filled else "white", label=label)
