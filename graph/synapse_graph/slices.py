"""A copy in memory of the edges among the words that keep coming up.

A front end's vocabulary is frozen, so a script or service that asks about one trial at a time
soon asks about nothing new. The same Cypher then runs on the slice, several times sooner.
"""

import sys
from functools import cached_property
from threading import Lock
from typing import Any

from synapse_graph.store import EDGE_COLUMNS, QueryRunner, Rows, concepts_of

_MAX_SLICE_WORDS = 4_000
_MAX_REMEMBERED_WORDS = 200_000
_MIN_MISSES = 100
_WORDS_PER_MISS = 8  # a cut costs about one query on the store for every so many words


class SlicedRunner:
    """Runs queries for fixed `loads`: on the slice if it has their words, else on the store."""

    def __init__(self, store: QueryRunner, loads: list[int]) -> None:
        self.loads = loads
        self.store_reads = 0
        self._store = store
        self._known: dict[str, bool] = {}
        self._slice: tuple[frozenset[str], QueryRunner] = frozenset(), store
        self._seen: set[str] = set()
        self._misses = 0
        self._cutting = Lock()

    def known(self, words: set[str]) -> set[str]:
        if len(self._known) > _MAX_REMEMBERED_WORDS:
            self._known = {}
        known = self._known
        if new := [word for word in words if word not in known]:
            found = {word for (word,) in self.ask_store("known", words=new)}
            known.update({word: word in found for word in new})
        return {word for word in words if known[word]}

    @cached_property
    def relations(self) -> list[str]:
        """Reads every edge."""
        return [relation for (relation,) in self.ask_store("relations")]

    def run(self, query: str, words: list[str], **parameters: Any) -> Rows:
        held, sliced = self._slice
        if held.issuperset(words):
            return sliced.run(query, words=words, loads=self.loads, **parameters)
        self._note_miss(words)
        return self.ask_store(query, words=words, **parameters)

    def ask_store(self, query: str, **parameters: Any) -> Rows:
        rows = self._store.run(query, loads=self.loads, **parameters)
        self.store_reads += 1
        return rows

    def _note_miss(self, words: list[str]) -> None:
        """Cut a new slice once the misses since the last have cost as much as a cut will."""
        if not self._cutting.acquire(blocking=False):
            return
        try:
            self._misses += 1
            if len(self._seen) + len(words) <= _MAX_SLICE_WORDS:
                self._seen.update(words)
            due = self._misses >= max(_MIN_MISSES, len(self._seen) // _WORDS_PER_MISS)
            if due and self._seen != self._slice[0]:
                self._slice, self._misses = (frozenset(self._seen), self._cut()), 0
        finally:
            self._cutting.release()

    def _cut(self) -> QueryRunner:
        import polars as pl

        from synapse_graph.embedded.database import LadybugDatabase, table_files

        rows = self.ask_store("subgraph", words=list(self._seen), min_weight=-sys.float_info.max)
        if not rows:
            return self._store
        edges = pl.DataFrame(map(tuple, rows), [*EDGE_COLUMNS, "load"], orient="row")
        database = LadybugDatabase(memory=1 << 30)
        try:
            with table_files(concepts_of(edges), edges) as tables:
                database.load(tables)
        except OSError:  # a full disk is no reason to fail a read
            return self._store
        return database
