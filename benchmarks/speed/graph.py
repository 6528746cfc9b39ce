"""Questions to the full-size graph: by command, in Python and over HTTP, on either engine."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import pairwise
from statistics import median
from unittest.mock import patch

import synapse
from benchmarks import baseline
from benchmarks.harness import BASELINE, process_seconds
from benchmarks.speed import http
from benchmarks.speed.bench import PAPER, Bench, Row, Rows, command, race, seconds, write_lines
from benchmarks.speed.ingest import imported

WARM_UP = 3_000
PLACES = "MATCH (:Concept {name: $word})-[:AtLocation]->(place) RETURN place.name AS name"
PLACES_IN_SQL = "SELECT tail FROM edge WHERE head = ? AND relation = '/r/AtLocation'"
SHARED_NEIGHBOURS_IN_SQL = """
WITH link(a, b) AS NOT MATERIALIZED
  (SELECT head, tail FROM edge UNION ALL SELECT tail, head FROM edge),
shared(name) AS (SELECT b FROM link WHERE a = ? INTERSECT SELECT b FROM link WHERE a = ?)
SELECT name FROM shared ORDER BY
  (SELECT count(*) FROM edge WHERE head = name) + (SELECT count(*) FROM edge WHERE tail = name)
LIMIT 3
"""


def embedded(bench: Bench) -> Rows:
    command("ingest", bench.dump)()
    yield from _rows(bench, "embedded")


def on_neo4j(bench: Bench) -> Rows:
    with imported(bench.dump) as login, patch.dict(os.environ, login):
        yield from _rows(bench, "Neo4j")


def _rows(bench: Bench, engine: str) -> Rows:
    for part in _in_python, _questions, _commands, http.requests:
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


def _questions(bench: Bench) -> Rows:
    with synapse.Pipeline() as pipeline, closing(sqlite3.connect(bench.database)) as database:

        def sql(text: str, *words: str) -> object:
            return database.execute(text, [f"/c/en/{word}" for word in words]).fetchall()

        def query(word: str) -> object:
            return [*pipeline.query(PLACES, word=word)]

        def typical(call: Callable[..., object], cases: Iterable[Sequence[str]]) -> float:
            return median(seconds(partial(call, *case)) for case in cases)

        drawn = dict.fromkeys(word for words in bench.lists(40) for word in words)
        known = pipeline.read_graph(lambda graph: graph.known(drawn))
        words = [word for word in drawn if word in known]
        pairs, singles = [*pairwise(words)], [[word] for word in words[:20]]
        typical(pipeline.path, pairs[-50:])
        theirs = (
            "SQLite, two edges only",
            typical(partial(sql, SHARED_NEIGHBOURS_IN_SQL), pairs[:100]),
        )
        yield Row("`Pipeline.path`", typical(pipeline.path, pairs[:100]), *theirs)
        theirs = "SQLite", typical(partial(sql, PLACES_IN_SQL), singles)
        yield Row("`Pipeline.query`, one hop", typical(query, singles), *theirs)


def _commands(bench: Bench) -> Rows:
    for count, rounds in (1, 7), (2000, 1):
        trials = write_lines("trials.jsonl", [{"keywords": words} for words in bench.lists(count)])
        paper = partial(process_seconds, [*BASELINE, "denoise", trials, bench.database])
        work = f"`denoise`, {count:,} trial{'s' * (count > 1)}"
        yield race(work, command("denoise", "--json", "-i", trials), PAPER, paper, rounds)
