"""Reading whichever layout a path holds."""

import glob
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.recordings.events import DEFAULT_NAME, Events, read_events
from synapse.recordings.layouts import is_table, layout_of, subject_of
from synapse.recordings.settings import RecordingSettings
from synapse.trials import Trial

Preparation = Mapping[str, Any]
_STORED = {"channels", "low", "high", "start", "stop", "sfreq", "things_split"}


def read_recordings(
    paths: Sequence[Path], settings: RecordingSettings, preparation: Preparation | None = None
) -> tuple[list[Trial], Preparation]:
    """The trials in files or folders, and the preparation that would cut others in the same way.

    A `preparation` from an earlier call takes the place of the channels, band, window and rate.
    """
    events: Events = {}
    if preparation:
        stored = {name: value for name, value in preparation.items() if name != "events"}
        if "things_split" in settings.model_fields_set:
            del stored["things_split"]
        settings = RecordingSettings.load(**settings.model_dump() | stored)
        events = preparation["events"]
    layout, files = _find(paths)
    if layout == "recordings":
        from synapse.recordings.continuous import read_continuous

        files = [file for file in files if settings.wants(subject_of(file))]
        events = events if events and not settings.events else _event_table(paths, settings)
        trials = read_continuous(files, events, settings)
    else:
        from synapse.recordings.imagenet_eeg import read_imagenet_eeg
        from synapse.recordings.things_eeg2 import read_things_eeg2

        read = read_imagenet_eeg if layout == "ImageNet-EEG" else read_things_eeg2
        trials = read(files, _files_in([_folder(path) for path in paths]), settings)
    _report(trials, layout, paths, settings)
    used = settings.model_dump(mode="json", include=_STORED)
    return trials, used | {"channels": trials[0].extra.get("ch_names", []), "events": events}


def _folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _files_in(folders: Sequence[Path]) -> list[Path]:
    """Everything below the folders, through links, except what is hidden."""
    return sorted(
        {
            Path(name)
            for folder in set(folders)
            for name in glob.glob(f"{glob.escape(str(folder))}/**", recursive=True)  # noqa: PTH207
        }
    )


def _find(paths: Sequence[Path]) -> tuple[str, list[Path]]:
    found: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"Cannot read {path}: there is no such file or folder.")
        if layout := layout_of(path) or (None if path.is_dir() else "recordings"):
            found[path] = layout  # MNE opens more formats than a folder is searched for
            continue
        for file in _files_in([path]):
            if layout := layout_of(file):
                found[file] = layout
            elif is_table(file) and "events." not in file.name.lower():
                print(
                    f"{file.name}: skipped, since it is not a recording with markers.",
                    file=sys.stderr,
                )
    layouts = sorted(set(found.values()))
    if not layouts:
        raise InputError(
            f"{paths[0]} holds no recordings (FIF, EDF, BDF, BrainVision, EEGLAB, or CSV with a "
            "marker column), ImageNet-EEG or THINGS-EEG2. A trial file is given by its own name."
        )
    if len(layouts) > 1:
        raise InputError(f"{paths[0]} mixes {' and '.join(layouts)}. Name the files to read.")
    return layouts[0], list(found)


def _event_table(paths: Sequence[Path], settings: RecordingSettings) -> Events:
    beside = _folder(paths[0]) / DEFAULT_NAME
    if not (settings.events or beside.is_file()):
        raise InputError(
            "Recordings need a table with the columns code, label and caption. "
            f"Give it with --events or SYNAPSE_EVENTS, or save it as {beside}."
        )
    return read_events(settings.events or beside)


def _report(
    trials: Sequence[Trial], layout: str, paths: Sequence[Path], settings: RecordingSettings
) -> None:
    if not trials:
        raise InputError(
            f"No trials are left of {paths[0]} ({layout}), with the split {settings.split} and "
            f"the subjects {', '.join(settings.subjects) or 'all'}."
        )
    name, count = Counter(trial.id for trial in trials).most_common(1)[0]
    if count > 1:
        raise InputError(f"The trial {name} is there {count} times. Remove the copied recording.")
    splits = Counter(trial.extra["split"] for trial in trials if "split" in trial.extra)
    counts = "".join(f"; {name} {count:,}" for name, count in splits.items())
    assert trials[0].eeg is not None
    n_chans, n_times = trials[0].eeg.shape
    channels = trials[0].extra.get("ch_names", ())
    names = f" ({', '.join(channels)})" if 0 < len(channels) <= 16 else ""
    print(
        f"Found {layout}: kept {len(trials):,} trials of {n_chans} channels{names} x {n_times} "
        f"samples; {trials[0].extra['variant']}{counts}.",
        file=sys.stderr,
    )
