"""Every path of the product beside its baseline, in one table.

python -m benchmarks.speed FOLDER [PART...]

FOLDER keeps the inputs that are slow to make. Trials are drawn anew in each run.
"""

import argparse
import secrets
import sys
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.harness import scratch_home
from benchmarks.speed import decoding, graph, ingest, models, scoring
from benchmarks.speed.bench import Bench

PARTS = {
    "ingest": ingest.embedded,
    "neo4j-ingest": ingest.into_running_neo4j,
    "embedded": graph.embedded,
    "neo4j": graph.on_neo4j,
    "decoding": decoding.consensus,
    "exemplars": decoding.exemplars,
    "claims": decoding.claims,
    "hosted": decoding.hosted,
    "scoring": scoring.evaluation,
    "recordings": models.recordings,
    "vocabulary": models.vocabulary,
    "symbol": models.picture_search,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    given = parser.parse_args()
    if unknown := set(given.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    bench, table = Bench(given.folder.resolve(), given.seed), sys.stdout
    print(f"Seed {given.seed}\n\n| Work | SYNAPSE | Baseline | Its time | Times as fast |")
    print("|---|---|---|---|---|", flush=True)
    for part in given.parts or PARTS:
        with scratch_home(), redirect_stdout(sys.stderr):
            for row in PARTS[part](bench):
                print(row, file=table, flush=True)


main()
