"""The mapping τ of equation 4: an edge as an English sentence."""

import re
from collections.abc import Mapping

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
    "MannerOf": "is a way to",
    "MotivatedByGoal": "is done in order to",
    "NotCapableOf": "cannot",
    "NotDesires": "does not want",
    "NotHasProperty": "is not",
    "ReceivesAction": "can be",
    "SymbolOf": "is a symbol of",
    "Synonym": "means the same as",
}


def fact(
    start: str, relation: str, end: str, weight: float, spelling: Mapping[str, str] | None = None
) -> Fact:
    """The ends keep the user's `spelling`. The text has the concepts, so that it reads well."""
    # The other relations read well as they are named: UsedFor becomes "is used for".
    phrase = _PHRASES.get(relation) or "is " + re.sub(r"\B([A-Z])", r" \1", relation).lower()
    text = f"{start} {phrase} {end}".replace("_", " ")
    if spelling:
        start, end = spelling[start], spelling[end]
    return Fact(start=start, relation=relation, end=end, weight=weight, text=text)
