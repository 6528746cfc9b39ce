"""Reading whichever layout a path holds."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from synapse.errors import InputError
from synapse.recordings.events import event_tables
from synapse.recordings.formats.headers import names_electrodes
from synapse.recordings.layouts import bids_entities, is_table, layout_of, subject_of
from synapse.recordings.preparation import Preparation, preparation_of, settings_for
from synapse.recordings.settings import RecordingSettings
from synapse.trials import Trial
from synapse_common.formats import suffix_of
from synapse_common.messages import say, warn

_SIDECAR = re.compile(r"(?i)events\.|_(channels|electrodes|scans|sessions)\.tsv")
_DERIVED = re.compile(r".*[-_](ave|ica|eve|cov|proj|trans|fwd|inv|src|annot)\.fif(\.gz)?")
_CHOSEN_BY = ("subject", "session", "task", "run")


def read_recordings(
    paths: Sequence[Path], settings: RecordingSettings, preparation: Preparation | None = None
) -> tuple[list[Trial], Preparation]:
    """The trials in files or folders, and the preparation that would cut others in the same way.

    A `preparation` from an earlier call takes the place of the channels, band, window and rate.
    """
    settings = settings_for(preparation, settings)
    layout, files = _find(paths)
    if layout == "recordings":
        trials, used = _cut(files, paths, settings, preparation)
    else:
        from synapse.recordings.imagenet_eeg import read_imagenet_eeg
        from synapse.recordings.things_eeg2 import read_things_eeg2

        read = read_imagenet_eeg if layout == "ImageNet-EEG" else read_things_eeg2
        trials = read(list(files), _files_in([_folder(path) for path in paths]), settings)
        used = preparation_of(settings, trials[0].extra.get("ch_names", []) if trials else [], {})
    report(trials, layout, str(paths[0]), settings)
    return trials, used


def _cut(
    files: Mapping[Path, Path],
    named: Sequence[Path],
    settings: RecordingSettings,
    trained: Preparation | None,
) -> tuple[list[Trial], Preparation]:
    """In a folder, a recording with no events is passed over, and so is a BIDS task with others."""
    from synapse.recordings.cutting import Cutter
    from synapse.recordings.formats.opening import open_recording
    from synapse.recordings.markers import NoEventsError, OtherEventsError

    def about(file: Path) -> dict[str, str]:
        return ({"subject": subject} if (subject := subject_of(file)) else {}) | bids_entities(file)

    def is_wanted(file: Path) -> bool:
        return all(settings.wants(about(file).get(field), field) for field in _CHOSEN_BY)

    wanted = {file: top for file, top in files.items() if is_wanted(file)}
    tables = event_tables(wanted, settings.events, (trained or {}).get("events"))
    cutter, trials, passed_over = Cutter(settings, trained), [], []
    for file, table in tables.items():
        try:
            trials += cutter.cut(open_recording(file, settings), table, about(file))
        except (NoEventsError, OtherEventsError) as error:
            if file in named or not (isinstance(error, NoEventsError) or bids_entities(file)):
                raise
            passed_over.append(error)
    if passed_over and not trials:
        raise passed_over[0]
    for cause in passed_over:
        warn(f"Skipped: {cause}")
    return cutter.finish(trials)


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
        files = _files_in([path])
        in_bids = _outermost(f.parent for f in files if f.name == "dataset_description.json")
        for file in files:
            if root := next(filter(file.is_relative_to, in_bids), None):
                # Not its derivatives or source data, which hold the same trials again.
                if file.relative_to(root).as_posix().startswith("sub-") and _is_bids_eeg(file):
                    found[file] = "recordings"
            elif _DERIVED.fullmatch(file.name):
                continue
            elif layout := layout_of(file):
                found[file] = layout
            elif suffix_of(file) in (".csv", ".tsv") and not _SIDECAR.search(file.name):
                warn(f"{file.name}: skipped, since it is not a recording with markers.")
    # Beside recordings, a table of markers without electrodes is the task's log.
    logs = [f for f in found if is_table(f) and not (f in paths or names_electrodes(f))]
    for file in logs if len(logs) < len(found) else ():
        warn(f"{file.name}: skipped, since none of its columns is named as an electrode.")
        del found[file]
    layouts = sorted(set(found.values()))
    if not layouts:
        raise InputError(
            f"{paths[0]} holds no recordings (BIDS, FIF, EDF, BDF, BrainVision, EEGLAB, XDF or a "
            "headset's table), ImageNet-EEG or THINGS-EEG2. A trial file is given by its own name."
        )
    if len(layouts) > 1:
        raise InputError(f"{paths[0]} mixes {' and '.join(layouts)}. Name the files to read.")
    widest = _outermost(filter(Path.is_dir, paths))
    return layouts[0], {
        file: next((top for top in widest if _is_below(file, top)), file.parent) for file in found
    }


def _outermost(folders: Iterable[Path]) -> list[Path]:
    return sorted(folders, key=lambda folder: len(folder.parts))


def _is_bids_eeg(file: Path) -> bool:
    return bool(bids_entities(file) and layout_of(file))


def _is_below(file: Path, folder: Path) -> bool:
    inside = file != folder and file.is_relative_to(folder)  # an MFF recording is a folder
    return inside and ".." not in file.relative_to(folder).parts


def report(trials: Sequence[Trial], layout: str, owner: str, settings: RecordingSettings) -> None:
    """Say what was kept. No trials, or the same ones twice, are refused."""
    if not trials:
        chosen = ((field, ",".join(getattr(settings, f"{field}s"))) for field in _CHOSEN_BY)
        flags = [f"--{field}s {names}" for field, names in chosen if names]
        flags += [f"the split {settings.split}"] * (layout != "recordings")
        choice = f" with {' and '.join(flags)}" * bool(flags)
        raise InputError(f"No trials are left of {owner} ({layout}){choice}.")
    name, count = Counter(trial.id for trial in trials).most_common(1)[0]
    if count > 1:
        raise InputError(f"The trial {name} is there {count} times. Remove the copied recording.")
    splits = Counter(trial.extra["split"] for trial in trials if "split" in trial.extra)
    counts = "".join(f"; {name} {count:,}" for name, count in splits.items())
    assert trials[0].eeg is not None
    n_chans, n_times = trials[0].eeg.shape
    channels = trials[0].extra.get("ch_names", ())
    names = f" ({', '.join(channels)})" if channels and len(channels) <= 16 else ""
    if len(channels) > 16 and layout != "recordings":
        say(f"Channels taken: {', '.join(channels)}.")
    say(
        f"Found {layout}: kept {len(trials):,} trials of {n_chans} channels{names} x {n_times} "
        f"samples; {trials[0].extra['variant']}{counts}."
    )
