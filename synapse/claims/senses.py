"""Which sense of each word is meant, and so what kinds of thing it is."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from synapse.errors import InputError
from synapse.keywords.text import lemma
from synapse_graph.names import concept_name
from synapse_graph.taxonomy import Sense, Taxonomy

# In log odds, against the log of a sense's rank. Chosen on half of THINGS-EEG2's concepts.
_COMPANY = 4.0
_NOT_A_THING = 2.0
_ROUNDS = 3
_COMPANIONS = 15

Company = Mapping[str, Mapping[str, float]]  # a word -> the words that it comes with -> how much


class Meaning(NamedTuple):
    senses: list[str]  # WordNet's
    kinds: list[str]  # that those senses lead to, nearest first
    stated: list[str]  # further kinds, from the user's own sources

    @property
    def all_kinds(self) -> list[str]:
        return self.stated + self.kinds


def meanings_of(
    taxonomy: Taxonomy, names: Sequence[str], company: Company, wanted: Mapping[str, str]
) -> dict[str, Meaning]:
    """The meaning of each concept name.

    A word takes the sense that `wanted` gives it, as ``crane.n.05`` or as a kind such as ``bird``;
    or one of a kind that the user's sources say it is; or else the one that suits its `company`.
    """
    stated = taxonomy.stated_kinds(names)
    words = list(dict.fromkeys([*names, *(kind for kinds in stated.values() for kind in kinds)]))
    spellings = {word: _spellings(word) for word in words}
    senses = taxonomy.senses({spelling for each in spellings.values() for spelling in each})
    options = {word: _first_thing(map(senses.get, spellings[word])) for word in words}
    for word, kinds in stated.items():
        options[word] = [s for s in options[word] if set(kinds) & {*s.kinds}] or options[word]
    for word in words[len(names) :]:  # as a kind, "bird" is the animal whatever its company
        options[word] = [s for s in options[word] if word in s.kinds] or options[word]
    for word, sense in wanted.items():
        options[concept_name(word)] = _wanted(word, sense, options)
    chosen = _choose(options, company)

    def meaning(word: str) -> Meaning:
        found = [chosen[each] for each in (word, *stated.get(word, ())) if each in chosen]
        kinds = list(dict.fromkeys(kind for sense in found for kind in sense.kinds))
        own = [kind for kind in stated.get(word, ()) if kind not in kinds]
        return Meaning(sorted({sense.name for sense in found}), kinds, own)

    return {name: meaning(name) for name in names}


def company_of(lists: Iterable[Sequence[str]]) -> Company:
    """The words that stand beside each at the top of these lists of keywords."""
    pairs: dict[str, Counter[str]] = defaultdict(Counter)
    for (first, second), count in Counter(
        pair for words in lists for pair in _pairs(words[:_COMPANIONS])
    ).items():
        pairs[concept_name(first)][concept_name(second)] += count**2  # the usual ones tell most
    return pairs


def _pairs(words: Sequence[str]) -> Iterable[tuple[str, str]]:
    for near in words[:3]:
        for other in words:
            if other != near:
                yield from ((near, other), (other, near))


def _spellings(name: str) -> list[str]:
    """As WordNet may have it, best first. ``clownfish or fish`` has two names."""
    plain = (re.sub(r"_?\(.*\)|(?<=[a-z])\d+$", "", part) for part in re.split("_or_|,_?", name))
    return list(dict.fromkeys(form for part in plain if part for form in _forms(part)))


def _forms(name: str) -> list[str]:
    """A phrase that WordNet lacks is a kind of its last word."""
    *start, last = name.split("_")
    heads = [last, lemma(last or name), last.removesuffix("s")]
    whole = ["_".join([*start, head]) for head in heads]
    joined = [name.replace("_", ""), name.replace("_", "-"), name.replace("-", "_")]
    parted = [f"{name[:at]}_{name[at:]}" for at in range(3, len(name) - 2) if not start]
    return whole + joined + parted + heads


def _first_thing(spellings: Iterable[list[Sense] | None]) -> list[Sense]:
    """WordNet's ``shoes`` is a situation, and its ``shoe`` is a thing."""
    found = list(filter(None, spellings))
    things = (senses for senses in found if any(sense.kinds for sense in senses))
    return next(things, found[0] if found else [])


def _wanted(word: str, wanted: str, options: Mapping[str, list[Sense]]) -> list[Sense]:
    if (senses := options.get(concept_name(word))) is None:
        raise InputError(f"--sense {word}={wanted}: {word} is not among the concepts.")
    name = concept_name(wanted)
    if found := [sense for sense in senses if name == sense.name or name in sense.kinds]:
        return found
    listed = "; ".join(f"{s.name} ({', '.join(s.kinds) or 'no kind'})" for s in senses)
    raise InputError(f"--sense {word}={wanted}: its senses are {listed or 'not in the graph'}.")


def _choose(options: Mapping[str, list[Sense]], company: Company) -> dict[str, Sense]:
    """Each round scores a sense by the share of its word's company that is of one of its kinds."""
    options = {word: senses for word, senses in options.items() if senses}
    priors = {
        word: [
            math.log(sense.weight) - _NOT_A_THING * (not sense.kinds or "person" in sense.kinds)
            for sense in senses
        ]
        for word, senses in options.items()
    }
    scores = priors
    for _ in range(_ROUNDS):
        likely = {word: _kind_shares(options[word], scores[word]) for word in options}
        everyone = _mixed(likely, dict.fromkeys(options, 1.0))
        everyone.pop("artifact", None)  # most of any vocabulary, which would make a cat a whip
        scores = dict(priors)
        for word, senses in options.items():
            if len(senses) > 1:
                around = _mixed(likely, company[word]) if company.get(word) else everyone
                fits = (max((around[kind] for kind in s.kinds), default=0) for s in senses)
                scores[word] = [p + _COMPANY * f for p, f in zip(priors[word], fits, strict=True)]
    return {word: options[word][each.index(max(each))] for word, each in scores.items()}


def _kind_shares(senses: Sequence[Sense], scores: Sequence[float]) -> dict[str, float]:
    odds, shares = list(map(math.exp, scores)), defaultdict[str, float](float)
    for sense, odd in zip(senses, odds, strict=True):
        for kind in sense.kinds:
            shares[kind] += odd / sum(odds)
    return shares


def _mixed(
    likely: Mapping[str, Mapping[str, float]], weights: Mapping[str, float]
) -> defaultdict[str, float]:
    total, mixed = sum(weights.values()), defaultdict[str, float](float)
    for word, weight in weights.items():
        for kind, share in likely.get(word, {}).items():
            mixed[kind] += share * weight / total
    return mixed
