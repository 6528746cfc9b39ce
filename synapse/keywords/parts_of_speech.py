"""The nouns, verbs and adjectives of English captions."""

import re
from functools import cache
from importlib.resources import files
from typing import Literal

from synapse.keywords.text import STOPWORDS, lemma, words

PartOfSpeech = Literal["noun", "verb", "adjective"]

_ROLES: dict[str, PartOfSpeech | None] = {"n": "noun", "v": "verb", "a": "adjective", "x": None}
_ENDINGS = re.compile(
    r"(?P<v>ing|ed|ate|ify|i[sz]e)$|(?P<x>ly)$|(?P<a>[ai]ble|al|ful|ient|ish|ive|less|tic|ous)$"
)


def part_of_speech(word: str) -> PartOfSpeech | None:
    """The usual role of a lower-cased word of letters, by Brill's lexicon or else by its ending."""
    ending = _ENDINGS.search(word)
    return _ROLES[_exceptions().get(word) or (ending and ending.lastgroup) or "n"]


@cache
def _exceptions() -> dict[str, str]:
    lines = files("synapse.keywords").joinpath("lexicon.txt").read_text("utf-8").splitlines()
    return {word: line[0] for line in lines if line[0] != "#" for word in line[2:].split()}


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
