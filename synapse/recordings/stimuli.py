"""Finding a data set's images and caption files by the name of the stimulus."""

from collections.abc import Sequence
from pathlib import Path

from synapse_common.limits import limited_lines
from synapse_common.tables import open_bytes

_IMAGE_SUFFIXES = (".jpeg", ".jpg", ".png")


class Stimuli:
    """The images and captions among `files`."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._images = {f.stem: f for f in files if f.suffix.lower() in _IMAGE_SUFFIXES}
        self._captions = {f.stem.removesuffix("_caption"): f for f in files if f.suffix == ".txt"}

    def image(self, stimulus: str) -> dict[str, str]:
        """A trial's `image` field, if there is one. Thought2Text aligns to its sketches."""
        path = self._images.get(f"{stimulus}_sketch") or self._images.get(stimulus)
        return {"image": str(path.absolute())} if path else {}

    def caption(self, stimulus: str) -> str | None:
        """The first line of ``STIMULUS_caption.txt`` or ``STIMULUS.txt``."""
        if stimulus not in self._captions:
            return None
        with open_bytes(path := self._captions[stimulus]) as file:
            line = next(limited_lines(file, path), b"").decode("utf-8-sig")
        return line.replace("<s>", "").replace("</s>", "").strip() or None
