"""ImageNet-EEG (Spampinato et al.): one `.pth` of trials, a split file, and caption files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from synapse.errors import InputError
from synapse.recordings.pickles import read_pickle
from synapse.recordings.settings import RecordingSettings
from synapse.recordings.stimuli import Stimuli
from synapse.trials import Trial
from synapse_common.messages import say

SPLIT_FILE = "block_splits_by_image_all.pth"
_WINDOW = slice(20, 460)
_LENGTHS = range(_WINDOW.stop, 601)

# In the order of the class numbers, which a Thought2Text classifier follows.
CLASSES = {
    "n02389026": "horse",
    "n03888257": "parachute",
    "n03584829": "iron",
    "n02607072": "clownfish",
    "n03297495": "coffee maker",
    "n03063599": "coffee mug",
    "n03792782": "bicycle",
    "n04086273": "gun",
    "n02510455": "panda",
    "n11939491": "flower",
    "n02951358": "canoe",
    "n02281787": "butterfly",
    "n02106662": "dog",
    "n04120489": "shoe",
    "n03590841": "pumpkin",
    "n02992529": "cell phone",
    "n03445777": "golf ball",
    "n03180011": "computer",
    "n02906734": "broom",
    "n07873807": "pizza",
    "n03773504": "missile",
    "n02492035": "monkey",
    "n03982430": "pool table",
    "n03709823": "bag",
    "n03100240": "car",
    "n03376595": "chair",
    "n03877472": "pajamas",
    "n03775071": "mitten",
    "n03272010": "guitar",
    "n04069434": "camera",
    "n03452741": "piano",
    "n03792972": "tent",
    "n07753592": "banana",
    "n13054560": "mushroom",
    "n03197337": "watch",
    "n02504458": "elephant",
    "n02690373": "airplane",
    "n03272562": "train",
    "n04044716": "radio telescope",
    "n02124075": "cat",
}


def read_imagenet_eeg(
    paths: Sequence[Path], nearby: Sequence[Path], settings: RecordingSettings
) -> list[Trial]:
    """The trials of one filter variant, paired with images and splits by their stored indices."""
    path, *others = paths
    if others:
        names = ", ".join(file.name for file in paths)
        raise InputError(f"There are several variants of ImageNet-EEG ({names}). Name one file.")
    split_file = next((file for file in nearby if file.name == SPLIT_FILE), None)
    if split_file is None:
        raise InputError(f"ImageNet-EEG needs its split file: put {SPLIT_FILE} beside {path}.")
    stored, splits = read_pickle(path), read_pickle(split_file)
    stimuli, trials, unusable, uncaptioned = Stimuli(nearby), [], 0, 0
    try:
        split_of = {int(row): name for name, rows in splits["splits"][0].items() for row in rows}
        if max(split_of) >= len(stored["dataset"]):
            raise IndexError(
                f"the split file names trial {max(split_of)} of {len(stored['dataset'])}"
            )
        captions = [stimuli.caption(image) for image in stored["images"]]
        for row, name in sorted(split_of.items()):
            item = stored["dataset"][row]
            subject, eeg = str(int(item["subject"])), np.asarray(item["eeg"], np.float32)
            if not (settings.wants(subject) and settings.includes(name)):
                continue
            if eeg.shape[1] not in _LENGTHS or not np.isfinite(eeg).all():
                unusable += 1
                continue
            image, synset = stored["images"][item["image"]], stored["labels"][item["label"]]
            label, caption = CLASSES.get(synset, synset), captions[item["image"]]
            uncaptioned += caption is None
            extra: dict[str, Any] = {"split": name, "sfreq": 1000.0}
            extra["variant"] = f"ImageNet-EEG {path.stem}"
            if settings.channels:
                eeg = eeg[_rows(settings.channels, len(eeg))]
                extra["ch_names"] = list(settings.channels)
            trials.append(
                Trial(
                    id=f"imagenet-eeg:{row:05d}",
                    stimulus=image,
                    subject=subject,
                    eeg=eeg[:, _WINDOW],
                    reference=caption or label,
                    true_label=label,
                    extra=extra | stimuli.image(image),
                )
            )
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} and {SPLIT_FILE} are not in ImageNet-EEG's layout of dataset, labels, images "
            f"and splits ({error!r})."
        ) from error
    say(
        f"{path.name}: {unusable} trials dropped for their length or for NaN; {uncaptioned} have "
        "no caption file and take their class name."
    )
    return trials


def _rows(channels: Sequence[str], count: int) -> list[int]:
    if not all(name.isdecimal() and 1 <= int(name) <= count for name in channels):
        raise InputError(
            f"ImageNet-EEG does not name its channels. Choose them by number, from 1 to {count}."
        )
    return [int(name) - 1 for name in channels]
