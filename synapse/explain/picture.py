"""A trial's subgraph, or the paths between two words, as a picture."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import networkx
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from synapse.errors import InputError
from synapse.explain.explanation import Explanation, Status
from synapse.knowledge.paths import ConceptPath
from synapse.records import NOTHING_TO_CLAIM, Record, claim_flows
from synapse_common.atomic import replacing
from synapse_common.outputs import PICTURE_MARK, claim_picture

FORMATS = (".png", ".svg", ".pdf")
_BOXES: dict[Status, dict[str, Any]] = {
    "protected": {"boxstyle": "square,pad=0.45", "fc": "#fdeccb", "ec": "#9a5b00", "lw": 2.5},
    "kept": {"boxstyle": "round,pad=0.45,rounding_size=0.9", "fc": "#dcebf7", "ec": "#1f6fb2"},
    "dropped": {"boxstyle": "square,pad=0.45", "fc": "white", "ec": "#76838f", "ls": "--"},
}
_INK, _FAINT = "#10222f", "#8695a3"

Point = tuple[float, float]


def save_picture(explanation: Explanation, path: Path, *, overwrite: bool = False) -> None:
    """Linked words are laid out by their edges, with the isolated ones in rows below."""
    relations: dict[tuple[str, str], list[str]] = defaultdict(list)
    for edge in explanation["edges"]:
        relations[edge["start"], edge["end"]].append(edge["relation"])
    with _saving(path, overwrite, height=8) as axes:
        _draw(axes, explanation, relations)
        if "claim" in explanation["record"]:
            above = axes.figure.add_axes((0, 1, 1, 0.3), xlim=(0, 1), ylim=(0, 1))
            _draw_claim(above, explanation["record"])


def save_paths(paths: Sequence[ConceptPath], path: Path, *, overwrite: bool = False) -> None:
    """One row a path, best on top, from the first word at the left to the second at the right."""
    with _saving(path, overwrite, height=0.8 * len(paths)) as axes:
        axes.set_ylim(len(paths) - 0.5, -0.5)
        for row, found in enumerate(paths):
            steps, place, boxes = len(found["edges"]), {}, {}
            for step, concept in enumerate(found["concepts"]):
                place[concept] = -1.05 + 2.1 * step / steps, row
                status: Status = "kept" if 0 < step < steps else "protected"
                boxes[concept] = _box(axes, place[concept], concept.replace("_", " "), status, 12)
            for edge in found["edges"]:
                start, end = edge["start"], edge["end"]
                _arrow(axes, place[start], place[end], boxes[start], boxes[end])
                middle = (place[start][0] + place[end][0]) / 2, row - 0.08
                axes.text(*middle, edge["relation"], size=9, c=_INK, ha="center", va="bottom")


@contextmanager
def _saving(path: Path, overwrite: bool, height: float) -> Iterator[Axes]:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"The name of a picture must end in {', '.join(FORMATS)}, unlike {path}.")
    claim_picture(path, overwrite)
    # Without this, matplotlib reads the text between two dollar signs as TeX.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure(figsize=(11, height), dpi=110)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.2, 1.2))
        axes.set_axis_off()
        yield axes
        with replacing(path) as draft:
            figure.savefig(draft, bbox_inches="tight", metadata={"Creator": PICTURE_MARK})


def _draw(
    axes: Axes, explanation: Explanation, relations: dict[tuple[str, str], list[str]]
) -> None:
    linked = networkx.Graph(list(relations))
    place = _layout(linked)
    alone = [word["word"] for word in explanation["words"] if word["word"] not in linked]
    place |= {word: (-1 + i % 6 * 0.4, -1.3 - i // 6 * 0.2) for i, word in enumerate(alone)}
    heights = [y for _, y in place.values()] or [0]
    top = max(heights) + 0.25
    axes.set_ylim(min(min(heights) - 0.15, top - 2.5), top + 0.1)

    boxes = {
        word["word"]: _box(axes, place[word["word"]], word["word"], word["status"], 12)
        for word in explanation["words"]
    }
    for column, status in enumerate(_BOXES):
        _box(axes, (0.65 + column * 0.22, top), status, status, 8)
    for (start, end), names in relations.items():
        _arrow(axes, place[start], place[end], boxes[start], boxes[end])
        share = 0.66 if (end, start) in relations else 0.5  # each way's name lies nearer its head
        x, y = (a + (b - a) * share for a, b in zip(place[start], place[end], strict=True))
        plate = {"fc": "white", "ec": "none", "pad": 1}
        axes.text(x, y, "\n".join(names), size=7, ha="center", va="center", bbox=plate, zorder=5)


def _draw_claim(axes: Axes, record: Record) -> None:
    """Above the subgraph: the likeliest words, flowing up into the kind that is claimed."""
    axes.set_axis_off()
    claim, flows = record["claim"], claim_flows(record)
    text = f"{claim['text']}  {claim['probability']:.2f}" if claim else NOTHING_TO_CLAIM
    kind = _box(axes, (0.5, 0.8), text, "kept" if claim else "dropped", 15)
    for column, (word, share) in enumerate(flows.items(), 1):
        at = column / (len(flows) + 1), 0.15
        box = _box(axes, at, f"{word}  {share:.2f}", "kept", 11)
        _arrow(axes, at, (0.5, 0.8), box, kind, width=1 + 8 * share)


def _layout(linked: "networkx.Graph[str]") -> dict[str, Point]:
    """Kamada-Kawai, with separate components held a little further apart than any two words."""
    if not linked:
        return {}
    hops = dict(networkx.shortest_path_length(linked))
    apart = max(max(row.values()) for row in hops.values()) / 2 + 1
    distances = {a: {b: hops[a].get(b, apart) for b in linked} for a in linked}
    places = networkx.kamada_kawai_layout(linked, dist=distances)
    return {word: (x, y) for word, (x, y) in places.items()}


def _box(axes: Axes, at: Point, text: str, status: Status, size: int) -> Any:
    ink = _FAINT if status == "dropped" else _INK
    label = axes.text(*at, text, size=size, c=ink, ha="center", va="center", bbox=_BOXES[status])
    return label.get_bbox_patch()


def _arrow(axes: Axes, start: Point, end: Point, tail: Any, head: Any, width: float = 1) -> None:
    """From the edge of the box `tail` to that of `head`."""
    style = {"arrowstyle": "-|>", "color": _FAINT, "lw": width, "patchA": tail, "patchB": head}
    axes.annotate("", end, start, arrowprops=style, zorder=4)
