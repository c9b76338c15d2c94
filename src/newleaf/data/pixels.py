"""The plain form of a picture, which is all that a model sees: upright, 8-bit RGB, on white, and small."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from newleaf.errors import LimitError, NewleafError
from newleaf.memory import Budget

MAX_PIXELS = 80_000_000
MAX_SIDE = 1_000_000  # shrinking takes 32 bytes for each pixel of a side
# An image is known by the digest of its plain form, so a change here would part stored images from their files.
_SHORT_SIDE, _LONG_SIDE = 256, 1024
_FORMATS = "JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM"  # Pillow runs other programs for some others
_STRIP_PIXELS = 2**21  # converted at a time
_BITS = "significant_bits"  # the key in a picture's info under which a PNG's sBIT chunk is kept
_DIM = 4095  # the highest level of 12 bits, which is nearly black among 16
_UPRIGHT = {  # what undoes each EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_COSTLY = "WEBP", "AVIF", "TIFF"  # their decoders hold more copies of a picture, so each pixel counts twice
_budget = Budget(MAX_PIXELS + 2**22)  # small pictures find room beside the largest


def decoded(content: bytes) -> Image.Image:
    """The plain form of the picture in a file's bytes."""
    try:
        with _budget.taking(_cost_of(content)):
            return plain_picture(_opened(content))
    except Image.DecompressionBombError:
        raise LimitError(f"the picture is over the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side") from None
    except UnidentifiedImageError:
        raise NewleafError(f"this is not an image in a format that newleaf reads ({', '.join(_FORMATS)})") from None
    except NewleafError:
        raise
    except MemoryError:
        raise LimitError("the picture is too large for the memory that is free") from None
    except Exception as error:  # Pillow's decoders raise whatever a broken file leads them to
        raise NewleafError(f"the image is damaged or cut short ({error})") from None


def check_upload(content: bytes) -> None:
    """Refuse a picture sent to a server if decoding it takes more memory than the largest PNG does."""
    cost = 0
    with suppress(Exception):  # decoding will name the fault
        cost = _cost_of(content)
    if cost > MAX_PIXELS:
        raise LimitError(f"A WebP, AVIF or TIFF picture sent to a server may have {MAX_PIXELS // 2:,} pixels.")


def _cost_of(content: bytes) -> int:
    """The memory that decoding takes, in pixels, by the file's header."""
    picture = Image.open(io.BytesIO(content), formats=_FORMATS)
    if picture.width * picture.height > MAX_PIXELS or max(picture.size) > MAX_SIDE:
        raise Image.DecompressionBombError
    return picture.width * picture.height * (2 if picture.format in _COSTLY else 1)


def _opened(content: bytes) -> Image.Image:
    picture = Image.open(io.BytesIO(content), formats=_FORMATS)
    picture.draft(None, _reduced(picture.size, slack=2))  # JPEG can skip most of the work
    if picture.format == "PNG" and (place := content.find(b"sBIT", 0, content.find(b"IDAT"))) > 0:
        picture.info[_BITS] = content[place + 4]  # Pillow passes over this chunk
    return picture


def plain_picture(picture: Image.Image) -> Image.Image:
    """Convert a picture to its plain form. That has none of the file's metadata, which may tell where it was taken.

    It is converted strip by strip and shrunk channel by channel, since each whole copy can take 320 MB.
    """
    tiles = getattr(picture, "tile", ())  # loading empties them
    # Of 16-bit colours, Pillow keeps only the high byte.
    is_cut = picture.mode in ("RGB", "RGBA") and any(re.search(";16[BLN]", str(tile[3])) for tile in tiles)
    is_scaled = any(tile[0].startswith("ppm") for tile in tiles)  # by its header's maximum
    picture.load()
    white = _white(picture)
    if white == 65535 and not is_scaled:
        white = _white_of_16_bits(picture)
    elif is_cut and _declared_white(picture) != 65535 and 0 < _brightest_colour(picture) <= _DIM >> 8:
        raise _too_dim("its colours use at most 12 of their 16 bits")
    turn = _UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    is_small = picture.size == _reduced(picture.size)
    if is_small and picture.mode == "RGB" and turn is None and not picture.has_transparency_data:
        return Image.frombytes("RGB", picture.size, picture.tobytes())  # it is plain already, as every stored one is
    channels = [Image.new("L", picture.size) for _ in "RGB"]
    for top, strip in _strips(picture):
        for channel, part in zip(channels, _rgb(strip, white).split(), strict=True):
            channel.paste(part, (0, top))
    del picture  # which frees it, unless the caller keeps it
    upright = (channel if turn is None else channel.transpose(turn) for channel in channels)
    return Image.merge("RGB", [channel.resize(_reduced(channel.size), Image.Resampling.BICUBIC) for channel in upright])


