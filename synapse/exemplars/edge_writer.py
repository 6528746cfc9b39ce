"""Writing a Qdrant Edge shard. It runs in a subprocess, and so imports nothing else of SYNAPSE."""

from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def upsert_points(shard_path: Path, vector: str, size: int, batches: Iterable[list[Any]]) -> None:
    """Store batches of (id, vectors, payload), where `vector` is the bytes of `size` float32s."""
    import qdrant_edge as edge

    config = edge.EdgeConfig(
        {vector: edge.EdgeVectorParams(size, edge.Distance.Cosine, on_disk=True)},
        wal_enabled=False,
    )
    shard = edge.EdgeShard.load(str(shard_path), config)
    for batch in batches:
        points = [
            edge.Point(key, {n: array("f", v).tolist() for n, v in vectors.items()}, payload)
            for key, vectors, payload in batch
        ]
        shard.update(edge.UpdateOperation.upsert_points(points))
    shard.flush()
    shard.close()
