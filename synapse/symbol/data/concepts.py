"""Choosing the concepts of a caption corpus (section 3.2.1)."""

from collections import Counter
from collections.abc import Sequence

from synapse.errors import InputError
from synapse.keywords.parts_of_speech import part_of_speech
from synapse.keywords.text import STOPWORDS, words
from synapse_ingest.captions.cooccurrence import ConsensusGraph

MAX_CONCEPTS = 5000
_SHARES = {"noun": 0.7, "adjective": 0.2, "verb": 0.1}  # objects, attributes, actions


def choose_concepts(frequencies: Counter[str], count: int) -> list[str]:
    """The most frequent objects, attributes and actions, 7:2:1, and in that order.

    A class that has too few words leaves its places to the most frequent words of the others.
    """
    roles = {
        word: role
        for word in sorted(frequencies, key=lambda word: (-frequencies[word], word))
        if len(word) > 1 and word.isalpha() and word not in STOPWORDS
        if (role := part_of_speech(word))
    }
    classes = {role: [word for word in roles if roles[word] == role] for role in _SHARES}
    quotas = [
        word for role, share in _SHARES.items() for word in classes[role][: round(share * count)]
    ]
    chosen = set(list(dict.fromkeys([*quotas, *roles]))[:count])
    return [word for members in classes.values() for word in members if word in chosen]


def build_graph(captions: Sequence[str], concepts: int) -> ConsensusGraph:
    """The consensus graph of `captions`, over at most `concepts` concepts."""
    if not 2 <= concepts <= MAX_CONCEPTS:
        raise InputError(f"Ask for 2 to {MAX_CONCEPTS:,} concepts, not {concepts:,}.")
    tokenised = [words(caption) for caption in captions]
    chosen = choose_concepts(Counter(word for tokens in tokenised for word in tokens), concepts)
    if len(chosen) < 2:
        raise InputError("The captions hold fewer than two nouns, adjectives or verbs. Add more.")
    return ConsensusGraph.count(tokenised, chosen)
