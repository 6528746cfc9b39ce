"""One suite for both engines."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from synapse import Pipeline, StoreError
from synapse_graph.store import EDGE_COLUMNS

VISUAL = ["AtLocation", "UsedFor", "HasProperty", "CapableOf", "PartOf"]
# Names that would break a query that quoted them, or that an engine might read as another type.
NAMES = [
    "dog",
    "cat",
    "café",
    "猫",
    "u.s.a.",
    "007",
    "null",
    "o'clock",
    '"}',
    "$words",
    "{}",
    "a\\",
]


def frame(edges):
    return pl.DataFrame(edges, EDGE_COLUMNS, orient="row")


@pytest.fixture
def pipeline(graph_engine):
    with Pipeline() as opened:
        yield opened


def equations(edges, words, protected, min_weight, max_facts):
    """Equations 2-4 in plain Python."""
    words = list(dict.fromkeys(words))
    induced = [e for e in edges if e[0] in words and e[2] in words and e[3] >= min_weight]
    degree = {
        word: len({end for e in induced if word in (e[0], e[2]) for end in (e[0], e[2])} - {word})
        for word in words
    }
    kept = [word for rank, word in enumerate(words) if degree[word] or rank < protected]
    facts = sorted(
        (e for e in induced if e[1] in VISUAL),
        key=lambda e: (-e[3], words.index(e[0]), words.index(e[2]), e[1]),
    )
    return {
        "kept": kept,
        "dropped": [word for word in words if word not in kept],
        "unknown": [word for word in words if not any(word in (e[0], e[2]) for e in edges)],
        "degree": degree,
        "facts": facts[:max_facts],
        "subgraph": sorted(induced),
    }


def answers(pipeline, keyword_lists):
    for words, record in zip(keyword_lists, pipeline.denoise(keyword_lists), strict=True):
        names = list(record["degree"])
        yield {
            **{field: record[field] for field in ("kept", "dropped", "unknown", "degree")},
            "facts": [tuple(fact[column] for column in EDGE_COLUMNS) for fact in record["facts"]],
            "subgraph": sorted(pipeline.read_graph(lambda g, names=names: g.subgraph(names))),
        }
        assert set(names) == set(words)


names = st.sampled_from(NAMES)
triples = st.tuples(names, st.sampled_from([*VISUAL, "RelatedTo", "IsA"]), names)
graphs = st.dictionaries(
    triples.filter(lambda triple: triple[0] != triple[2]),
    st.sampled_from([0.25, 1.0, 1.0, 2.0, 3.5]),
    min_size=1,
    max_size=60,
).map(lambda weights: [(*triple, weight) for triple, weight in weights.items()])
trials = st.lists(st.lists(names, min_size=1, max_size=15), min_size=1, max_size=5)


@pytest.mark.slow
@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(graphs, trials, st.integers(0, 6), st.sampled_from([0, 1, 1.5]), st.integers(0, 8))
def test_engine_agrees_with_the_equations(pipeline, edges, lists, m, min_weight, max_facts):
    pipeline.graph.replace("conceptnet", frame(edges))
    chosen = pipeline.replace(
        method="paper", protected=m, min_weight=min_weight, max_facts=max_facts
    )
    expected = [equations(edges, words, m, min_weight, max_facts) for words in lists]
    assert list(answers(chosen, lists)) == expected


def ring(step, size=40):
    return [(f"w{i}", VISUAL[i % 5], f"w{(i + step) % size}", 0.5 + i % 3) for i in range(size)]


def test_an_open_pipeline_is_right_for_old_words_new_words_and_a_new_ingest(pipeline, monkeypatch):
    monkeypatch.setattr("synapse_graph.embedded.slices._MIN_MISSES", 4)
    pipeline = pipeline.replace(method="paper")
    lists = [[f"w{(start + 2 * i) % 40}" for i in range(9)] for start in range(12)]
    for edges in ring(2), ring(4):
        pipeline.graph.replace("conceptnet", frame(edges))
        for words in lists * 2:
            assert list(answers(pipeline, [words])) == [equations(edges, words, 5, 1, 5)]


def test_a_batch_that_takes_several_queries_keeps_its_order(pipeline, monkeypatch):
    monkeypatch.setattr("synapse_graph.reader._WORDS_PER_QUERY", 10)
    pipeline.graph.replace("conceptnet", frame(ring(1)))
    lists = [[f"w{start + i}" for i in range(start % 9 + 1)] for start in range(30)]
    expected = [equations(ring(1), words, 5, 1, 5) for words in lists]
    assert list(answers(pipeline.replace(method="paper"), lists)) == expected


@pytest.mark.slow
def test_readers_see_the_old_graph_or_the_new_during_ingests(pipeline):
    words = [f"w{i}" for i in range(12)]
    whole = [equations(ring(step), words, 5, 1, 5)["degree"] for step in (1, 3)]
    pipeline.graph.replace("conceptnet", frame(ring(1)))
    with Pipeline() as writer, ThreadPoolExecutor(1) as pool:
        swap = writer.graph.replace
        ingests = [pool.submit(swap, "conceptnet", frame(ring(step))) for step in (3, 1, 3)]
        while not ingests[-1].done():
            assert pipeline.denoise([words])[0]["degree"] in whole
        assert all(ingest.result().edges == 40 for ingest in ingests)
    assert pipeline.denoise([words])[0]["degree"] == whole[1]


def test_ingesting_again_gives_the_same_graph(pipeline):
    first = pipeline.graph.replace("conceptnet", frame(ring(1)))
    second = pipeline.graph.replace("conceptnet", frame(ring(1)[::-1]))
    assert first[1:4] == second[1:4] == (40, 40, first.fingerprint)
    assert pipeline.graph.sources() == {"conceptnet": second}
    assert pipeline.graph.replace("conceptnet", frame(ring(2))).fingerprint != first.fingerprint


def test_sources_do_not_disturb_each_other(pipeline):
    pipeline.graph.replace("conceptnet", frame([("dog", "IsA", "pet", 1.0)]))
    with pytest.raises(StoreError, match="ingest --captions"):
        pipeline.replace(consensus_edges=True).denoise([["dog"]])
    pipeline.graph.replace("consensus", frame([("dogs", "CoOccursWith", "grass", 0.3)]))
    pipeline.graph.replace("conceptnet", frame([("dog", "IsA", "animal", 1.0)]))

    (alone,) = pipeline.denoise([["dogs", "grass", "animal", "pet"]])
    assert alone["degree"] == {"dogs": 1, "grass": 0, "animal": 1, "pet": 0}
    assert alone["unknown"] == ["grass", "pet"]
    (joined,) = pipeline.replace(consensus_edges=True).denoise([["grass", "dogs"]])
    assert joined["degree"] == {"grass": 1, "dogs": 1}


def test_denoising_before_any_ingest_names_the_command(pipeline):
    with pytest.raises(StoreError, match="Run `synapse ingest`"):
        pipeline.denoise([["dog"]])


def test_a_newer_format_is_refused_by_name(pipeline, graph_engine, home, request):
    pipeline.graph.replace("conceptnet", frame(ring(1)))
    if graph_engine == "neo4j":
        request.getfixturevalue("empty_neo4j")("MATCH (s:SynapseSource) SET s.format = 99")
    else:
        manifest = home / "graph/manifest.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(StoreError, match="format version 99"):
        pipeline.denoise([["w1"]])
    with pytest.raises(StoreError, match="format version 99"):
        pipeline.graph.replace("conceptnet", frame(ring(2)))


@pytest.mark.parametrize("query", ["known", "subgraph", "degree", "facts"])
def test_each_query_runs_in_neo4j_with_the_parameters_in_its_header(empty_neo4j, sample, query):
    text = (files("synapse_cypher") / f"{query}.cypher").read_text(encoding="utf-8")
    parameters = {
        name: empty_neo4j(f"RETURN {expression}")[0][0]
        for name, expression in re.findall(r"// :param (\w+) => (.*);", text)
    }
    assert any("leaf" in row for row in empty_neo4j(text, **parameters))