def png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    return file.getvalue()


def _reduced(size: tuple[int, int], slack: int = 1) -> tuple[int, int]:
    """The size of the plain form of a picture of this size, with the limits multiplied by `slack`."""
    scale = min(1, slack * _SHORT_SIDE / min(size), slack * _LONG_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _strips(picture: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    rows = max(1, _STRIP_PIXELS // picture.width)
    for top in range(0, picture.height, rows):
        yield top, picture.crop((0, top, picture.width, min(top + rows, picture.height)))


def _white(picture: Image.Image) -> float | None:
    """The level of white in a mode that Pillow would clip at 255. Only the 16-bit ones say what it is."""
    if not picture.mode.startswith(("I", "F")):
        return None
    peak = 65535 if picture.mode.startswith("I;16") else max(_levels(strip).max() for _, strip in _strips(picture))
    return next((white for white in (1, 255, 65535) if peak < 2 * white), peak)


def _white_of_16_bits(picture: Image.Image) -> float:
    """The level of white in a 16-bit grey picture. One that would be nearly black is refused.

    Cameras and scanners put 10 or 12 bits in 16, at the high or the low end.
    """
    peak, declared = max(_levels(strip).max() for _, strip in _strips(picture)), _declared_white(picture)
    if not 0 < peak <= (declared or _DIM):
        return 65535
    # Levels that were scaled up from 8 bits, or shifted up from 12 or fewer, have gaps between them.
    is_scaled = any(not any((_levels(strip) % step).any() for _, strip in _strips(picture)) for step in (257, 16))
    if is_scaled or declared:
        return declared if declared and not is_scaled else 65535
    raise _too_dim(f"its levels reach only {peak:,.0f} of 65,535, and it does not say how many bits it uses")


def _brightest_colour(picture: Image.Image) -> int:
    return max(int(np.array(strip)[..., :3].max()) for _, strip in _strips(picture))


def _declared_white(picture: Image.Image) -> int | None:
    """The highest level that the file's metadata allows, or None if it does not say."""
    if bits := picture.info.get(_BITS):
        return 2**bits - 1
    tags = getattr(picture, "tag_v2", {})
    if highest := tags.get(ExifTags.Base.MaxSampleValue):
        return int(np.max(highest))
    return _DIM if tags.get(ExifTags.Base.BitsPerSample) == (12,) else None


def _too_dim(cause: str) -> NewleafError:
    return NewleafError(
        f"the image would be nearly black: {cause}. Scale 10- or 12-bit data to the whole 16 bits, or save it with 8"
    )


def _levels(picture: Image.Image) -> NDArray[np.float32]:
    return np.nan_to_num(np.array(picture, np.float32), copy=False)


def _rgb(picture: Image.Image, white: float | None) -> Image.Image:
    if white:
        picture = Image.fromarray((_levels(picture) * (255 / white)).clip(0, 255).round().astype(np.uint8))
    elif picture.mode == "CMYK" and (inks := picture.info.get("icc_profile")):
        screen = ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, io.BytesIO(inks), screen, outputMode="RGB") or picture
    elif picture.has_transparency_data:
        layer, picture = picture.convert("RGBA"), Image.new("RGB", picture.size, "white")
        picture.paste(layer, mask=layer)
    return picture.convert("RGB")
