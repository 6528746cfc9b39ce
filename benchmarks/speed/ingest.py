"""Ingest of the full-size stand-in, on both engines."""

import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import neo4j
import psutil

from benchmarks.harness import BASELINE, SYNAPSE, process_seconds
from benchmarks.speed.bench import PAPER, Bench, Row, Rows, command, seconds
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


def embedded(bench: Bench) -> Rows:
    dump, peak, started = bench.dump, 0, time.perf_counter()
    with psutil.Popen([*SYNAPSE, "ingest", dump], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _memory(process))
            time.sleep(0.05)
    assert process.returncode == 0
    ours = time.perf_counter() - started
    theirs = process_seconds([*BASELINE, "ingest", dump, "baseline.db"])
    yield Row(f"`ingest`, embedded, in {peak / 1e9:.2f} GB", ours, PAPER, theirs)


def _memory(process: psutil.Process) -> int:
    """With its subprocesses."""
    try:
        return sum(each.memory_info().rss for each in (process, *process.children()))
    except psutil.NoSuchProcess:
        return 0


def into_running_neo4j(bench: Bench) -> Rows:
    """A new server for each. Only the offline import pays for starting it."""
    dump = bench.dump
    with LocalNeo4j(Path("theirs").resolve(), secrets.token_hex(8)) as server:
        baseline = "Batched `MERGE`", seconds(partial(_merge, dump, server))
    started = time.perf_counter()
    with imported(dump):
        yield Row("`neo4j --ingest`, a new database", time.perf_counter() - started, *baseline)
    with LocalNeo4j(Path("ours").resolve(), secrets.token_hex(8)) as server:
        login = {"SYNAPSE_NEO4J_URI": server.uri, "SYNAPSE_NEO4J_PASSWORD": server.password}
        yield Row("`ingest`, a running Neo4j", seconds(command("ingest", dump, **login)), *baseline)


def _merge(dump: Path, server: LocalNeo4j) -> None:
    """The usual recipe, behind our reader."""
    edges, _ = read_edges([dump])
    with neo4j.GraphDatabase.driver(server.uri, auth=("neo4j", server.password)) as driver:
        driver.execute_query("CREATE CONSTRAINT FOR (c:Concept) REQUIRE c.name IS UNIQUE")
        for rows in progress("MERGE", edges.iter_slices(BATCH), total=len(edges) // BATCH + 1):
            driver.execute_query(MERGE, rows=rows.to_dicts())


@contextmanager
def imported(dump: Path) -> Iterator[dict[str, str]]:
    """A Neo4j from `synapse neo4j --ingest`. Gives the variables that select it."""
    ports = ["--bolt-port", str(free_port()), "--http-port", str(free_port())]
    arguments = [*SYNAPSE, "neo4j", "--ingest", dump, *ports]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield dict(server.stdout.readline().strip().split("=") for _ in range(2))
        finally:
            server.terminate()
