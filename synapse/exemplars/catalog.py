"""One version of the index as readers see it: its entries, the leak guard and the lookup."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, cast

import numpy as np

from synapse.errors import InputError
from synapse.exemplars.entries import GIVEN, Entry, rows_by, unit_latent
from synapse.exemplars.guard import Guard
from synapse.exemplars.search import PointId, Points, nearest
from synapse.records import Exemplar, Identity, Neighbours
from synapse.trials import Trial
from synapse_graph.names import concept_name

NEIGHBOURS = 400  # that the consensus decoder weighs; chosen with benchmarks/consensus.py
_NO_ROWS = np.empty(0, np.intp), np.empty(0)


class Query(NamedTuple):
    """What a search may know of a trial, which leaves out its truth."""

    id: str | None
    latent: np.ndarray | None
    label: str | None
    hidden: Collection[int]  # by the guard


class Found(NamedTuple):
    """What one search gives a trial."""

    exemplars: list[Exemplar]
    neighbours: Neighbours | None = None


@dataclass(frozen=True, eq=False)
class Catalog:
    """Never changes, so threads share it freely. Entries are in order of id, which breaks ties."""

    entries: Sequence[Entry]
    dimension: int | None
    fingerprint: str
    points: Points
    ids: Sequence[PointId]  # of each entry's point

    @cached_property
    def guard(self) -> Guard:
        points, ids = self.points, self.ids  # not `self`: a cycle would keep an old shard open
        return Guard(self.entries, self.dimension, lambda row: points.latents([ids[row]])[0])

    @cached_property
    def encoder_ids(self) -> set[str | None]:
        """What made the latents. None stands for those of format 1, which did not record it."""
        return {entry.encoder_id for entry in self.entries if entry.latent_digest}

    def require_encoder(self, encoder_ids: Iterable[str | None]) -> None:
        """Latents of two encoders cannot be compared, even if they are of one size."""
        given = set(encoder_ids) - {None, GIVEN}
        if given and (known := self.encoder_ids - {None, GIVEN}) and given != known:
            raise InputError(
                f"The index holds latents of another encoder ({known.pop()}) than these trials' "
                f"({', '.join(map(str, given))}). Index its trials again: "
                "`synapse index TRIALS --frontend DIR --replace`."
            )

    def queries(self, trials: Sequence[Trial]) -> list[Query]:
        """The trials as queries, each kept from the rows that would give it away."""
        self.require_encoder(trial.encoder_id for trial in trials if trial.latent is not None)
        return [
            Query(t.id, t.latent, t.label, self.guard.hidden_from(Identity.of(t))) for t in trials
        ]

    def search(self, queries: Sequence[Query], count: int, neighbours: int = 0) -> list[Found]:
        """Equation 5: up to `count` exemplars with distinct captions, and the nearest rows.

        Where there are no latents to compare, exemplars are the first by id whose true label is
        the query's predicted one.
        """
        count = min(count, self._caption_count)
        found, ranked = [], self._nearest(queries, count, neighbours)
        for query, (rows, cosines) in zip(queries, ranked, strict=True):
            near = Neighbours(self._key(query), rows[:neighbours], cosines[:neighbours])
            scores = {rows[at]: cosines[at].item() for at in self._distinct(rows, count)}
            if not scores and query.label:
                shown = [row for row in self.showing(query.label) if row not in query.hidden]
                scores = {shown[at]: None for at in self._distinct(shown, count)}
            exemplars = [self.entries[row].exemplar(score) for row, score in scores.items()]
            found.append(Found(exemplars, near if neighbours else None))
        return found

    def neighbours(
        self, queries: Sequence[Query], known: Iterable[Neighbours | None]
    ) -> list[Neighbours]:
        """Each query's nearest rows. Qdrant is asked only for those that are not `known`."""
        by_key = {near.key: near for near in known if near}
        missing = [query for query in queries if self._key(query) not in by_key]
        by_key |= {near.key: near for _, near in self.search(missing, 0, NEIGHBOURS) if near}
        return [by_key[self._key(query)] for query in queries]

    def showing(self, label: str) -> list[int]:
        """The rows whose true label is `label`, whatever its letter case and spacing."""
        return self._by_true_label.get(concept_name(label), [])

    def _nearest(
        self, queries: Sequence[Query], count: int, neighbours: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Ranked rows and their cosines, as far as `count` captions and `neighbours` rows."""
        asked = {
            at: (unit_latent(q.latent, self.dimension, q.id), [self.ids[row] for row in q.hidden])
            for at, q in enumerate(queries)
            if q.latent is not None and self.dimension and (count or neighbours)
        }

        def needed(rows: np.ndarray) -> int:
            firsts = self._distinct(rows, count)
            last = max(firsts, default=0) if len(firsts) == count else len(rows)
            return max(last + 1, neighbours)

        if not asked:
            return [_NO_ROWS] * len(queries)
        repeats = min(len(self.entries) // self._caption_count, 100)
        likely = max(count * repeats, neighbours)
        ranked = nearest(self.points, self._rows_of, list(asked.values()), likely, needed)
        found = dict(zip(asked, ranked, strict=True))
        return [found.get(at, _NO_ROWS) for at in range(len(queries))]

    def _rows_of(self, points: Iterable[Any]) -> np.ndarray:
        """-1 for a point of a later version."""
        if self.ids != range(len(self.ids)):
            points = map(self._row_of.get, points, repeat(-1))
        return np.fromiter(points, np.intp)

    def _distinct(self, rows: Iterable[int], count: int) -> list[int]:
        """Where in `rows` each of the first `count` captions first stands."""
        first: dict[str, int] = {}
        for at, row in enumerate(rows):
            if len(first) == count:
                break
            first.setdefault(self.entries[row].caption, at)
        return list(first.values())

    def _key(self, query: Query) -> int:
        latent = None if query.latent is None else np.asarray(query.latent).tobytes()
        return hash((self.fingerprint, latent, frozenset(query.hidden)))

    @cached_property
    def _row_of(self) -> dict[PointId, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    @cached_property
    def _caption_count(self) -> int:
        return len({entry.caption for entry in self.entries})

    @cached_property
    def _by_true_label(self) -> dict[str, list[int]]:
        return rows_by(e.true_label and concept_name(e.true_label) for e in self.entries)


NOTHING_INDEXED = Catalog([], None, "", cast(Points, None), [])
