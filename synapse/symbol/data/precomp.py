"""The "precomp" layout of SCAN and CVSE: SPLIT_ims.npy beside SPLIT_caps.txt."""

from collections import Counter
from pathlib import Path

import numpy as np

from synapse.errors import InputError
from synapse.keywords.text import words
from synapse.learning.checkpoints import fingerprint
from synapse.symbol.data.pairs import Pairs
from synapse_ingest.captions.formats import read_lines

_STEMS = {"train": "train", "dev": "dev", "test": "test", "testall": "test"}  # COCO's 5K wins
_COMPARED_NUMBERS = 256


def read_precomp(folder: Path, skipped: Counter[str]) -> dict[str, Pairs]:
    """The splits of a precomp folder, memory-mapped. Empty if it is not one."""
    stems = {
        split: stem for stem, split in _STEMS.items() if (folder / f"{stem}_caps.txt").exists()
    }
    return {split: _read_split(folder, stem, skipped) for split, stem in stems.items()}


def _read_split(folder: Path, stem: str, skipped: Counter[str]) -> Pairs:
    features = _map_features(folder / f"{stem}_ims.npy")
    captions = read_lines(folder / f"{stem}_caps.txt")
    while len(captions) % len(features) and not captions[-1].strip():
        captions.pop()
    if not captions or len(captions) % len(features):
        raise InputError(
            f"{folder} has {len(captions):,} {stem} captions for {len(features):,} rows of "
            "features. Give each row as many captions, or repeat an image's row for each caption."
        )
    # Reading a whole row of each image would read the whole file.
    heads = np.array(features[:, 0, :_COMPARED_NUMBERS])
    is_first = np.ones(len(features), bool)
    for row in np.flatnonzero((heads[1:] == heads[:-1]).all(axis=1)) + 1:
        is_first[row] = not np.array_equal(features[row, -1], features[row - 1, -1])
    rows = np.flatnonzero(is_first)
    prefix = f"{stem}-{fingerprint(heads)[:6]}"  # names then tell data sets apart
    names = [f"{prefix}/{image}" for image in range(len(rows))]
    image_of = np.repeat(np.cumsum(is_first) - 1, len(captions) // len(features))
    kept = [at for at, caption in enumerate(captions) if words(caption)]
    skipped["empty captions"] += len(captions) - len(kept)
    caption_names = [names[image_of[at]] for at in kept]
    pairs = Pairs(names, [captions[at].strip() for at in kept], caption_names, rows, features)
    return pairs.keeping(set(caption_names))


def _map_features(path: Path) -> np.ndarray:
    try:
        features: np.ndarray = np.load(path, mmap_mode="r")
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Put the features beside their captions.") from None
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
    if features.ndim not in (2, 3) or features.dtype.kind != "f" or not features.size:
        raise InputError(
            f"{path} holds {features.dtype} of shape {features.shape}. "
            "It must hold floats of shape (rows, regions, features) or (rows, features)."
        )
    return features if features.ndim == 3 else features[:, None]
