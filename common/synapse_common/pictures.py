"""Reading a picture as a viewer would show it."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from synapse_common.errors import InputError

if TYPE_CHECKING:
    from PIL import Image


def picture_at(path: Path) -> "Image.Image":
    """Upright, in RGB, and on white where it is transparent."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # `convert` would clip it to white
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        if upright.has_transparency_data:  # or a black drawing would be black all over
            white = Image.new("RGBA", upright.size, "white")
            upright = Image.alpha_composite(white, upright.convert("RGBA"))
        return upright.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as a picture. Replace or remove it.") from error
