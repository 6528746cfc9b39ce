"""What `symbol search` looks through: every picture of a folder, captioned or not."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from synapse.errors import InputError
from synapse.symbol.data.datasets import Dataset
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.data.sources import CAPTION_SUFFIXES, unpacked
from synapse_common.messages import say
from synapse_common.outputs import PICTURE_MARK
from synapse_ingest.captions.corpus import files_under
from synapse_ingest.captions.formats import IMAGE_SUFFIXES

# Where Pillow cannot read a phone's formats, they are then counted as skipped.
_PICTURES = IMAGE_SUFFIXES | {".avif", ".heic", ".heif", ".jfif", ".pgm", ".ppm"}
_METADATA_BYTES = 4096


def everything_in(path: Path, images: Path | None = None) -> Pairs:
    """The pictures in and below a folder or archive, with any captions, or else DATA's pairs."""
    if not path.exists() or path.suffix.lower() in _PICTURES:
        problem = "is one picture" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Name the folder to search, and then the words.")
    folder = path if _files(path, _PICTURES) else unpacked(path)
    pictures = [file for file in _files(folder, _PICTURES) if not _is_a_sheet(file)]
    has_captions = _files(folder, CAPTION_SUFFIXES)
    if not pictures:
        if folder.is_dir() and not has_captions:
            kinds = ", ".join(sorted(IMAGE_SUFFIXES))
            raise InputError(f"Found no pictures in or below {path}. They must be {kinds}.")
        return _pairs_of(path, images)
    known = Pairs.of_images([])
    if has_captions:
        try:
            known = _pairs_of(path, images)
        except InputError as error:  # a folder of photographs may hold any other file
            say(f"Searching the pictures without captions. {error}")
    if known.features is not None:
        return known
    if not any(map(str.isalpha, "".join(known.captions))):  # a detector's boxes, as in YOLO's files
        known = Pairs.of_images([])
    others = sorted(set(pictures) - set(known.files))
    names = [*known.names, *(_name(file.relative_to(folder)) for file in others)]
    return replace(known, names=names, rows=np.arange(len(names)), files=[*known.files, *others])


def _pairs_of(path: Path, images: Path | None) -> Pairs:
    dataset = Dataset(path, images)
    return dataset.pairs(dataset.searched)


def _is_a_sheet(file: Path) -> bool:
    """An earlier search's sheet would be among the best matches of the next."""
    with suppress(OSError), file.open("rb") as stream:
        return PICTURE_MARK.encode() in stream.read(_METADATA_BYTES)
    return False


def _name(file: Path) -> str:
    """A file's name need not be valid Unicode."""
    return file.as_posix().encode(errors="backslashreplace").decode()


def _files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    return [f for f in files_under(folder) if f.suffix.lower() in suffixes and f.is_file()]
