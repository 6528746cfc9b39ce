"""The n-grams that captions share with their references, counted for all pairs at once."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from synapse.evaluation.metrics.coco.tokens import tokens
from synapse.evaluation.metrics.pairs import Captioned

ORDERS = 4
_SIGMA = 6  # of CIDEr-D's penalty on a difference in length
_PAIRS_AT_ONCE = 2048


class Overlap(NamedTuple):
    bleu_counts: np.ndarray  # (pairs, 10)
    cider: np.ndarray  # (pairs,)


class _Ragged(NamedTuple):
    """Where each owner's items lie, in an array that is sorted by owner."""

    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, sizes: np.ndarray) -> "_Ragged":
        return cls(np.cumsum(sizes) - sizes, sizes)

    def items(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every item of every one of `owners`: that owner's place among them, and the item."""
        sizes = self.sizes[owners]
        place = np.repeat(np.arange(len(owners)), sizes)
        offsets = self.starts[owners] - (np.cumsum(sizes) - sizes)
        return place, np.arange(len(place)) + offsets[place]


class _Texts:
    """A sparse matrix of texts by n-grams: each entry has a `text`, a `gram` and a `count`."""

    def __init__(self, texts: Sequence[str]) -> None:
        split = list(map(tokens, texts))
        words = list(chain.from_iterable(split))
        numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
        word = np.fromiter(map(numbers.__getitem__, words), np.int64, len(words))
        self.lengths = np.array(list(map(len, split)))
        text = np.repeat(np.arange(len(texts)), self.lengths)
        left = np.cumsum(self.lengths)[text] - np.arange(len(word))

        start, gram, kinds = np.arange(len(word)), word, [len(numbers)]
        owners, grams = [text], [word]
        for order in range(1, ORDERS):  # an n-gram is the shorter one, and a word
            fits = left[start] > order
            start, longer = start[fits], gram[fits] * len(numbers)
            distinct, gram = np.unique(longer + word[start + order], return_inverse=True)
            owners.append(text[start])
            grams.append(gram + sum(kinds))
            kinds.append(len(distinct))
        self.orders = np.repeat(np.arange(ORDERS), kinds)  # of each gram, from 0
        self.width = len(self.orders) + 1
        cells = np.concatenate(owners) * self.width + np.concatenate(grams)
        cells, self.count = np.unique(cells, return_counts=True)
        self.text, self.gram = np.divmod(cells, self.width)
        self.entries = _Ragged.of(np.bincount(self.text, minlength=len(texts)))


def overlap_of(pairs: Sequence[Captioned]) -> Overlap:
    sets = {references: n for n, references in enumerate(dict.fromkeys(r for _, r in pairs))}
    distinct = dict.fromkeys(chain((caption for caption, _ in pairs), *sets))
    numbers = {text: number for number, text in enumerate(distinct)}
    texts = _Texts(list(distinct))
    references = _References(texts, [[numbers[text] for text in each] for each in sets])
    coded = np.array([(numbers[caption], sets[each]) for caption, each in pairs])
    steps = np.array_split(coded, -(-len(coded) // _PAIRS_AT_ONCE))
    counts, ciders = zip(*(references.overlap(*step.T) for step in steps), strict=True)
    return Overlap(np.concatenate(counts), np.concatenate(ciders))


class _References:
    """Sets of texts, indexed by set and n-gram, with CIDEr's weights."""

    def __init__(self, texts: _Texts, sets: Sequence[Sequence[int]]) -> None:
        self._texts = texts
        self._members = np.array(list(chain.from_iterable(sets)))
        self._sets = _Ragged.of(np.array(list(map(len, sets))))
        member, entry = texts.entries.items(self._members)
        owner = np.repeat(np.arange(len(sets)), self._sets.sizes)[member]
        cells = owner * texts.width + texts.gram[entry]
        self._entries = entry[np.argsort(cells, kind="stable")]
        cells, sizes = np.unique(cells, return_counts=True)
        self._holders = _Ragged.of(sizes)
        self._cells = np.append(cells, np.iinfo(np.int64).max)  # so that every search ends inside
        self._most = np.maximum.reduceat(texts.count[self._entries], self._holders.starts)

        documents = np.bincount(cells % texts.width, minlength=texts.width)
        self._weights = texts.count * np.log(len(sets) / np.maximum(documents, 1))[texts.gram]
        self._rows = texts.text * ORDERS + texts.orders[texts.gram]
        squares = np.bincount(self._rows, self._weights**2, len(texts.lengths) * ORDERS)
        self._norms = np.sqrt(np.where(squares, squares, 1))

    def overlap(self, captions: np.ndarray, sets: np.ndarray) -> Overlap:
        texts, size = self._texts, len(captions)
        pair, entry = texts.entries.items(captions)
        wanted = sets[pair] * texts.width + texts.gram[entry]
        cell = np.searchsorted(self._cells, wanted)
        is_shared = self._cells[cell] == wanted
        pair, entry, cell = pair[is_shared], entry[is_shared], cell[is_shared]

        clipped = np.minimum(texts.count[entry], self._most[cell])
        matched = np.bincount(pair * ORDERS + self._rows[entry] % ORDERS, clipped, size * ORDERS)
        lengths = texts.lengths[captions]
        made = np.maximum(lengths[:, None] - np.arange(ORDERS), 0)
        counts = [matched.reshape(size, ORDERS), made, lengths, self._nearest(lengths, sets)]

        shared, holder = self._holders.items(cell)
        cider = np.bincount(pair[shared], self._cosines(entry[shared], self._entries[holder]), size)
        has_weights = 1 if len(self._sets.sizes) > 1 else np.nan
        return Overlap(
            np.column_stack(counts), has_weights * 10 * cider / ORDERS / self._sets.sizes[sets]
        )

    def _nearest(self, lengths: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """The length of the reference that is nearest in length, or the shorter of two."""
        pair, member = self._sets.items(sets)
        theirs = self._texts.lengths[self._members[member]]
        order = np.lexsort((theirs, np.abs(theirs - lengths[pair]), pair))
        return np.asarray(theirs[order][_Ragged.of(self._sets.sizes[sets]).starts])

    def _cosines(self, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        """What each pair of entries adds to CIDEr-D's clipped cosine, with its penalty."""
        texts, weights = self._texts, self._weights
        products = np.minimum(weights[own], weights[theirs]) * weights[theirs]
        norms = self._norms[self._rows[own]] * self._norms[self._rows[theirs]]
        gaps = texts.lengths[texts.text[own]] - texts.lengths[texts.text[theirs]]
        return np.asarray(products / norms * np.exp(-(gaps**2) / (2 * _SIGMA**2)))
