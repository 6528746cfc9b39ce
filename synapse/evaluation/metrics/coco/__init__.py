"""COCO's caption metrics (Chen et al., 2015): corpus BLEU, ROUGE-L and CIDEr-D, with no Java."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from synapse.evaluation.metrics.coco.ngrams import ORDERS, Overlap, overlap_of
from synapse.evaluation.metrics.coco.tokens import tokens
from synapse.evaluation.metrics.pairs import Captioned

_BETA = 1.2  # ROUGE-L's weight of recall


def bleu_counts(pairs: Sequence[Captioned]) -> np.ndarray:
    """(pairs, 10): n-grams matched and made, the caption's length and the nearest reference's."""
    return _overlap(tuple(pairs)).bleu_counts


def bleu_shares(counts: np.ndarray, order: int) -> np.ndarray:
    """Shares (n,) of the corpus BLEU of `bleu_counts`, from 0 to 100."""
    means = counts.mean(axis=0)
    if not means[order - 1]:
        return np.zeros(len(counts))
    matched, made = slice(order), slice(ORDERS, ORDERS + order)
    shortfall = means[-1] / means[-2]
    bleu = 100 * np.exp(np.log(means[matched] / means[made]).mean() + min(0, 1 - shortfall))
    slope = (counts[:, matched] / means[matched] - counts[:, made] / means[made]).mean(axis=1)
    if shortfall > 1:
        slope -= shortfall * (counts[:, -1] / means[-1] - counts[:, -2] / means[-2])
    return np.asarray(bleu * (1 + slope))


def cider(pairs: Sequence[Captioned]) -> np.ndarray:
    """(pairs, 1), from 0 to 10. Each distinct set of references is one document for its weights."""
    return _overlap(tuple(pairs)).cider[:, None]


def rouge_l(pairs: Sequence[Captioned]) -> list[tuple[float]]:
    """F from the best precision and the best recall over the references."""
    places = cache(_places)

    def score(caption: str, references: Sequence[str]) -> float:
        own, size = places(caption), len(tokens(caption))
        longest, recall = 0, 0.0
        for words in map(tokens, references):
            if common := _longest_common(own, size, words):
                longest, recall = max(longest, common), max(recall, common / len(words))
        precision = longest / (size or 1)
        return longest and (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)

    return [(score(*pair),) for pair in pairs]


@lru_cache(maxsize=1)  # BLEU and CIDEr are asked about the same pairs
def _overlap(pairs: tuple[Captioned, ...]) -> Overlap:
    return overlap_of(pairs)


def _places(text: str) -> dict[str, int]:
    """For each word, the places where it stands, as bits."""
    places = defaultdict[str, int](int)
    for place, word in enumerate(tokens(text)):
        places[word] |= 1 << place
    return places


def _longest_common(places: dict[str, int], size: int, words: Sequence[str]) -> int:
    """The length of the longest common subsequence, with a row of its table in one integer."""
    row = ones = (1 << size) - 1
    for word in words:
        if word in places:
            matches = row & places[word]
            row = (row + matches) | (row - matches)
    return size - (row & ones).bit_count()
