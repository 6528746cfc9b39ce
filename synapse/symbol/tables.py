"""Recalls and matches as text for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from synapse.symbol.recall import CUTOFFS, DIRECTIONS

_NAME = 20
# Only what a terminal would obey, so that a name with macOS's narrow space can still be copied.
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def recall_table(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """A line for each named summary of `Ranks`, with its paired change if it has one."""
    columns = [f"{direction}_r{cutoff}" for direction in DIRECTIONS for cutoff in CUTOFFS]
    lines = [
        " " * _NAME + "".join(direction.replace("_", " ").rjust(18) for direction in DIRECTIONS),
        " " * _NAME + 2 * "".join(f"R@{k}".rjust(6) for k in CUTOFFS) + "   mean (95% interval)",
    ]
    for name, row in rows.items():
        line = name.ljust(_NAME) + "".join(f"{row[column]:6.1f}" for column in columns)
        line += f"{row['mean_recall']:7.1f}{_interval(row['intervals']['mean_recall'], '.1f')}"
        if "change" in row:
            line += f"   change {row['change']:+.1f}{_interval(row['change_interval'], '+.1f')}"
        lines.append(line)
    first = next(iter(rows.values()))
    lines.append(
        f"{first['images']:,} images and {first['captions']:,} captions. "
        f"A random ranking has mean recall {first['chance_mean_recall']:.1f}."
    )
    return "\n".join(lines)


def match_list(matches: Sequence[Mapping[str, Any]]) -> str:
    lines = []
    for rank, match in enumerate(matches, 1):
        lines.append(f"{rank:>3}. {match['score']:.3f}  {match['file'] or match['image']}")
        if match["caption"]:
            lines.append(f"     {match['caption']}")
        if match["concepts"]:
            lines.append(f"     concepts: {', '.join(match['concepts'])}")
    return "\n".join(line.translate(_CONTROLS) for line in lines)


def _interval(bounds: Sequence[float | None], form: str) -> str:
    low, high = bounds
    return "" if low is None else f" ({low:{form}} to {high:{form}})"
