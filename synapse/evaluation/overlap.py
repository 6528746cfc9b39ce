"""ROUGE and BLEU, equal to those of `rouge` 1.0.1 and NLTK, as the tests check pair by pair.

The controls score every text three times. The libraries would split it into n-grams anew for each
score; here that is done once, and the longest common subsequence takes one integer a row.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, pairwise

from synapse_graph.progress import progress

Pair = tuple[str, str]  # caption, reference


def rouge(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    """ROUGE-1, ROUGE-2 and ROUGE-L F1 of each pair. N-grams are counted as sets."""
    split = cache(_RougeText)
    return [
        _rouge(split(caption), split(reference)) for caption, reference in progress("ROUGE", pairs)
    ]


def bleu(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    """BLEU-1 and BLEU-4 of each pair, with smoothing 4 of Chen and Cherry (2014)."""
    ngrams = cache(_numbered_ngrams)
    return [_bleu(caption, reference, ngrams) for caption, reference in progress("BLEU", pairs)]


def f1(shared: int, found: int, wanted: int) -> float:
    return 2 * shared / (found + wanted) if shared else 0.0


class _RougeText:
    __slots__ = ("bigrams", "sentences", "unigrams")

    def __init__(self, text: str) -> None:
        # White space between full stops is one empty word: the published protocol rests on it.
        self.sentences = [part.split() or [""] for part in text.split(".") if part]
        words = list(chain.from_iterable(self.sentences))
        self.unigrams = set(words)
        self.bigrams = set(pairwise(words))


def _rouge(caption: _RougeText, reference: _RougeText) -> tuple[float, ...]:
    in_order = {
        word
        for wanted in reference.sentences
        for found in caption.sentences
        for word in _longest_common_subsequence(wanted, found)
    }
    sizes = len(caption.unigrams), len(reference.unigrams)
    return (
        f1(len(caption.unigrams & reference.unigrams), *sizes),
        f1(len(caption.bigrams & reference.bigrams), len(caption.bigrams), len(reference.bigrams)),
        f1(len(in_order), *sizes),
    )


def _longest_common_subsequence(left: list[str], right: list[str]) -> list[str]:
    """Its words, last first, with ties broken as `rouge` does.

    Bit j of ``rows[i]`` is clear where ``right[j]`` lengthens the match with ``left[:i]``.
    """
    places: dict[str, int] = {}
    for j, word in enumerate(right):
        places[word] = places.get(word, 0) | 1 << j
    rows = [row := (1 << len(right)) - 1]
    for word in left:
        matches = row & places.get(word, 0)
        rows.append(row := (row + matches) | (row - matches))

    common = []
    i, j = len(left), len(right)
    while i and j:
        if left[i - 1] == right[j - 1]:
            i, j = i - 1, j - 1
            common.append(left[i])
        elif rows[i] >> (j - 1) & 1:
            j -= 1
        else:
            i -= 1
    return common


def _numbered_ngrams(text: str, n: int) -> set[object]:
    """The n-grams, with repeats numbered so that intersecting two sets clips the counts."""
    words = text.split()
    grams = words if n == 1 else list(zip(*[words[start:] for start in range(n)], strict=False))
    numbered: set[object] = set(grams)
    if len(numbered) < len(grams):
        seen: dict[object, int] = {}
        for gram in grams:
            seen[gram] = repeat = seen.get(gram, -1) + 1
            if repeat:
                numbered.add((gram, repeat))
    return numbered


def _bleu(
    caption: str, reference: str, ngrams: Callable[[str, int], set[object]]
) -> tuple[float, ...]:
    matches: list[float] = []
    for n in range(1, 5):
        if not (shared := len(ngrams(caption, n) & ngrams(reference, n))):
            break  # so no longer n-gram is shared either
        matches.append(shared)
    if not matches:
        return 0.0, 0.0
    length = len(ngrams(caption, 1))
    if length > 1:  # a single word gets no smoothing, and NLTK then skips the longer orders
        matches += [math.log(length) / 5 / 2**k for k in range(1, 5 - len(matches))]
    precisions = [count / max(1, length - n) for n, count in enumerate(matches)]
    brevity = math.exp(min(0, 1 - len(ngrams(reference, 1)) / length))
    return brevity * precisions[0], brevity * math.prod(precisions) ** 0.25
