"""The indexed captions as one trial may see them. The decoder draws on them only here."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property, lru_cache, reduce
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
        distinct.sort(key=lambda caption: crc32(caption.encode()))
        self.captions = np.array(distinct, object)
        number = {caption: at for at, caption in enumerate(distinct)}
        self.caption_of_row = np.array(
            [number[entry.caption] for entry in catalog.entries], np.intp
        )
        self.uses = np.bincount(self.caption_of_row)

    def mentioning(self, concept: str) -> np.ndarray:
        """The captions that hold every content word of one of its names."""
        holding = (
            reduce(np.intersect1d, (self._by_lemma.get(word, _NONE) for word in lemmas))
            for lemmas in _lemmas_of_names(concept)
        )
        return reduce(np.union1d, [*holding] or [_NONE])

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
        numbers, uses = np.unique(pool.caption_of_row[list(hidden)], return_counts=True)
        self._visible = np.ones(len(pool.uses), bool)
        self._visible[numbers] = pool.uses[numbers] > uses

    def sample(self, count: int) -> np.ndarray:
        """Captions that stand for the whole pool."""
        return np.flatnonzero(self._visible[: count + len(self._hidden)])[:count]

    def is_class(self, concept: str) -> bool:
        """Whether `concept` is the true label of a visible trial."""
        return any(row not in self._hidden for row in self._pool.catalog.showing(concept))

    def about(self, concept: str) -> np.ndarray:
        """The captions of the trials that show `concept`, or else those that mention it."""
        if self.is_class(concept):
            rows = self._pool.catalog.showing(concept)
            return np.unique(self.of_rows(np.setdiff1d(rows, list(self._hidden))))
        found = self._pool.mentioning(concept)
        return np.asarray(found[self._visible[found]])

    def of_rows(self, visible_rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._pool.caption_of_row[visible_rows])


@lru_cache(maxsize=1 << 14)
def _lemmas_of_names(concept: str) -> list[list[str]]:
    return list(filter(None, map(content_words, names(concept))))
