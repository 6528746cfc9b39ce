"""From a word that someone asks about to its concept, and that concept's edges."""

import sys
from collections.abc import Iterable

from synapse.denoising.pruning import match_concepts
from synapse.errors import InputError
from synapse.trials import as_trial
from synapse_graph.reader import Snapshot
from synapse_graph.store import Edge


class UnknownWord(InputError):
    """A word is not in the graph."""


def concept_of(graph: Snapshot, word: str) -> str:
    """The word is checked and matched as a keyword is."""
    if not isinstance(word, str) or not word.strip():
        raise InputError(f"Give a word, not {word!r:.60}.")
    [[concept]], known = match_concepts(graph, [as_trial({"keywords": [word]}).keywords or [word]])
    if concept not in known:
        raise UnknownWord(f"{word} is not in the graph.")
    return concept


def edges_of(
    graph: Snapshot,
    concept: str,
    limit: int,
    relations: Iterable[str] = (),
    min_weight: float | None = None,
    direction: str = "both",
) -> list[Edge]:
    """Heaviest first. With no `relations` or no `min_weight`, any will do."""
    wanted = graph.relations(relations)
    rows = graph.query(
        "concept_edges",
        word=concept,
        directions=["out", "in"] if direction == "both" else [direction],
        any_relation=not wanted,
        relations=wanted or [""],  # the embedded engine cannot tell an empty list's type
        min_weight=-sys.float_info.max if min_weight is None else min_weight,
        limit=limit,
    )
    return [Edge(*row) for row in rows]
