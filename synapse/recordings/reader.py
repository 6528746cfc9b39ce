"""Reading whichever layout a path holds."""

import glob
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.recordings.channels import without_triggers
from synapse.recordings.events import Events, event_tables, merged
from synapse.recordings.layouts import is_table, layout_of, subject_of
from synapse.recordings.settings import RecordingSettings
from synapse.trials import Trial
from synapse_common.messages import say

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
        stored["channels"] = without_triggers(stored["channels"])  # version 0.1.0 kept them
        settings = RecordingSettings.load(**settings.model_dump() | stored)
    layout, files = _find(paths)
    if layout == "recordings":
        from synapse.recordings.continuous import read_continuous

        files = {file: top for file, top in files.items() if settings.wants(subject_of(file))}
        tables = event_tables(files, settings.events, (preparation or {}).get("events"))
        trials = read_continuous(tables, settings)
        events = merged(table.events for table in tables.values())
    else:
        from synapse.recordings.imagenet_eeg import read_imagenet_eeg
        from synapse.recordings.things_eeg2 import read_things_eeg2

        read = read_imagenet_eeg if layout == "ImageNet-EEG" else read_things_eeg2
        trials = read(list(files), _files_in([_folder(path) for path in paths]), settings)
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


def _find(paths: Sequence[Path]) -> tuple[str, dict[Path, Path]]:
    """The layout, and its files, each with the widest of the named folders that it is in."""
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
                say(f"{file.name}: skipped, since it is not a recording with markers.")
    layouts = sorted(set(found.values()))
    if not layouts:
        raise InputError(
            f"{paths[0]} holds no recordings (FIF, EDF, BDF, BrainVision, EEGLAB, or CSV with a "
            "marker column), ImageNet-EEG or THINGS-EEG2. A trial file is given by its own name."
        )
    if len(layouts) > 1:
        raise InputError(f"{paths[0]} mixes {' and '.join(layouts)}. Name the files to read.")
    widest = sorted(filter(Path.is_dir, paths), key=lambda folder: len(folder.parts))
    return layouts[0], {
        file: next((top for top in widest if _is_below(file, top)), file.parent) for file in found
    }


def _is_below(file: Path, folder: Path) -> bool:
    inside = file != folder and file.is_relative_to(folder)  # an MFF recording is a folder
    return inside and ".." not in file.relative_to(folder).parts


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
    say(
        f"Found {layout}: kept {len(trials):,} trials of {n_chans} channels{names} x {n_times} "
        f"samples; {trials[0].extra['variant']}{counts}."
    )
