"""The stimuli that are picture files, small enough to go inside a page."""

import base64
import io
import os
from pathlib import Path

from synapse.errors import InputError, SynapseError, needs_extra
from synapse.evaluation.report.cells import Cell, Pictured
from synapse.evaluation.rows import Row, Run
from synapse.trials.pictures import Pictures
from synapse_common.messages import warn
from synapse_common.pictures import picture_at
from synapse_ingest.captions.formats import IMAGE_SUFFIXES

_SIDE = 224


class Thumbnails:
    """Finds a stimulus by any spelling in `folder`, or else as a path."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._has_warned = folder, False
        self._listing = folder and Pictures(folder)

    def beside_id(self, row: Row, run: Run) -> Cell:
        """The trial's id, with its picture if it has one."""
        listed = self._listing and (self._listing.find(row.stimulus) or self._listing.find(row.id))
        path = listed or _as_path(row, run)
        try:
            if path:
                return Pictured(row.id, _thumbnail(path))
            if self._folder:
                raise InputError(f"{self._folder} has no one picture named {row.stimulus!r:.60}.")
        except SynapseError as error:
            if not self._has_warned:
                warn(f"The report leaves out a picture. {error}")
            self._has_warned = True
        return row.id


def _as_path(row: Row, run: Run) -> Path | None:
    """From the folder of the trials, that of the run, or the current one."""
    if Path(row.stimulus).suffix.lower() not in IMAGE_SUFFIXES:
        return None
    files = filter(None, [run.provenance.get("input"), run.path, "."])
    paths = (Path(file).parent / row.stimulus.replace("\\", "/") for file in files)
    return next(filter(os.path.isfile, paths), None)


def _thumbnail(path: Path) -> str:
    with needs_extra("plot"):
        picture = picture_at(path)
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(content := io.BytesIO(), "JPEG", quality=80, comment=b"")
    return data_url("image/jpeg", content.getvalue())


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
