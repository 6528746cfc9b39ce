"""Stimulus pictures, from one folder. A name is looked up in its listing, and is never a path."""

import os
from pathlib import Path

from synapse.errors import InputError
from synapse.trials.stimuli import StimulusNames, stimulus_key

_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp")  # no SVG, which can hold scripts


class Pictures:
    """The pictures that `folder` and its subfolders hold when this is made."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.expanduser().resolve()
        if not self._folder.is_dir():
            raise InputError(f"--pictures {folder} is not a folder.")
        listed = (Path(at, name) for at, _, names in os.walk(self._folder) for name in names)
        self._names = [
            path.relative_to(self._folder).as_posix()
            for path in listed
            if self._is_own(path) and not path.name.startswith(".")
        ]
        if not self._names:
            raise InputError(
                f"{folder} holds no {', '.join(_SUFFIXES)} file. Links out of it are not followed."
            )
        self._by_stimulus = StimulusNames(self._names)

    def find(self, stimulus: str) -> Path | None:
        """The picture of that name, in any spelling. None if several folders have one."""
        names = sorted(self._names[row] for row in self._by_stimulus.rows(stimulus))
        keys = {stimulus_key(name): name for name in reversed(names)}
        name = keys.get(stimulus_key(stimulus)) or (names[0] if len(keys) == 1 else None)
        return (
            (self._folder / name).resolve() if name and self._is_own(self._folder / name) else None
        )

    def _is_own(self, path: Path) -> bool:
        """Asked again for each request, since a file may have become a link."""
        if not (path.suffix.lower() in _SUFFIXES and path.is_file()):
            return False
        return (real := path.resolve()).is_relative_to(self._folder) and (
            real.suffix.lower() in _SUFFIXES
        )
