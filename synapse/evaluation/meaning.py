"""Scores of what a caption is about, which stop words and templates cannot raise."""

from collections.abc import Sequence
from functools import cache, lru_cache

from synapse.evaluation.overlap import Pair, f1
from synapse.text import content_words, lemma, words


def content_f1(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    """F1 between the sets of content-word lemmas of each caption and its reference."""
    content = cache(lambda text: set(content_words(text)))
    sets = [(content(caption), content(reference)) for caption, reference in pairs]
    return [(f1(len(found & wanted), len(found), len(wanted)),) for found, wanted in sets]


def object_named(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    """1 for each (caption, true label) where the caption holds the label's lemmas in a row."""
    return [
        (float(any(f" {name} " in f" {lemmas(caption)} " for name in names_of(label))),)
        for caption, label in pairs
    ]


@lru_cache(maxsize=1 << 16)
def lemmas(text: str) -> str:
    return " ".join(map(lemma, words(text)))


@lru_cache(maxsize=1 << 12)
def names_of(label: str) -> frozenset[str]:
    """The names that a class goes by: ``canoe or boat`` has two."""
    return frozenset(map(lemmas, label.lower().split(" or "))) - {""}
