"""One version of the index as readers see it: its entries, the leak guard and exact search."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple, Protocol, Self

import numpy as np
import orjson

from synapse.errors import InputError
from synapse.exemplars.search import MatrixSearch, Search
from synapse.records import Exemplar
from synapse_graph.names import concept_name

Hit = tuple[int, float]  # a row of the catalog, and its cosine

_DECIMALS = 6  # what float32 latents resolve: closer cosines are ties
_SEARCH_ERROR = 1e-5  # a store may swap rows this close at the edge of its shortlist


class Entry(NamedTuple):
    """An indexed trial, less its latent."""

    id: str
    stimulus: str | None
    subject: str | None
    caption: str
    true_label: str | None
    latent_digest: str | None
    encoder_id: str | None = None  # of the front end that made the latent, where that is known

    @property
    def key(self) -> tuple[str, str, str]:
        """What makes it the same trial. Files often reuse ids, so the id alone does not."""
        return self.id, self.stimulus or "", self.subject or ""

    def exemplar(self, score: float | None) -> Exemplar:
        return Exemplar(id=self.id, stimulus=self.stimulus, caption=self.caption, score=score)


class Query(Protocol):
    """What a search may read of a trial, which leaves out its truth."""

    @property
    def id(self) -> str | None: ...
    @property
    def stimulus(self) -> str | None: ...
    @property
    def latent(self) -> np.ndarray | None: ...
    @property
    def label(self) -> str | None: ...


def fingerprint(entries: Sequence[Entry]) -> str:
    """Names the content, whichever store holds it and in whatever order it arrived."""
    return sha256(orjson.dumps([entry[:6] for entry in entries])).hexdigest()[:16]


def unit_latent(trial: Query, dimension: int | None) -> np.ndarray:
    """The trial's latent (d,) at length 1, checked against the `dimension` of the index."""
    latent = np.asarray(trial.latent, dtype=np.float64).ravel()
    name = "The trial" if trial.id is None else f"Trial {trial.id}"
    if dimension not in (None, len(latent)):
        raise InputError(
            f"{name} has a latent of size {len(latent)}, but the index holds size {dimension}. "
            "Use one encoder for both, or start again with `synapse index --replace`."
        )
    length = np.sqrt(np.square(latent).sum())
    if not 0 < length < np.inf:
        raise InputError(f"{name} has a latent that is all zeros, NaN or infinite. Remove it.")
    return np.asarray(latent / length, dtype=np.float32)


def _ranked(rows: np.ndarray, cosines: np.ndarray) -> dict[int, float]:
    rounded = cosines.round(_DECIMALS)
    order = np.lexsort((rows, -rounded))
    return dict(zip(rows[order].tolist(), rounded[order].tolist(), strict=True))


def latent_digest(unit: np.ndarray) -> str:
    """Names a `unit_latent`."""
    return sha256(unit.tobytes()).hexdigest()[:16]


def _rows_by(values: Iterable[str | None]) -> dict[str, list[int]]:
    """The positions at which each value stands."""
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if value:
            rows[value].append(row)
    return dict(rows)


@dataclass(frozen=True, eq=False)
class Catalog:
    """Never changes, so threads share it freely. Entries are in order of id, which breaks ties."""

    entries: Sequence[Entry]
    dimension: int | None
    fingerprint: str
    search: Search

    def lookup(self, queries: Sequence[Query], count: int) -> list[list[Exemplar]]:
        """For each query, up to `count` exemplars with distinct captions, best first.

        They are the nearest by cosine. Where there are no latents to compare, they are the first
        by id whose true label is the query's predicted one. All pass the leak guard.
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

    def hidden_from(self, query: Query) -> list[int]:
        """Every row that the leak guard hides, in order."""
        by_id, by_stimulus = self._by_id_and_stimulus
        ids, stimuli = self._own(query)
        hidden = {row for name in ids for row in by_id.get(name, ())}
        hidden |= {row for name in stimuli for row in by_stimulus.get(name, ())}
        return sorted(hidden)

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
        pending = [at for at, query in enumerate(queries) if query.latent is not None]
        units = {at: unit_latent(queries[at], self.dimension) for at in pending}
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

    def _own(self, query: Query) -> tuple[set[str], set[str]]:
        """The leak guard: the ids and the stimuli from which a trial may learn nothing.

        One that states no stimulus is also recognised by its latent, under whatever id.
        """
        selves: list[Query | Entry] = [query]
        if not query.stimulus and query.latent is not None and self.dimension:
            digest = latent_digest(unit_latent(query, self.dimension))
            selves += (self.entries[row] for row in self._by_latent.get(digest, ()))
        return {s.id for s in selves if s.id}, {s.stimulus for s in selves if s.stimulus}

    def _visible(self, query: Query, rows: Iterable[int], count: int, distinct: bool) -> list[int]:
        """The first `count` of `rows` that the query may see; if `distinct`, one a caption."""
        ids, stimuli = self._own(query)
        first: dict[str | int, int] = {}
        for row in rows:
            if len(first) == count:
                break
            entry = self.entries[row]
            if entry.id not in ids and entry.stimulus not in stimuli:
                first.setdefault(entry.caption if distinct else row, row)
        return list(first.values())

    @cached_property
    def _by_id_and_stimulus(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        return _rows_by(e.id for e in self.entries), _rows_by(e.stimulus for e in self.entries)

    @cached_property
    def _by_latent(self) -> dict[str, list[int]]:
        return _rows_by(entry.latent_digest for entry in self.entries)

    @cached_property
    def _by_true_label(self) -> dict[str, list[int]]:
        return _rows_by(concept_name(entry.true_label or "") for entry in self.entries)
