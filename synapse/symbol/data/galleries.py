"""What `symbol search` looks through: every picture of a folder, captioned or not."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from synapse.errors import InputError
from synapse.symbol.data.datasets import Dataset
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.data.sources import CAPTION_SUFFIXES, unpacked
from synapse_common.messages import say
from synapse_ingest.captions.corpus import files_under
from synapse_ingest.captions.formats import IMAGE_SUFFIXES


def everything_in(path: Path, images: Path | None = None) -> Pairs:
    """The pictures in and below a folder or archive, with any captions, or else DATA's pairs."""
    folder = path if _files(path, IMAGE_SUFFIXES) else unpacked(path)
    pictures, has_captions = _files(folder, IMAGE_SUFFIXES), _files(folder, CAPTION_SUFFIXES)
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
    others = sorted(set(pictures) - set(known.files))
    names = [*known.names, *(file.relative_to(folder).as_posix() for file in others)]
    return replace(known, names=names, rows=np.arange(len(names)), files=[*known.files, *others])


def _pairs_of(path: Path, images: Path | None) -> Pairs:
    dataset = Dataset(path, images)
    return dataset.pairs(dataset.searched)


def _files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    return [f for f in files_under(folder) if f.suffix.lower() in suffixes and f.is_file()]
