"""A concept's edges, a page at a time."""

from synapse.denoising.facts import fact
from synapse.knowledge.concepts import concept_of, edges_of
from synapse.service.schemas import ConceptPage, EdgeFilter
from synapse.settings import split_at_commas
from synapse_graph.reader import Snapshot


def concept_page(graph: Snapshot, word: str, wanted: EdgeFilter) -> ConceptPage:
    concept, end = concept_of(graph, word), wanted.offset + wanted.limit
    relations = split_at_commas(wanted.relation)
    edges = edges_of(graph, concept, end + 1, relations, wanted.min_weight, wanted.direction)
    return ConceptPage(
        concept=concept,
        edges=[fact(*edge) for edge in edges[wanted.offset : end]],
        next_offset=end if len(edges) > end else None,
    )
