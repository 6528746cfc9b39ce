"""Scores with their controls and intervals, on published captions."""

import json
import random
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import synapse
from benchmarks.harness import DATA, process_seconds
from benchmarks.speed import libraries
from benchmarks.speed.bench import RELEASE, Bench, Rows, Work, command, race, write_lines
from synapse.evaluation.controls import no_signal
from synapse.evaluation.metrics import coco


def evaluation(bench: Bench) -> Rows:
    runs = [*map(_thought2text, range(10))]
    lines = runs[0].read_bytes().splitlines(keepends=True)
    Path("small.jsonl").write_bytes(b"".join(random.Random(bench.seed).sample(lines, 200)))
    ours, theirs = (command("evaluate", "small.jsonl", **side) for side in ({}, bench.released))
    yield race("`evaluate`, 200 trials", ours, RELEASE, theirs, 5)

    ours = command("evaluate", runs[0], "--metrics", "rouge,bleu", "--json")
    bare = "`rouge` and NLTK, no controls", _library("overlap", runs[0])
    yield race("`evaluate`, 2,000 trials, ROUGE and BLEU", ours, *bare)
    yield from _coco(random.Random(bench.seed).choice(sorted(DATA.glob("nsd_captions/*_sub*"))))

    def one_by_one() -> None:
        for run in runs:
            command("evaluate", run, "--json")()

    ours = command("compare", *runs, "-o", "table")
    yield race("`compare`, ten runs of 2,000", ours, "`evaluate` on each", one_by_one, 1)


def _coco(run: Path) -> Rows:
    references, names = run.with_name("references.json"), ",".join(libraries.COCO_METRICS)

    def ours() -> list[float]:
        for remembered in no_signal._captions, coco._overlap, coco.tokens:
            remembered.cache_clear()  # or a round would be timed on the work of the last
        found = synapse.evaluate(run, references=references, protocol="coco", metrics=names)
        return [found.metrics[name] for name in libraries.COCO_METRICS]

    theirs = partial(libraries.coco, run, references)
    assert max(abs(a - b) for a, b in zip(ours(), theirs(), strict=True)) < 0.05
    yield race("COCO's protocol, 982 trials, in Python", ours, "pycocoevalcap", theirs, 5)
    flags = "--references", references, "--protocol", "coco", "--metrics", names, "--json"
    whole = command("evaluate", run, *flags), "pycocoevalcap", _library("coco", run, references)
    yield race("The same, `evaluate`", *whole, 5)


def _library(*arguments: object) -> Work:
    return partial(process_seconds, [sys.executable, "-m", libraries.__name__, *arguments])


def _thought2text(number: int) -> Path:
    """2,000 trials of six subjects. A word of its own keeps a run from using another's scores."""
    sources = sorted(DATA.glob("imagenet_eeg/thought2text_*.jsonl"))
    lines = sources[number % len(sources)].read_bytes().splitlines()
    records = [
        record | {"id": n, "subject": n % 6, "caption": f"run{number} {record['caption']}"}
        for n, record in enumerate(map(json.loads, islice(cycle(lines), 2000)))
    ]
    return write_lines(f"run{number}.jsonl", records)
