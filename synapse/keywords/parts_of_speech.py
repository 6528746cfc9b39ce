"""The nouns, verbs and adjectives of English captions."""

from functools import lru_cache
from typing import Literal

from synapse.keywords.text import STOPWORDS, lemma, words

PartOfSpeech = Literal["noun", "verb", "adjective"]

_PENN_PREFIXES: dict[str, PartOfSpeech] = {"NN": "noun", "VB": "verb", "JJ": "adjective"}


@lru_cache(maxsize=1 << 17)
def part_of_speech(word: str) -> PartOfSpeech | None:
    """The usual role of a lower-cased word, by the Brill lexicon that ships inside TextBlob."""
    from textblob.en import parser

    [(_, tag)] = parser.find_tags([word])
    return _PENN_PREFIXES.get(tag[:2])


def tagged_lemmas(text: str) -> list[tuple[str, PartOfSpeech]]:
    """The lemma and role of each noun, verb and adjective of three letters or more, in order."""
    return [
        (lemma(word), role)
        for word in words(text)
        if len(word) >= 3
        and word.isalpha()
        and word not in STOPWORDS
        and (role := part_of_speech(word))
    ]
