"""The no-signal caption: the one sentence that scores best without any brain signal."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, pairwise

import numpy as np

from synapse.evaluation.metrics.pairs import References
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
_Shown = tuple[str, References, str | None]  # a stimulus, its references and its class


def no_signal_captions(rows: Sequence[Row], seed: int) -> dict[str, str]:
    """For each stimulus that has a reference, a sentence made without it.

    The stimuli are dealt into folds, and each fold gets the best sentence for the trials of all the
    other folds. A class's caption is never withheld, since any decoder may know the classes.
    """
    shown = Counter((r.stimulus, r.references, r.true_label) for r in rows if r.references)
    return _captions(frozenset(shown.items()), seed)


@lru_cache(maxsize=1)  # the runs of a comparison, or of an ablation, have the same trials
def _captions(shown: frozenset[tuple[_Shown, int]], seed: int) -> dict[str, str]:
    stimuli = sorted({stimulus for (stimulus, _, _), _ in shown})
    if len(stimuli) < 2:
        return {}
    classes = class_captions(
        (texts[0], label) for (_, texts, label), trials in shown for _ in range(trials)
    )
    dealt = np.random.default_rng(seed).permutation(len(stimuli)) % FOLDS
    fold_of = dict(zip(stimuli, dealt.tolist(), strict=True))
    uses = defaultdict[int, Counter[str]](Counter)
    for (stimulus, texts, _), trials in shown:
        for text in texts:
            is_of_class = classes and caption_key(text) in classes
            uses[_NO_FOLD if is_of_class else fold_of[stimulus]][text] += trials
    folds = {fold: _Fold(sorted(uses[fold].items())) for fold in sorted(uses)}
    captions = {
        held_out: _best_sentence([counts for fold, counts in folds.items() if fold != held_out])
        for held_out in set(fold_of.values())
    }
    return {stimulus: captions[fold] for stimulus, fold in fold_of.items()}


class _Fold:
    """What some references hold, counted once for each of their trials."""

    def __init__(self, uses: Iterable[tuple[str, int]]) -> None:
        self.sentences = [
            words
            for text, trials in uses
            for words in [prepare_caption(text).rstrip(".").split()[:_MAX_WORDS]] * trials
        ]
        self.features = Counter(chain.from_iterable({*w, *pairwise(w)} for w in self.sentences))
        self.followers = defaultdict[tuple[str, ...], dict[str, int]](dict)
        trigrams = Counter(chain.from_iterable(map(_trigrams, self.sentences)))
        for (first, second, third), count in trigrams.items():
            self.followers[first, second][third] = count


def _trigrams(words: list[str]) -> Iterable[tuple[str, str, str]]:
    padded = [_END, _END, *words, _END]
    return dict.fromkeys(zip(padded, padded[1:], padded[2:], strict=False))


def _best_sentence(folds: Sequence[_Fold]) -> str:
    """Beam search for the most words and word pairs shared with the folds', at their length.

    Any three words in a row come from one of their sentences, so the result reads as a caption.
    """
    frequency = cache(lambda feature: sum(fold.features.get(feature, 0) for fold in folds))
    lengths = [len(words) for fold in folds for words in fold.sentences]
    usual_length = sum(lengths) / len(lengths)

    @cache
    def followers(ending: tuple[str, ...]) -> Counter[str]:
        counts = Counter[str]()
        for fold in folds:
            counts.update(fold.followers.get(ending))
        return counts

    @cache
    def branches(ending: tuple[str, ...]) -> list[tuple[str, int, int]]:
        words = (word for word, _ in followers(ending).most_common(_BRANCHES) if word != _END)
        return [(word, frequency(word), frequency((ending[1], word))) for word in words]

    beam: list[_Draft] = [(0, (_END, _END))]
    best = 0.0, tuple(folds[0].sentences[0])
    for length in range(1, min(_MAX_WORDS, round(1.5 * usual_length)) + 1):
        best_by_ending: dict[tuple[str, ...], _Draft] = {}
        for score, words in beam:
            last, pairs = words[-1], set(pairwise(words))
            for word, alone, paired in branches(words[-2:]):
                gain = alone * (word not in words) + paired * ((last, word) not in pairs)
                draft = score + gain, (*words, word)
                if draft > best_by_ending.setdefault((last, word), draft):
                    best_by_ending[last, word] = draft
        for ending, (score, words) in best_by_ending.items():
            whole = score / (length + usual_length), words[2:]  # as in an F1
            if whole > best and _END in followers(ending):
                best = whole
        beam = heapq.nlargest(_BEAM, best_by_ending.values())
    return " ".join(best[1]) + "."
