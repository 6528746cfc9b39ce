"""Bulk load into a running Neo4j, over Bolt. The statements are in `cypher/neo4j/`.

The new edges are written beside the old ones under a new `load`, which no query reads until one
small transaction names it in `(:SynapseSource)`. Only then are the old ones deleted.
`(:SynapseIngest)` holds the loads being written and those that await deletion, so what a killed
ingest left is cleared by the next command.
"""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from secrets import randbits
from typing import TYPE_CHECKING, Any

import polars as pl

from synapse_common.errors import StoreError
from synapse_common.messages import say
from synapse_common.progress import progress
from synapse_graph.relations import typed_relations
from synapse_graph.store import FORMAT, NewSource, Rows, Source, describe, union, with_loads

if TYPE_CHECKING:
    from synapse_graph.neo4j.graph import Neo4jGraph

_BATCH = 25_000
_HALF_UPGRADED = 2  # a format that version 0.1.0 refuses, as it would miss the retyped edges


def load(
    graph: "Neo4jGraph", added: Mapping[str, NewSource], removed: Collection[str]
) -> dict[str, Source]:
    """Change these sources, then clear the edges of none, and upgrade those of earlier formats."""
    sources, concepts = describe(added)
    writer = _Writer(graph, [source.load for source in sources.values()])
    try:
        _constrain_names(graph)
        if added:
            edges = with_loads({sources[name].load: new.edges for name, new in added.items()})
            writer.create(union(concepts), edges)
        fields = [{"name": name, "format": FORMAT, **s._asdict()} for name, s in sources.items()]
        writer.write("commit", added=[*added], removed=[*removed], fields=fields)
    finally:  # after Ctrl-C too
        writer = _Writer(graph, [], previous=writer.owner)
        writer.clear()
    for name, old_load in graph.run("neo4j/unfinished", format=FORMAT)[0][1]:
        writer.upgrade(name, old_load)
    return sources


class _Writer:
    """Writes only while no other has taken over, which one may if the ingest's lock is lost."""

    def __init__(self, graph: "Neo4jGraph", loads: list[int], previous: int | None = None) -> None:
        self._graph, self.owner = graph, randbits(31)
        begun = graph.write("neo4j/begin", owner=self.owner, previous=previous, loads=loads)
        (self._retired,) = _only_row(begun)

    def write(self, query: str, **parameters: Any) -> Any:
        values = {k: v.to_list() if isinstance(v, pl.Series) else v for k, v in parameters.items()}
        rows = self._graph.write("neo4j/owned", f"neo4j/{query}", owner=self.owner, **values)
        return _only_row(rows)

    def create(self, concepts: pl.Series, edges: pl.DataFrame) -> None:
        batches = [{"names": names} for (names,) in concepts.to_frame().iter_slices(_BATCH)]
        written = self._write_all("create_concepts", batches, "Writing concepts")
        nodes = pl.concat(pl.DataFrame({"name": names, "node": ids}) for names, ids in written)
        by_node = edges.with_columns(pl.col("start", "end").replace_strict(*nodes))
        batches = [
            {"load": load, "type": type_name, **rows.drop("load", "type").to_dict()}
            for (load, type_name), group in by_node.sort("end").group_by("load", "type")
            for rows in group.iter_slices(_BATCH)
        ]
        list(self._write_all("create_edges", batches, "Writing edges"))

    def clear(self) -> None:
        if self._retired:
            for _ in progress("Deleting the edges that no source has", [None], delay=0):
                self._graph.write("neo4j/delete_edges", retired=self._retired)
            while self.write("delete_concepts", batch=_BATCH)[0]:
                pass

    def upgrade(self, name: str, load: int) -> None:
        """Each batch is one transaction, so after a kill the next command carries on."""
        say(f"Upgrading the source {name} in Neo4j, once...")
        counts = self._graph.run("relations", loads=[load])
        fields = {"format": _HALF_UPGRADED, "relations": sorted(r for r, _ in counts)}
        (untyped,) = self.write("set_format", name=name, fields=fields)
        typed = typed_relations(counts)
        with progress("Retyping edges", total=min(untyped, sum(n for _, n in counts))) as bar:
            while moved := self.write("retype_edges", load=load, relations=typed, batch=_BATCH)[0]:
                bar.update(moved)
        self.write("set_format", name=name, fields={"format": FORMAT})

    def _write_all(self, query: str, batches: list[dict[str, Any]], title: str) -> Iterator[Any]:
        """Send from two threads, so that one batch is packed while the server writes another."""
        pool = ThreadPoolExecutor(2)
        try:
            written = pool.map(lambda batch: self.write(query, **batch), batches)
            yield from progress(title, written, total=len(batches), unit="batch")
        finally:
            pool.shutdown(cancel_futures=True)


def _constrain_names(graph: "Neo4jGraph") -> None:
    """Where the user's own nodes or index rule the constraint out, say so and do without."""
    with suppress(StoreError):
        graph.write("neo4j/constrain_concepts")
        return
    try:
        if names := [name for (name,) in graph.run("neo4j/duplicates")]:
            raise StoreError(
                f"Several :Concept nodes share a name ({len(names):,} in all): {names[:5]!r:.200}. "
                "Nothing was merged or deleted. Merge or rename them, and the next ingest adds it."
            )
        graph.write("neo4j/drop_index")
        graph.write("neo4j/constrain_concepts")
    except StoreError as error:
        graph.write("neo4j/create_index")
        say(f"Concept.name has no uniqueness constraint. {error}")


def _only_row(rows: Rows) -> Any:
    if not rows:
        raise StoreError(
            "Another ingest or a deletion changed this Neo4j meanwhile, so this ingest stopped. "
            "Run it again once the other has finished."
        )
    return rows[0]
