"""Ids for trials that come without one. They depend on content alone, so every run agrees."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import orjson

from synapse.trials import FIELDS, PROVENANCE, Trial

# These count only where they are given, so that other trials keep the ids that stores know.
_RARE = ("references", "candidate_scores")
_CONTENT = [name for name in FIELDS if name not in ("id", "candidate_names", *_RARE, *PROVENANCE)]


def content_id(trial: Trial) -> str:
    """Names every field of the trial but its id and provenance."""
    digest = hashlib.sha256()
    for name in (*_CONTENT, *(name for name in _RARE if getattr(trial, name) is not None)):
        value = getattr(trial, name)
        digest.update(value.tobytes() if hasattr(value, "tobytes") else orjson.dumps(value))
    return digest.hexdigest()[:16]


def is_made_up(name: str) -> bool:
    """Whether an id has the form of those that `with_ids` gives, with any prefix for its file."""
    return bool(re.search(r"(^|[/:])[0-9a-f]{16}(-\d+)?$", name))


def id_of(trial: Trial) -> str:
    """A trial with a signal is the same without its truth, so the leak guard still knows it."""
    if trial.id is not None:
        return trial.id
    if all(signal is None for signal in (trial.eeg, trial.latent, trial.keywords)):
        return content_id(trial)
    return content_id(replace(trial, reference=None, references=None, true_label=None))


def with_ids(trials: Sequence[Trial]) -> list[Trial]:
    """The trials, each with an id. Those of the same content are numbered."""
    uses = Counter(trial.id for trial in trials)

    def named(trial: Trial) -> Trial:
        name = id_of(trial)
        uses[name] += 1
        return replace(trial, id=name if uses[name] == 1 else f"{name}-{uses[name]}")

    return [named(trial) if trial.id is None else trial for trial in trials]
