"""What both graph engines offer.

The schema is ``(:Concept {name})-[:AtLocation {relation, weight, load}]->(:Concept)``, and so for
each relation. Each source's edges are stamped with a new `load`, and queries read only the loads
that `sources` names. So an ingest takes effect all at once, and leaves the other sources alone.
"""

from collections.abc import Collection, Generator, Mapping, Sequence
from secrets import randbits
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from synapse_graph.relations import SHARED_TYPE, typed_relations

if TYPE_CHECKING:
    import polars as pl

FORMAT = 3
EDGE_COLUMNS = ["start", "relation", "end", "weight"]
CONCEPTNET = "conceptnet"
CONSENSUS = "consensus"  # the co-occurrence edges of captions
WORDNET = "wordnet"
READ_ON_REQUEST = {CONSENSUS, WORDNET}  # the other sources together are the graph of equations 2-4
OUTDATED = "An earlier version wrote it. The next command that reads or writes it upgrades it."
ONLY_READS = "A query may only read the graph. To change it, use `synapse ingest`."

Rows = Sequence[Sequence[Any]]
RowStream = Generator[list[Any], None, None]


class Edge(NamedTuple):
    start: str
    relation: str
    end: str
    weight: float


class NewSource(NamedTuple):
    edges: "pl.DataFrame"  # with `EDGE_COLUMNS`
    origin: str = ""
    is_conceptnet: bool = False


class Source(NamedTuple):
    """One named set of edges in a store. Format 1 lacks the fields that have a default."""

    load: int
    concepts: int
    edges: int
    fingerprint: str  # equal for equal edges, in any order
    relations: Sequence[str] = ()
    origin: str = ""  # the files that it was read from
    is_conceptnet: bool = False  # by those files' layout, whatever the source's name


class GraphStore(Protocol):
    location: str

    def run(self, query: str, **parameters: Any) -> Rows:
        """Run ``cypher/<query>.cypher``, which may only read."""

    def stream(self, text: str, parameters: Mapping[str, Any]) -> RowStream:
        """Run a user's Cypher, which the engine lets only read: the columns' names, then each row.

        A node or an edge is a dict of its properties, and a path a dict of `nodes` and `edges`.
        A fault of the query is an `InputError`. Closing the generator ends the query.
        """

    def sources(self) -> dict[str, Source]:
        """What is in the store now, by name."""

    def update(
        self, added: Mapping[str, NewSource], removed: Collection[str] = ()
    ) -> dict[str, Source]:
        """Add or replace some sources and drop others, or change nothing. Returns those added."""

    def replace(self, name: str, edges: "pl.DataFrame") -> Source:
        """`update` for one source."""
        return self.update({name: NewSource(edges)})[name]

    def unfinished(self) -> list[str]:
        """What awaits `tidy`, as sentences for the user."""

    def tidy(self) -> None:
        """Upgrade an earlier format, and clear what an interrupted ingest left."""

    def verify(self) -> bool:
        """Raise a `StoreError` if any file is damaged. False if there is no checksum to go by."""

    def ping(self) -> None:
        """Fail if a server stays silent. It runs no query, so a busy server still answers."""
        return

    def close(self) -> None: ...


def holds_conceptnet(sources: Mapping[str, Source | NewSource]) -> bool:
    """Whether ConceptNet is owed its credit."""
    return CONCEPTNET in sources or any(source.is_conceptnet for source in sources.values())


def concepts_of(edges: "pl.DataFrame") -> "pl.Series":
    """The distinct names in `edges`: the hubs together, then the rest as they come."""
    ends = edges["start"].rename("name").clone().append(edges["end"])
    hubs = ends.gather_every(32).value_counts(sort=True)["name"].head(20_000)
    return hubs.append(ends).unique(maintain_order=True)


def fingerprint(edges: "pl.DataFrame") -> str:
    return f"{int(edges.select(EDGE_COLUMNS).hash_rows().sum()) % 2**64:016x}"


def relations_of(edges: "pl.DataFrame") -> list[str]:
    return sorted(edges["relation"].unique())


def describe(added: Mapping[str, NewSource]) -> tuple[dict[str, Source], list["pl.Series"]]:
    """Each new source under a new load, and each one's concepts."""
    concepts = [concepts_of(new.edges) for new in added.values()]
    sources = {
        name: Source(
            *(randbits(31), len(names), len(new.edges), fingerprint(new.edges)),
            *(relations_of(new.edges), new.origin, new.is_conceptnet),
        )
        for (name, new), names in zip(added.items(), concepts, strict=True)
    }
    return sources, concepts


def union(concepts: Sequence["pl.Series"]) -> "pl.Series":
    """The distinct names of several sources. The largest goes first, so its hubs stay together."""
    import polars as pl

    if len(concepts) == 1:
        return concepts[0]
    return pl.concat(sorted(concepts, key=len, reverse=True)).unique(maintain_order=True)


def with_loads(edges: Mapping[int, "pl.DataFrame"]) -> "pl.DataFrame":
    """The edges of several loads as one table, with the columns `load` and `type`."""
    import polars as pl

    def types(relations: pl.Series) -> pl.Expr:
        has_type = relations.is_in(typed_relations(relations.value_counts().rows()))
        return pl.when(has_type).then(relations).otherwise(pl.lit(SHARED_TYPE))

    return pl.concat(
        part.select(EDGE_COLUMNS, load=pl.lit(load, pl.Int32), type=types(part["relation"]))
        for load, part in edges.items()
    )
