import random
import socket
import subprocess
import sys
import time

import polars as pl
import pytest

from synapse import Pipeline
from synapse_graph.store import EDGE_COLUMNS

OLD = pl.DataFrame([("dog", "IsA", "pet", 1.0)], EDGE_COLUMNS, orient="row")
NEW = pl.DataFrame([("dog", "IsA", "animal", 1.0)], EDGE_COLUMNS, orient="row")

# Ingests a graph whose first and last edges a reader can probe, again and again.
ENDLESS_INGEST = """
import polars as pl, synapse
starts = ["first", *(f"w{i}" for i in range(20_000)), "last"]
edges = pl.DataFrame({"start": starts, "relation": "IsA", "end": "dog", "weight": 1.0})
graph = synapse.Pipeline().graph
print(flush=True)
for _ in range(50):
    graph.replace("conceptnet", edges)
"""


def neighbours_of_dog(pipeline):
    (record,) = pipeline.denoise([["dog", "pet", "animal", "first", "last"]])
    return {word for word, degree in record["degree"].items() if degree} - {"dog"}


def test_a_killed_ingest_leaves_a_whole_graph(graph_engine, home, request):
    rng = random.Random(0)
    with Pipeline() as pipeline:
        for _ in range(4):
            pipeline.graph.replace("conceptnet", OLD)
            with subprocess.Popen([sys.executable, "-c", ENDLESS_INGEST], stdout=-1) as ingest:
                assert ingest.stdout.readline()
                time.sleep(rng.uniform(0, 1.5))
                ingest.kill()
            assert neighbours_of_dog(pipeline) in ({"pet"}, {"first", "last"})
        pipeline.graph.replace("conceptnet", NEW)
        assert neighbours_of_dog(pipeline) == {"animal"}
    if graph_engine == "neo4j":
        cypher = request.getfixturevalue("empty_neo4j")
        assert cypher("RETURN COUNT { (:Concept) }, COUNT { ()-->() }") == [[2, 1]]
    else:
        assert len(list((home / "graph/data").iterdir())) == 4  # two files and their checksums


def test_what_the_user_put_in_neo4j_survives(empty_neo4j):
    empty_neo4j("CREATE (:Concept {name: 'dog', mine: 1})-[:ASSERTS]->(:Concept {name: 'bone'})")
    empty_neo4j("CREATE (:Concept {name: 'lonely'}), (:Person {name: 'pet'})")
    with Pipeline() as pipeline:
        pipeline.graph.replace("conceptnet", OLD)
        empty_neo4j("MATCH (p:Person), (c:Concept {name: 'pet'}) CREATE (p)-[:LIKES]->(c)")
        pipeline.graph.replace("conceptnet", NEW)
        assert neighbours_of_dog(pipeline) == {"animal"}
    edges = empty_neo4j("MATCH (a)-[r]->(b) RETURN a.name, type(r), b.name ORDER BY b.name")
    assert edges == [
        ["dog", "IsA", "animal"],
        ["dog", "ASSERTS", "bone"],
        ["pet", "LIKES", "pet"],
    ]
    assert empty_neo4j("MATCH (c:Concept {name: 'dog'}) RETURN c.mine") == [[1]]
    assert empty_neo4j("MATCH (c:Concept {name: 'lonely'}) RETURN count(c)") == [[1]]


def test_a_wrong_password_is_named_and_not_shown(empty_neo4j, monkeypatch, cli):
    monkeypatch.setenv("SYNAPSE_NEO4J_PASSWORD", "not-the-password")
    error = cli("denoise", "dog", status=1).err
    assert "SYNAPSE_NEO4J_PASSWORD" in error
    assert "not-the-password" not in error
    assert error.count("\n") == 1


@pytest.mark.slow
@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_a_server_that_is_down_is_an_error_even_with_an_embedded_graph(
    sample, cli, monkeypatch, listening
):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        monkeypatch.setenv("SYNAPSE_NEO4J_TIMEOUT", "1")
        monkeypatch.setenv("SYNAPSE_NEO4J_URI", f"bolt://127.0.0.1:{port.getsockname()[1]}")
        assert "Cannot reach Neo4j at bolt://127.0.0.1" in cli("denoise", "dog", status=1).err


def test_a_damaged_embedded_graph_is_named_and_an_ingest_repairs_it(sample, home, cli):
    next((home / "graph/data").glob("*.lbug")).write_bytes(b"damaged")
    assert "synapse ingest" in cli("denoise", "dog", status=1).err
    assert "is damaged" in cli("status", status=1).out
    cli("ingest", sample.EDGES)
    assert "linked" in cli("denoise", "dog", "park").out
