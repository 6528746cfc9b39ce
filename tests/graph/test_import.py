import subprocess
import sys

import neo4j
import pytest

from support import unavailable
from synapse import Pipeline
from synapse_graph.neo4j.local import free_port, missing_tool

WORDS = ["dog", "café", '5"_nail', "a,b", "a\\", "007", "猫"]
EDGES = "relation\tstart\tend\tweight\nAtLocation\tdog\tcafé\t2.5\n" + "".join(
    f"PartOf\t{word}\tdog\t1\n" for word in WORDS[2:]
)


def described(pipeline):
    return {name: source[1:] for name, source in pipeline.graph.sources().items()}


def loads(pipeline):
    return [source.load for source in pipeline.graph.sources().values()]


def test_the_offline_import_equals_an_ingest_and_overwrites_nothing(
    heavy, cli, tmp_path, monkeypatch
):
    if reason := missing_tool():
        unavailable(reason)
    (tmp_path / "edges.tsv").write_text(EDGES, encoding="utf-8")
    (tmp_path / "a;b.csv").write_text(
        'relation,start,end,weight\nat location,dog,café,3\na;b,c,d,1\n"a\n,""b",c,d,1\na.b,c,d,1'
    )
    files = "edges.tsv", "a;b.csv"
    cli("ingest", *files)
    with Pipeline() as embedded:
        expected, sources = embedded.denoise([WORDS]), described(embedded)
    assert sources.keys() == {"edges", "a;b"}
    assert expected[0]["degree"]["dog"] == 6

    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
    ports = ["--bolt-port", str(free_port()), "--http-port", str(free_port())]
    command = [sys.executable, "-m", "synapse", "neo4j", "--ingest", *files, *ports]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            (tmp_path / ".env").write_text(server.stdout.readline() + server.stdout.readline())
            with Pipeline() as imported:
                assert imported.graph.location.startswith("bolt://")
                assert described(imported) == sources
                assert imported.denoise([WORDS]) == expected
                login = "neo4j", imported.settings.neo4j_password.get_secret_value()
                with neo4j.GraphDatabase.driver(imported.graph.location, auth=login) as driver:
                    types = driver.execute_query("MATCH ()-[r]->() RETURN DISTINCT type(r)").records
                    assert {t for (t,) in types} == {"AtLocation", "PartOf", "a;b", "ASSERTS"}
                    with pytest.raises(neo4j.exceptions.ConstraintError):
                        driver.execute_query("CREATE (:Concept {name: 'dog'})")
                cli("ingest", "edges.tsv")
                counts = imported.graph.run("relations", loads=loads(imported))
                assert sum(edges for _, edges in counts) == 10
        finally:
            server.terminate()
    assert "already has a database" in cli("neo4j", "--ingest", "edges.tsv", status=1).err
