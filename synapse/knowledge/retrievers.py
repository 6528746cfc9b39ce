"""The graph's facts and the index's exemplars, as LangChain retrievers."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest
from math import log
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor
from pydantic import Field, InstanceOf

from synapse import stages
from synapse.denoising.facts import fact, relations_in
from synapse.denoising.pruning import lemma_of
from synapse.errors import InputError, StoreError
from synapse.exemplars.catalog import Catalog
from synapse.keywords.parts_of_speech import part_of_speech
from synapse.keywords.text import content_words
from synapse.knowledge.concepts import concepts_in, edges_of
from synapse.pipeline import Pipeline
from synapse.records import Exemplar
from synapse_graph.reader import Snapshot
from synapse_graph.store import Edge

_ROWS_BY_WORD = WeakKeyDictionary[Catalog, dict[str, list[int]]]()


class _Retriever(BaseRetriever, extra="forbid"):
    pipeline: InstanceOf[Pipeline] = Field(default_factory=Pipeline, exclude=True, repr=False)
    k: int = Field(4, ge=1)

    def _find(self, query: Any, k: int) -> list[Document]:
        raise NotImplementedError

    def _get_relevant_documents(
        self, query: Any, *, run_manager: object, k: int | None = None, **_: Any
    ) -> list[Document]:
        if k is not None and not (isinstance(k, int) and k >= 1):
            raise InputError(f"k must be a whole number from 1 up, not {k!r:.20}.")
        return self._find(query, k or self.k)

    async def _aget_relevant_documents(self, query: Any, **options: Any) -> list[Document]:
        return await run_in_executor(None, self._get_relevant_documents, query, **options)


class FactRetriever(_Retriever):
    """Facts about the concepts that a text names.

    Those that join two come first, then those of a relation that it asks for, then the heaviest.
    A document's text is the fact. Its metadata has `start`, `relation`, `end` and `weight`.

    Args:
        pipeline: Gives the graph and `min_weight`. By default, as the environment says.
        k: The most documents to give. A call may have its own.
        relations: Only these, in any spelling. By default, any.

    Example:
        >>> FactRetriever(k=3).invoke("Where does moss grow?")
    """

    relations: list[str] = Field(default_factory=list)

    def _find(self, query: Any, k: int) -> list[Document]:
        if not isinstance(query, str):
            raise InputError(f"Give text, such as a question, not {query!r:.60}.")
        edges = self.pipeline.read_graph(lambda graph: self._edges(graph, query, k))
        facts: list[dict[str, Any]] = [{**fact(*edge)} for edge in edges]
        return [Document(found.pop("text"), metadata=found) for found in facts]

    def _edges(self, graph: Snapshot, text: str, k: int) -> list[Edge]:
        allowed = graph.relations(self.relations)
        asked, wording = relations_in(text)
        asked = [relation for relation in asked if not allowed or relation in allowed]
        named = concepts_in(graph, text)
        # "What is a violin used for?" is not about the word "used".
        named = [concept for concept in named if lemma_of(concept) not in wording] or named
        # ConceptNet knows "parks", but says most of what it knows about "park".
        forms = ([lemma_of(name), name] if name.endswith("s") else [name] for name in named)
        concepts = [*dict.fromkeys(chain.from_iterable(forms))]
        verbs = [c for c in concepts if c.isalpha() and part_of_speech(c) == "verb"]
        things = [concept for concept in concepts if concept not in verbs]

        def heaviest(some: list[str], relations: list[str], *directions: str) -> Iterator[Edge]:
            each = (
                edges_of(graph, concept, 2 * k, relations, graph.min_weight, direction)
                for direction in directions
                for concept in some
            )
            yield from filter(None, chain.from_iterable(zip_longest(*each)))  # in turns

        joining = [e for e in graph.subgraph(concepts) if not allowed or e.relation in allowed]
        found: dict[Edge, None] = {}
        for edge in chain(
            sorted(joining, key=lambda edge: -edge.weight),
            heaviest(things if asked else [], asked, "out", "in"),
            heaviest(things, allowed, "both"),
            heaviest(verbs, allowed, "both"),
        ):
            if lemma_of(edge.start) != lemma_of(edge.end):  # "parks is a form of park"
                found[edge] = None
            if len(found) == k:
                break
        return list(found)


class ExemplarRetriever(_Retriever):
    """Captions of indexed trials.

    A trial finds the exemplars that `decode` would give it, under the leak guard. Text finds the
    captions and labels that share its rarest words. Text is no trial, so nothing is hidden from it.
    A document's metadata has `id`, `stimulus` and `score`: a latent's cosine, or else None.

    Args:
        pipeline: Gives the index and any front end. By default, as the environment says.
        k: The most documents to give. A call may have its own.

    Example:
        >>> ExemplarRetriever(k=2).invoke({"id": "t1", "latent": latent})
    """

    def _find(self, query: Any, k: int) -> list[Document]:
        if (catalog := self.pipeline.index.catalog()) is None:
            raise StoreError("The exemplar index is empty. Run `synapse index TRIALS`.")
        if isinstance(query, str):
            exemplars = _sharing_words(catalog, query, k)
        else:
            steps, pipeline = [stages.encode, stages.find_exemplars], self.pipeline
            state, *more = stages.run(steps, pipeline.replace(max_exemplars=k), [query])
            if more or (state.trial.latent is None and not state.trial.label):
                raise InputError("Give text, or one trial that has a latent, EEG or a label.")
            exemplars = state.record["exemplars"]
        found: list[dict[str, Any]] = [{**exemplar} for exemplar in exemplars]
        return [Document(exemplar.pop("caption"), metadata=exemplar) for exemplar in found]


def _sharing_words(catalog: Catalog, text: str, k: int) -> list[Exemplar]:
    """Distinct captions, by the inverse document frequencies of the words in common."""
    if (rows_by_word := _ROWS_BY_WORD.get(catalog)) is None:
        rows_by_word = defaultdict(list)
        for row, entry in enumerate(catalog.entries):
            for word in set(content_words(f"{entry.caption} {entry.true_label or ''}")):
                rows_by_word[word].append(row)
        _ROWS_BY_WORD[catalog] = rows_by_word
    scores: dict[int, float] = defaultdict(float)
    for word in sorted(rows_by_word.keys() & content_words(text)):
        for row in rows_by_word[word]:
            scores[row] += log(1 + len(catalog.entries) / len(rows_by_word[word]))
    best: dict[str, Exemplar] = {}
    for row in sorted(scores, key=lambda row: (-scores[row], row)):
        best.setdefault(catalog.entries[row].caption, catalog.entries[row].exemplar(None))
    return [*best.values()][:k]
