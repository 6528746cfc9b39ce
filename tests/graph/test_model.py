"""The graph as a user's own Cypher meets it, on both engines."""

import polars as pl
import pytest

from synapse import Pipeline
from synapse_graph.store import EDGE_COLUMNS, WORDNET

TYPED = ["dbpedia/genre", "has part", "it's", "猫", "MATCH", "type", "a;b", "$file", "x from y"]
SHARED = [
    *("Concept", "concept", "ASSERTS", "asserts", "see.also", "", "a\0b", "a\nb", "x" * 20_000),
    *("a`]->() DETACH DELETE a //", "a\\u0060b", "a\\"),
]
EDGES = "MATCH (:Concept {name: 'dog'})-[edge]->() RETURN edge.relation, type(edge)"


def frame(edges):
    return pl.DataFrame(edges, EDGE_COLUMNS, orient="row")


def relations_of_facts(pipeline, relations):
    chosen = pipeline.replace(fact_relations=relations, max_facts=100)
    return sorted(fact["relation"] for fact in chosen.denoise([["dog", "cat"]])[0]["facts"])


@pytest.fixture
def pipeline(graph_engine):
    with Pipeline() as opened:
        yield opened


def test_a_relation_is_a_relationship_type(own_query, sample):
    places = "MATCH (:Concept {name: 'dog'})-[:AtLocation]->(place) RETURN place.name"
    assert own_query(places) == [["park"]]
    parts = "MATCH (:Concept {name: 'piano'})<-[r:PartOf]-(part) RETURN part.name, type(r)"
    assert own_query(parts) == [["key", "PartOf"]]


def test_any_name_of_a_relation_stays_text(pipeline, own_query):
    edges = [("dog", relation, "cat", 1.0) for relation in TYPED + SHARED]
    pipeline.graph.replace("odd", frame(edges))
    assert sorted(pipeline.read_graph(lambda graph: graph.subgraph(["dog", "cat"]))) == sorted(
        edges
    )
    types = [[name, name] for name in TYPED] + [[name, "ASSERTS"] for name in SHARED]
    assert own_query(EDGES) == sorted(types)
    for name in TYPED:
        assert own_query(f"MATCH ()-[edge:`{name}`]->() RETURN edge.relation") == [[name]]
    assert relations_of_facts(pipeline, ["see.also", "it's"]) == ["it's", "see.also"]


def test_relations_that_differ_only_in_case_keep_their_names(pipeline, own_query):
    pipeline.graph.replace("a", frame([("dog", "elicits", "cat", 1.0)]))
    pipeline.graph.replace("b", frame([("dog", "Elicits", "cat", 1.0)]))
    assert relations_of_facts(pipeline, ["elicits"]) == ["Elicits", "elicits"]
    for name in "elicits", "Elicits":
        assert [name] in own_query(f"MATCH ()-[edge:{name}]->() RETURN edge.relation")


def test_of_very_many_relations_the_standard_and_the_commonest_get_types(
    pipeline, own_query, monkeypatch
):
    monkeypatch.setattr("synapse_graph.relations.MAX_TYPES", 9)
    rare = [("dog", f"r{number}", "cat", 1.0) for number in range(1000)]
    usual = [("dog", "UsedFor", "cat", 1.0), ("dog", "zz", "cat", 1.0), ("dog", "zz", "pet", 1.0)]
    pipeline.graph.replace("many", frame(rare + usual))
    types = {name for (name,) in own_query("MATCH ()-[edge]->() RETURN DISTINCT type(edge)")}
    assert (len(types), {"UsedFor", "zz", "ASSERTS"} <= types) == (10, True)
    assert relations_of_facts(pipeline, ["r999", "UsedFor"]) == ["UsedFor", "r999"]


def test_a_source_that_is_read_on_request_is_walked_by_type_and_in_no_equation(pipeline, own_query):
    pipeline.graph.replace("conceptnet", frame([("goose", "IsA", "animal", 1.0)]))
    names = ["goose", "goose.n.01", "waterfowl.n.01", "bird.n.01"]
    relations = ["HasSense", "KindOf", "KindOf"]
    pipeline.graph.replace(WORDNET, frame(list(zip(names, relations, names[1:], [1.0] * 3))))  # noqa: B905
    walk = (
        "MATCH (:Concept {name: 'goose'})-[:HasSense]->()-[:KindOf*1..9]->(kind) RETURN kind.name"
    )
    assert own_query(walk) == [["bird.n.01"], ["waterfowl.n.01"]]
    (record,) = pipeline.denoise([names])
    assert (record["unknown"], set(record["degree"].values())) == (names[1:], {0})


def test_the_users_files_in_the_graphs_folder_stay(sample, cli, home):
    data = home / "graph/data"
    (database,) = data.glob("*.lbug")
    names = ["notes.txt", "2024.parquet", "mine.lbug", f"{database.name}.bak", "tmp_old/a.csv"]
    for name in [*names, "0123456789ab.lbug", ".building-a1b2/0.parquet"]:  # a killed ingest's too
        (data / name).parent.mkdir(exist_ok=True)
        (data / name).write_text("mine")
    cli("ingest", sample.EDGES)
    cli("ingest", "--remove", "edges")
    left = {path.relative_to(data).as_posix() for path in data.rglob("*") if path.is_file()}
    assert left == set(names)
