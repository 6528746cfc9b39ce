"""A claim as an everyday sentence."""

from functools import lru_cache

from synapse.keywords.naming import subject_for
from synapse_ingest.wordnet.everyday import everyday_kinds


@lru_cache(maxsize=1 << 14)
def claim_text(concept: str, guess: str | None = None) -> str:
    """``A bird, perhaps a goose.`` The `guess` is the likeliest word of that kind."""
    kind = everyday_kinds().get(concept.replace(" ", "_"))
    text = (kind and kind.phrase) or _named(concept)
    text += f", perhaps {_named(guess)}" if guess else ""
    return f"{text[0].upper()}{text[1:]}."


def _named(word: str) -> str:
    return subject.lower() if (subject := subject_for(word)) else word.replace("_", " ")
