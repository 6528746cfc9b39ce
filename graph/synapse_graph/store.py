"""What both graph engines offer.

The schema is ``(:Concept {name})-[:ASSERTS {relation, weight, load}]->(:Concept)``. Each ingest
stamps its edges with a new `load`, and queries read only the loads that `sources` names. An ingest
therefore takes effect all at once, and leaves the other source's edges alone.
"""

from collections.abc import Sequence
from secrets import randbits
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    import polars as pl

FORMAT = 1
EDGE_COLUMNS = ["start", "relation", "end", "weight"]

Rows = Sequence[Sequence[Any]]


class Edge(NamedTuple):
    start: str
    relation: str
    end: str
    weight: float


class Source(NamedTuple):
    """One finished ingest."""

    load: int
    concepts: int
    edges: int
    fingerprint: str  # equal for equal edges, in any order


class QueryRunner(Protocol):
    def run(self, query: str, **parameters: Any) -> Rows:
        """Run ``cypher/<query>.cypher``."""


class GraphStore(QueryRunner, Protocol):
    location: str

    def sources(self) -> dict[str, Source]:
        """What is in the store now, by name ("conceptnet", "consensus")."""

    def replace(self, source: str, edges: "pl.DataFrame") -> Source:
        """Swap the edges of `source` for these, with `EDGE_COLUMNS`, or change nothing."""

    def close(self) -> None: ...


def concepts_of(edges: "pl.DataFrame") -> "pl.Series":
    """The distinct names in `edges`: the hubs together, then the rest as they come."""
    ends = edges["start"].rename("name").clone().append(edges["end"])
    hubs = ends.gather_every(32).value_counts(sort=True)["name"].head(20_000)
    return hubs.append(ends).unique(maintain_order=True)


def describe(edges: "pl.DataFrame", concepts: int) -> Source:
    digest = int(edges.select(EDGE_COLUMNS).hash_rows().sum()) % 2**64
    return Source(randbits(31), concepts, len(edges), f"{digest:016x}")
