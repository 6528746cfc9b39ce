"""The Cognitive Consensus Graph: which concepts captions mention together (equations 1-3)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

RELATION = "CoOccursWith"
SCALE = 5.0  # s
BASELINE = 0.02  # u
THRESHOLD = 0.3  # epsilon


def count_mentions(captions: Iterable[Sequence[str]], concepts: Sequence[str]) -> sparse.csr_array:
    """How often each tokenised caption mentions each concept, (captions, concepts)."""
    column = {concept: position for position, concept in enumerate(concepts)}
    columns: list[int] = []
    ends = [0]
    for tokens in captions:
        columns += [column[token] for token in tokens if token in column]
        ends.append(len(columns))
    ones = np.ones(len(columns), np.int32)
    mentions = sparse.csr_array((ones, columns, ends), shape=(len(ends) - 1, len(concepts)))
    mentions.sum_duplicates()
    return mentions


@dataclass(frozen=True)
class ConsensusGraph:
    """Counts over q concepts, and the edges that follow from them."""

    concepts: Sequence[str]
    occurrences: np.ndarray  # N (q,): mentions, repeats within a caption included
    together: np.ndarray  # E (q, q): captions that hold both; the diagonal is zero

    @classmethod
    def count(cls, captions: Iterable[Sequence[str]], concepts: Sequence[str]) -> Self:
        """Count `concepts` in tokenised captions."""
        mentions = count_mentions(captions, concepts)
        present = mentions.sign()
        together = (present.T @ present).toarray()
        np.fill_diagonal(together, 0)
        return cls(concepts, mentions.sum(axis=0), together)

    def confidence(self, scaled: bool = True) -> np.ndarray:
        """B of equation 2, or unscaled, P of equation 1: row i is conditioned on concept i."""
        probability: np.ndarray = self.together / np.maximum(self.occurrences, 1)[:, None]
        return SCALE ** (probability - BASELINE) - SCALE**-BASELINE if scaled else probability

    def adjacency(self, scaled: bool = True) -> np.ndarray:
        """G of equation 3, (q, q) of bool."""
        return self.confidence(scaled) >= THRESHOLD

    def edges(self) -> pl.DataFrame:
        """A row for each edge of G, weighted by B: captions with `start` tend to have `end`."""
        start, end = np.nonzero(self.adjacency())
        names = pl.Series(self.concepts, dtype=pl.String)
        return pl.select(
            start=names.gather(start),
            relation=pl.repeat(RELATION, len(start)),
            end=names.gather(end),
            weight=pl.Series(self.confidence()[start, end]),
        )
