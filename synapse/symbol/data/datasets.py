"""DATA as splits of image-caption pairs: precomp features, captioned images, or trials."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np

from synapse.errors import InputError
from synapse.symbol.data.pairs import Pairs, say_lost
from synapse.symbol.data.precomp import read_precomp
from synapse.symbol.data.sources import holds_trials, unpacked
from synapse.symbol.recipes import Recipe
from synapse_common.messages import say
from synapse_ingest.captions.corpus import describe_skips, files_under, read_corpus
from synapse_ingest.captions.formats import IMAGE_SUFFIXES, split_named


class Dataset:
    """The splits of DATA. `images` is the folder of the pictures, if not that of the captions.

    Where DATA states no splits, an image's name decides: a tenth go to test and a tenth to dev,
    and adding images moves none. A trials file gives a tenth of its stimuli to dev, and its
    test split is the whole file, since test trials come in a file of their own.
    """

    def __init__(self, path: Path, images: Path | None = None) -> None:
        self.path = path
        self.is_trials = holds_trials(path)
        skipped: Counter[str] = Counter()
        if self.is_trials:
            self._splits = _read_trials(path, skipped)
        else:
            source = unpacked(path)
            self._splits = read_precomp(source, skipped) or _read_images(source, images, skipped)
        _say(describe_skips(skipped))
        self.searched = "all" if "all" in self._splits else list(self._splits)[-1]
        self.has_pictures = any(pairs.files for pairs in self._splits.values())

    def pairs(self, split: str) -> Pairs:
        """``train``, ``dev``, ``test`` or ``all``, with no features extracted yet."""
        pairs = self._splits.get(split_named(split) or split.lower())
        if pairs is None or not pairs.names:
            present = ", ".join(name for name, pairs in self._splits.items() if pairs.names)
            raise InputError(
                f"{self.path} has no images in a {split} split, only in: {present}. "
                "Choose one of those, or add images."
            )
        return pairs

    def load(self, split: str, recipe: Recipe) -> Pairs:
        """A split with its features."""
        pairs = self.pairs(split)
        loaded = pairs.extracted(recipe)
        say_lost(pairs, loaded, f"{split} images")
        return loaded

    def for_training(self, recipe: Recipe, dev: Path | None = None) -> tuple[Pairs, Pairs]:
        """The train and dev splits, or else all of these trials and all of the `dev` trials."""
        if dev is None:
            validation = self.load("dev", recipe)  # the smaller, so that a fault shows early
            return self.load("train", recipe), validation
        if not (self.is_trials and holds_trials(dev)):
            raise InputError("--dev is for trials files. Give other data a dev split of its own.")
        return self.pairs("all"), Dataset(dev).pairs("all")


def _read_trials(path: Path, skipped: Counter[str]) -> dict[str, Pairs]:
    from synapse.trial_files import read_trials

    trials = read_trials(path)
    usable = [(t, t.latent, t.reference) for t in trials if t.latent is not None and t.reference]
    skipped["trials without a latent or a reference"] = len(trials) - len(usable)
    if len({latent.shape for _, latent, _ in usable}) != 1:
        raise InputError(f"{path} needs trials with a `reference` and a `latent` of one size.")
    names = [trial.stimulus or reference for trial, _, reference in usable]
    captions = dict.fromkeys(zip(names, (reference for *_, reference in usable), strict=True))
    whole = Pairs(
        names,
        [caption for _, caption in captions],
        [name for name, _ in captions],
        np.arange(len(names)),
        np.stack([latent for _, latent, _ in usable])[:, None],
    )
    return {**_divide(whole, dict.fromkeys(names, "train")), "test": whole}


def _read_images(source: Path, images: Path | None, skipped: Counter[str]) -> dict[str, Pairs]:
    corpus = read_corpus(source)
    skipped += corpus.skipped
    named = [(image, text) for image, text, _ in corpus.captions if image]
    if not named:
        raise InputError(f"{source} names no images. Give it an image column beside the captions.")
    stated = {image: split for image, _, split in corpus.captions if image}
    folder = images or (source if source.is_dir() else source.parent)
    files = _find_files(stated, folder)
    if not files:
        raise InputError(
            f"No image of {source}, such as {named[0][0]}, is in or below {folder}. "
            "Name their folder with --images."
        )
    if missing := [name for name in stated if name not in files]:
        skipped[f"images that are missing or ambiguous, such as {missing[0]}"] = len(missing)
    # One file under two spellings is one image, or it could be in two splits.
    spelling = {file: name for name, file in reversed(files.items())}
    kept = [(spelling[files[name]], text) for name, text in named if name in files]
    names = list(dict.fromkeys(name for name, _ in kept))
    whole = Pairs(
        names,
        [text for _, text in kept],
        [name for name, _ in kept],
        np.arange(len(names)),
        files=[files[name] for name in names],
    )
    drawn = {name: "test" if _tenth(name) == 0 else "train" for name in names}
    return _divide(whole, {name: stated[name] or drawn[name] for name in names})


def _divide(whole: Pairs, split_of: dict[str, str]) -> dict[str, Pairs]:
    if "dev" not in split_of.values():
        split_of |= {n: "dev" for n, s in split_of.items() if s == "train" and _tenth(n) == 1}
    return {
        split: whole.keeping({name for name in split_of if split_of[name] == split})
        for split in ("train", "dev", "test")
    } | {"all": whole}


def _tenth(name: str) -> int:
    return zlib.crc32(name.encode()) % 10


def _find_files(names: Iterable[str], folder: Path) -> dict[str, Path]:
    """The one picture whose path ends in each name, whatever the case, suffix or not."""
    ending_in = defaultdict(list)
    for file in files_under(folder):
        if file.suffix.lower() in IMAGE_SUFFIXES:
            parts = tuple(part.lower() for part in file.absolute().parts)
            for start in range(len(parts)):
                ending_in[parts[start:]].append(file)
            ending_in[file.stem.lower(),].append(file)
    found = {}
    for name in names:
        parts = PurePosixPath(name.lower().replace("\\", "/")).parts
        matches = ending_in.get(parts) or ending_in.get(parts[-1:], [])
        if len(matches) == 1 or (folder / name) in matches:
            found[name] = matches[0] if len(matches) == 1 else folder / name
    return found


def _say(message: str) -> None:
    if message:
        say(message)
