"""Words as COCO's scorers get them from Stanford's PTB tokeniser: lower case, no punctuation."""

import re
from functools import lru_cache

_CLITIC = r"'(?:s|m|d|re|ve|ll)\b"
_TOKEN = re.compile(
    rf"""
      can(?=not\b)
    | [a-z]++(?=\s|$)  # most words, and so tried early
    | (?: [a-z]\.(?:[a-z]\.)+ | (?:mr|mrs|ms|dr|st|ave|blvd|rd|mt|jr|ft|inc|co|etc|vs)\. ) (?!\w)
    | [a-z]+(?=n't\b) | n't\b | {_CLITIC} | 'n' | '\d0s\b
    | (?:[dlo]'(?=\w\w))? \w+ (?: (?: [-/] | (?<=[a-z])\.(?=[a-z]) | (?<=\d)[.,:](?=\d) ) \w+ )*
    | [?!]{{2,}}
    | [^\w\s.,:;?!'"`“”‘…–—-]
    """,
    re.VERBOSE,
)
# COCO means to drop brackets, but looks for these names in upper case.
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}


@lru_cache(maxsize=1 << 18)
def tokens(text: str) -> tuple[str, ...]:
    words = _TOKEN.findall(text.lower().replace("’", "'"))
    return tuple(map(_BRACKETS.get, words, words))
