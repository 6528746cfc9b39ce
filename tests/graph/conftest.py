import json
from pathlib import Path

import ladybug
import pytest


@pytest.fixture
def own_query(graph_engine, home, request):
    """Runs a user's own Cypher on the engine, past SYNAPSE, and gives its rows in order."""

    def embedded(text):
        (file,) = home.glob("graph/data/*.lbug")
        with ladybug.Database(file, read_only=True, max_db_size=1 << 30) as database:
            return ladybug.Connection(database).execute(text).get_all()

    run = request.getfixturevalue("empty_neo4j") if graph_engine == "neo4j" else embedded
    return lambda text: sorted(run(text))


@pytest.fixture
def no_schema(empty_neo4j):
    """Neo4j with no constraint or index, before the test and after it."""

    def drop():
        for (name,) in empty_neo4j("SHOW CONSTRAINTS YIELD name"):
            empty_neo4j("DROP CONSTRAINT $name", name=name)
        for (name,) in empty_neo4j("SHOW RANGE INDEXES YIELD name"):
            empty_neo4j("DROP INDEX $name", name=name)

    drop()
    yield empty_neo4j
    drop()


@pytest.fixture
def released_neo4j(no_schema):
    """Neo4j as version 0.1.0 left it, with a user's own nodes and a killed ingest's edges."""
    export = json.loads((Path(__file__).parent / "released/neo4j.json").read_text())
    for statement in export["schema"]:
        no_schema(statement)
    node = "CREATE (n:$($labels)) SET n = $fields RETURN elementId(n)"
    ids = {old: no_schema(node, labels=ls, fields=f)[0][0] for old, ls, f in export["nodes"]}
    no_schema(
        "UNWIND $rows AS row MATCH (a), (b) WHERE elementId(a) = row[0] AND elementId(b) = row[2] "
        "CREATE (a)-[edge:$(row[1])]->(b) SET edge = row[3]",
        rows=[[ids[a], kind, ids[b], fields] for a, kind, b, fields in export["relationships"]],
    )
    return no_schema
