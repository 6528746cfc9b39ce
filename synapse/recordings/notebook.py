"""MNE's `Raw` and `Epochs` where trials are expected. MNE is imported only if one is there."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synapse.errors import InputError
from synapse.trials import Trial, is_from_mne

if TYPE_CHECKING:
    from synapse.frontend import Frontend
    from synapse.recordings.preparation import Preparation
    from synapse.recordings.recording import Recording

EventsLike = Path | str | Mapping[Any, str | Mapping[str, str]]


def cut_trials(
    recordings: Any,
    frontend: "Frontend | None" = None,
    *,
    events: EventsLike | None = None,
    **settings: Any,
) -> "tuple[list[Trial], Preparation]":
    """Trials from MNE objects. Training and the pipeline call this, with the defaults.

    Args:
        recordings: An `mne.Epochs` or `mne.io.Raw`, or a list of them. None is changed.
        frontend: Has them filtered and cut as its training data was.
        events: An event table's path, or such as ``{1: "house", 2: "face"}``, where a value may be
            a dict of `label`, `caption` and `stimulus`. By default, events keep their own names.
        **settings: Such as `low`, `high`, `start`, `stop`, `sfreq`, `channels` and `markers`.

    Returns:
        The trials, and the `preparation` to give `train_frontend` with them.

    Raises:
        InputError: They have no events or no EEG, or have lost what the front end needs.

    Example:
        >>> trials, preparation = cut_trials(raw, events={1: "house", 2: "face"}, high=20)
        >>> train_frontend(trials, "frontend", preparation=preparation)
    """
    from synapse.recordings.cutting import Cutter
    from synapse.recordings.events import STORED, EventTable, given_table
    from synapse.recordings.preparation import settings_for, trained_preparation
    from synapse.recordings.reader import report
    from synapse.recordings.settings import RecordingSettings

    if isinstance(frontend, Path | str):
        raise InputError(f"Give the front end itself, as load_frontend({str(frontend)!r}).")
    if frontend and not frontend.signal:
        raise InputError("This front end was trained on latents, so it has no encoder for EEG.")
    trained = trained_preparation(frontend.config) if frontend else None
    chosen = settings_for(trained, RecordingSettings.load(**settings))
    if frontend and not trained:
        return [t for pair in _opened(recordings) for t in _as_they_are(*pair, frontend)], {}
    lack = "that says what its numbered events showed. Name them, or give cut_trials `events`."
    table = EventTable(STORED, (trained or {}).get("events") or {}, lack=lack)
    events = chosen.events if events is None else events
    table = table if events is None else given_table(events)
    cutter = Cutter(chosen, trained)
    # Every epoch is decoded, and so is every event if nothing says which ones are trials.
    trials = [
        trial
        for recording, about in _opened(recordings)
        for trial in cutter.cut(
            recording, table, about, bool(trained and (recording.epoch or not table.events))
        )
    ]
    trials, preparation = cutter.finish(trials)
    report(trials, "recordings", "the MNE data", chosen)
    return trials, preparation


def with_trials_cut(given: Iterable[Any], frontend: "Frontend | None") -> list[Any]:
    """The items of `given`, with its trials in the place of each MNE object."""
    items = [given] if is_from_mne(given) else list(given)
    if not any(map(is_from_mne, items)):
        return items
    if frontend is None:
        raise InputError("EEG needs a front end. Give frontend=DIR, made by `train_frontend`.")
    if all(map(is_from_mne, items)):
        return cut_trials(items, frontend)[0]
    return [trial for item in items for trial in with_trials_cut([item], frontend)]


def for_training(
    given: Iterable[Any], preparation: "Preparation | None"
) -> "tuple[list[Any], Preparation | None]":
    """Trials as they are, or those of MNE objects with how they were cut."""
    items = [given] if is_from_mne(given) else list(given)
    return cut_trials(items) if any(map(is_from_mne, items)) else (items, preparation)


def require_trials(items: list[Any]) -> list[Trial]:
    if not all(isinstance(item, Trial) for item in items):
        raise InputError(
            "Give MNE's Raw or Epochs, or a list of Trial. Read a trial file with `read_trials`, "
            "and a recording with MNE. For an array, use `mne.EpochsArray` or `FrontendClassifier`."
        )
    return items


def _opened(given: Any) -> "Iterator[tuple[Recording, dict[str, str]]]":
    import mne

    from synapse.recordings.formats.mne_objects import from_epochs, from_raw, label_of

    for source in given if isinstance(given, list | tuple) else [given]:
        if isinstance(source, mne.BaseEpochs):
            recording = from_epochs(source, "Epochs")
        elif isinstance(source, mne.io.BaseRaw):
            # In a format with no types, MNE calls every channel EEG.
            file = str(source.filenames[0] or ".fif")
            recording = from_raw(source, "Raw", states_types=".fif" in Path(file).name)
            for found in recording.events.values():
                found[:] = [event._replace(meaning=label_of(event.codes[-1])) for event in found]
        else:
            raise InputError(f"Give MNE's Epochs or Raw, not {type(source).__name__}.")
        subject = (source.info["subject_info"] or {}).get("his_id")
        yield recording, {"subject": str(subject).removeprefix("sub-")} if subject else {}


def _as_they_are(
    recording: "Recording", about: Mapping[str, str], frontend: "Frontend"
) -> Iterator[Trial]:
    """For a front end that does not know its filter. It then judges the EEG itself."""
    import numpy as np

    from synapse.recordings.channels import EEG, eeg_rows, kinds_of, without_triggers
    from synapse.recordings.cutting import truth_of

    if not (recording.epoch and frontend.signal):
        raise InputError(
            "This front end was trained on trials that do not say how they were filtered and cut. "
            "Give it Epochs that are prepared as those were, or train on the Raw."
        )
    signal, (length, zero) = frontend.signal, recording.epoch
    names, kinds = [c.name for c in recording.channels], kinds_of(recording.channels)
    good = [name for name, kind in zip(names, kinds, strict=True) if kind == EEG]
    rows = eeg_rows(names, without_triggers(signal.ch_names or good), recording.name)
    if bad := [names[row] for row in rows if recording.channels[row].is_bad]:
        raise InputError(f"{bad[0]} is marked bad, and the front end needs it. Interpolate it.")
    in_volts = max(signal.scale or [1]) < 1e-2
    eeg = (recording.read(rows) * (1e-6 if in_volts else 1)).astype(np.float32)
    times = (np.arange(length) - zero) / recording.sfreq
    extra = {"ch_names": [names[row] for row in rows], "sfreq": recording.sfreq, "times": times}
    [events] = recording.events.values()
    for event in events:
        if not event.mark():
            window = eeg[:, round(event.sample - zero) :][:, :length]
            yield Trial(subject=about.get("subject"), eeg=window, **truth_of(event.meaning, extra))
