"""Minimum Bayes risk: how well a caption agrees with a weighted set of likely captions."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise

import numpy as np

from synapse.keywords.text import content_words

_TOKEN = re.compile(r"[^\W_]+(?:[-'][^\W_]+)*")
_KIND_WEIGHTS = np.array([1.0, 1.0, 0.7])  # words, pairs of words, content lemmas
_KINDS = len(_KIND_WEIGHTS)


@lru_cache(maxsize=1 << 17)
def _grams(caption: str) -> np.ndarray:
    """A number for each gram, whose last two bits give its kind. Repeating one earns nothing."""
    tokens = _TOKEN.findall(caption) or [caption]
    kinds = tokens, pairwise([*tokens, "."]), content_words(caption)
    grams = (hash(gram) & ~3 | kind for kind, found in enumerate(kinds) for gram in found)
    return np.fromiter(dict.fromkeys(grams), np.int64)


def _all_grams(captions: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """The grams of all the captions, and for each the position of its caption."""
    each = list(map(_grams, captions))
    return np.concatenate(each), np.repeat(np.arange(len(each)), list(map(len, each)))


class Expectation:
    """The chance that the true caption holds each gram.

    Scoring against these chances costs one pass a candidate, where plain minimum Bayes risk
    compares each candidate with each likely caption.
    """

    def __init__(self, likely: Mapping[str, float]) -> None:
        grams, owners = _all_grams(likely)
        weights = np.fromiter(likely.values(), np.float64)[owners] / sum(likely.values())
        self._grams, positions = np.unique(grams, return_inverse=True)
        self._chances = np.bincount(positions, weights)
        self._sizes = np.bincount(grams & 3, weights, _KINDS)

    def best(self, captions: Iterable[str]) -> str:
        """The one with the highest expected F1 over the kinds of gram. The first wins a tie."""
        distinct = list(dict.fromkeys(captions))
        grams, owners = _all_grams(distinct)
        at = np.searchsorted(self._grams, grams) % len(self._grams)
        chances = np.where(self._grams[at] == grams, self._chances[at], 0)
        cells, size = owners * _KINDS + (grams & 3), len(distinct) * _KINDS
        shared = np.bincount(cells, chances, size).reshape(-1, _KINDS)
        lengths = np.bincount(cells, minlength=size).reshape(-1, _KINDS).clip(1)
        scores = (_KIND_WEIGHTS * 2 * shared / (self._sizes + lengths)).sum(axis=1)
        return distinct[int(scores.argmax())]
