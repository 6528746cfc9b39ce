"""Asking Qdrant for the nearest points, until the answer is that of an exact search."""

from collections.abc import Callable, Iterable, Sequence
from math import sqrt
from operator import attrgetter
from typing import Any, Protocol
from uuid import UUID

import numpy as np

PointId = int | str | UUID
Request = tuple[list[float], list[PointId]]  # a unit vector, and the points to filter out

NUMBERS_A_REQUEST = 500_000  # about 10 MB of JSON; a server refuses over 32 MiB
_QUERIES_A_REQUEST = 32  # Edge holds the GIL meanwhile
_DECIMALS = 6  # what float32 latents resolve: closer cosines are ties
_FLOAT_ERROR = 1e-5
# Qdrant rotates a vector before it rounds it to 8 bits. So whatever the data, a rough cosine errs
# by about 0.008 sin(angle) / sqrt(d). This is ten deviations of the difference of two such errors.
_ROUGH_ERROR = 0.12


class Points(Protocol):
    """One version of the index in Qdrant: a shard or a collection."""

    @property
    def is_rough(self) -> bool:
        """Whether it shortlists by 8-bit vectors, unless it is asked to be exact."""

    def search(self, requests: Sequence[Request], limit: int, exact: bool) -> list[list[Any]]:
        """For each request, Qdrant's best points, each with its `id` and its true `score`."""

    def latents(self, ids: Sequence[PointId]) -> list[np.ndarray]:
        """The unit latent (d,) of each of these points."""


def nearest(
    points: Points,
    rows_of: Callable[[Iterable[Any]], np.ndarray],
    queries: Sequence[tuple[np.ndarray, list[PointId]]],
    likely: int,
    needed: Callable[[np.ndarray], int],
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each unit vector (d,) and its hidden points: rows and cosines, best first, ties by row.

    `needed` says how many of some ranked rows the caller will read, which is `likely` as a rule.
    Those are certain. It takes one search, unless a point that was left out could be among them.
    """
    found = {}
    pending, exact = list(range(len(queries))), not points.is_rough
    limit = 32 + (likely if exact else likely * 7 // 4)
    size = max((len(unit) + 2 * len(hidden) for unit, hidden in queries), default=1)
    step = min(_QUERIES_A_REQUEST, NUMBERS_A_REQUEST // size + 1)
    while pending:
        for start in range(0, len(pending), step):
            batch = pending[start : start + step]
            requests = [(queries[at][0].tolist(), queries[at][1]) for at in batch]
            for at, hits in zip(batch, points.search(requests, limit, exact), strict=True):
                rows, cosines = _ranked(hits, rows_of(map(attrgetter("id"), hits)))
                if len(hits) == limit:
                    certain = cosines > _best_left_out(hits[-1].score, len(queries[at][0]), exact)
                    if needed(rows) > np.count_nonzero(certain):
                        continue
                found[at] = rows, cosines
        pending = [at for at in pending if at not in found]
        limit, exact = limit * 8 if exact else limit, True
    return [found[at] for at in range(len(queries))]


def _ranked(hits: list[Any], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cosines = np.fromiter(map(attrgetter("score"), hits), np.float64).round(_DECIMALS)
    order = np.lexsort((rows, -cosines))
    order = order[rows[order] >= 0]
    return rows[order], cosines[order]


def _best_left_out(last: float, dimension: int, exact: bool) -> float:
    """The highest cosine that a point can have, if it missed a shortlist which ends at `last`."""
    sine = sqrt(1 - min(max(last, 0), 0.998) ** 2)
    return last + _FLOAT_ERROR + (0 if exact else _ROUGH_ERROR * sine / sqrt(dimension))
