"""From a word that someone asks about to its concept, and that concept's edges and kinds."""

import re
import sys
from collections.abc import Iterable

from synapse.denoising.pruning import lemma_of, match_concepts
from synapse.errors import InputError, StoreError
from synapse.keywords.text import STOPWORDS, words
from synapse.trials import as_trial
from synapse_graph.names import concept_name
from synapse_graph.reader import Snapshot
from synapse_graph.store import Edge
from synapse_graph.taxonomy import Taxonomy

_AS_IN_PROSE = re.compile(r"(?i)^(an?|the) |[-.,?!]")
_MAX_WORDS = 300
_MAX_CONCEPTS = 30  # each costs a query


class UnknownWord(InputError):
    """A word is not in the graph."""


def concept_of(graph: Snapshot, word: str) -> str:
    """The word is matched as a keyword is, or else without its article and punctuation."""
    given = _checked(word)
    for spelling in dict.fromkeys([given, _AS_IN_PROSE.sub(" ", given).strip() or given]):
        [[concept]], known = match_concepts(graph, [[spelling]])
        if concept in known:
            return concept
    raise UnknownWord(f"{word} is not in the graph.")


def concepts_in(graph: Snapshot, text: str) -> list[str]:
    """The first concepts that `text` names. A phrase that the graph knows hides its own words."""
    said = words(text)[:_MAX_WORDS]
    spans = [
        range(at, at + length)
        for length in (3, 2, 1)
        for at in range(len(said) - length + 1)
        if STOPWORDS.isdisjoint([said[at], said[at + length - 1]])
    ]
    matched, known = match_concepts(graph, [[" ".join(said[at] for at in span)] for span in spans])
    named: dict[int, str] = {}
    for span, [concept] in zip(spans, matched, strict=True):
        if concept in known and named.keys().isdisjoint(span):
            named |= dict.fromkeys(span, concept)
    return [*dict.fromkeys(named[at] for at in sorted(named))][:_MAX_CONCEPTS]


def kinds_of(taxonomy: Taxonomy, word: str) -> list[list[str]]:
    """The kinds of each meaning, nearest first: by the user's IsA edges, then by WordNet."""
    if not taxonomy.givers:
        raise StoreError("The graph has no kinds yet. Run `synapse ingest --wordnet`.")
    name = concept_name(_checked(word))
    for tried in name, lemma_of(name):
        senses = taxonomy.senses([tried]).get(tried, [])
        meanings = [*taxonomy.stated_kinds([tried]).values(), *(sense.kinds for sense in senses)]
        spelt = (tuple(k.replace("_", " ") for k in kinds if k != tried) for kinds in meanings)
        if distinct := dict.fromkeys(filter(None, spelt)):
            return list(map(list, distinct))
    return []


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


def _checked(word: str) -> str:
    if not isinstance(word, str) or not word.strip():
        raise InputError(f"Give a word, not {word!r:.60}.")
    return (as_trial({"keywords": [word]}).keywords or [word])[0]
