"""The mapping τ of equation 4: an edge as an English sentence."""

import re
from collections.abc import Mapping
from functools import lru_cache

from synapse.keywords.parts_of_speech import part_of_speech
from synapse.keywords.text import content_words, lemma
from synapse.records import Fact

_PHRASES = {
    "Antonym": "is the opposite of",
    "AtLocation": "is found at",
    "CapableOf": "can",
    "Causes": "causes",
    "CausesDesire": "makes one want to",
    "CoOccursWith": "is often seen with",
    "Desires": "wants",
    "Entails": "entails",
    "FormOf": "is a form of",
    "HasA": "has",
    "HasContext": "is used in the context of",
    "HasFirstSubevent": "begins with",
    "HasLastSubevent": "ends with",
    "HasPrerequisite": "requires",
    "HasProperty": "is",
    "HasSubevent": "involves",
    "InstanceOf": "is an instance of",
    "IsA": "is a kind of",
    "MadeOf": "is made of",
    "MannerOf": "is a way to",
    "MotivatedByGoal": "is done in order to",
    "NotCapableOf": "cannot",
    "NotDesires": "does not want",
    "NotHasProperty": "is not",
    "PartOf": "is part of",
    "ReceivesAction": "can be",
    "SymbolOf": "is a symbol of",
    "Synonym": "means the same as",
    "UsedFor": "is used for",
}
_BETWEEN_WORDS = re.compile(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PREPOSITION = re.compile(
    "about|above|across|after|against|among|around|as|at|before|behind|below|beside|between|by|"
    "during|for|from|in|inside|into|like|near|of|on|onto|outside|over|than|through|to|under|with|"
    "within|without"
)
_FINITE_VERB = re.compile("is|are|was|were|can|cannot|could|may|might|must|should|will|.*[^isu]s")


def fact(
    start: str, relation: str, end: str, weight: float, spelling: Mapping[str, str] | None = None
) -> Fact:
    """The ends keep the user's `spelling`. The text has the concepts, so that it reads well."""
    phrase = _PHRASES.get(relation) or _phrase(relation)
    text = f"{start} {phrase} {end}".replace("_", " ")
    if spelling:
        start, end = spelling[start], spelling[end]
    return Fact(start=start, relation=relation, end=end, weight=weight, text=text)


def relations_in(text: str) -> tuple[list[str], set[str]]:
    """The relations whose wording `text` uses, as "used for" or "where", and those lemmas."""
    said = set(content_words(re.sub(r"(?i)\bwhere\b", "found", text)))
    wordings = {relation: set(content_words(phrase)) for relation, phrase in _PHRASES.items()}
    used = {relation: own for relation, own in wordings.items() if own and own <= said}
    return list(used), set().union(*used.values())


@lru_cache(maxsize=1024)
def _phrase(relation: str) -> str:
    """A relation's name as a predicate: "is used for", "elicits", "has the genre"."""
    name = re.split("[/#:]", relation)[-1]  # dbpedia/genre
    words = _BETWEEN_WORDS.sub(" ", name).lower().split() or [relation]
    text, is_negated = " ".join(words), words[0] == "not" and len(words) > 1
    head, *rest = words[is_negated:]
    if not head.isalpha():  # a code, such as Wikidata's P31
        return f"is linked by {name or relation} to"
    if not head.isascii():
        return text
    if is_negated and head.endswith("s") and _FINITE_VERB.fullmatch(head):
        return " ".join(["is not" if head == "is" else f"does not {lemma(head)}", *rest])
    if not rest and not is_negated and _is_only_a_plural(head):
        return f"has the {lemma(head)}"
    if any(map(_FINITE_VERB.fullmatch, words[: 1 + (head == "co" or head.endswith("ly"))])):
        return text
    role = part_of_speech(head)
    if role == "verb" and lemma(head) == head != "born" and not is_negated:
        stem = re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|sh|ch|x|o)$", r"\1e", head))
        return " ".join([f"{stem}s", *rest])
    if _PREPOSITION.fullmatch(words[-1]) or head.endswith("ing") or is_negated:
        return f"is {text}"
    return text if role == "verb" else f"has the {text}"


def _is_only_a_plural(word: str) -> bool:
    """True of "symptoms", but not of "borders", as the dictionary has "bordering"."""
    from simplemma import is_known

    stem = lemma(word)
    participles = (f"{form}ing" for form in (stem, stem.removesuffix("e"), stem + stem[-1]))
    is_plural = word.endswith("s") and stem != word and part_of_speech(word) == "noun"
    return is_plural and not any(is_known(form, "en", low_memory=True) for form in participles)
