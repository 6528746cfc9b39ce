"""Whether a front end has learnt anything, as its validation trials show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from synapse.evaluation.statistics.intervals import Design, Estimate, codes
from synapse.frontend.frozen import Frontend
from synapse.frontend.words import caption_lemmas, word_matrix
from synapse.trials import Trial
from synapse.trials.stimuli import stimuli_of

_MOST_TRIALS = 1000
# These trials may have chosen the epoch, and there are two measures, so a stricter level is needed.
_LOOKS = 4


class _Measure(NamedTuple):
    title: str
    chance: float
    gain: Estimate


def describe_validation(frontend: Frontend, validation: Sequence[Trial]) -> list[str]:
    """Lines that give accuracy beside chance, for trials that have been through the encoder."""
    trials = validation[:: 1 + (len(validation) - 1) // _MOST_TRIALS]
    stimuli = codes([name or row for row, name in enumerate(stimuli_of(trials))])
    design = Design(stimuli, 0 * stimuli, 0 * stimuli).for_rows(_LOOKS)
    measures = [*_labels(frontend, trials, design), *_captions(frontend, trials, design)]
    lines = [
        f"{title}: {100 * (chance + gain.mean):.1f}% (chance {100 * chance:.1f}%)."
        for title, chance, gain in measures
    ]
    if any(measure.gain.low is not None and measure.gain.low > 0 for measure in measures):
        conclusion = "That beats chance. The figure to report is that of `synapse crossvalidate`."
    else:
        conclusion = (
            "The model has learnt nothing that these trials can show: it does no better than "
            "chance. Check the events and channels, or train on more trials."
        )
    return [f"On {len(trials):,} held-out validation trials:", *lines, conclusion]


def _labels(frontend: Frontend, trials: Sequence[Trial], design: Design) -> Iterator[_Measure]:
    rows = np.flatnonzero([bool(trial.label and trial.true_label) for trial in trials])
    if frontend.signal and len(rows):
        labels = np.array([trial.label for trial in trials])
        right = np.array([trial.label == trial.true_label for trial in trials])
        chance = np.array([np.mean(labels[rows] == trial.true_label) for trial in trials])
        said = set(labels[rows])
        title = f"Accuracy, calling every trial {said.pop()}" if len(said) == 1 else "Accuracy"
        yield _Measure(title, chance[rows].mean(), *design.estimates(right - chance, [rows]))


def _captions(frontend: Frontend, trials: Sequence[Trial], design: Design) -> Iterator[_Measure]:
    """Given two trials and their two captions, do the words' logits pair them the right way?"""
    captions = [caption_lemmas(trial.reference or "") for trial in trials]
    words = word_matrix([trial.reference or "" for trial in trials], frontend.vocabulary.words)
    fit = frontend.word_logits(trials) @ (words / words.sum(1, keepdims=True).clip(1)).T
    lead = fit.diagonal()[:, None] - fit
    right = np.sign((lead + lead.T).round(9)) / 2  # less chance
    names = codes([tuple(sorted(lemmas)) for lemmas in captions])
    differ = names[:, None] != names
    if differ.any():
        share, mean = differ.mean(), right[differ].mean()
        # Each pair belongs to two trials, so a trial's part in the mean counts double.
        parts = mean + 2 * ((right - mean) * differ).mean(1) / share
        gain = design.estimate(parts)
        yield _Measure("Accuracy in matching two trials to their captions", 0.5, gain)
