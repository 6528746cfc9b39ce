"""Ingest into a new local Neo4j, beside batched UNWIND ... MERGE over Bolt, the usual recipe.

All three read the dump with our reader. The offline import includes starting the server, and the
other two do not.
"""

import argparse
import secrets
import subprocess
import time
from pathlib import Path

import neo4j

from benchmarks.harness import SYNAPSE, process_seconds, scratch_home
from synapse_common.progress import progress
from synapse_graph.neo4j.local import LocalNeo4j, free_port
from synapse_ingest.conceptnet.edges import read_edges

BATCH = 10_000
MERGE = """
UNWIND $rows AS row
MERGE (a:Concept {name: row.start})
MERGE (b:Concept {name: row.end})
MERGE (a)-[edge:$(row.relation)]->(b)
SET edge.weight = row.weight
"""


def merge_seconds(dump: Path, server: LocalNeo4j) -> float:
    started = time.perf_counter()
    edges, _ = read_edges([dump])
    with neo4j.GraphDatabase.driver(server.uri, auth=("neo4j", server.password)) as driver:
        driver.execute_query("CREATE CONSTRAINT FOR (c:Concept) REQUIRE c.name IS UNIQUE")
        for rows in progress("MERGE", edges.iter_slices(BATCH), total=len(edges) // BATCH + 1):
            driver.execute_query(MERGE, rows=rows.to_dicts())
    return time.perf_counter() - started


def import_seconds(dump: Path) -> float:
    """Until `synapse neo4j --ingest` prints its address, with the index built."""
    ports = ["--bolt-port", str(free_port()), "--http-port", str(free_port())]
    started = time.perf_counter()
    with subprocess.Popen([*SYNAPSE, "neo4j", "--ingest", dump, *ports], stdout=-1) as command:
        assert command.stdout.readline().startswith(b"SYNAPSE_NEO4J_URI")
        seconds = time.perf_counter() - started
        command.terminate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path, help="the official dump, or one from make_dump.py")
    dump = parser.parse_args().dump.resolve()
    with scratch_home() as home:
        times = {"synapse neo4j --ingest": import_seconds(dump)}
        with LocalNeo4j(home / "ours", secrets.token_hex(8)) as server:
            login = {"SYNAPSE_NEO4J_URI": server.uri, "SYNAPSE_NEO4J_PASSWORD": server.password}
            times["synapse ingest"] = process_seconds([*SYNAPSE, "ingest", dump], login)
        with LocalNeo4j(home / "theirs", secrets.token_hex(8)) as server:
            times["UNWIND ... MERGE"] = baseline = merge_seconds(dump, server)
    for name, seconds in times.items():
        print(f"{name:24}{seconds:7.1f} s {baseline / seconds:5.1f}x")


if __name__ == "__main__":
    main()
