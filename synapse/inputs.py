"""Whatever a command takes as TRIALS: a trial file, recordings or a data set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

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
    # THINGS-EEG2 and ImageNet-EEG are known by names that a file of latents may have too.
    holds_latents = settings.vocabulary and not settings.frontend and path.suffix in (".pt", ".pth")
    if holds_latents or is_trial_file(path):
        return read_trials(path)
    if settings.frontend is None:
        raise InputError(
            f"{path} is not a trial file. Raw EEG needs --frontend DIR, made by `synapse train`."
            + " If it holds latents, convert it with `synapse trials`."
            * path.suffix.startswith(".pt")
        )
    with needs_extra("frontend"):
        from synapse.frontend.frozen import KIND
        from synapse.learning.checkpoints import read_manifest
        from synapse.recordings.preparation import trained_preparation
        from synapse.recordings.reader import read_recordings

        preparation = trained_preparation(read_manifest(settings.frontend, KIND))
        trials, _ = read_recordings([path], RecordingSettings.for_split(split), preparation)
    return trials


def load_training_trials(
    paths: Sequence[Path], split: Split, **cutting: Any
) -> tuple[list[Trial], Mapping[str, Any] | None]:
    """The trials at `paths`, and how they were prepared if they were cut from recordings.

    `cutting` holds fields of `RecordingSettings`, where None means not given.
    """
    if not all(map(is_trial_file, paths)):
        from synapse.recordings.reader import read_recordings

        return read_recordings(paths, RecordingSettings.for_split(split, **cutting))
    asked = cutting.pop("channels", None)
    if given := [name for name, value in cutting.items() if value is not None]:
        flag = given[0].replace("_", "-")
        raise InputError(f"--{flag} applies to recordings, and {paths[0]} is not one.")
    found = [(path, trial) for path in paths for trial in read_trials(path)]
    uses = Counter(trial.id for _, trial in found)
    trials = [t if uses[t.id] == 1 else replace(t, id=f"{path}:{t.id}") for path, t in found]
    channels = RecordingSettings.load(channels=asked).channels
    if channels and (asked or trials[0].eeg is not None):  # the setting does not concern latents
        from synapse.recordings.signals import with_channels

        trials = with_channels(trials, channels)
    return trials, None
