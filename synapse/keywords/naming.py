"""Just enough English to name a thing, and to place it."""

import re
from functools import lru_cache

from synapse.keywords.text import STOPWORDS, content_words, lemma

_PLACE = "on top of|in front of|next to|on|in|at|near|against|under|beside|inside"
_COLOR = "black|white|red|green|blue|yellow|brown|orange|pink|purple|gr[ae]y|silver|tan|wooden"
_AFTER_SUBJECT = re.compile(rf"[,.]| (?:with|is|are|and an?|{_PLACE}|\w+ing (?:{_PLACE}|an?|the)) ")
_SETTING = re.compile(rf" (?:{_PLACE}) an? (?:(?!of |with |and )[a-z-]+ ){{0,2}}[a-z]+(?= ?\.?$)")
_BACKDROP = re.compile(rf" (?:on|against) a (?:(?:{_COLOR}) )?(?:surface|background)")

_MASS_NOUNS = frozenset(
    """bacon basil beef bread broccoli butter calamari celery cereal chalk cheese choy clay clothing
    coal coffee corn cotton cream dirt dough equipment fire flour fog foil food furniture garlic
    ginger grass gravel hair hay honey ice jewelry juice lettuce luggage marijuana meat milk money
    moss mud oil okra paint parsley pasta popcorn pork rain rice salt sand sandpaper sauce seaweed
    smoke snow soap soil soup spaghetti spinach steam sugar sushi tea toast wallpaper water wheat
    wine wood wool yogurt""".split()  # noqa: SIM905
)
_PAIRS = frozenset(
    """binoculars boots chaps chopsticks glasses gloves goggles headphones jeans pajamas pants
    pliers scissors shoes shorts skis socks sunglasses tongs trousers
    tweezers""".split()  # noqa: SIM905
)
_NOT_NOUNS = frozenset(
    """asian beautiful big black blond blue bright brown carry catch climb cold colorful dark eat
    empty fast gray green grey happy high hold hot huge jump large lay lie little long look old open
    pink play purple red ride run shiny short sit sleep small smile snowy soft stand swim tall throw
    three tiny two walk wear wet white wooden yellow young""".split()  # noqa: SIM905
)
_THE_PICTURE_ITSELF = frozenset(["image", "photo", "photograph", "picture"])


def head_of(caption: str) -> str | None:
    """What a caption is about: ``sail`` for ``A white sail on a boat.``"""
    return next(reversed(content_words(_AFTER_SUBJECT.split(caption)[0])), None)


@lru_cache(maxsize=1 << 16)
def setting_of(caption: str) -> str:
    """The place with which a caption ends, such as `` on a lake``, or nothing."""
    return found[0] if (found := _SETTING.search(caption)) else ""


def is_backdrop(setting: str) -> bool:
    """Whether any thing at all could be pictured there."""
    return bool(_BACKDROP.fullmatch(setting))


def names(concept: str) -> list[str]:
    """``Canoe or boat`` and the synset ``canoe, boat`` have two names."""
    alternatives = re.split(",| or ", concept.lower().replace("_", " "))
    return [" ".join(name.split()) for name in alternatives]


def subject_for(concept: str) -> str | None:
    """``An ice cube``, ``Basil``, ``A pair of tongs``; None for what is not the name of a thing."""
    name = names(concept)[0]
    if not re.fullmatch(r"[^\W\d]+(?:[ '-][^\W\d]+){0,3}", name):
        return None
    head = name.split()[-1]
    if head in STOPWORDS or lemma(head) in _NOT_NOUNS or name in _THE_PICTURE_ITSELF:
        return None
    if head in _PAIRS:
        return f"A pair of {name}"
    if head in _MASS_NOUNS or (lemma(head) != head and not head.endswith(("ing", "ed"))):
        return name.capitalize()
    vowel_sound = re.match(r"(?!uni|use|ute|uk|eu|ewe)[aeiou]|hour|heir|x-", name)
    return f"{'An' if vowel_sound else 'A'} {name}"
