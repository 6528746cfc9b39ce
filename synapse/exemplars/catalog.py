"""One version of the index as readers see it: its entries, the leak guard and exact search."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from synapse.errors import InputError
from synapse.exemplars.entries import GIVEN, Entry, rows_by, unit_latent
from synapse.exemplars.guard import Guard
from synapse.exemplars.search import MatrixSearch, Search
from synapse.records import Exemplar
from synapse_graph.names import concept_name

Hit = tuple[int, float]  # a row of the catalog, and its cosine

_DECIMALS = 6  # what float32 latents resolve: closer cosines are ties
_SEARCH_ERROR = 1e-5  # a store may swap rows this close at the edge of its shortlist


class Query(NamedTuple):
    """What a search may know of a trial, which leaves out its truth."""

    id: str | None
    latent: np.ndarray | None
    label: str | None
    hidden: Collection[int]  # by the guard


def _ranked(rows: np.ndarray, cosines: np.ndarray) -> dict[int, float]:
    rounded = cosines.round(_DECIMALS)
    order = np.lexsort((rows, -rounded))
    return dict(zip(rows[order].tolist(), rounded[order].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Catalog:
    """Never changes, so threads share it freely. Entries are in order of id, which breaks ties."""

    entries: Sequence[Entry]
    dimension: int | None
    fingerprint: str
    search: Search

    @cached_property
    def guard(self) -> Guard:
        return Guard(self.entries, self.dimension, self.search.latent)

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

    def lookup(self, queries: Sequence[Query], count: int) -> list[list[Exemplar]]:
        """For each query, up to `count` exemplars with distinct captions, best first.

        They are the nearest by cosine. Where there are no latents to compare, they are the first
        by id whose true label is the query's predicted one.
        """
        found = []
        for query, hits in zip(queries, self.nearest(queries, count), strict=True):
            scores: dict[int, float | None] = dict(hits)
            if not hits and query.label:
                rows = self._visible(query, self.showing(query.label), count, distinct=True)
                scores = dict.fromkeys(rows)
            found.append([self.entries[row].exemplar(score) for row, score in scores.items()])
        return found

    def with_vectors(self, vectors: np.ndarray) -> Self:
        """The same entries searched in another space: one unit vector (d,) for each."""
        return replace(self, dimension=vectors.shape[1], search=MatrixSearch(vectors))

    def showing(self, label: str) -> list[int]:
        """The rows whose true label is `label`, whatever its letter case and spacing."""
        return self._by_true_label.get(concept_name(label), [])

    def nearest(
        self, queries: Sequence[Query], count: int, distinct: bool = True
    ) -> list[list[Hit]]:
        """Equation 5: for each query, the `count` nearest rows that it may see."""
        found: list[list[Hit]] = [[] for _ in queries]
        if self.dimension is None or count == 0:
            return found
        units = {
            at: unit_latent(query.latent, self.dimension, query.id)
            for at, query in enumerate(queries)
            if query.latent is not None
        }
        pending = list(units)
        # Over-fetch, and again where the guard, repeats or ties use up the shortlist.
        limit = count + count // 8 + 16
        while pending:
            limit = min(limit, len(self.entries))
            shortlists = self.search(np.stack([units[at] for at in pending]), limit)
            unsettled = []
            for at, (rows, cosines) in zip(pending, shortlists, strict=True):
                ranked = _ranked(rows, cosines)
                best = self._visible(queries[at], ranked, count, distinct)
                hits = found[at] = [(row, ranked[row]) for row in best]
                settled = len(hits) == count and hits[-1][1] > cosines[-1] + _SEARCH_ERROR
                if not settled and limit < len(self.entries):
                    unsettled.append(at)
            pending, limit = unsettled, limit * 8
        return found

    def _visible(self, query: Query, rows: Iterable[int], count: int, distinct: bool) -> list[int]:
        """The first `count` of `rows` that the query may see; if `distinct`, one a caption."""
        first: dict[str | int, int] = {}
        for row in rows:
            if len(first) == count:
                break
            if row not in query.hidden:
                first.setdefault(self.entries[row].caption if distinct else row, row)
        return list(first.values())

    @cached_property
    def _by_true_label(self) -> dict[str, list[int]]:
        return rows_by(concept_name(entry.true_label or "") for entry in self.entries)
