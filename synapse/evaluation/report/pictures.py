"""The stimuli that are picture files, small enough to go inside a page."""

import base64
import io
import os
from functools import cached_property
from pathlib import Path

from synapse.errors import InputError
from synapse.evaluation.report.cells import Cell, Pictured
from synapse.evaluation.rows import Row, Run
from synapse.trials.stimuli import StimulusNames
from synapse_common.messages import warn
from synapse_ingest.captions.corpus import files_under
from synapse_ingest.captions.formats import IMAGE_SUFFIXES

_SIDE = 224


class Pictures:
    """Finds a stimulus by any spelling in `folder`, or else as a path."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder and not folder.is_dir():
            raise InputError(f"There is no folder {folder} for --pictures.")
        self._folder = folder
        self._has_warned = False

    def beside_id(self, row: Row, run: Run) -> Cell:
        """The trial's id, with its picture if it has one."""
        path = self._in_folder(row.stimulus) or self._in_folder(row.id) or _as_path(row, run)
        if path and (picture := _thumbnail(path)):
            return Pictured(row.id, picture)
        if self._folder and not path and not self._has_warned:
            warn(f"{self._folder} has no one picture named {row.stimulus!r:.60}.")
            self._has_warned = True
        return row.id

    def _in_folder(self, name: str) -> Path | None:
        rows = self._names.rows(name)
        return self._files[rows[0]] if len(rows) == 1 else None

    @cached_property
    def _files(self) -> list[Path]:
        files = files_under(self._folder) if self._folder else []
        return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]

    @cached_property
    def _names(self) -> StimulusNames:
        return StimulusNames(file.as_posix() for file in self._files)


def _as_path(row: Row, run: Run) -> Path | None:
    """From the folder of the trials, that of the run, or the current one."""
    if Path(row.stimulus).suffix.lower() not in IMAGE_SUFFIXES:
        return None
    files = filter(None, [run.provenance.get("input"), run.path, "."])
    paths = (Path(file).parent / row.stimulus.replace("\\", "/") for file in files)
    return next(filter(os.path.isfile, paths), None)


def _thumbnail(path: Path) -> str | None:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            image.thumbnail((_SIDE, _SIDE))
            small = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        warn(f"The report leaves out {path}: {error}")
        return None
    flat = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB")
    flat.save(content := io.BytesIO(), "JPEG", quality=80)
    return data_url("image/jpeg", content.getvalue())


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
