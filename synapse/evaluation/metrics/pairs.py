"""Functions that score pairs of an output and its truth."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

References = tuple[str, ...]
Pair = tuple[str, str]  # a caption, and one reference
Captioned = tuple[str, References]  # a caption, and all its references
Score = Callable[[Sequence[tuple[Any, Any]]], ArrayLike]  # gives (pairs, metrics)


def remembering(score: Score) -> Score:
    """`score`, which sees no pair twice: runs on the same trials share many, controls above all."""
    known: dict[tuple[Any, Any], Any] = {}

    def remembered(pairs: Sequence[tuple[Any, Any]]) -> ArrayLike:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in known]:
            known.update(zip(new, np.asarray(score(new), float).tolist(), strict=True))
        return [known[pair] for pair in pairs]

    return remembered


def by_best_reference(score: Score) -> Score:
    """From a score against one reference, the best over several, for each metric on its own."""
    score = remembering(score)

    def best(trials: Sequence[tuple[Any, References]]) -> ArrayLike:
        scores = score([(output, text) for output, references in trials for text in references])
        sizes = np.array([len(references) for _, references in trials])
        return np.fmax.reduceat(np.asarray(scores), np.cumsum(sizes) - sizes)

    return best
