"""Questions to the graph, answered from one consistent state of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from synapse_common.errors import StoreError, SynapseError
from synapse_common.messages import say
from synapse_graph.relations import match_relations
from synapse_graph.store import (
    CONSENSUS,
    READ_ON_REQUEST,
    Edge,
    GraphStore,
    Rows,
    RowStream,
    Source,
)
from synapse_graph.taxonomy import Taxonomy

T = TypeVar("T")
Trials = Sequence[Sequence[str]]  # each trial's distinct concept names, best first

# The embedded engine tests `IN $words` word by word, so a query's cost is bounded by these.
_WORDS_PER_QUERY = 2_000
_CANDIDATES_PER_QUERY = 30_000


class Links(NamedTuple):
    degree: dict[str, int]  # of each word that is not isolated
    facts: list[Edge]  # the ordered set F_all of equation 4


@dataclass(frozen=True)
class Snapshot:
    """The graph as it stands between two ingests."""

    run: Callable[..., Rows]  # `GraphStore.run`
    sources: Mapping[str, Source]  # all that the store has
    selected: list[str]  # the names of those that equations 2-4 read
    min_weight: float

    def query(self, name: str, **parameters: Any) -> Rows:
        """Run ``cypher/<name>.cypher``, on the selected sources."""
        loads = [self.sources[source].load for source in self.selected]
        return self.run(name, **parameters, loads=loads)

    def relations(self, names: Iterable[str]) -> list[str]:
        """Relations in any spelling, as the graph spells them. An unknown one is an error."""

        def in_graph() -> list[str]:
            listed = [self.sources[name].relations for name in self.selected]
            if all(listed):
                return [relation for some in listed for relation in some]
            return [relation for relation, _ in self.query("relations")]

        return match_relations(names, in_graph)

    def probe(self) -> None:
        """Fail unless the store answers a query."""
        self.known(["probe"])

    def known(self, words: Iterable[str]) -> set[str]:
        asked = sorted(set(words))
        return {word for (word,) in self.query("known", words=asked)} if asked else set()

    def subgraph(self, words: Sequence[str]) -> list[Edge]:
        """Equation 2."""
        return [Edge(*row) for row in self._among("subgraph", words)]

    def links(self, trials: Trials, relations: Sequence[str]) -> list[Links]:
        """What equations 3 and 4 need to know of each trial."""
        wanted = list(relations) or [""]  # the embedded engine cannot type an empty list
        counted = self._per_trial("degree", trials, relations=wanted)
        in_facts = [{word for word, _, has_fact in rows if has_fact} for rows in counted]
        ends = [
            [w for w in trial if w in some] for trial, some in zip(trials, in_facts, strict=True)
        ]
        found = self._per_trial("facts", ends, relations=wanted)
        return [
            Links({word: degree for word, degree, _ in rows}, [Edge(*edge) for edge in edges])
            for rows, edges in zip(counted, found, strict=True)
        ]

    def _among(self, query: str, words: Iterable[str], **parameters: Any) -> Rows:
        """Run a query that reads only the edges among `words`."""
        if not (listed := list(words)):
            return []
        return self.query(query, words=listed, min_weight=self.min_weight, **parameters)

    def _per_trial(self, query: str, trials: Trials, **parameters: Any) -> list[list[Any]]:
        """Run a query that takes `$trials`, and group its rows by their first column."""
        found: list[list[Any]] = [[] for _ in trials]
        for batch, words in _batches(trials):
            for position, *row in self._among(query, words, trials=batch, **parameters):
                found[int(position)].append(row)
        return found


class GraphReader:
    """Thread-safe. Follows the store from one ingest to the next."""

    def __init__(self, store: GraphStore) -> None:
        self.store = store
        self._sources: dict[str, Source] | None = None

    def read(self, ask: Callable[[Snapshot], T], consensus: bool, min_weight: float) -> T:
        """Return `ask(snapshot)`, for the sources that equations 2-4 read."""

        def of_sources(sources: Mapping[str, Source]) -> T:
            selected = self._select(sources, consensus)
            return ask(Snapshot(self.store.run, sources, selected, float(min_weight)))

        return self._consistently(of_sources)

    def read_kinds(self, ask: Callable[[Taxonomy], T]) -> T:
        return self._consistently(lambda sources: ask(Taxonomy(self.store.run, sources)))

    def stream(self, text: str, parameters: Mapping[str, Any]) -> RowStream:
        """`GraphStore.stream`, once the store is upgraded and cleared of leftovers."""
        if self._sources is None:
            self._open()
        return self.store.stream(text, parameters)

    def _consistently(self, ask: Callable[[Mapping[str, Source]], T]) -> T:
        """Ask again if an ingest took effect since the last read.

        A load never returns once it is replaced, so one check afterwards covers the whole read.
        """
        sources = self._open() if self._sources is None else self._sources
        while True:
            try:
                answer = ask(sources)
            except SynapseError:
                if self.store.sources() == sources:
                    raise
            else:
                if self.store.sources() == sources:
                    return answer
            sources = self._sources = self.store.sources()

    def _open(self) -> dict[str, Source]:
        if self.store.unfinished():
            try:
                self.store.tidy()
            except SynapseError as error:  # reads work without it, as in a read-only store
                say(f"The graph is read as it stands. {error}")
        self._sources = self.store.sources()
        return self._sources

    def _select(self, sources: Mapping[str, Source], consensus: bool) -> list[str]:
        if consensus and CONSENSUS not in sources:
            raise self._lacking("consensus edges", "ingest --captions FILE")
        if names := sorted(sources.keys() - READ_ON_REQUEST) + [CONSENSUS] * consensus:
            return names
        raise self._lacking("edges of ConceptNet or your own", "ingest")

    def _lacking(self, edges: str, command: str) -> StoreError:
        return StoreError(
            f"The graph at {self.store.location} has no {edges} yet. Run `synapse {command}`."
        )


def _batches(trials: Trials) -> Iterator[tuple[list[dict[str, Any]], set[str]]]:
    """The `$trials` and `$words` of each query. A trial needs two words to have an edge."""
    batch: list[dict[str, Any]] = []
    words: set[str] = set()
    candidates = 0
    for position, trial in enumerate(trials):
        if len(trial) > 1:
            batch.append({"id": str(position), "words": list(trial)})
            words.update(trial)
            candidates += len(trial)
        if len(words) >= _WORDS_PER_QUERY or candidates >= _CANDIDATES_PER_QUERY:
            yield batch, words
            batch, words, candidates = [], set(), 0
    yield batch, words
