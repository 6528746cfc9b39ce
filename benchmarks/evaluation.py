"""Scoring with controls and intervals, against one plain pass of the ROUGE and BLEU libraries.

python -m benchmarks.evaluation [--trials 2000]
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.harness import DATA, SYNAPSE, process_seconds

NAMES = ("rouge1", "rouge2", "rougeL", "bleu1", "bleu4")


def plain_pass(path: Path) -> list[float]:
    """The means of `NAMES`, with no control or interval. One call gives both BLEU orders."""
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
    from rouge import Rouge

    rouge, smoothing = Rouge(), SmoothingFunction().method4
    scores = []
    for line in path.read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        caption, reference = record["caption"], record["reference"]
        weights = [(1, 0, 0, 0), (0.25,) * 4]
        scores.append(
            [score["f"] for score in rouge.get_scores(caption, reference)[0].values()]
            + sentence_bleu([reference.split()], caption.split(), weights, smoothing)
        )
    return [100 * sum(column) / len(scores) for column in zip(*scores, strict=True)]


def workloads(size: int) -> dict[str, list[dict[str, Any]]]:
    """Real runs, with the text already prepared so that the libraries need not do it."""
    from synapse.evaluation.metrics.protocol import prepare_caption
    from synapse.runs import read_run

    runs = [read_run(path) for path in sorted(DATA.glob("imagenet_eeg/thought2text_*.jsonl"))]
    repeated = [
        record
        | {
            "id": str(number),
            "subject": str(number % 6),
            "caption": prepare_caption(record["caption"]),
            "reference": record["reference"].strip(),
        }
        for number, record in enumerate(islice(cycle(r for run in runs for r in run), size))
    ]
    # The worst case: no text is seen twice, and the bootstrap has a stimulus for every trial.
    distinct = [
        record
        | {
            "stimulus": record["id"],
            "caption": f"{record['caption'].rstrip('.!?')} no{record['id']}.",
            "reference": f"{record['reference'].rstrip('.')} no{record['id']}.",
        }
        for record in repeated
    ]
    return {"ImageNet-EEG": repeated, "every text distinct": distinct}


def best_of(repeats: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plain", type=Path, help="only score this run with the libraries")
    options = parser.parse_args()
    if options.plain:
        print(plain_pass(options.plain))
        return

    from synapse.evaluation import evaluate

    print(f"{options.trials:,} trials, seconds, best of {options.repeats}")
    print(f"{'':42}{'libraries':>10}{'SYNAPSE':>10}{'faster':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jsonl")
        ours = partial(evaluate, path, metrics="rouge,bleu")
        plain_command = [sys.executable, "-m", "benchmarks.evaluation", "--plain", path]
        our_command = [*SYNAPSE, "evaluate", path, "--metrics", "rouge,bleu", "--json"]
        ways = {
            "in Python": (partial(plain_pass, path), ours),
            "whole process": [partial(process_seconds, c) for c in (plain_command, our_command)],
        }
        for name, records in workloads(options.trials).items():
            path.write_text("".join(json.dumps(r) + "\n" for r in records), encoding="utf-8")
            metrics = ours().metrics
            gap = max(abs(metrics[m] - x) for m, x in zip(NAMES, plain_pass(path), strict=True))
            assert gap < 1e-5, f"The scores differ by {gap}."
            for way, sides in ways.items():
                plain, own = (best_of(options.repeats, side) for side in sides)
                print(f"{f'{name}, {way}':42}{plain:10.2f}{own:10.2f}{plain / own:8.1f}x")


if __name__ == "__main__":
    main()
