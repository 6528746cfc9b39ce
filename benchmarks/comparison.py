"""`synapse compare` on ten runs of 2,000 trials, against `synapse evaluate` on each.

python -m benchmarks.comparison [--runs 10] [--trials 2000]

The trials are ImageNet-EEG's, given to six subjects, with Thought2Text's captions. Each run has a
word of its own in every caption, so that no run can use another's scores.
"""

import argparse
import json
import resource
import sys
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import DATA, SYNAPSE, costs, process_seconds, scratch_home


def write_runs(count: int, trials: int) -> list[Path]:
    sources = sorted(DATA.glob("imagenet_eeg/thought2text_*.jsonl"))
    paths = [Path(f"run{number}.jsonl") for number in range(count)]
    for path, source in zip(paths, cycle(sources)):
        records = map(json.loads, islice(cycle(source.read_bytes().splitlines()), trials))
        changed = (
            record | {"id": n, "subject": n % 6, "caption": f"{path.stem} {record['caption']}"}
            for n, record in enumerate(records)
        )
        path.write_text("".join(json.dumps(record) + "\n" for record in changed), encoding="utf-8")
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with scratch_home():
        runs = write_runs(options.runs, options.trials)
        sides = (
            lambda: [process_seconds([*SYNAPSE, "evaluate", run, "--json"]) for run in runs],
            lambda: process_seconds([*SYNAPSE, "compare", *runs, "-o", "out"]),
        )
        print(
            f"{options.runs} runs of {options.trials:,} trials, seconds, best of {options.repeats}"
        )
        print(f"{'':6}{'one by one':>12}{'compare':>10}{'ratio':>8}")
        for clock, (each, together) in costs(sides, options.repeats).items():
            print(f"{clock:6}{each:12.1f}{together:10.1f}{together / each:8.2f}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"Most memory in any process: {peak >> (20 if sys.platform == 'darwin' else 10):,} MiB")


if __name__ == "__main__":
    main()
