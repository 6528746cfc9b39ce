"""Several trials of one stimulus as one, with better evidence than any of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from synapse.errors import InputError
from synapse.trials import TRIAL_FIELDS, Trial
from synapse.trials.fields import is_missing, trimmed
from synapse.trials.stimuli import StimulusNames
from synapse_common.tables import name_key

_TRUTH = ("reference", "true_label")


def group_trials(trials: Sequence[Trial], by: str) -> dict[str, list[Trial]]:
    """The trials by their value in the field `by`, in the order in which the values come."""
    if (field := TRIAL_FIELDS.name(by)) in _TRUTH:
        raise InputError(
            f"Pooling by {field} would let decoding read the truth. Pool by stimulus, or by a "
            "field of your own that says which trials are repeats."
        )
    values = [_value(trial, field, by) for trial in trials]
    if lacking := [trial for trial, value in zip(trials, values, strict=True) if not value]:
        raise InputError(
            f"{len(lacking):,} of {len(trials):,} trials have no {by} to be pooled by, the first "
            f"being {lacking[0].id}."
        )
    spellings, groups = StimulusNames(values), defaultdict(list)
    for trial, value in zip(trials, values, strict=True):
        groups[spellings.first_spelling(value)].append(trial)
    return groups


def pool(name: str, members: Sequence[Trial], by: str) -> Trial:
    """Latents and rows of scores are averaged, keywords ranked by their sums, labels voted on."""
    stimuli = StimulusNames(member.stimulus for member in members)
    shown = {stimuli.first_spelling(member.stimulus) for member in members if member.stimulus}
    classes = {member.true_label.casefold() for member in members if member.true_label}
    if len(shown) > 1 or len(classes) > 1:
        raise InputError(
            f"The trials of {by} {name} show different things, so they cannot be one record. "
            "Pool by stimulus."
        )
    latents = [m.latent / np.linalg.norm(m.latent) for m in members if m.latent is not None]

    def shared(field: str) -> Any:
        values = {getattr(member, field) for member in members} - {None}
        return values.pop() if len(values) == 1 else None

    def any_of(field: str) -> bool | None:
        return max({getattr(member, field) for member in members} - {None}, default=None)

    return Trial(
        id=name,
        stimulus=shown.pop() if shown else None,
        subject=shared("subject"),
        latent=np.mean(latents, axis=0) if latents else None,
        **_ranked_keywords(members),
        **_mean_scores(members),
        **_voted_label(members),
        reference=min(filter(None, (member.reference for member in members)), default=None),
        true_label=min(filter(None, (member.true_label for member in members)), default=None),
        encoder_id=shared("encoder_id"),
        seen_in_training=any_of("seen_in_training"),
        stimulus_in_training=any_of("stimulus_in_training"),
        members=tuple(members),
    )


def _value(trial: Trial, field: str | None, by: str) -> str:
    extra = (value for key, value in trial.extra.items() if name_key(key) == name_key(by))
    value = getattr(trial, field) if field else next(extra, None)
    return "" if is_missing(value) else trimmed(value, by) or ""


def _mean_scores(members: Sequence[Trial]) -> dict[str, Any]:
    """Where all have the same candidates. Decoding then takes the keywords from these."""
    names, *others = {member.candidate_names for member in members}
    if not names or others:
        return {}
    rows: list[Any] = [member.candidate_scores for member in members]
    return {"candidate_names": names, "candidate_scores": np.mean(rows, 0, float).astype("float32")}


def _ranked_keywords(members: Sequence[Trial]) -> dict[str, Any]:
    """A word that a list lacks gets that list's last score. Without scores, ranks are summed."""
    lists = [member for member in members if member.keywords]
    has_scores = all(member.scores for member in lists)
    gains, floor = defaultdict[str, float](float), 0.0
    for member in lists:
        words = member.keywords or []
        scores = list(member.scores or []) if has_scores else [*range(len(words), -1, -1)]
        floor += scores[-1]
        for word, score in dict(reversed(list(zip(words, scores, strict=False)))).items():
            gains[word] += score - scores[-1]
    longest = max((len(member.keywords or ()) for member in lists), default=0)
    best = sorted(gains, key=lambda word: (-round(gains[word], 9), word))[:longest]
    means = [round((round(gains[word], 9) + floor) / len(lists), 4) for word in best]
    return {"keywords": best or None, "scores": means if has_scores and best else None}


def _voted_label(members: Sequence[Trial]) -> dict[str, Any]:
    """Each label counts by its confidence. The winner's is its share of all possible votes."""
    labelled, votes = [member for member in members if member.label], defaultdict[Any, float](float)
    for member in labelled:
        votes[member.label] += 1 if member.label_confidence is None else member.label_confidence
    if not labelled:
        return {}
    label = min(votes, key=lambda label: (-round(votes[label], 9), label))
    return {"label": label, "label_confidence": round(votes[label] / len(labelled), 4)}
