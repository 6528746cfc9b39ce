"""Whatever a command takes as TRIALS."""

from pathlib import Path

from synapse.settings import Settings
from synapse.trial_files import read_trials
from synapse.trials import Trial


def load_trials(path: Path, settings: Settings) -> list[Trial]:
    """The trials of a trial file."""
    return read_trials(path)
