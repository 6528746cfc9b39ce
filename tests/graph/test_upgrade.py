"""Graphs that version 0.1.0 wrote: see released/write.py."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from synapse import Pipeline

RELEASED = Path(__file__).with_name("released")
ANSWERS = json.loads((RELEASED / "answers.json").read_text())
FIELDS = "kept", "dropped", "unknown", "degree", "facts"
TYPES = "MATCH ()-[edge]->() WHERE edge.load > 9 RETURN edge.relation, type(edge), count(*)"

# Reads the graph, and dies at the given call of a function that the upgrade makes.
KILLED = """
import os, pkgutil, sys, synapse
from synapse_graph.neo4j import load
load._BATCH = 10
owner, name, calls = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], [int(sys.argv[3])]
original = getattr(owner, name)
def dying(*arguments, **named):
    calls[0] -= 1
    return original(*arguments, **named) if calls[0] else os._exit(9)
setattr(owner, name, dying)
synapse.Pipeline().denoise([["dog"]])
"""


@pytest.fixture
def released(graph_engine, home, request):
    if graph_engine == "embedded":
        with tarfile.open(RELEASED / "embedded.tar.xz") as archive:
            archive.extractall(home, filter="data")
    else:
        request.getfixturevalue("released_neo4j")


def assert_answers_as_released():
    def essentials(records):
        for record in records:
            facts = [{**fact, "text": None} for fact in record["facts"]]
            yield [(record | {"facts": facts})[field] for field in FIELDS]

    with Pipeline() as pipeline:
        for settings, expected in zip(ANSWERS["settings"], ANSWERS["records"], strict=True):
            records = pipeline.replace(protected=0, **settings).denoise(ANSWERS["keywords"])
            assert list(essentials(records)) == list(essentials(expected))


def assert_upgraded(own_query, cli):
    counts = own_query(TYPES)
    assert sum(count for *_, count in counts) == 39 + 24
    assert [name for name, kind, _ in counts if name != kind] == ["Concept", "it`s", "see.also"]
    said = cli("status").out
    assert not any(word in said for word in ("earlier version", "interrupted", "no checksums"))


def test_the_first_read_upgrades_it_whole(released, own_query, cli):
    before = json.loads(cli("status", "--json").out)["graph"]
    assert (before["state"], "earlier version" in before["message"]) == ("ready", True)
    assert "Upgrading" in cli("denoise", "dog").err
    assert not cli("denoise", "dog").err
    assert_answers_as_released()
    assert_upgraded(own_query, cli)
    for name, source in json.loads(cli("status", "--json").out)["graph"]["contents"].items():
        # A stopped run resumes only on the same fingerprints.
        assert source | {"relations": []} == before["contents"][name]


def test_an_ingest_upgrades_it_and_replaces_nothing_by_chance(released, own_query, cli):
    Path("conceptnet.csv").write_text("relation,start,end\nIsA,ant,bug")
    assert "Pass --name" in cli("ingest", "conceptnet.csv", status=1).err
    cli("ingest", "conceptnet.csv", "--name", "mine")
    assert own_query("MATCH ({name: 'dog'})-[:AtLocation]->(place) RETURN place.name") == [["park"]]
    cli("ingest", "--remove", "mine")
    assert_answers_as_released()
    assert_upgraded(own_query, cli)


def test_an_upgrade_that_is_killed_again_and_again_loses_nothing(
    released, graph_engine, own_query, cli, home
):
    module = "synapse_graph.embedded.graph"
    deaths = {
        "embedded": [
            ("synapse_graph.embedded.database", "write_in_subprocess", 1),
            (module, "replacing", 1),
            (f"{module}:EmbeddedGraph", "_remove_unused_files", 2),
        ],
        "neo4j": [("synapse_graph.neo4j.graph:Neo4jGraph", "write", n) for n in (8, 10, 14, 11)],
    }
    for death in deaths[graph_engine]:
        assert subprocess.run([sys.executable, "-c", KILLED, *map(str, death)]).returncode == 9
        assert "conceptnet: 39 edges" in cli("status").out
    if graph_engine == "neo4j":  # it was caught halfway
        assert {name == kind for name, kind, _ in own_query(TYPES)} == {True, False}
        assert "earlier version" in cli("status").out
        assert own_query("MATCH (s:SynapseSource) RETURN s.format")[-1] > [1]  # 0.1.0 refuses it
    else:
        cli("ingest", "--repair")
        assert len(list(home.glob("graph/data/*"))) == 6  # three files and their checksums
    assert_answers_as_released()
    assert_upgraded(own_query, cli)


def test_what_the_user_did_in_neo4j_outlasts_the_upgrade(released_neo4j, cli):
    cypher = released_neo4j
    cypher("MATCH ({name: 'moss'})-[e {relation: 'AtLocation'}]->() SET e.weight = 7, e.by = 'me'")
    cypher("MATCH ({name: 'cap'})-[edge {relation: 'PartOf'}]->() DELETE edge")
    assert "interrupted" in cli("status").out
    cli("denoise", "dog")
    assert cypher("MATCH ({name: 'moss'})-[e:AtLocation]->() RETURN e.weight, e.by") == [[7, "me"]]
    assert cypher("MATCH ({name: 'cap'})-[edge:PartOf]->() RETURN edge") == []
    own = "(:Person)-[:LIKES {load: 3}]->(dog)-[:ASSERTS {relation: 'IsA'}]->(mine)"
    assert cypher(f"MATCH {own} RETURN dog.age, mine.name") == [[7, "mine"]]
    assert cypher("MATCH (left_over {name: 'stale'}) RETURN left_over") == []
    indexes = "SHOW INDEXES YIELD * WHERE labelsOrTypes = ['Concept'] RETURN owningConstraint"
    assert cypher(indexes) == [["synapse_concept"]]


@pytest.mark.parametrize("graph_engine", ["embedded"], indirect=True)
def test_a_graph_that_cannot_be_written_is_read_as_it_stands(released, cli, home):
    (home / "graph/ingest.lock").unlink()
    (home / "graph/ingest.lock").mkdir()  # permissions would not stop root
    assert "read as it stands. Cannot write" in cli("denoise", "dog").err
    assert_answers_as_released()
