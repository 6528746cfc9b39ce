"""Whatever a command takes as TRIALS: a trial file, recordings or a data set."""

from pathlib import Path

from synapse.errors import InputError, needs_extra
from synapse.recordings.layouts import layout_of
from synapse.recordings.settings import RecordingSettings, Split
from synapse.settings import Settings
from synapse.trial_files import read_trials
from synapse.trials import Trial


def is_trial_file(path: Path) -> bool:
    return not (path.is_dir() or layout_of(path))


def load_trials(path: Path, settings: Settings, split: Split = "test") -> list[Trial]:
    """The trials at `path`. Recordings are prepared as the front end's training data was.

    Of a data set that has its own split, only `split` is read, unless SYNAPSE_SPLIT names another.
    """
    if is_trial_file(path):
        return read_trials(path)
    if settings.frontend is None:
        raise InputError(
            f"{path} is not a trial file. Raw EEG needs --frontend DIR, made by `synapse train`."
        )
    with needs_extra("frontend"):
        from synapse.checkpoints import read_manifest
        from synapse.frontend.frozen import KIND
        from synapse.recordings.reader import read_recordings

        preparation = read_manifest(settings.frontend, KIND)["preparation"]
        trials, _ = read_recordings([path], RecordingSettings.for_split(split), preparation)
    return trials
