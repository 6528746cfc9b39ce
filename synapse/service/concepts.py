"""A concept's edges, a page at a time."""

import sys

from synapse.denoising.facts import fact
from synapse.denoising.pruning import match_concepts
from synapse.service.schemas import ConceptPage, EdgeFilter
from synapse.settings import split_at_commas
from synapse_graph.reader import Snapshot


def concept_page(graph: Snapshot, word: str, wanted: EdgeFilter) -> ConceptPage | None:
    """None if `word`, matched as a keyword is, is not in the graph."""
    [[concept]], known = match_concepts(graph, [[word]])
    if concept not in known:
        return None
    relations = graph.relations(split_at_commas(wanted.relation))
    rows = graph.query(
        "concept_edges",
        word=concept,
        directions=["out", "in"] if wanted.direction == "both" else [wanted.direction],
        any_relation=not relations,
        relations=relations or [""],  # the embedded engine cannot tell an empty list's type
        min_weight=-sys.float_info.max if wanted.min_weight is None else wanted.min_weight,
        limit=wanted.offset + wanted.limit + 1,
    )[wanted.offset :]
    return ConceptPage(
        concept=concept,
        edges=[fact(*row) for row in rows[: wanted.limit]],
        next_offset=wanted.offset + wanted.limit if len(rows) > wanted.limit else None,
    )
