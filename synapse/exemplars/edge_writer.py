"""Writing a Qdrant Edge shard. It runs in a subprocess, and so imports nothing else of SYNAPSE."""

from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_SEGMENTS, _SMALLEST_SEGMENT = 4, 15_000  # Edge searches each segment on a core of its own


def write_shard(
    path: Path, vector: str, size: int, count: int, batches: Iterable[list[Any]]
) -> None:
    """Store `count` points (id, vectors, payload), where `vector` is `size` float32s as bytes."""
    import qdrant_edge as edge

    config = edge.EdgeConfig(
        {vector: edge.EdgeVectorParams(size, edge.Distance.Cosine, on_disk=True)},
        hnsw_config=edge.HnswIndexConfig(0, 100, 10_000),  # no graph, which could miss a point
        quantization_config=edge.TurboQuantQuantizationConfig(bits=edge.TurboQuantBitSize.Bits8),
        optimizers=edge.EdgeOptimizersConfig(default_segment_number=16, indexing_threshold=1000),
        wal_enabled=False,
    )
    shard, waiting = edge.EdgeShard.create(str(path), config), 0
    for batch in batches:
        points = [
            edge.Point(key, {n: array("f", v).tolist() for n, v in vectors.items()}, payload)
            for key, vectors, payload in batch
        ]
        shard.update(edge.UpdateOperation.upsert_points(points))
        if (waiting := waiting + len(batch)) >= max(count / _SEGMENTS, _SMALLEST_SEGMENT):
            shard.optimize()  # closes a segment, and quantises it if it has 1,000 kB
            waiting = 0
    shard.optimize()
    shard.flush()
    shard.close()
