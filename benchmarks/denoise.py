"""Denoising and start-up beside their baselines, on a full-size graph.

Needs a graph (`synapse ingest DUMP`, embedded or on Neo4j, as the settings select) and the
baseline's database (`python benchmarks/baseline.py ingest DUMP DATABASE`).
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import synapse
from benchmarks import baseline
from benchmarks.harness import BASELINE, DATA, SYNAPSE, process_seconds
from synapse.keywords.text import content_words

VOCABULARY = 1_210  # the size of the paper's
EMPTY_APP = "import typer; app = typer.Typer(); app.command('a')(lambda: 0); app(['--help'])"


def keyword_lists(count: int, seed: int) -> list[list[str]]:
    """Fifteen words a trial, from the commonest lemmas of real captions."""
    captions = (DATA / "things_eeg2/training_captions.csv").read_text(encoding="utf-8")
    words = [word for word, _ in Counter(content_words(captions)).most_common(VOCABULARY)]
    chance = random.Random(seed)
    return [chance.sample(words, 15) for _ in range(count)]


def report(work: str, ours: float, theirs: float) -> None:
    print(
        f"{work:44}{ours * 1e3:10.2f} ms {theirs * 1e3:10.2f} ms {theirs / ours:6.1f}x", flush=True
    )


def each(call: Callable[[list[str]], object], lists: list[list[str]]) -> float:
    started = time.perf_counter()
    for words in lists:
        call(words)
    return (time.perf_counter() - started) / len(lists)


def compare(work: str, ours: list[object], theirs: list[object], runs: int) -> None:
    times = [(process_seconds(ours), process_seconds(theirs)) for _ in range(runs)]
    report(work, *map(median, zip(*times, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="the baseline's")
    database = parser.parse_args().database
    print(f"{'':44}{'SYNAPSE':>13}{'baseline':>14}")

    pipeline, chain = synapse.Pipeline(), synapse.streams(without="exemplars")
    fresh = keyword_lists(500, seed=1)
    theirs = min(each(partial(baseline.denoise, database), fresh) for _ in range(2))  # warm too
    calls = {"Pipeline.denoise": lambda words: pipeline.denoise([words]), "chain": chain.invoke}
    for name, call in calls.items():
        report(f"{name}, the first 3,000 trials", each(call, keyword_lists(3000, seed=2)), theirs)
        report(f"{name}, one warm trial", each(call, fresh), theirs)

    with TemporaryDirectory() as folder:
        for count, runs in (1, 9), (2000, 1):
            lists, trials = keyword_lists(count, seed=3), Path(folder, "trials.jsonl")
            trials.write_text("".join(json.dumps({"keywords": words}) + "\n" for words in lists))
            ours = [*SYNAPSE, "denoise", "--json", *(["-i", trials] if count > 1 else lists[0])]
            work = f"synapse denoise, {count:,} trials, whole process"
            compare(work, ours, [*BASELINE, "denoise", trials, database], runs)

    empty = [sys.executable, "-c", EMPTY_APP]
    compare("synapse --help, beside an empty Typer app", [*SYNAPSE, "--help"], empty, 9)
    compare("import synapse, beside the same", [sys.executable, "-c", "import synapse"], empty, 9)


if __name__ == "__main__":
    main()
