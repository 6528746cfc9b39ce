"""The Cognitive Consensus Graph: which concepts captions mention together (equations 1-3)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

RELATION = "CoOccursWith"
SCALE = 5.0  # s
BASELINE = 0.02  # u
THRESHOLD = 0.3  # epsilon


def find_mentions(captions: Iterable[Sequence[str]], concepts: Sequence[str]) -> np.ndarray:
    """(2, mentions): the position of the tokenised caption, and that of the concept."""
    column = {concept: position for position, concept in enumerate(concepts)}
    found = ((row, column[t]) for row, tokens in enumerate(captions) for t in tokens if t in column)
    return np.fromiter(found, (np.int32, 2)).T


@dataclass(frozen=True)
class ConsensusGraph:
    """Counts over q concepts, and the edges that follow from them."""

    concepts: Sequence[str]
    occurrences: np.ndarray  # N (q,): mentions, repeats within a caption included
    together: np.ndarray  # E (q, q): captions that hold both; the diagonal is zero

    @classmethod
    def count(cls, captions: Iterable[Sequence[str]], concepts: Sequence[str]) -> Self:
        """Count `concepts` in tokenised captions."""
        caption, concept = find_mentions(captions, concepts)
        present = pl.LazyFrame({"caption": caption, "concept": concept}).unique()
        pairs = present.join(present, "caption").group_by("concept", "concept_right").len()
        first, second, counts = pairs.collect().to_numpy().T
        together = np.zeros((len(concepts), len(concepts)), np.int32)
        together[first, second] = counts * (first != second)
        return cls(concepts, np.bincount(concept, minlength=len(concepts)), together)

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
