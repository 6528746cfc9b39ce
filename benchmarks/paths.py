"""The time of `Pipeline.path`, warm, on the graph that the settings select: a full-size one."""

import random
import time
from itertools import combinations

import numpy as np

import synapse
from benchmarks.harness import keyword_lists

HUBS = "MATCH (c:Concept)-[]-() RETURN c.name, count(*) AS edges ORDER BY edges DESC LIMIT 12"


def main() -> None:
    chance = random.Random(0)
    with synapse.Pipeline() as pipeline:
        degrees = {row["c.name"]: row["edges"] for row in pipeline.query(HUBS)}
        drawn = [word for words in keyword_lists(40, seed=0) for word in words]
        words = sorted(pipeline.read_graph(lambda graph: graph.known(drawn)) - degrees.keys())
        hubs = [*degrees, "thing"]
        print(f"Hubs, by their edges: {degrees}")
        groups = {
            "two caption words": [chance.sample(words, 2) for _ in range(200)],
            "a word and a hub": [(chance.choice(words), chance.choice(hubs)) for _ in range(100)],
            "two hubs": list(combinations(hubs, 2)),
        }
        for pair in (chance.sample(words, 2) for _ in range(100)):
            pipeline.path(*pair)  # other pairs warm the engine: no answer is kept
        print(f"{'ms':20} pairs  found  median     p95   worst")
        for name, pairs in groups.items():
            times, found = [], 0
            for start, end in (pair for pair in pairs if pair[0] != pair[1]):
                started = time.perf_counter()
                found += bool(pipeline.path(start, end))
                times.append((time.perf_counter() - started) * 1e3)
            figures = "".join(f"{ms:8.0f}" for ms in np.percentile(times, [50, 95, 100]))
            print(f"{name:20}{len(times):6}{found:7}{figures}", flush=True)


if __name__ == "__main__":
    main()
