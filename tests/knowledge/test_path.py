import json
import random
from itertools import combinations, pairwise
from pathlib import Path

import networkx
import numpy as np
import polars as pl
import pytest
from pytest import approx

from synapse import InputError, Pipeline
from synapse_graph.store import EDGE_COLUMNS


@pytest.fixture
def holding(graph_engine):
    """Gives a pipeline whose graph is these edges."""
    with Pipeline() as pipeline:

        def load(edges, name="mine"):
            pipeline.graph.replace(name, pl.DataFrame(edges, EDGE_COLUMNS, orient="row"))
            return pipeline

        yield load


def test_a_hub_is_damped_though_its_edges_are_heavier(holding):
    pipeline = holding(
        [
            *[(word, "IsA", "thing", 3.0) for word in ["violin", "piano", *map(str, range(98))]],
            *[("violin", "AtLocation", "orchestra", 1.0), ("orchestra", "HasA", "piano", 1.0)],
            *[("violin", "RelatedTo", "orchestra", 1.0), ("violin", "RelatedTo", "piano", 0.5)],
        ]
    )
    best, hub = pipeline.path("Violins", "piano")
    assert best["text"] == "violin is found at orchestra, and orchestra has piano"
    assert (best["score"], hub["score"]) == (0.7071, 0.3)
    assert hub["concepts"] == ["violin", "thing", "piano"]
    lighter = pipeline.replace(min_weight=0.5).path("piano", "violin", limit=2)
    assert [p["concepts"][1] for p in lighter] == ["orchestra", "violin"]


def test_the_best_path_is_the_best_of_all_paths(holding):
    chance, words = random.Random(0), [f"w{number}" for number in range(14)]
    graph = networkx.Graph()
    for pair in chance.sample(list(combinations(words, 2)), 18):
        graph.add_edge(*pair, weight=1 + chance.random() * 4, ends=chance.sample(pair, 2))
    edges = [e for *_, e in graph.edges(data=True)]
    pipeline = holding([(e["ends"][0], "IsA", e["ends"][1], e["weight"]) for e in edges])
    holding([("w0", "KindOf", word, 9.0) for word in words[1:]], "wordnet")

    def score(route):
        product = np.prod([graph.edges[step]["weight"] for step in pairwise(route)])
        return product ** (1 / (len(route) - 1)) / np.prod([*map(graph.degree, route[1:-1])]) ** 0.5

    for a, b in chance.sample(list(combinations(graph, 2)), 25):
        found = pipeline.path(a, b, 20)
        shared, routes = {*graph[a]} & {*graph[b]}, networkx.all_simple_paths(graph, a, b, 3)
        best = sorted((r for r in routes if len(r) < 4 or shared.isdisjoint(r)), key=score)[-1:]
        assert [path["concepts"] for path in found[:1]] == best
        assert [p["score"] for p in found] == [approx(score(p["concepts"]), 1e-3) for p in found]
        inner = [concept for path in found for concept in path["concepts"][1:-1]]
        assert len(inner) == len(set(inner))


def test_the_command_and_the_route_agree(sample, cli):
    from starlette.testclient import TestClient

    from synapse.service import create_app

    assert cli("path", "moss", "mushrooms", "--picture", "why.svg").out.splitlines()[:3] == [
        "1. moss - forest - mushroom (score 0.87)",
        "   moss is found at forest (weight 1.5)",
        "   mushroom is found at forest (weight 2)",
    ]
    assert "AtLocation" in Path("why.svg").read_text()
    assert "No path" in cli("path", "moss", "piano").err
    assert "synapse path moss 'ice cream'" in cli("explain", "moss", "ice cream").out
    printed = list(map(json.loads, cli("path", "moss", "fungus", "--json").out.splitlines()))
    with TestClient(create_app(), base_url="http://localhost", client=("127.0.0.1", 1)) as client:
        assert client.get("/v1/path?start=moss&end=fungus").json() == printed
        assert len(client.get("/v1/path?start=moss&end=park").json()) == 1
        assert client.get("/v1/path?start=moss&end=park&min_weight=2").json() == []
        assert client.get("/v1/path?start=moss&end=xyzzy").status_code == 404
        assert client.get("/v1/path?start=moss").status_code == 422


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("dog", "xyzzy"), "xyzzy is not in the graph"),
        (("dog", "Dogs"), "same concept"),
        (("dog", " "), "Give a word"),
        (("dog", "park", 0), "1 to 20"),
    ],
)
def test_a_bad_question_is_named(sample, arguments, cause):
    with Pipeline() as pipeline, pytest.raises(InputError, match=cause):
        pipeline.path(*arguments)


def test_shared_neighbours_are_all_found_among_many_relations(holding):
    chance, relations = random.Random(0), ["IsA", "HasA", "PartOf", "RelatedTo", "Synonym"]
    graph = networkx.gnm_random_graph(300, 6000, seed=0)
    edges = []
    for a, b, edge in graph.edges(data=True):
        edge["weight"] = chance.choice([0.5, 1.0, 2.0])
        start, end = chance.sample([f"w{a}", f"w{b}"], 2)
        edges.append((start, chance.choice(relations), end, edge["weight"]))
    pipeline = holding(edges)
    for a, b in pairwise(range(30)):
        heavy = ({n for n in graph[end] if graph[end][n]["weight"] >= 1} for end in (a, b))
        found = [path["concepts"] for path in pipeline.path(f"w{a}", f"w{b}", 20)]
        between = {route[1] for route in found if len(route) == 3}
        assert between == {f"w{n}" for n in set.intersection(*heavy)}
