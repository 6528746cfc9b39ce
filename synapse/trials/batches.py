"""What a script passes where several trials are wanted."""

from collections.abc import Iterable, Mapping
from os import PathLike

from synapse.errors import InputError
from synapse.trials import Trial, TrialLike


def listed(trials: Iterable[TrialLike]) -> list[TrialLike]:
    """Refuses a file's name or a single trial, whose letters or fields would pass for trials."""
    if isinstance(trials, str | PathLike | Mapping | Trial):
        raise InputError(
            "A list of trials is needed here: [trial] for one, or synapse.read_trials(path)."
        )
    if hasattr(trials, "columns") and hasattr(trials, "iterrows"):  # it would give their names
        return [row for _, row in trials.iterrows()]
    return list(trials)
