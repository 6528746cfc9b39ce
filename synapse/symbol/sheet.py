"""A contact sheet of search results."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from synapse.errors import InputError
from synapse.symbol.data.images import open_image
from synapse.symbol.search import Match
from synapse_common.atomic import replacing
from synapse_common.outputs import PICTURE_MARK, claim_picture

_COLUMNS = 5
_SIDE = 224
_GAP = 16
_LABEL = 104
_TITLE = 56


def write_sheet(
    title: str, matches: Sequence[Match], path: Path, *, overwrite: bool = False
) -> None:
    """Each match's picture over its score, caption and concepts, in the format of the suffix."""
    claim_picture(path, overwrite)
    columns, rows = min(len(matches), _COLUMNS), math.ceil(len(matches) / _COLUMNS)
    across, down = _SIDE + _GAP, _SIDE + _LABEL + _GAP
    sheet = Image.new("RGB", (_GAP + columns * across, _TITLE + rows * down), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    draw.text((_GAP, _GAP), _lines(title, 24 * columns, 1), "black", ImageFont.load_default(18))
    for at, match in enumerate(matches):
        left, top = _GAP + at % _COLUMNS * across, _TITLE + at // _COLUMNS * down
        picture = open_image(Path(match["file"])) if match["file"] else None
        blank = Image.new("RGB", (_SIDE, _SIDE), "gainsboro")
        sheet.paste(ImageOps.pad(picture or blank, blank.size, color="gainsboro"), (left, top))
        label = match["caption"] or match["image"]
        caption = _lines(f"{at + 1}. ({match['score']:.2f}) {label}", 35, 3)
        below = draw.textbbox((left, top + _SIDE + 6), caption, font)[3] + 6
        draw.text((left, top + _SIDE + 6), caption, "black", font)
        draw.text((left, below), _lines(", ".join(match["concepts"]), 35, 2), "#1d5fa8", font)
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", PICTURE_MARK)
    try:
        with replacing(path) as draft:
            sheet.save(draft, pnginfo=text, comment=PICTURE_MARK)  # a PDF holds a JPEG
    except (ValueError, KeyError) as error:
        raise InputError(f"Cannot write {path} as a picture. End it in .png or .jpg.") from error


def _lines(text: str, width: int, most: int) -> str:
    return textwrap.fill(text, width, max_lines=most, placeholder="...")
