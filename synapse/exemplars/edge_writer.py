"""Writing a Qdrant Edge shard. It runs in a subprocess, and so imports nothing else of SYNAPSE."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any


def upsert_points(shard_path: Path, vector: str, size: int, batches: Iterable[list[Any]]) -> None:
    """Store batches of (id, vectors, payload), whose vector named `vector` has `size` values."""
    import qdrant_edge as edge

    config = edge.EdgeConfig(
        {vector: edge.EdgeVectorParams(size, edge.Distance.Cosine, on_disk=True)},
        wal_enabled=False,
    )
    shard = edge.EdgeShard.load(str(shard_path), config)
    for points in batches:
        shard.update(edge.UpdateOperation.upsert_points([edge.Point(*point) for point in points]))
    shard.flush()
    shard.close()
