"""Fitting a calibration to labelled trials."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from synapse.claims import MIN_TRIALS, logit
from synapse.claims.calibration import Calibration, Rule
from synapse.claims.certainty import LEAST_PROBABILITY, NO_CLAIM, choose, least_caution
from synapse.claims.features import CONFUSION, confusion_table
from synapse.claims.screen import fit_screen
from synapse.evaluation.statistics.intervals import MIN_UNITS, codes
from synapse.keywords.vocabulary import Vocabulary
from synapse.trials import Trial
from synapse.trials.stimuli import stimuli_of
from synapse_common.progress import progress
from synapse_graph.names import concept_name

_FOLDS = 5
_MANY_CLASSES = 50  # of so many, each may be a single picture, so it stands in for an unnamed one
_POOL_SIZES = (1, 2, 3, 4, 6, 12, 24, 80)
_CELLS_FOR_WEIGHTS = 1 << 18  # a handful of weights needs no more
_TRIALS_FOR_WEIGHTS = 400


class Check(NamedTuple):
    """How single trials fared, each under weights that were fitted without its stimulus."""

    chances: np.ndarray  # (trials,): of each claim; NaN where there is none
    are_true: np.ndarray
    bits: np.ndarray
    top_chances: np.ndarray  # of the likeliest word
    top_is_true: np.ndarray


def fit(
    blank: Calibration, trials: Sequence[Trial], vocabulary: Vocabulary | None
) -> tuple[Calibration, Check, int | None]:
    """`blank`, which has its concepts and evidence, with all that is learnt from the truth.

    Last is the number of stimuli, if the certainty was tested on those and not on single trials.
    """
    seen, concepts = blank.observe(trials), blank.concepts
    columns = {name: column for column, name in enumerate(concepts.names)}
    truths = np.array([columns.get(concept_name(t.true_label or ""), len(columns)) for t in trials])
    units, are_stimuli = _units(trials)
    folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % _FOLDS

    def learnt_on(rows: np.ndarray) -> Calibration:
        if seen.labels is None:
            return blank
        table = confusion_table(
            seen.labels[rows], truths[rows], seen.labels.max(), len(columns) + 1
        )
        return replace(blank, confusions=table)

    whole = learnt_on(np.arange(len(trials)))
    names = whole.features(vocabulary).names(seen)
    table = np.empty((len(names), len(trials), len(columns) + 1), np.float32)
    for fold in range(_FOLDS):  # or a trial's own truth would be among its confusions
        rows = np.flatnonzero(folds == fold)
        table[:, rows] = learnt_on(np.flatnonzero(folds != fold)).features(vocabulary)(
            seen.take(rows)
        )

    fitted = []
    alike = units if are_stimuli else codes(list(zip(folds, truths, strict=True)))
    for pools in progress("Calibrating", list(_pools(alike, units))):
        first = pools[:, 0]
        pooled = (
            table
            if pools.shape[1] == 1
            else sum(table[:, rows] for rows in pools.T) / pools.shape[1]
        )
        about = truths[first], folds[first], codes(units[first].tolist())
        fitted.append(_rule(whole, pools.shape[1], names, np.asarray(pooled), *about))
    check = fitted[0][1]
    screen, passed = fit_screen(
        seen, folds % 2 == 0, check.bits, len(concepts.candidates), vocabulary
    )
    check = check._replace(
        chances=np.where(passed, check.chances, np.nan), bits=passed * check.bits
    )
    calibration = replace(whole, rules=[rule for rule, _ in fitted], screen=screen)
    return calibration, check, int(units.max()) + 1 if are_stimuli else None


def _units(trials: Sequence[Trial]) -> tuple[np.ndarray, bool]:
    """What is drawn afresh for new trials: stimuli or, where there are few or none, trials."""
    stimuli = stimuli_of(trials)
    classes = [concept_name(trial.true_label or "") for trial in trials]
    if len(set(classes)) >= _MANY_CLASSES:
        stimuli = [name or shown for name, shown in zip(stimuli, classes, strict=True)]
    if are_stimuli := len(set(stimuli) - {None}) >= MIN_UNITS:
        return codes([name or row for row, name in enumerate(stimuli)]), are_stimuli
    return np.arange(len(trials)), are_stimuli


def _pools(alike: np.ndarray, units: np.ndarray) -> Iterator[np.ndarray]:
    """(pools, size), for each size that there are enough of: rows of trials that are `alike`."""
    yield np.arange(len(units))[:, None]
    groups = defaultdict(list)
    for row in np.random.default_rng(0).permutation(len(alike)).tolist():
        groups[alike[row]].append(row)
    for size in _POOL_SIZES[1:]:
        pools = [
            rows[start : start + size]
            for rows in groups.values()
            for start in range(0, len(rows) - size + 1, size)
        ]
        if len({units[rows[0]] for rows in pools}) >= MIN_TRIALS:
            yield np.array(pools)


def _rule(
    calibration: Calibration,
    size: int,
    names: Sequence[str],
    table: np.ndarray,
    truths: np.ndarray,
    folds: np.ndarray,
    units: np.ndarray,
) -> tuple[Rule, Check]:
    concepts, certainty = calibration.concepts, calibration.certainty
    most = max(_TRIALS_FOR_WEIGHTS, _CELLS_FOR_WEIGHTS // table.shape[2])
    sample = np.sort(np.random.default_rng(0).permutation(len(truths))[:most])

    def weights_on(rows: np.ndarray, used: np.ndarray, start: np.ndarray) -> np.ndarray:
        weights = np.zeros(len(names))
        weights[used] = logit.fit(table[:, rows][used], truths[rows], start[used])
        # Counts from the other folds lack what this fold has, which a negative weight would read.
        if CONFUSION in names and weights[names.index(CONFUSION)] < 0:
            return weights_on(rows, used & (np.array(names) != CONFUSION), start)
        return weights

    everything = np.ones(len(names), bool)
    weights = weights_on(sample, everything, np.zeros(len(names)))
    shares = np.empty(table.shape[1:], np.float32)
    for fold in np.unique(folds):
        others = weights_on(sample[folds[sample] != fold], everything, weights)
        shares[folds == fold] = logit.probabilities(others, table[:, folds == fold])
    chances, are_true = concepts.chances(shares), concepts.are_true(truths)
    caution = least_caution(chances, concepts.bits, are_true, units, certainty)

    without_kinds = np.array([not name.startswith("kin") for name in names])
    word_weights = weights_on(sample, without_kinds, weights)
    words = slice(len(concepts.candidates))
    threshold = _threshold(logit.probabilities(word_weights, table)[:, words], truths, certainty)

    chosen = np.full(len(truths), NO_CLAIM)
    if caution is not None:
        chosen = choose(chances, concepts.bits, certainty, caution)
    trials, made = np.arange(len(truths)), chosen != NO_CLAIM
    right = made & are_true[trials, chosen]
    check = Check(
        np.where(made, chances[trials, chosen], np.nan),
        right,
        right * concepts.bits[chosen],
        shares[:, words].max(axis=1),
        shares[:, words].argmax(axis=1) == truths,
    )
    return Rule(size, weights, caution, word_weights, threshold), check


def _threshold(shares: np.ndarray, truths: np.ndarray, certainty: float) -> float | None:
    """For the control: the lowest at which enough of these very trials' top words are right.

    It has no margin for error, which is in the control's favour.
    """
    tops, right = shares.max(axis=1), shares.argmax(axis=1) == truths
    levels, places = np.unique(-tops, return_inverse=True)
    rates = np.cumsum(np.bincount(places, right)) / np.cumsum(np.bincount(places))
    enough = -levels[(rates >= certainty) & (-levels >= LEAST_PROBABILITY)]
    return float(enough.min()) if len(enough) else None
