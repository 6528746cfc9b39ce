"""Ingest into a new local Neo4j, beside batched UNWIND ... MERGE over Bolt, the usual recipe.

Both read the dump with our reader, so the comparison is of the writing alone.
"""

import argparse
import secrets
import time
from pathlib import Path

import neo4j

from benchmarks.harness import SYNAPSE, process_seconds, scratch_home
from synapse_graph.local_neo4j import LocalNeo4j
from synapse_graph.progress import progress
from synapse_ingest.conceptnet import read_edges

BATCH = 10_000
MERGE = """
UNWIND $rows AS row
MERGE (a:Concept {name: row.start})
MERGE (b:Concept {name: row.end})
MERGE (a)-[edge:ASSERTS {relation: row.relation}]->(b)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path, help="the official dump, or one from make_dump.py")
    dump = parser.parse_args().dump.resolve()
    with scratch_home() as home:
        with LocalNeo4j(home / "ours", secrets.token_hex(8)) as server:
            login = {"SYNAPSE_NEO4J_URI": server.uri, "SYNAPSE_NEO4J_PASSWORD": server.password}
            ours = process_seconds([*SYNAPSE, "ingest", dump], login)
            print(f"synapse ingest    {ours:6.1f} s", flush=True)
        with LocalNeo4j(home / "theirs", secrets.token_hex(8)) as server:
            theirs = merge_seconds(dump, server)
    print(f"UNWIND ... MERGE  {theirs:6.1f} s\n{theirs / ours:.1f}x as fast")


if __name__ == "__main__":
    main()
