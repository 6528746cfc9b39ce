"""Where a trial's answer stands among all the candidates, for retrieval metrics.

This reads the truth. It goes into the record alone, and no decoder learns of it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from synapse.keywords.candidates import Candidates
from synapse.keywords.vocabulary import Vocabulary
from synapse.records import Record
from synapse.trials import Trial

_BEST = 5
_LATENTS_AT_ONCE = 256


def rank_by_latents(vocabulary: Vocabulary, trials: Sequence[Trial]) -> Iterator[Record]:
    """`rank_by_scores` for each trial, by the cosines of equation 1."""
    vectors = vocabulary.vectors.astype(float)  # or the size of the batch could change a rank
    for start in range(0, len(trials), _LATENTS_AT_ONCE):
        step = trials[start : start + _LATENTS_AT_ONCE]
        cosines = vocabulary.directions(np.array([trial.latent for trial in step])) @ vectors.T
        for trial, scores in zip(step, cosines.round(10), strict=True):
            yield rank_by_scores(vocabulary, trial, scores)


def rank_by_own_scores(trial: Trial) -> Record:
    """For a row of a matrix of scores. Empty if the trial has no truth."""
    names, scores = trial.candidate_names, trial.candidate_scores
    if names is None or scores is None or not (trial.true_label or trial.stimulus):
        return {}
    return rank_by_scores(Candidates.named(names), trial, scores)


def rank_by_scores(candidates: Candidates, trial: Trial, scores: np.ndarray) -> Record:
    """From `scores` (candidates,). Ties go to the earlier one, as they do among keywords.

    A gallery's pictures are ranked for a trial that names its stimulus, and else the words.
    """
    names = (trial.stimulus and candidates.stimuli) or candidates.words
    order = list(dict.fromkeys(map(names.__getitem__, (-scores).argsort(kind="stable").tolist())))
    record = Record(ranked_among=len(order), best_candidates=order[:_BEST])
    if places := [order.index(names[row]) for row in candidates.answers(trial)]:
        record.update({"true_candidate": order[min(places)], "true_rank": min(places) + 1})
    return record
