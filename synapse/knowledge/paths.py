"""Why two words are related: the best paths of up to three edges, with hubs damped."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from math import prod
from statistics import geometric_mean

from typing_extensions import TypedDict

from synapse.denoising.facts import fact
from synapse.errors import InputError
from synapse.knowledge.concepts import concept_of
from synapse.records import Fact
from synapse_graph.reader import Snapshot
from synapse_graph.store import Edge

MAX_PATHS = 20
_BEAM = 60  # neighbours that are followed, which bounds the cost of a hub
_ENOUGH_SHARED = 30
_LEAST_WEIGHT = 1e-9  # a user's weights may be zero or negative

Route = tuple[str, ...]


class ConceptPath(TypedDict):
    concepts: list[str]  # from the first word to the second
    edges: list[Fact]  # one for each step, as the graph has it, so it may point backwards
    score: float  # the edges' geometric mean weight, over the root of each inner concept's degree
    text: str


def find_paths(graph: Snapshot, start: str, end: str, limit: int) -> list[ConceptPath]:
    """Best first. No two pass through the same concept, so each gives another reason."""
    if not isinstance(limit, int) or not 1 <= limit <= MAX_PATHS:
        raise InputError(f"Ask for 1 to {MAX_PATHS} paths, not {limit!r:.20}.")
    a, b = concept_of(graph, start), concept_of(graph, end)
    if a == b:
        raise InputError(f"{start} and {end} are the same concept. Give two different words.")
    scores = _scores(graph, _routes(graph, *sorted([a, b])))
    chosen: list[Route] = []
    for route in sorted(scores, key=lambda route: (-scores[route], route)):
        if len(chosen) < limit and all({*route[1:-1]}.isdisjoint(other) for other in chosen):
            chosen.append(route)

    concepts = {a, b}.union(*chosen)
    heaviest = _heaviest(_edges(graph, concepts, concepts))
    if direct := heaviest.get(frozenset([a, b])):
        scores[a, b] = _mean([direct.weight])
        chosen = sorted([(a, b), *chosen], key=lambda route: -scores[route])[:limit]

    def path(route: Route) -> ConceptPath:
        ordered = route if route[0] == a else route[::-1]
        edges = [fact(*heaviest[frozenset(step)]) for step in pairwise(ordered)]
        text = ", and ".join(edge["text"] for edge in edges)
        score = float(f"{scores[route]:.4g}")
        return ConceptPath(concepts=list(ordered), edges=edges, score=score, text=text)

    return list(map(path, chosen))


def no_path(start: str, end: str) -> str:
    return f"No path of up to three edges was found between {start} and {end}."


def _routes(graph: Snapshot, a: str, b: str) -> dict[Route, list[float]]:
    """The routes of two and three steps, each with its steps' weights."""
    bounds = {"limit": _BEAM, "min_weight": graph.min_weight}
    shared = graph.query("path_shared", start=a, finish=b, **bounds)
    routes: dict[Route, list[float]] = {(a, between, b): weights for between, *weights in shared}
    if len(shared) < _ENOUGH_SHARED:
        used = {a, b}.union(*routes)  # a longer way through a shared neighbour is only a detour
        near_a, near_b = (
            {n: w for n, w in graph.query("path_neighbours", word=end, **bounds) if n not in used}
            for end in (a, b)
        )
        bridges = _heaviest([*_edges(graph, near_a, near_b), *_edges(graph, near_b, near_a)])
        for x, _, y, weight in bridges.values():
            for first, second in (x, y), (y, x):
                if first in near_a and second in near_b:
                    routes[a, first, second, b] = [near_a[first], weight, near_b[second]]
    return routes


def _scores(graph: Snapshot, routes: Mapping[Route, list[float]]) -> dict[Route, float]:
    inner = sorted({concept for route in routes for concept in route[1:-1]})
    rows = graph.query("path_degrees", words=inner) if inner else []
    degree = {word: int(neighbours) for word, neighbours in rows}
    return {
        route: _mean(weights) / prod(degree[concept] for concept in route[1:-1]) ** 0.5
        for route, weights in routes.items()
    }


def _mean(weights: list[float]) -> float:
    return geometric_mean(max(weight, _LEAST_WEIGHT) for weight in weights)


def _edges(graph: Snapshot, heads: Iterable[str], tails: Iterable[str]) -> list[Edge]:
    ends = {"heads": sorted(heads), "tails": sorted(tails)}
    if not all(ends.values()):
        return []
    return [Edge(*row) for row in graph.query("path_edges", **ends, min_weight=graph.min_weight)]


def _heaviest(edges: list[Edge]) -> dict[frozenset[str], Edge]:
    """Of the edges between each two concepts. At equal weights, any says more than RelatedTo."""
    worst_first = sorted(edges, key=lambda e: (e.weight, e.relation != "RelatedTo", e))
    return {frozenset([edge.start, edge.end]): edge for edge in worst_first}
