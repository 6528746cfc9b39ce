"""What holds on Neo4j alone: hand edits, the constraint, transactions and interrupted ingests."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import neo4j
import polars as pl
import pytest

from synapse import Pipeline, StoreError
from synapse.service.concepts import concept_page
from synapse.service.schemas import EdgeFilter
from synapse_graph.neo4j import graph as neo4j_graph
from synapse_graph.store import EDGE_COLUMNS

OLD = pl.DataFrame([("dog", "IsA", "pet", 1.0)], EDGE_COLUMNS, orient="row")
NEW = pl.DataFrame([("dog", "IsA", "animal", 1.0)], EDGE_COLUMNS, orient="row")
KINDS = "MATCH (:Concept {name: 'dog'})-[:IsA]->(kind) RETURN kind.name ORDER BY kind.name"
CONSTRAINED = "SHOW CONSTRAINTS YIELD labelsOrTypes WHERE labelsOrTypes = ['Concept']"

# Ingests a new edge, and stops for good before the given statement.
STUCK = """
import sys, polars as pl, synapse
graph = synapse.Pipeline().graph
write = graph.write
def stuck(*queries, **parameters):
    if queries[-1] == sys.argv[1]:
        print(flush=True), sys.stdin.read()
    return write(*queries, **parameters)
