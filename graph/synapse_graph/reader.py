"""Questions to the graph, answered from one consistent state of it and from a warm slice."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from synapse_common.errors import StoreError
from synapse_graph.relations import match_relations
from synapse_graph.slices import SlicedRunner
from synapse_graph.store import CONSENSUS, Edge, GraphStore, Rows, Source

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

    runner: SlicedRunner
    min_weight: float
    sources: Mapping[str, Source]  # those that are read

    def relations(self, names: Iterable[str]) -> list[str]:
        """Relations in any spelling, as the graph spells them. An unknown one is an error."""

        def in_graph() -> list[str]:
            listed = [source.relations for source in self.sources.values()]
            return [r for some in listed for r in some] if all(listed) else self.runner.relations

        return match_relations(names, in_graph)

    def probe(self) -> None:
        """Fail unless the store itself answers a query."""
        self.runner.ask_store("known", words=["probe"])

    def known(self, words: Iterable[str]) -> set[str]:
        return self.runner.known(set(words))

    def subgraph(self, words: Sequence[str]) -> list[Edge]:
        """Equation 2."""
        return [Edge(*row[:4]) for row in self.run("subgraph", words)]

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

    def run(self, query: str, words: Sequence[str], **parameters: Any) -> Rows:
        """Run a query that reads only the edges among `words`."""
        if not words:
            return []
        return self.runner.run(query, list(words), min_weight=self.min_weight, **parameters)

    def _per_trial(self, query: str, trials: Trials, **parameters: Any) -> list[list[Any]]:
        """Run a query that takes `$trials`, and group its rows by their first column."""
        found: list[list[Any]] = [[] for _ in trials]
        for batch, words in _batches(trials):
            for position, *row in self.run(query, list(words), trials=batch, **parameters):
                found[int(position)].append(row)
        return found


class GraphReader:
    """Thread-safe. Follows the store from one ingest to the next."""

    def __init__(self, store: GraphStore) -> None:
        self.store = store
        self._runners: dict[bool, SlicedRunner] = {}
        self._lock = Lock()

    def read(self, ask: Callable[[Snapshot], T], consensus: bool, min_weight: float) -> T:
        """Return `ask(snapshot)`, asking again if an ingest took effect while it ran."""
        while True:
            sources = self.sources(consensus)
            loads = [source.load for source in sources.values()]
            with self._lock:
                runner = self._runners.get(consensus)
                if runner is None or runner.loads != loads:
                    runner = self._runners[consensus] = SlicedRunner(self.store, loads)
            reads = runner.store_reads
            answer = ask(Snapshot(runner, float(min_weight), sources))
            if runner.store_reads == reads or self.sources(consensus) == sources:
                return answer

    def sources(self, consensus: bool) -> dict[str, Source]:
        """The sources to read, by name: all of them, but co-occurrence edges only if asked for."""
        present = self.store.sources()
        if consensus and CONSENSUS not in present:
            raise self._lacking("consensus edges", "ingest --captions FILE")
        if names := sorted(name for name in present if consensus or name != CONSENSUS):
            return {name: present[name] for name in names}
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
