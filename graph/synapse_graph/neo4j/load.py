"""Bulk load into a running Neo4j, over Bolt.

The new edges are written beside the old ones under a new `load`, which no query reads until one
small transaction names it in `(:SynapseSource)`. Only then are the old ones deleted.
`(:SynapseIngest)` holds the loads being written and those that await deletion, so an ingest
that was killed is cleared up by the next one.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from secrets import randbits
from typing import Any

import polars as pl

from synapse_common.errors import StoreError
from synapse_common.progress import progress
from synapse_graph.store import FORMAT, NewSource, Rows, Source, describe, union, with_loads

Execute = Callable[..., Rows]

_BATCH = 25_000

_SCHEMA = [
    "CREATE CONSTRAINT synapse_ingest IF NOT EXISTS FOR (i:SynapseIngest) REQUIRE i.id IS UNIQUE",
    "CREATE INDEX concept_name IF NOT EXISTS FOR (concept:Concept) ON (concept.name)",
    "CALL db.awaitIndexes(600)",
]
_BEGIN = """
MERGE (ingest:SynapseIngest {id: 0})
SET ingest.retired = coalesce(ingest.retired, []) + coalesce(ingest.unfinished, [])
SET ingest.owner = $owner, ingest.unfinished = $loads
"""
# Opens every write: takes a lock, and yields no row once a later ingest has taken over.
_OWNED = """
MATCH (ingest:SynapseIngest {id: 0}) SET ingest.id = 0
WITH ingest WHERE ingest.owner = $owner
"""
# A concept that the user made is shared. Only the ones made here get the label Synapse.
_CONCEPTS = f"""{_OWNED}
CALL {{
  UNWIND $names AS name
  MERGE (concept:Concept {{name: name}}) ON CREATE SET concept:Synapse
  WITH name, min(id(concept)) AS node
  RETURN collect(name) AS names, collect(node) AS nodes
}}
RETURN names, nodes
"""
# Ends are found by node id and edges are created outright: no index look-up, no MERGE.
_EDGES = f"""{_OWNED}
CALL {{
  UNWIND range(0, size($starts) - 1) AS row
  MATCH (a) WHERE id(a) = $starts[row]
  MATCH (b) WHERE id(b) = $ends[row]
  CREATE (a)-[:ASSERTS {{relation: $relation, weight: $weights[row], load: $load}}]->(b)
  RETURN count(*) AS created
}}
WITH created WHERE created = size($starts)
RETURN created
"""
_COMMIT = f"""{_OWNED}
OPTIONAL MATCH (old:SynapseSource) WHERE old.name IN $added + $removed
WITH ingest, collect(old) AS olds, collect(old.load) AS loads
SET ingest.retired = ingest.retired + loads, ingest.unfinished = null
FOREACH (gone IN [old IN olds WHERE old.name IN $removed] | DETACH DELETE gone)
FOREACH (new IN $fields | MERGE (source:SynapseSource {{name: new.name}}) SET source += new)
RETURN ingest.retired
"""
_DELETE_EDGES = f"""
MATCH ()-[edge:ASSERTS]->() WHERE edge.load IN $retired
CALL {{ WITH edge DELETE edge }} IN TRANSACTIONS OF {_BATCH} ROWS
"""
# A concept to which the user has added anything stays.
_DELETE_CONCEPTS = f"""{_OWNED}
CALL {{
  MATCH (concept:Concept:Synapse)
  WHERE NOT (concept)--() AND keys(concept) = ['name'] AND size(labels(concept)) = 2
  WITH concept LIMIT {_BATCH}
  DELETE concept
  RETURN count(*) AS deleted
}}
WITH deleted WHERE deleted = {_BATCH}
RETURN deleted
"""
_FINISH = f"{_OWNED} SET ingest.retired = []"


def create_schema(execute: Execute) -> None:
    for statement in _SCHEMA:
        execute(statement)


def load(
    execute: Execute, added: Mapping[str, NewSource], removed: Collection[str] = ()
) -> dict[str, Source]:
    sources, concepts = describe(added)
    execute = partial(execute, owner=randbits(31))
    create_schema(execute)
    execute(_BEGIN, loads=[source.load for source in sources.values()])
    if added:
        edges = with_loads({sources[name].load: new.edges for name, new in added.items()})
        _write_graph(execute, union(concepts), edges)

    fields = [{"name": name, "format": FORMAT, **s._asdict()} for name, s in sources.items()]
    (retired,) = _only_row(execute(_COMMIT, added=[*added], removed=[*removed], fields=fields))
    if retired:
        for _ in progress("Deleting the old edges", [retired], delay=0):
            execute(_DELETE_EDGES, retired=retired)
        while execute(_DELETE_CONCEPTS):
            pass
        execute(_FINISH)
    return sources


def _write_graph(execute: Execute, concepts: pl.Series, edges: pl.DataFrame) -> None:
    batches = [{"names": names} for (names,) in concepts.to_frame().iter_slices(_BATCH)]
    written = _write(execute, _CONCEPTS, batches, "Writing concepts")
    nodes = pl.concat(pl.DataFrame({"name": names, "node": ids}) for names, ids in written)
    by_node = edges.with_columns(pl.col("start", "end").replace_strict(*nodes))
    batches = [
        {"load": load, "relation": relation, "starts": starts, "ends": ends, "weights": weights}
        for (load, relation), group in by_node.sort("end").group_by("load", "relation")
        for starts, ends, weights in group.select("start", "end", "weight").iter_slices(_BATCH)
    ]
    list(_write(execute, _EDGES, batches, "Writing edges"))


def _write(execute: Execute, text: str, batches: list[dict[str, Any]], title: str) -> Iterator[Any]:
    """Send from two threads, so that one batch is packed while the server writes another."""

    def send(batch: dict[str, Any]) -> Any:
        values = {k: v.to_list() if isinstance(v, pl.Series) else v for k, v in batch.items()}
        return _only_row(execute(text, **values))

    pool = ThreadPoolExecutor(2)
    try:
        yield from progress(title, pool.map(send, batches), total=len(batches), unit="batch")
    finally:
        pool.shutdown(cancel_futures=True)


def _only_row(rows: Rows) -> Any:
    if not rows:
        raise StoreError(
            "Another ingest or a deletion changed this Neo4j meanwhile, so this ingest stopped "
            "without taking effect. Run it again once the other has finished."
        )
    return rows[0]
