"""Scores of what a caption is about, which stop words and templates cannot raise."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from math import nan

from synapse.evaluation.metrics.overlap import f1
from synapse.evaluation.metrics.pairs import Pair
from synapse.keywords.text import content_words, words

Keywords = tuple[str, ...]

_PLURAL_ENDINGS = {
    **{"": "s", "s": "ses", "x": "xes", "z": "zes", "h": "hes", "o": "oes", "y": "ies"},
    **{"f": "ves", "fe": "ves", "us": "i", "ium": "ia", "na": "nae", "va": "vae"},
    **{"man": "men", "mouse": "mice", "louse": "lice", "goose": "geese", "foot": "feet"},
    **{"tooth": "teeth", "child": "children", "person": "people", "ox": "oxen"},
}
# Without its s, each of these is another word.
_ONLY_PLURAL = frozenset(
    """arms bangs bellows blinds boxers braces briefs chaps checkers clothes flats glasses goods
    greens grits jeans news overalls pants scales shades shorts slacks spectacles tights
    trunks""".split()  # noqa: SIM905
)


def content_f1(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    """F1 between the sets of content-word lemmas of each caption and its reference."""
    content = cache(lambda text: set(content_words(text)))
    sets = [(content(caption), content(reference)) for caption, reference in pairs]
    return [(f1(len(found & wanted), len(found), len(wanted)),) for found, wanted in sets]


def object_named(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    """1 for each (caption, true label) where the caption holds one of the label's names."""
    spaced = cache(lambda caption: f" {' '.join(words(caption))} ")
    return [
        (float(any(f" {name} " in spaced(caption) for name in names_of(label))),)
        for caption, label in pairs
    ]


def concept_kept(pairs: Sequence[tuple[Keywords, str]]) -> list[tuple[float, ...]]:
    """1 for each (keywords, true label) where a keyword is one of the label's names."""
    plain = cache(lambda keyword: " ".join(words(keyword)))
    return [(float(not names_of(label).isdisjoint(map(plain, kept))),) for kept, label in pairs]


def keyword_overlap(pairs: Sequence[tuple[Keywords, str]]) -> list[tuple[float, ...]]:
    """Precision and recall of the keywords' content words against the reference's."""
    content = cache(lambda text: frozenset(content_words(text)))

    def overlap(keywords: Keywords, reference: str) -> tuple[float, ...]:
        found, wanted = frozenset().union(*map(content, keywords)), content(reference)
        shared = len(found & wanted)
        return (shared / max(1, len(found)), shared / len(wanted)) if wanted else (nan, nan)

    return [overlap(*pair) for pair in pairs]


@lru_cache(maxsize=1 << 12)
def names_of(label: str) -> frozenset[str]:
    """What a class goes by, singular and plural: ``canoe, boat`` or ``canoe or boat`` has four.

    A label is a noun. A lemmatiser does not know that, and makes ``saw`` ``see``.
    """
    names = set()
    for name in re.split(r"[,;/|]| or ", re.sub(r"\(.*?\)", "", label.lower()) or label):
        if parts := words(name):
            names |= {" ".join([*parts[:-1], form]) for form in _numbers(parts[-1])}
    return frozenset(names)


def _numbers(noun: str) -> set[str]:
    """The noun, and what its plural or singular could be."""
    forms = {noun}
    for one, many in _PLURAL_ENDINGS.items() if noun.isalpha() else ():
        if noun.endswith(one):
            forms.add(noun.removesuffix(one) + many)
        if noun.endswith(many) and noun not in _ONLY_PLURAL and not noun.endswith("ss"):
            forms.add(noun.removesuffix(many) + one)
    return {form for form in forms if form == noun or len(form) > 1} - (_ONLY_PLURAL - {noun})
