"""Minimum Bayes risk: how well a caption agrees with a weighted set of likely captions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from struct import pack
from typing import Any

import numpy as np

from synapse.keywords.text import content_words

_TOKEN = re.compile(r"[^\W_]+(?:[-'][^\W_]+)*")
_KIND_WEIGHTS = np.array([1.0, 1.0, 0.7])  # words, pairs of words, content lemmas
_KINDS = len(_KIND_WEIGHTS)


class Grams(dict[str, bytes]):
    """The grams of each caption that has come up, as int32: 4 * the gram's number + its kind."""

    def __init__(self) -> None:
        numbers = count(step=4)
        self._numbers = [
            defaultdict[Any, int](map(kind.__add__, numbers).__next__) for kind in range(_KINDS)
        ]

    def __missing__(self, caption: str) -> bytes:
        tokens = _TOKEN.findall(caption) or [caption]
        kinds = tokens, pairwise([*tokens, "."]), content_words(caption)
        grams: dict[int, None] = {}  # repeating one earns nothing
        for numbers, found in zip(self._numbers, kinds, strict=True):
            grams |= dict.fromkeys(map(numbers.__getitem__, found))
        return self.setdefault(caption, pack(f"{len(grams)}i", *grams))

    def of(self, captions: Iterable[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The number and the kind of all the captions' grams, and how many each caption has."""
        each = list(map(self.__getitem__, captions))
        grams = np.frombuffer(b"".join(each), np.int32).astype(np.intp)
        return grams >> 2, grams & 3, np.fromiter(map(len, each), np.intp) // 4


def least_risk(
    candidates: Iterable[str], likely: Sequence[str], weights: np.ndarray, grams: Grams
) -> str:
    """The candidate with the highest expected F1 over the kinds of gram. The first wins a tie.

    Scoring against the chance that the true caption holds each gram costs one pass a candidate,
    where plain minimum Bayes risk compares each candidate with each likely caption.
    """
    distinct = list(dict.fromkeys(candidates))
    own, own_kinds, own_counts = grams.of(distinct)
    numbers, kinds, counts = grams.of(likely)
    shares = np.repeat(weights / weights.sum(), counts)
    chances = np.bincount(numbers, shares, own.max() + 1)[own]
    cells = np.repeat(np.arange(len(distinct)), own_counts) * _KINDS + own_kinds
    shared = np.bincount(cells, chances, len(distinct) * _KINDS).reshape(-1, _KINDS)
    lengths = np.bincount(cells, minlength=shared.size).reshape(-1, _KINDS).clip(1)
    scores = _KIND_WEIGHTS * 2 * shared / (np.bincount(kinds, shares, _KINDS) + lengths)
    return distinct[int(scores.sum(axis=1).argmax())]
