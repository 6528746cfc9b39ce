"""Exact cosine search over a matrix in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

_SCORES_AT_ONCE = 1 << 24  # 64 MB


class Search(Protocol):
    def __call__(self, queries: np.ndarray, limit: int) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """The best rows and their cosines for each unit query (n, d), best first."""

    def latent(self, row: int) -> np.ndarray:
        """The unit vector (d,) of a row that has one."""


@dataclass(frozen=True, eq=False)
class MatrixSearch:
    """One matrix product for a block of queries, in place of one pass over `vectors` for each."""

    vectors: np.ndarray  # (n, d), of length 1
    blank_rows: Sequence[int] = ()  # never found

    def __call__(self, queries: np.ndarray, limit: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        limit = min(limit, len(self.vectors) - len(self.blank_rows))
        size = max(1, _SCORES_AT_ONCE // len(self.vectors))
        for start in range(0, len(queries), size):
            block = queries[start : start + size]
            scores = block @ self.vectors.T
            scores[:, list(self.blank_rows)] = -np.inf
            for query, rough in zip(block, scores, strict=True):
                rows = np.argpartition(rough, -limit)[len(rough) - limit :]
                # BLAS rounds differently for each shape of block; this sum does not.
                cosines = np.einsum("nd,d->n", self.vectors[rows], query, dtype=np.float64)
                order = np.argsort(-cosines)
                yield rows[order], cosines[order]

    def latent(self, row: int) -> np.ndarray:
        return np.asarray(self.vectors[row])
