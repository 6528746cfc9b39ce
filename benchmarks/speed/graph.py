"""Questions to the full-size graph: by command, in Python and over HTTP, on either engine."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from unittest.mock import patch

import synapse
from benchmarks import baseline
from benchmarks.harness import BASELINE, process_seconds
from benchmarks.speed import http
from benchmarks.speed.bench import PAPER, Bench, Row, Rows, command, race, seconds, write_lines
from benchmarks.speed.ingest import imported

WARM_UP = 3_000


def embedded(bench: Bench) -> Rows:
    command("ingest", bench.dump)()
    yield from _rows(bench, "embedded")


def on_neo4j(bench: Bench) -> Rows:
    with imported(bench.dump) as login, patch.dict(os.environ, login):
        yield from _rows(bench, "Neo4j")


def _rows(bench: Bench, engine: str) -> Rows:
    for part in _in_python, _commands, http.requests:
        yield from (row._replace(work=f"{row.work}, {engine}") for row in part(bench))


def _in_python(bench: Bench) -> Rows:
    def mean(call: Callable[[list[str]], object], lists: Sequence[list[str]]) -> float:
        return seconds(lambda: [*map(call, lists)]) / len(lists)

    paper = partial(baseline.denoise, bench.database)
    mean(paper, bench.lists(100))  # brings its file into the cache, where ours is
    theirs = PAPER, mean(paper, bench.lists(300))
    with synapse.Pipeline() as pipeline:
        chain = synapse.streams(pipeline=pipeline, without="exemplars")

        def denoise(words: list[str]) -> object:
            return pipeline.denoise([words])

        yield Row(
            "`Pipeline.denoise`, each of the first 100", mean(denoise, bench.lists(100)), *theirs
        )
        mean(denoise, bench.lists(WARM_UP))
        yield Row("`Pipeline.denoise`, one warm trial", mean(denoise, bench.lists(500)), *theirs)
        yield Row(
            "The chain to its prompt, one trial", mean(chain.invoke, bench.lists(500)), *theirs
        )
        batch = seconds(partial(chain.batch, bench.lists(2000))) / 2000
        yield Row("The same, each of a batch of 2,000", batch, *theirs)


def _commands(bench: Bench) -> Rows:
    for count, rounds in (1, 7), (2000, 1):
        trials = write_lines("trials.jsonl", [{"keywords": words} for words in bench.lists(count)])
        paper = partial(process_seconds, [*BASELINE, "denoise", trials, bench.database])
        work = f"`denoise`, {count:,} trial{'s' * (count > 1)}"
        yield race(work, command("denoise", "--json", "-i", trials), PAPER, paper, rounds)
