"""THINGS-EEG2 (Gifford et al.) in its official, ATM and UBP layouts. Repeats are averaged."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from synapse.errors import InputError
from synapse.recordings.channels import eeg_rows
from synapse.recordings.layouts import THINGS_FILES, subject_of
from synapse.recordings.pickles import read_pickle
from synapse.recordings.settings import RecordingSettings
from synapse.recordings.stimuli import Stimuli
from synapse.trials import Trial
from synapse_common.messages import say

METADATA = "image_metadata.npy"
_TRAINING_EXEMPLARS = 5  # the cross-exemplar split tests on each concept's next image


@dataclass(frozen=True)
class _Block:
    """One subject's training or test file."""

    eeg: np.ndarray  # (images, repeats, channels, samples)
    channels: list[int]  # the rows to keep
    images: list[str]
    concepts: list[str]
    about: dict[str, Any]


def read_things_eeg2(
    paths: Sequence[Path], nearby: Sequence[Path], settings: RecordingSettings
) -> list[Trial]:
    """A trial for each subject and image. One file is in memory at a time."""
    parts = {"train"}
    if settings.things_split == "zero-shot":
        parts = {part for part in ("train", "test") if settings.includes(part)}
    paths = [p for p in paths if THINGS_FILES[p.name] in parts and settings.wants(subject_of(p))]
    if len({(subject_of(path), THINGS_FILES[path.name]) for path in paths}) < len(paths):
        folders = ", ".join(sorted({str(path.parent.parent) for path in paths}))
        raise InputError(f"A subject of THINGS-EEG2 is there twice, in {folders}. Name one folder.")
    stimuli, trials = Stimuli(nearby), []
    for turn, path in enumerate(paths):
        block, subject = _read_block(path, nearby, settings.channels), subject_of(path)
        splits = [THINGS_FILES[path.name]] * len(block.images)
        if settings.things_split == "cross-exemplar":
            splits = list(_cross_exemplar(block.images, turn, len(paths)))
        uncaptioned = 0
        for row, (image, split) in enumerate(zip(block.images, splits, strict=True)):
            if not split or not settings.includes(split):
                continue
            eeg = block.eeg[row].mean(0, dtype=np.float32)[block.channels]
            if not np.isfinite(eeg).all():
                raise InputError(f"{path}: the trials of {image} hold NaN or infinity.")
            caption = stimuli.caption(image)
            uncaptioned += caption is None
            trials.append(
                Trial(
                    id=f"things-eeg2:{subject}:{image}",
                    stimulus=image,
                    subject=subject,
                    eeg=eeg,
                    reference=caption or block.concepts[row],
                    true_label=block.concepts[row],
                    extra=block.about | {"split": split} | stimuli.image(image),
                )
            )
        say(
            f"{path}: {block.about['variant']}, {settings.things_split} split; {uncaptioned} "
            "trials have no caption file and take their concept's name."
        )
        del block
    return trials


def _cross_exemplar(images: Sequence[str], turn: int, subjects: int) -> Iterator[str]:
    """Each row's split. Subjects take turns at the test images, so each is tested once."""
    concepts = [image.rpartition("_")[0] for image in images]  # bat1_01b is a bat1, not a bat2
    numbers = {concept: number for number, concept in enumerate(dict.fromkeys(concepts))}
    seen: Counter[str] = Counter()
    for concept in concepts:
        seen[concept] += 1
        if seen[concept] <= _TRAINING_EXEMPLARS:
            yield "train"
        elif seen[concept] == _TRAINING_EXEMPLARS + 1 and numbers[concept] % subjects == turn:
            yield "test"
        else:
            yield ""


def _read_block(path: Path, nearby: Sequence[Path], channels: Sequence[str]) -> _Block:
    stored = read_pickle(path)
    try:
        ch_names, times = list(map(str, stored["ch_names"])), np.asarray(stored["times"], float)
        if "eeg" in stored:
            eeg, layout = stored["eeg"], "UBP"
            files = [PurePosixPath(repeats[0]) for repeats in stored["img"]]
            concepts = [repeats[0] for repeats in stored["text"]]
        else:
            eeg, layout = stored["preprocessed_eeg_data"], "official"
            metadata = read_pickle(_metadata(path, nearby))
            files = list(map(PurePosixPath, metadata[f"{THINGS_FILES[path.name]}_img_files"]))
            concepts = metadata[f"{THINGS_FILES[path.name]}_img_concepts"]
    except KeyError as error:
        raise InputError(f"{path} is in no known THINGS-EEG2 layout: {error} is missing.") from None
    if np.ndim(eeg) != 4 or (len(eeg), eeg.shape[2]) != (len(files), len(ch_names)):
        raise InputError(
            f"{path} has EEG of shape {np.shape(eeg)}, which does not fit its {len(files)} images "
            f"and {len(ch_names)} channel names."
        )
    # ATM and UBP cut the baseline from the data, but not from the times.
    if len(times) != eeg.shape[3]:
        if np.sum(times > -1e-6) not in (eeg.shape[3], eeg.shape[3] + 1):
            raise InputError(f"{path} has {eeg.shape[3]} samples a trial, but {len(times)} times.")
        times = times[times > -1e-6][: eeg.shape[3]]
    sfreq = round(1 / np.diff(times).mean())
    if layout == "official" and sfreq != 100:
        layout = "ATM"
    variant = f"THINGS-EEG2 {layout}, {sfreq} Hz from {round(times[0], 2) + 0:g} s"
    names = [re.sub(r"^\d+_|\d$", "", str(concept)).replace("_", " ") for concept in concepts]
    rows = eeg_rows(ch_names, channels, str(path))
    about = {"ch_names": [ch_names[row] for row in rows], "sfreq": float(sfreq), "variant": variant}
    return _Block(eeg, rows, [file.stem for file in files], names, about)


def _metadata(path: Path, nearby: Sequence[Path]) -> Path:
    above = [folder / METADATA for folder in path.absolute().parents[:3]]
    for file in (*nearby, *above):
        if file.name == METADATA and file.is_file():
            return file
    raise InputError(
        f"{path} does not name its images. Put {METADATA}, from the data set's image set, "
        "beside the subjects' folders."
    )
