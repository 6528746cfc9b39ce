"""Lookup in Qdrant Edge against one NumPy product a query: python -m benchmarks.exemplars"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import process_seconds, scratch_home
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.shard import Shard
from synapse.settings import Settings
from synapse.trials import Trial

COUNT, ROUNDS = 2, 5
FRESH_LOOKUP = """
from synapse import Settings, Trial
from synapse.exemplars import ExemplarIndex
assert ExemplarIndex(Settings()).lookup([Trial(latent=[1] * {dimension})], 2)[0]
"""


def numpy_lookup(units: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The baseline, which has no leak guard and does not drop repeated captions."""
    return np.argpartition(units @ query, -COUNT)[-COUNT:]


def measure(size: int, count: int, dimension: int, mean: float, home: Path) -> dict[str, float]:
    """Prints what it finds, and returns each way's seconds a query."""
    units = np.random.default_rng(0).standard_normal((size + count, dimension), np.float32) + mean
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    trials = [
        Trial(id=f"{row:07}", stimulus=f"image {row // 5}", latent=unit, reference=f"No. {row}.")
        for row, unit in enumerate(units)
    ]
    index, exact = (ExemplarIndex(Settings(home=home, exact_search=on)) for on in (False, True))
    started = time.perf_counter()
    index.add(trials[:size])
    print(
        f"{size:,} exemplars of size {dimension}: indexed in {time.perf_counter() - started:.1f} s"
    )

    new = trials[size:]
    guarded = [replace(trial, stimulus=f"image {n}") for n, trial in enumerate(new)]
    for name, queries in {"new stimuli": new, "indexed stimuli": guarded}.items():
        found, expected = index.lookup(queries, COUNT), exact.lookup(queries, COUNT)
        same = sum(a == b for a, b in zip(found, expected, strict=True))
        print(f"  {name}: the same top two as exact search for {same:,} of {count:,}")
    for name, ask in {"lookup": index.lookup, "with neighbours": index.search}.items():
        with patch.object(Shard, "search", autospec=True, side_effect=Shard.search) as search:
            ask(new[:256], COUNT)
        asked = sum(len(call.args[1]) for call in search.call_args_list)
        print(f"  {name}: {asked / len(new[:256]):.2f} searches a query")

    new, guarded = new[:128], guarded[:128]
    work: dict[str, Callable[[], object]] = {
        "NumPy": lambda: [numpy_lookup(units[:size], unit) for unit in units[size:][:128]],
        "one query": lambda: [index.lookup([trial], COUNT) for trial in new],
        "one query, filtered": lambda: [index.lookup([trial], COUNT) for trial in guarded],
        "batch": lambda: index.lookup(new, COUNT),
        "batch, filtered": lambda: index.lookup(guarded, COUNT),
        "batch, with neighbours": lambda: index.search(new, COUNT),
        "one query, exact": lambda: [exact.lookup([trial], COUNT) for trial in new],
        "batch, exact": lambda: exact.lookup(new, COUNT),
    }
    best = dict.fromkeys(work, np.inf)
    for name in list(work) * ROUNDS:
        time.sleep(0.2)  # BLAS's threads spin for a while
        started = time.perf_counter()
        work[name]()
        best[name] = min(best[name], (time.perf_counter() - started) / len(new))
    for name, seconds in best.items():
        print(f"  {name}: {seconds * 1e3:.2f} ms a query, {best['NumPy'] / seconds:.1f}x")
    script = FRESH_LOOKUP.format(dimension=dimension)
    fresh = process_seconds([sys.executable, "-c", script], {"SYNAPSE_HOME": home})
    print(f"  one query, whole process: {fresh:.2f} s")
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=30_000)
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--dimension", type=int, default=512)
    parser.add_argument("--mean", type=float, default=0, help="of each value, in deviations")
    arguments = parser.parse_args()
    with scratch_home() as home:
        measure(arguments.size, arguments.queries, arguments.dimension, arguments.mean, home)


if __name__ == "__main__":
    main()
