"""Just enough English to take captions apart so that the parts join into well-formed new ones.

A caption that does not fit these patterns is only ever used whole.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from synapse.keywords.text import STOPWORDS, lemma


def _one_of(choices: str) -> str:
    return f"(?:{'|'.join(choices.split())})".replace("_", " ")


_FUNCTION_WORD = _one_of(" ".join(sorted(STOPWORDS)) + " past like full close")
_PLACE = _one_of("on_top_of in_front_of next_to on in at near against under beside inside")
_PATH = _one_of("through across along down over into with")
_COLOR = _one_of("black white red green blue yellow brown orange pink purple gr[ae]y silver tan")
_GARMENT = _one_of(
    "[a-z-]*shirt [a-z]*suit jacket coat dress hat cap helmet sweater vest uniform costume outfit "
    "jersey hoodie skirt robe bikini beanie mask scarf apron gown hood top"
)
_PART = _one_of("side top end front middle back center bottom edge corner")

# The patterns read a caption whose full stop has become a comma. A noun phrase stops short of
# function words, participles and verbs in -s.
_WORD = rf"(?!{_FUNCTION_WORD}[ ,])[a-z]+(?:-[a-z]+)*\b"
_NOUN = rf"(?![a-z]{{3,}}(?:ing|ed|ly)[ ,]){_WORD}"
_ACTION = rf"[a-z]{{2,}}ing(?=,| (?:{_PLACE}|{_PATH}|an?|the|up|out|to|from|by|his|her) )"
_MODIFIERS = rf"(?:(?:{_COLOR} and {_COLOR}|(?!{_ACTION}){_WORD}(?<![^su]s)) ){{0,3}}"
_THING = rf"{_MODIFIERS}{_NOUN}(?<![^su]s)"
_END = rf"(?=,| (?:with|while|is|are|and an?|{_PLACE}) )"
_SITE = rf"(?![a-z -]*\b(?:{_PART}|{_GARMENT})\b|the (?:back|fore)ground)(?:an?|the) {_THING}"

_PREAMBLE = re.compile(r"^(?:The|This) (?:image|picture|photo) (?:shows|features|depicts) (?=an? )")
_SUBJECT = re.compile(
    r"(?:(?P<one>an?)|two|three|four|several) (?:(?:pair|group|bunch|pile|set|piece|slice) of )?"
    rf"{_MODIFIERS}(?P<head>{_NOUN})(?=,$| (?:with|is|are|{_PLACE}|{_ACTION})\b)"
)
_DETAIL = re.compile(
    rf" (?:with an? {_THING}(?: on it)?|(?:in|wearing) an? {_MODIFIERS}{_GARMENT})"
    rf"(?:{_END}|(?= {_ACTION}))| with {_MODIFIERS}{_NOUN}(?=,$| and an? )"
)
_SECOND_DETAIL = re.compile(rf" and an? {_THING}(?: on it)?{_END}")
_PREDICATE = re.compile(rf",?(?: is| are)?( {_ACTION}(?: {_PLACE}| {_PATH})? {_SITE}){_END}")
_SETTING = re.compile(rf" {_PLACE} {_SITE}{_END}")
# Further from the subject, "on the ..." tends to place a part of it and not the whole.
_LAST_SETTING = re.compile(rf" {_PLACE} (?=an? ){_SITE}(?=,$)")

_BACKDROP = re.compile(rf" (?:on|against) a (?:(?:{_COLOR}|wooden) )?(?:surface|background)")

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


class Parts(NamedTuple):
    """``A black cat``, `` with a collar``, `` sitting on a bed`` and `` on a bed``."""

    subject: str = ""
    head: str = ""
    singular: bool = True
    details: tuple[str, ...] = ()
    predicates: tuple[str, ...] = ()
    setting: str = ""


def without_preamble(caption: str) -> str:
    """``The image shows a cat.`` is ``A cat.``"""
    rest = _PREAMBLE.sub("", caption)
    return caption if rest == caption else "A" + rest[1:]


@lru_cache(maxsize=1 << 16)
def parse(caption: str) -> Parts:
    """The parts that are recognised. Captions with the same head and number exchange them."""
    text = without_preamble(caption).rstrip(" .") + ","
    last = _LAST_SETTING.search(text)
    subject = _SUBJECT.match(text[0].lower() + text[1:])
    if subject is None:
        return Parts(setting=last[0] if last else "")

    singular = bool(subject["one"]) and " of " not in subject[0]
    at, details = subject.end(), []
    if detail := _DETAIL.match(text, at):
        at, details = detail.end(), [detail[0]]
        if detail[0].startswith(" with") and (second := _SECOND_DETAIL.match(text, at)):
            at = second.end()
            details += [second[0].replace("and", "with", 1), detail[0] + second[0]]
    setting, predicates = _SETTING.match(text, at), []
    if details and setting and " the " in setting[0]:
        setting = None
    if predicate := _PREDICATE.match(text, at):
        setting = _SETTING.search(text, at, predicate.end() + 1)
        predicates = [predicate[1], " is" + predicate[1]] if singular else [predicate[1]]
    setting = setting or last
    return Parts(
        subject[0].capitalize(),
        subject["head"],
        singular,
        tuple(details),
        tuple(predicates),
        setting[0] if setting else "",
    )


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
