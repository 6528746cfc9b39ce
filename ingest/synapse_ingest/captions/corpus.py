"""A caption corpus from a file or a folder: finding its captions, and its splits."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePath

from synapse_common.errors import InputError
from synapse_ingest.captions.formats import (
    IMAGE_SUFFIXES,
    Caption,
    read_beside_images,
    read_caption_file,
    read_lines,
    split_named,
)

# The first pattern that any file of a folder matches says where its captions are.
_CAPTION_FILES = (
    r"(train|dev|test)_caps\.txt",
    r"dataset_\w+\.json",
    r"captions_(train|val)\d*\.json",
    r"(?!.*lemma).*\.token(\.txt)?",
    r"(captions|results|metadata)\.(csv|tsv|txt|jsonl?)",
    r".*\.(csv|tsv|jsonl)",
)
_SPLIT_LIST = re.compile(r"(?:flickr_?\d+k\.)?(train|dev|val|test)(?:images)?\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class Corpus:
    """Usable captions. Either each has a split (train, dev or test) or none has."""

    captions: list[Caption]
    skipped: Counter[str]  # by reason


def read_corpus(path: Path) -> Corpus:
    """The captions of a file, or of the caption files or captioned images in a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a caption file, or a folder with one.")
    captions = _read_folder(path) if path.is_dir() else _with_listed_splits(path)
    has_images = any(caption.image for caption in captions)
    has_splits = any(caption.split for caption in captions)
    splits = {name: split_named(name or "") for name in {caption.split for caption in captions}}
    if unknown := [name for name, split in splits.items() if name and not split]:
        raise InputError(f"{path} names a split '{min(unknown)}'. Use train, dev or test.")
    corpus = Corpus([], Counter())
    for image, text, split in captions:
        if not any(map(str.isalnum, text)):
            corpus.skipped["empty captions"] += 1
        elif has_images and not image:
            corpus.skipped["captions that name no image"] += 1
        elif has_splits and not split:
            corpus.skipped["captions in no split"] += 1
        else:
            corpus.captions.append(Caption(image, text.strip(), splits[split]))
    if not corpus.captions:
        raise InputError(f"{path} holds no captions.")
    _refuse_shared_images(path, corpus.captions)
    return corpus


def files_under(folder: Path) -> list[Path]:
    """Every file in and below `folder`, but for hidden ones and macOS's leftovers."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = Path(parent).relative_to(folder).parents
        if any((folder / each).samefile(parent) for each in above):  # a link back up
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX", "@eaDir"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def describe_skips(skipped: Counter[str]) -> str:
    """A sentence that counts what was left out, or nothing."""
    counts = ", ".join(f"{reason}: {count:,}" for reason, count in skipped.items() if count)
    return counts and f"Skipped {counts}."


def _read_folder(folder: Path) -> list[Caption]:
    files = files_under(folder)
    for pattern in _CAPTION_FILES:
        found = [file for file in files if re.fullmatch(pattern, file.name.lower())]
        splits = [_split_of_file(file) for file in found]
        if len(found) == 1 and "_caps" not in found[0].name:
            return _with_listed_splits(found[0])
        if None in splits or len(set(splits)) < len(splits):
            raise InputError(
                f"{folder} has several caption files, such as {found[0].relative_to(folder)} and "
                f"{found[-1].relative_to(folder)}. Give the one to use."
            )
        if found:
            return [
                caption._replace(split=caption.split or split)
                for file, split in zip(found, splits, strict=True)
                for caption in read_caption_file(file)
            ]
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if captions := read_beside_images(images, folder):
        return captions
    raise InputError(
        f"Found no captions in {folder}. Give the caption file itself, add a captions.csv with "
        "the columns image and caption, or put a cat.txt beside each cat.jpg."
    )


def _split_of_file(file: Path) -> str | None:
    names = [*re.findall("[a-z]+", file.name.lower()), file.parent.name]
    return next(filter(None, map(split_named, names)), None)


def _with_listed_splits(file: Path) -> list[Caption]:
    """The file's captions, split by any lists of images beside it, as Flickr's are."""
    captions = read_caption_file(file)
    if any(caption.split for caption in captions):
        return captions
    listed: dict[str, str] = {}
    for other in sorted(file.parent.iterdir()):
        if match := _SPLIT_LIST.fullmatch(other.name):
            # `train.txt` is read last, so an image that is listed twice is never tested on.
            listed |= dict.fromkeys(map(_stem, filter(None, read_lines(other))), match[1])
    if not listed:
        return captions
    return [c._replace(split=listed.get(_stem(c.image))) if c.image else c for c in captions]


def _stem(name: str) -> str:
    return PurePath(name.strip().lower()).stem


def _refuse_shared_images(path: Path, captions: list[Caption]) -> None:
    split_of: dict[str, str | None] = {}
    for image, _, split in captions:
        if image and split_of.setdefault(image, split) != split:
            raise InputError(
                f"{path} has {image} in both {split_of[image]} and {split}. "
                "Keep all the captions of an image in one split."
            )
