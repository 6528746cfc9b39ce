"""Holding trials out for validation, so that nothing they share is also trained on."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from synapse.claims import MIN_TRIALS
from synapse.errors import InputError
from synapse.trials import Trial
from synapse.trials.stimuli import stimuli_of

VALIDATION_SHARE = 0.1
MIN_STIMULI = 20  # with fewer, every stimulus is needed for training
_ENOUGH = 100  # held-out trials, to calibrate on


def split_trials(trials: Sequence[Trial], seed: int) -> tuple[list[Trial], list[Trial], str]:
    """Training trials, validation trials, and the rule that parted them."""
    trials = [trial for trial in trials if split_of(trial) != "test"]
    held, rule = _held_out(trials, np.random.default_rng(seed))
    train = [trial for row, trial in enumerate(trials) if row not in held]
    if len(train) < 4 or not held:
        raise InputError(
            f"Too few trials: {len(train)} are left for training and {len(held)} for validation."
        )
    return train, [trials[row] for row in sorted(held)], rule


def halve(held_out: Sequence[Trial]) -> tuple[list[Trial], list[Trial]]:
    """Those that choose the epoch, and those that calibrate: none, if they would be too few."""
    stimuli = stimuli_of(held_out)
    by_stimulus = len(set(stimuli) - {None}) >= MIN_STIMULI
    units = [(name or row) if by_stimulus else row for row, name in enumerate(stimuli)]
    classes = {unit: trial.true_label or "" for unit, trial in zip(units, held_out, strict=True)}
    second = set(sorted(classes, key=classes.__getitem__)[1::2])
    halves: tuple[list[Trial], list[Trial]] = [], []
    for unit, trial in zip(units, held_out, strict=True):
        halves[unit in second].append(trial)
    return halves if can_calibrate(halves[1]) else (list(held_out), [])


def can_calibrate(trials: Sequence[Trial]) -> bool:
    labels = [trial.true_label for trial in trials if trial.true_label]
    return len(labels) >= MIN_TRIALS and len(set(labels)) > 1


def reclaim(
    train: list[Trial], held_out: list[Trial], rule: str
) -> tuple[list[Trial], list[Trial]]:
    """The split for an encoder with no epoch to choose, which can train on more.

    One recording of a few is far more than a tenth, so only the end of each class stays held out.
    """
    if rule != "recording":
        return train, held_out
    share = max(VALIDATION_SHARE * (len(train) + len(held_out)), _ENOUGH) / len(held_out)
    if share >= 1:
        return train, held_out
    last = _ends([trial.true_label or "" for trial in held_out], share)
    spare = [trial for row, trial in enumerate(held_out) if row not in last]
    return train + spare, [held_out[row] for row in sorted(last)]


def _ends(groups: Sequence[str], share: float) -> set[int]:
    """The last rows of each group, and never its first."""
    repeats = defaultdict(list)
    for row, group in enumerate(groups):
        repeats[group].append(row)
    return {
        row for rows in repeats.values() for row in rows[max(1, int(len(rows) * (1 - share))) :]
    }


def split_of(trial: Trial) -> str:
    name = str(trial.extra.get("split", "")).strip().lower()
    return "val" if name in ("dev", "valid", "validation") else name


def _held_out(trials: Sequence[Trial], random: np.random.Generator) -> tuple[set[int], str]:
    if given := {row for row, trial in enumerate(trials) if split_of(trial) == "val"}:
        return given, "the data set's own split"

    def whole_groups(names: list[str]) -> set[int]:
        groups = sorted(set(names))
        count = max(1, round(VALIDATION_SHARE * len(groups)))
        chosen = {groups[index] for index in random.permutation(len(groups))[:count]}
        return {row for row, name in enumerate(names) if name in chosen}

    def keeps_every_label(held: set[int]) -> bool:
        kept = {trial.true_label for row, trial in enumerate(trials) if row not in held}
        return all(trials[row].true_label in kept for row in held)

    stimuli = [
        name or trial.reference or ""
        for trial, name in zip(trials, stimuli_of(trials), strict=True)
    ]
    recordings = [trial.recording or "" for trial in trials]
    labels = {trial.true_label for trial in trials}
    many_stimuli = len(set(stimuli)) >= MIN_STIMULI
    if many_stimuli and len(set(stimuli)) >= 2 * len(labels):
        return whole_groups(stimuli), "stimulus"
    if len(set(recordings)) > 1 and keeps_every_label(held := whole_groups(recordings)):
        return held, "recording"
    last = _ends(stimuli, VALIDATION_SHARE)
    return (last, "time") if last else (whole_groups(stimuli), "stimulus")
