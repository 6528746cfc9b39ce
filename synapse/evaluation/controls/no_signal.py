"""The no-signal caption: the one sentence that scores best without any brain signal."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from synapse.evaluation.metrics.protocol import prepare_caption
from synapse.evaluation.rows import Row
from synapse.trials.stimuli import caption_key, class_captions

FOLDS = 5
_NO_FOLD = -1
_BEAM = 40
_BRANCHES = 20
_MAX_WORDS = 30
_END = ""

_Draft = tuple[int, tuple[str, ...]]  # score, words


def no_signal_captions(rows: Sequence[Row], seed: int) -> dict[str, str]:
    """For each stimulus that has a reference, a sentence made without it.

    The stimuli are dealt into folds, and each fold gets the best sentence for the trials of all the
    other folds. A class's caption is never withheld, since any decoder may know the classes.
    """
    rows = [row for row in rows if row.reference]
    uses = Counter((row.stimulus, str(row.reference)) for row in rows)
    stimuli = sorted({row.stimulus for row in rows})
    if len(stimuli) < 2:
        return {}
    classes = class_captions((str(row.reference), row.true_label) for row in rows)
    dealt = np.random.default_rng(seed).permutation(len(stimuli)) % FOLDS
    fold_of = dict(zip(stimuli, dealt.tolist(), strict=True))
    trials = Counter[tuple[int, str]]()
    for (stimulus, reference), count in uses.items():
        trials[_NO_FOLD if caption_key(reference) in classes else fold_of[stimulus], reference] += (
            count
        )
    sentences = [
        (fold, _Sentence.of(text, count)) for (fold, text), count in sorted(trials.items())
    ]
    captions = {
        held_out: _best_sentence([sentence for fold, sentence in sentences if fold != held_out])
        for held_out in set(fold_of.values())
    }
    return {stimulus: captions[fold] for stimulus, fold in fold_of.items()}


class _Sentence(NamedTuple):
    words: list[str]
    features: set[object]  # its words and word pairs
    trigrams: list[tuple[str, str, str]]
    trials: int

    @classmethod
    def of(cls, reference: str, trials: int) -> "_Sentence":
        words = prepare_caption(reference).rstrip(".").split()[:_MAX_WORDS]
        padded = [_END, _END, *words, _END]
        trigrams = list(zip(padded, padded[1:], padded[2:], strict=False))
        return cls(words, {*words, *pairwise(words)}, trigrams, trials)


def _best_sentence(sentences: Sequence[_Sentence]) -> str:
    """Beam search for the most words and word pairs shared with `sentences`, at their length.

    Any three words in a row come from one of the sentences, so the result reads as a caption.
    """
    frequency, trigrams = Counter[object](), Counter[tuple[str, str, str]]()
    for sentence in sentences:
        frequency.update(dict.fromkeys(sentence.features, sentence.trials))
        trigrams.update(dict.fromkeys(sentence.trigrams, sentence.trials))
    followers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for (first, second, third), _ in trigrams.most_common():
        followers[first, second].append(third)
    usual_length = float(
        np.average([len(s.words) for s in sentences], weights=[s.trials for s in sentences])
    )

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
