"""Words and lemmas of English captions."""

import re
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")

STOPWORDS = frozenset(
    """a about above across after against all along also am among an and another any are around as
    at be been before behind being below beneath beside between both but by can could did do does
    down during each either few for from had has have having he her here hers him his how i if in
    inside into is it its itself just may me might more most much my near next no nor not of off on
    one only onto or other our out outside over own s same several she should so some such t than
    that the their them then there these they this those through to too toward towards under until
    up upon us very was we were what when where which while who whom whose why will with within
    without would you your""".split()  # noqa: SIM905
)


def words(text: str) -> list[str]:
    """The lower-cased words of `text`, without punctuation."""
    return _WORD.findall(text.lower())


@lru_cache(maxsize=1 << 17)
def lemma(word: str) -> str:
    """The dictionary form of a lower-cased word: ``mice`` is ``mouse``."""
    import simplemma

    return simplemma.lemmatize(word, "en", low_memory=True).lower()  # it also loads sooner


def content_words(text: str) -> list[str]:
    """The lemmas of the words of `text` that are not stop words, in order."""
    return [lemma(word) for word in words(text) if word not in STOPWORDS]
