"""The plain form of a picture, which is all that a model sees: upright, 8-bit RGB, on white, and small."""

import io
import threading
from contextlib import nullcontext

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from newleaf.errors import LimitError, NewleafError

MAX_PIXELS = 80_000_000
# An image is known by the digest of its plain form, so a change here would part stored images from their files.
_SHORT_SIDE, _LONG_SIDE = 256, 1024
_FORMATS = "JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM"  # Pillow runs other programs for some others
_LARGE = 2**24  # pixels
_one_large_at_a_time = threading.Lock()


def decoded(content: bytes) -> Image.Image:
    try:
        picture = Image.open(io.BytesIO(content), formats=_FORMATS)
        if picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        picture.draft(None, _reduced(picture.size, slack=2))  # JPEG can skip most of the work
        with _one_large_at_a_time if picture.width * picture.height > _LARGE else nullcontext():
            return plain_picture(picture)
    except Image.DecompressionBombError:
        raise LimitError(f"the picture is larger than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise NewleafError(f"this is not an image in a format that newleaf reads ({', '.join(_FORMATS)})") from None
    except Exception as error:  # Pillow's decoders raise whatever a broken file leads them to
        raise NewleafError(f"the image is damaged or cut short ({error})") from None


def plain_picture(picture: Image.Image) -> Image.Image:
    picture = _rgb(ImageOps.exif_transpose(picture))
    picture = picture.resize(_reduced(picture.size), Image.Resampling.BICUBIC)
    picture.info.clear()  # a stored copy must not tell where it was taken
    return picture


def png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    return file.getvalue()


def _reduced(size: tuple[int, int], slack: int = 1) -> tuple[int, int]:
    scale = min(1, slack * _SHORT_SIDE / min(size), slack * _LONG_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        grey = np.nan_to_num(np.array(picture, np.float32), copy=False)
        peak = 65535 if picture.mode.startswith("I;16") else grey.max()  # the other modes do not say what white is
        grey *= 255 / next((white for white in (1, 255, 65535) if peak < 2 * white), peak)
        picture = Image.fromarray(grey.clip(0, 255, out=grey).round(out=grey).astype(np.uint8))
    elif picture.mode == "CMYK" and (inks := picture.info.get("icc_profile")):
        screen = ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, io.BytesIO(inks), screen, outputMode="RGB") or picture
    elif picture.has_transparency_data:
        layer, picture = picture.convert("RGBA"), Image.new("RGB", picture.size, "white")
        picture.paste(layer, mask=layer)
    return picture.convert("RGB")
