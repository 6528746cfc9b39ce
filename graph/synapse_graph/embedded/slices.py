"""A copy in memory of the edges among the words that keep coming up.

A front end's vocabulary is frozen, so a process that asks about one trial at a time soon asks about
nothing new. The same Cypher then runs on the slice, five times sooner. It cannot go stale, as a
database file is never written again.
"""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from synapse_graph.embedded.database import DRAFT_PREFIX, LadybugDatabase, table_files
from synapse_graph.relations import SHARED_TYPE
from synapse_graph.store import EDGE_COLUMNS, Rows, concepts_of

_AMONG_WORDS = {"subgraph", "degree", "facts"}  # the queries that read only edges among `$words`
_WORD_BY_WORD = {"known", "kinds"}  # each of whose rows begins with the one word that it is about
_MAX_SLICE_WORDS = 4_000
_MAX_REMEMBERED_WORDS = 200_000
_MIN_MISSES = 100
_WORDS_PER_MISS = 8  # a cut costs about one query on the file for every so many words


class SlicedDatabase:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._whole = LadybugDatabase(path, read_only=True)
        self._slice = frozenset[str](), self._whole
        self._answers: dict[tuple[object, ...], dict[str, Rows]] = {}  # by query and loads
        self._seen: set[str] = set()
        self._misses = 0
        self._cutting = Lock()

    def run(self, query: str, **parameters: Any) -> Rows:
        if query in _WORD_BY_WORD:
            return self._remembered(query, **parameters)
        held, sliced = self._slice
        if query in _AMONG_WORDS and held.issuperset(parameters["words"]):
            return sliced.run(query, **parameters)
        if query in _AMONG_WORDS and self._cutting.acquire(blocking=False):
            try:
                self._note_miss(parameters["words"])
            finally:
                self._cutting.release()
        return self._whole.run(query, **parameters)

    def _remembered(self, query: str, words: list[str], loads: list[int]) -> Rows:
        """A walk of any length costs the engine a pass over all nodes: 170 ms at full size."""
        answers = self._answers.setdefault((query, *loads), {})
        if len(answers) > _MAX_REMEMBERED_WORDS:
            self._answers = {}
        if new := [word for word in words if word not in answers]:
            found: dict[str, list[Any]] = {word: [] for word in new}
            for row in self._whole.run(query, words=new, loads=loads):
                found[row[0]].append(row)
            answers.update(found)
        return [row for word in words for row in answers[word]]

    def _note_miss(self, words: list[str]) -> None:
        """Cut a new slice once the queries that it would have served cost as much as a cut."""
        self._misses += self._seen.issuperset(words)
        if len(self._seen) + len(words) <= _MAX_SLICE_WORDS:
            self._seen.update(words)
        due = self._misses >= max(_MIN_MISSES, len(self._seen) // _WORDS_PER_MISS)
        if not due or self._seen == self._slice[0]:
            return
        import polars as pl

        self._misses = 0
        if rows := self._whole.run("embedded/slice", words=list(self._seen)):
            edges = pl.DataFrame(rows, [*EDGE_COLUMNS, "load"], orient="row")
            edges = edges.with_columns(pl.col("load").cast(pl.Int32), type=pl.lit(SHARED_TYPE))
            # A full disk is no reason to fail a read.
            with suppress(OSError), TemporaryDirectory(prefix=DRAFT_PREFIX) as folder:
                sliced = LadybugDatabase(memory=1 << 30)
                sliced.fill(table_files(concepts_of(edges), edges, folder))
                self._slice = frozenset(self._seen), sliced
