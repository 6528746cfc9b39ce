"""What a decoder would score if the brain signal told it nothing."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from synapse.evaluation.protocol import prepare_caption

FOLDS = 5
_BEAM = 40
_BRANCHES = 20
_MAX_WORDS = 30
_END = ""

_Draft = tuple[int, tuple[str, ...]]  # score, words


def shuffled_donors(stimuli: Sequence[str], items: Sequence[str], seed: int) -> list[int] | None:
    """For each trial, the trial of another stimulus whose item it gets. None with one stimulus.

    It is a permutation, except that a trial which draws its own stimulus draws again. The items
    only sort the trials, so that the order of the file does not matter.
    """
    if len(set(stimuli)) < 2:
        return None
    order = np.array(sorted(range(len(items)), key=lambda i: (stimuli[i], items[i])))
    sizes = np.array([size for _, size in sorted(Counter(stimuli).items())])
    starts, group = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    random = np.random.default_rng(seed)
    drawn = random.permutation(len(order))
    clash = group[drawn] == group
    start, size = starts[group[clash]], sizes[group[clash]]
    drawn[clash] = (start + size + random.integers(len(order) - size)) % len(order)
    donors = np.empty_like(order)
    donors[order] = order[drawn]
    return [int(donor) for donor in donors]


def no_signal_captions(references: Iterable[tuple[str, str]], seed: int) -> dict[str, str]:
    """For each stimulus of the (stimulus, reference) pairs, a sentence made without its references.

    The stimuli are dealt into folds, and each fold gets the best sentence for all the other folds.
    """
    pairs = sorted(set(references))
    stimuli = sorted({stimulus for stimulus, _ in pairs})
    if len(stimuli) < 2:
        return {}
    dealt = np.random.default_rng(seed).permutation(len(stimuli)) % FOLDS
    fold_of = dict(zip(stimuli, dealt.tolist(), strict=True))
    sentences = [(fold_of[s], _Sentence.of(reference)) for s, reference in pairs]
    captions = {
        held_out: _best_sentence([sentence for fold, sentence in sentences if fold != held_out])
        for held_out in set(fold_of.values())
    }
    return {stimulus: captions[fold] for stimulus, fold in fold_of.items()}


class _Sentence(NamedTuple):
    words: list[str]
    features: set[object]  # its words and word pairs
    trigrams: list[tuple[str, str, str]]

    @classmethod
    def of(cls, reference: str) -> "_Sentence":
        words = prepare_caption(reference).rstrip(".").split()[:_MAX_WORDS]
        padded = [_END, _END, *words, _END]
        trigrams = list(zip(padded, padded[1:], padded[2:], strict=False))
        return cls(words, {*words, *pairwise(words)}, trigrams)


def _best_sentence(sentences: Sequence[_Sentence]) -> str:
    """Beam search for the most words and word pairs shared with `sentences`, at their length.

    Any three words in a row come from one of the sentences, so the result reads as a caption.
    """
    frequency = Counter(chain.from_iterable(sentence.features for sentence in sentences))
    followers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    trigrams = Counter(chain.from_iterable(sentence.trigrams for sentence in sentences))
    for (first, second, third), _ in trigrams.most_common():
        followers[first, second].append(third)
    usual_length = sum(len(sentence.words) for sentence in sentences) / len(sentences)

    def extend(score: int, words: tuple[str, ...], word: str) -> _Draft:
        pair = words[-1], word
        score += 0 if word in words else frequency[word]
        score += 0 if pair in pairwise(words) else frequency[pair]
        return score, (*words, word)

    beam: list[_Draft] = [(0, (_END, _END))]
    best = 0.0, tuple(sentences[0].words)
    for length in range(1, min(_MAX_WORDS, round(1.5 * usual_length)) + 1):
        drafts = sorted(
            extend(score, words, word)
            for score, words in beam
            for word in followers[words[-2], words[-1]][:_BRANCHES]
            if word != _END
        )
        best_by_ending = {words[-2:]: (score, words) for score, words in drafts}
        for ending, (score, words) in best_by_ending.items():
            if (*ending, _END) in trigrams:
                best = max(best, (score / (length + usual_length), words[2:]))  # as in an F1
        beam = heapq.nlargest(_BEAM, best_by_ending.values())
    return " ".join(best[1]) + "."
