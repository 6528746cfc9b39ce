"""The indexed captions as one trial may see them. The decoder draws on them only here."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, reduce
from zlib import crc32

import numpy as np

from synapse.exemplars.catalog import Catalog
from synapse.keywords.naming import names
from synapse.keywords.text import STOPWORDS, content_words, lemma, words

_NONE = np.empty(0, np.intp)


class Pool:
    """The distinct captions of a catalog, numbered in an order that looks random but is fixed."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        distinct = sorted({entry.caption for entry in catalog.entries})
        self.captions = sorted(distinct, key=lambda caption: crc32(caption.encode()))
        number = {caption: at for at, caption in enumerate(self.captions)}
        self.caption_of_row = np.array(
            [number[entry.caption] for entry in catalog.entries], np.intp
        )
        self.uses = np.bincount(self.caption_of_row)

    def mentioning(self, name: str) -> np.ndarray:
        """The captions that hold every content word of `name`."""
        each = [self._by_lemma.get(word, _NONE) for word in content_words(name)]
        return reduce(np.intersect1d, each) if each else _NONE

    @cached_property
    def _by_lemma(self) -> dict[str, np.ndarray]:
        by_word = defaultdict(list)
        for at, caption in enumerate(self.captions):
            for word in words(caption):
                by_word[word].append(at)
        by_lemma: dict[str, list[int]] = defaultdict(list)
        for word in by_word.keys() - STOPWORDS:
            by_lemma[lemma(word)] += by_word[word]
        return {word: np.unique(found) for word, found in by_lemma.items()}


class VisiblePool:
    """Answers exactly as a pool would that never held the `hidden` rows."""

    def __init__(self, pool: Pool, hidden: Collection[int]) -> None:
        self.captions = pool.captions
        self._pool = pool
        self._hidden = hidden
        uses = pool.uses.copy()
        np.subtract.at(uses, pool.caption_of_row[list(self._hidden)], 1)
        self._visible = uses > 0

    def sample(self, count: int) -> np.ndarray:
        """Captions that stand for the whole pool."""
        return np.flatnonzero(self._visible[: count + len(self._hidden)])[:count]

    def is_class(self, concept: str) -> bool:
        """Whether `concept` is the true label of a visible trial."""
        return any(row not in self._hidden for row in self._pool.catalog.showing(concept))

    def about(self, concept: str) -> np.ndarray:
        """The captions of the trials that show `concept`, or else those that mention it."""
        if self.is_class(concept):
            return np.unique(self.of_rows(self._pool.catalog.showing(concept)))
        found = reduce(np.union1d, map(self._pool.mentioning, names(concept)))
        return np.asarray(found[self._visible[found]])

    def of_rows(self, rows: Sequence[int]) -> np.ndarray:
        return self._pool.caption_of_row[[row for row in rows if row not in self._hidden]]
