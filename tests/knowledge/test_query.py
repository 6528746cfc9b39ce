import csv
import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import ladybug
import numpy as np
import pytest

from support import wait_until
from synapse import InputError, Pipeline, StoreError
from synapse_graph.embedded.database import open_database

PLACES = (
    "MATCH (:Concept {name: $word})-[e:AtLocation]->(b) WHERE e.weight >= $least "
    "RETURN b.name AS place, e.weight AS weight ORDER BY place;"
)
ENDLESS = (
    "UNWIND range(1, 99999) AS a UNWIND range(1, 99999) AS b WITH a, b WHERE (a + b) % 2 = 2 "
    "RETURN count(*) AS endless"
)


@pytest.fixture
def pipeline(sample):
    with Pipeline() as opened:
        yield opened


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_table_json_and_csv(graph_engine, sample, cli):
    asked = "query", PLACES, "-p", "word=leaf", "-p", "$least=1"
    assert cli(*asked).out == "place   weight\nforest  1.0\nground  1.0\n"
    assert json.loads(cli(*asked, "--json").out.split("\n")[1]) == {"place": "ground", "weight": 1}
    assert cli(*asked, "-p", "least=9", "--csv").out == "\ufeffplace,weight\n"
    odd = "RETURN $a AS `=a`, $b AS b, -1 AS c, [1, 2] AS d"
    out = cli("query", odd, "-p", "a==1+1", "-p", 'b=x,"y"\n\x1b[2J', "--csv").out
    assert list(csv.reader(io.StringIO(out.removeprefix("\ufeff")))) == [
        ["'=a", "b", "c", "d"],
        ["'=1+1", 'x,"y"\n\\u001b[2J', "-1", "[1,2]"],
    ]


def test_both_engines_give_the_same_values(graph_engine, pipeline):
    (row,) = pipeline.query(
        "// A comment\nMATCH p = (a:Concept {name: $word})-[steps*2..2]->(:Concept {name: 'park'}) "
        "UNWIND $numbers AS n RETURN a, steps, p, sum(n) AS total",
        {"word": "puppy"},
        numbers=np.arange(4),
    )
    assert (row["a"], row["total"], type(row["total"])) == ({"name": "puppy"}, 6, int)
    assert [node["name"] for node in row["p"]["nodes"]] == ["puppy", "dog", "park"]
    assert [edge["relation"] for edge in row["steps"]] == ["RelatedTo", "AtLocation"]
    assert row["p"]["edges"] == row["steps"]


def test_a_query_that_writes_or_is_wrong_is_refused(graph_engine, pipeline):
    causes = {
        "MATCH (c:Concept) DETACH DELETE c": "only read",
        "MATCH ()-[e:IsA]->() SET e.weight = 9.0 RETURN e": "only read",
        "RETURN 1; MATCH (c:Concept) DETACH DELETE c": "one statement",
        "MATCH (c RETURN c": "Invalid input",
        "RETURN $missing": "missing",
        "RETURN 1 AS a, 2 AS a": "same name",
        " ": "Give a query",
    }
    for cypher, cause in causes.items():
        with pytest.raises(InputError, match=cause) as refusal:
            list(pipeline.query(cypher))
        assert "\n" not in str(refusal.value)
    total = "MATCH ()-[e:IsA]->() RETURN sum(e.weight) AS total"
    assert list(pipeline.query(total)) == [{"total": 6.0}]


def test_the_embedded_engines_own_statements_are_refused(pipeline, tmp_path):
    assert list(pipeline.query("EXPLAIN RETURN 1"))
    before = files_in(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as repository:
        for statement in [
            "CHECKPOINT",  # would leave the database unreadable
            "/* MATCH */ copy (RETURN 1) TO 'out.csv'",
            "PROFILE COPY (RETURN 1) TO 'out.csv'",
            "EXPORT DATABASE 'exported'",
            "ATTACH 'other.lbug' AS other (dbtype lbug)",
            f"INSTALL json FROM 'http://127.0.0.1:{repository.getsockname()[1]}/'",
        ]:
            with pytest.raises(InputError, match="only read"):
                pipeline.query(statement)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("edges", ["[first]->()-[]", "[first:PartOf]->()-[:AtLocation]"])
def test_a_plan_that_gives_wrong_rows_is_refused_with_the_way_round(pipeline, edges):
    two_steps = (
        f"MATCH (:Concept {{name: 'leaf'}})-{edges}->(end_) %s WHERE first.weight >= $least "
        "RETURN end_.name AS name"
    )
    with pytest.raises(InputError, match=r"wrong rows.*WITH \* WHERE"):
        pipeline.query(two_steps % "", least=2)
    assert list(pipeline.query(two_steps % "WITH *", least=2)) == [{"name": "forest"}]


def test_the_embedded_graph_has_no_empty_table(pipeline):
    """With one, the engine loses rows of (a)--(b)--(c), though only at full size."""
    [file] = Path().glob("home/graph/data/*.lbug")
    connection = ladybug.Connection(open_database(file, read_only=True))
    tables = connection.execute("CALL show_tables() WHERE type = 'REL' RETURN name").get_all()
    used = pipeline.query("MATCH ()-[edge]->() RETURN DISTINCT type(edge) AS name")
    assert {name for (name,) in tables} == {row["name"] for row in used}


def test_a_crash_of_the_engine_spares_the_caller(pipeline, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[0]
    )
    rows = pipeline.query("UNWIND range(1, 200000) AS n RETURN n")
    assert next(rows) == {"n": 1}
    started[0].send_signal(signal.SIGSEGV)
    with pytest.raises(StoreError, match="crashed"):
        list(rows)


def test_rows_come_before_the_query_ends_and_closing_ends_it(empty_neo4j, pipeline):
    with pipeline.query(
        "UNWIND range(1, 999999) AS a UNWIND range(1, 999999) AS b RETURN b"
    ) as rows:
        assert next(rows) == {"b": 1}
    wait_until(lambda: len(empty_neo4j("SHOW TRANSACTIONS")) == 1)


@pytest.mark.skipif(sys.platform != "linux", reason="Finds the engine's process in /proc.")
def test_ctrl_c_ends_the_query(graph_engine, sample, request):
    command = [sys.executable, "-m", "synapse", "query", ENDLESS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        if graph_engine == "neo4j":
            cypher = request.getfixturevalue("empty_neo4j")

            def is_running():
                return [ENDLESS] in cypher("SHOW TRANSACTIONS YIELD currentQuery")

            wait_until(is_running)
        else:
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            wait_until(children.read_text)
            engine = Path("/proc", children.read_text().strip())
            is_running = engine.exists
            wait_until(lambda: ".lbug" in str([fd.resolve() for fd in engine.glob("fd/*")]))
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode
    wait_until(lambda: not is_running())