graph.write = stuck
edge = {"start": "dog", "relation": "IsA", "end": "animal", "weight": 1.0}
graph.replace("conceptnet", pl.DataFrame(edge))
"""


@pytest.fixture
def pipeline(empty_neo4j):
    with Pipeline() as opened:
        opened.graph.replace("conceptnet", OLD)
        yield opened


def before_commit(pipeline, action):
    """Do `action` once the next ingest has written its edges, but before it takes effect."""
    write, actions = pipeline.graph.write, [action]

    def interrupted(*queries, **parameters):
        if "neo4j/commit" in queries and actions:
            actions.pop()()
        return write(*queries, **parameters)

    pipeline.graph.write = interrupted


def linked(pipeline):
    (record,) = pipeline.denoise([["dog", "pet", "animal"]])
    return [word for word, degree in record["degree"].items() if degree and word != "dog"]


def test_a_hand_edit_shows_at_once_in_a_long_lived_process(pipeline, empty_neo4j):
    assert all(linked(pipeline) == ["pet"] for _ in range(150))
    empty_neo4j("MATCH ()-[edge:IsA]->() SET edge.weight = 0.5")
    assert linked(pipeline) == []
    assert pipeline.denoise([["dog", "pet"]])[0]["unknown"] == []
    empty_neo4j("MATCH ()-[edge:IsA]->() DELETE edge")
    assert pipeline.denoise([["dog", "pet"]])[0]["unknown"] == ["dog", "pet"]


def test_reads_are_read_transactions(pipeline):
    with pytest.raises(StoreError, match="Writing in read access mode not allowed"):
        pipeline.graph.run("neo4j/lock")


def test_the_default_database_is_the_home_database(pipeline, monkeypatch):
    asked, session = [], neo4j.Driver.session
    monkeypatch.setattr(
        neo4j.Driver, "session", lambda self, **how: asked.append(how) or session(self, **how)
    )
    assert linked(pipeline) == ["pet"]
    assert {how["database"] for how in asked} == {None}
    with pytest.raises(StoreError, match="elsewhere"):
        linked(pipeline.replace(neo4j_database="elsewhere"))


def test_no_statement_is_deprecated(released_neo4j, monkeypatch):
    ran, notified = set(), []
    connect, consume, text = neo4j.GraphDatabase.driver, neo4j.Session.run, neo4j_graph.query_text

    def run(session, *arguments):
        records = list(result := consume(session, *arguments))
        notified.extend(result.consume().gql_status_objects)
        return records

    loud = {"notifications_min_severity": "INFORMATION"}
    monkeypatch.setattr(
        neo4j.GraphDatabase, "driver", lambda uri, **how: connect(uri, **how | loud)
    )
    monkeypatch.setattr(neo4j.Session, "run", run)
    monkeypatch.setattr(neo4j_graph, "query_text", lambda name: ran.add(name) or text(name))
    with Pipeline() as pipeline:
        pipeline.graph.replace("mine", NEW)
        pipeline.denoise([["dog", "park"]])
        pipeline.read_graph(lambda graph: concept_page(graph, "dog", EdgeFilter()))
        for folder, prefix in (
            (files("synapse_cypher"), ""),
            (files("synapse_cypher") / "neo4j", "neo4j/"),
        ):
            names = {prefix + file.stem for file in folder.glob("*.cypher")}
            for name in names - ran:
                with pipeline.graph._session(neo4j.WRITE_ACCESS) as session:
                    session.run(f"EXPLAIN {text(name)}")

        def deprecations():
            kind = neo4j.NotificationClassification.DEPRECATION
            return [note.status_description for note in notified if note.classification == kind]

        assert deprecations() == []
        with pipeline.graph._session(neo4j.READ_ACCESS) as session:
            session.run("MATCH (n) RETURN id(n)")
        assert len(deprecations()) == 1  # so they would have been seen
    monkeypatch.undo()


def test_concept_names_are_unique(pipeline, empty_neo4j):
    with pytest.raises(neo4j.exceptions.ConstraintError):
        empty_neo4j("CREATE (:Concept {name: 'dog'})")


def test_duplicates_of_the_users_are_named_and_kept(no_schema, cli, sample):
    cli("ingest", "--remove", "edges")
    no_schema("DROP CONSTRAINT synapse_concept")
    no_schema("CREATE (:Concept {name: 'dog', n: 1}), (:Concept {name: 'dog', n: 2}), (:Concept)")
    for _ in range(2):
        said = cli("ingest", sample.EDGES).err
        assert (
            "no uniqueness constraint. Several :Concept nodes share a name (1 in all): ['dog']"
            in said
        )
        assert no_schema("MATCH (c:Concept {name: 'dog'}) RETURN c.n ORDER BY c.n") == [[1], [2]]
        assert cli("denoise", "dog", "park").out.count("dog is found at park") == 1
    assert no_schema("SHOW INDEXES YIELD name WHERE name = 'concept_name'")

    no_schema("MATCH (c:Concept {n: 2}) SET c.name = 'hound'")
    assert "constraint" not in cli("ingest", sample.EDGES).err
    assert no_schema(CONSTRAINED)


def test_an_index_of_the_users_is_kept(no_schema):
    no_schema("CREATE INDEX mine FOR (c:Concept) ON (c.name)")
    with Pipeline() as pipeline:
        pipeline.graph.replace("conceptnet", OLD)
        assert linked(pipeline) == ["pet"]
    assert no_schema("SHOW INDEXES YIELD * WHERE labelsOrTypes = ['Concept'] RETURN name") == [
        ["mine"]
    ]


def test_ctrl_c_leaves_nothing_of_an_ingest(pipeline, empty_neo4j):
    def ctrl_c():
        assert empty_neo4j(KINDS) == [["animal"], ["pet"]]
        raise KeyboardInterrupt

    before_commit(pipeline, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        pipeline.graph.replace("conceptnet", NEW)
    assert empty_neo4j(KINDS) == [["pet"]]
    assert empty_neo4j("RETURN COUNT { (:Concept) }") == [[2]]
    assert pipeline.graph.unfinished() == []


@pytest.mark.parametrize(("before", "kind"), [("commit", "pet"), ("delete_edges", "animal")])
def test_status_names_a_killed_ingest_and_the_next_command_clears_it(
    pipeline, empty_neo4j, cli, before, kind
):
    command = [sys.executable, "-c", STUCK, f"neo4j/{before}"]
    with subprocess.Popen(command, stdin=-1, stdout=-1) as ingest:
        assert ingest.stdout.readline()
        assert "An ingest is running" in cli("status").out
        assert "linked" in cli("denoise", "dog", kind).out  # and leaves it alone
        assert empty_neo4j(KINDS) == [["animal"], ["pet"]]
        ingest.kill()
    while "An ingest is running" in (said := cli("status").out):
        pass  # until the server sees the connection close
    assert "An ingest was interrupted" in said
    assert "linked" in cli("denoise", "dog", kind).out
    assert empty_neo4j(KINDS) == [[kind]]
    assert empty_neo4j("RETURN COUNT { (:Concept) }") == [[2]]
    assert "ingest" not in cli("status").out


def test_a_second_ingest_waits_for_the_first(pipeline, empty_neo4j, monkeypatch):
    waiting, later = threading.Event(), []
    monkeypatch.setattr(neo4j_graph, "say", lambda _: waiting.set())
    with Pipeline() as other, ThreadPoolExecutor(1) as pool:

        def start_another():
            later.append(pool.submit(other.graph.replace, "more", OLD))
            assert waiting.wait(120)

        before_commit(pipeline, start_another)
        pipeline.graph.replace("conceptnet", NEW)
        later[0].result()
    assert empty_neo4j(KINDS) == [["animal"], ["pet"]]


def test_an_ingest_that_lost_its_lock_and_was_overtaken_says_so(pipeline, empty_neo4j):
    def overtake():
        [[lock]] = empty_neo4j(
            "SHOW TRANSACTIONS YIELD * WHERE metaData.synapse = 'ingest' RETURN transactionId"
        )
        empty_neo4j("TERMINATE TRANSACTION $lock", lock=lock)
        with Pipeline() as other:
            other.graph.replace("conceptnet", OLD)

    before_commit(pipeline, overtake)
    with pytest.raises(StoreError, match="Another ingest"):
        pipeline.graph.replace("conceptnet", NEW)
    assert (linked(pipeline), empty_neo4j(KINDS)) == (["pet"], [["pet"]])


def test_a_server_that_stops_during_an_ingest_keeps_the_old_graph(
    pipeline, empty_neo4j, neo4j_server
):
    before_commit(pipeline, neo4j_server.stop)
    try:
        with pytest.raises(StoreError, match="Neo4j at bolt://"):
            pipeline.graph.replace("conceptnet", NEW)
    finally:
        neo4j_server.start()
    assert linked(pipeline) == ["pet"]


@pytest.mark.parametrize("scheme", ["bolt+s", "neo4j+s"])
def test_a_tls_failure_is_named(pipeline, neo4j_server, monkeypatch, cli, scheme):
    monkeypatch.setenv("SYNAPSE_NEO4J_URI", neo4j_server.uri.replace("bolt", scheme))
    error = cli("denoise", "dog", status=1).err
    assert ("over TLS" in error, "synapse neo4j" in error, error.count("\n")) == (True, False, 1)
