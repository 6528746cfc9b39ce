"""Exact exemplar lookup against one NumPy product a query: python -m benchmarks.exemplars"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import process_seconds, scratch_home
from synapse.exemplars import ExemplarIndex
from synapse.settings import Settings
from synapse.trials import Trial

COUNT = 2
FRESH_LOOKUP = """
import numpy as np
from synapse.exemplars import ExemplarIndex
from synapse.settings import Settings
from synapse.trials import Trial
assert ExemplarIndex(Settings()).lookup([Trial(latent=np.ones({dimension}))], 2)[0]
"""


def numpy_lookup(units: np.ndarray, queries: np.ndarray) -> list[list[int]]:
    """The baseline, which has no leak guard and does not drop repeated captions."""
    found = []
    for query in queries:
        cosines = units @ query
        rows = np.argpartition(cosines, -COUNT)[-COUNT:]
        found.append(rows[np.argsort(-cosines[rows])].tolist())
    return found


def measure(size: int, queries: int, dimension: int, home: Path) -> None:
    random = np.random.default_rng(0)
    units = random.standard_normal((size + queries, dimension), np.float32)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    trials = [
        Trial(id=str(row), stimulus=f"image {row // 5}", latent=unit, reference=f"Caption {row}.")
        for row, unit in enumerate(units)
    ]
    index = ExemplarIndex(Settings(home=home))
    started = time.perf_counter()
    index.add(trials[:size])
    indexed = time.perf_counter()
    found = index.lookup(trials[size:], COUNT)
    looked_up = time.perf_counter()
    expected = numpy_lookup(units[:size], units[size:])
    baseline, ours = time.perf_counter() - looked_up, looked_up - indexed
    same = sum(
        [int(exemplar["id"]) for exemplar in exemplars] == rows
        for exemplars, rows in zip(found, expected, strict=True)
    )

    singles = trials[size:][:50]
    before = time.perf_counter()
    for trial in singles:
        index.lookup([trial], COUNT)
    single = (time.perf_counter() - before) / len(singles)
    script = FRESH_LOOKUP.format(dimension=dimension)
    fresh = process_seconds([sys.executable, "-c", script], {"SYNAPSE_HOME": home})

    print(f"{size:,} exemplars of size {dimension}: indexed in {indexed - started:.1f} s")
    print(
        f"  {queries:,} queries: {ours:.2f} s; NumPy {baseline:.2f} s; {baseline / ours:.1f}x; "
        f"the same answer for {same:,}"
    )
    print(f"  one query: {single * 1e3:.1f} ms; NumPy {baseline / queries * 1e3:.1f} ms")
    print(f"  one query, whole process: {fresh:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=30_000)
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--dimension", type=int, default=512)
    arguments = parser.parse_args()
    with scratch_home() as home:
        measure(arguments.size, arguments.queries, arguments.dimension, home)


if __name__ == "__main__":
    main()
