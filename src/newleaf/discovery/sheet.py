"""A contact sheet: a candidate's images on one page."""

import math
from collections.abc import Sequence

import PIL.Image
from PIL import ImageDraw, ImageOps

from newleaf.data import Image
from newleaf.data.pixels import png

_TILE, _CAPTION, _GAP = 128, 16, 6  # pixels
_COLUMNS = 10
_FIRST, _LAST = 70, 30  # members shown from each end; one that does not belong is likeliest among the last


def contact_sheet(members: Sequence[Image]) -> bytes:
    """A PNG. Each picture has its place among the members below it."""
    shown = [(place, image) for place, image in enumerate(members, 1) if not _FIRST < place <= len(members) - _LAST]
    columns = min(_COLUMNS, math.ceil(1.3 * math.sqrt(len(shown))))
    width, height = _TILE + _GAP, _TILE + _CAPTION + _GAP
    sheet = PIL.Image.new("RGB", (_GAP + columns * width, _GAP + math.ceil(len(shown) / columns) * height), "white")
    pen = ImageDraw.Draw(sheet)
    for number, (place, image) in enumerate(shown):
        left, top = _GAP + number % columns * width, _GAP + number // columns * height
        sheet.paste(ImageOps.pad(image.picture(), (_TILE, _TILE), color="gainsboro"), (left, top))
        pen.text((left, top + _TILE + 1), f"{place} of {len(members)}", "black")
    return png(sheet)
