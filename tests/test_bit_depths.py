import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest

from newleaf import Image, NewleafError

RAMP = np.arange(256, dtype=np.uint16).reshape(16, 16)
TWELVE = (RAMP * (4095 / 255)).round().astype(np.uint16)


def png(levels, bits=None):
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", 16, 16, 16, 2 * (levels.ndim == 3), 0, 0, 0))]
    chunks += [(b"sBIT", bytes([bits]))] if bits else []
    chunks += [
        (b"IDAT", zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels))),
        (b"IEND", b""),
    ]
    packed = (struct.pack(">I", len(d)) + name + d + struct.pack(">I", zlib.crc32(name + d)) for name, d in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


def tiff(levels, **tags):
    PIL.Image.fromarray(levels).save(file := io.BytesIO(), "TIFF", **tags)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "levels"),
    [
        (png(TWELVE, 12), RAMP),
        (png((RAMP * (1023 / 255)).round(), 10), RAMP),
        (tiff(TWELVE, tiffinfo={281: 4095}), RAMP),
        (b"P5 16 16 4095\n" + TWELVE.astype(">u2").tobytes(), RAMP),
        (png(RAMP * 257, 12), RAMP),
        (png(np.dstack([RAMP * 257] * 3)), RAMP),
        (png(RAMP // 32 * 257), RAMP // 32),
        (png(RAMP * 0), RAMP * 0),
    ],
    ids=range(8),
)
def test_levels_are_scaled_by_the_depth_that_the_file_shows(content, levels):
    assert (np.array(Image(content).picture())[..., 0] == levels).all()


@pytest.mark.parametrize("content", [png(TWELVE), tiff(TWELVE // 4), png(np.dstack([TWELVE] * 3))], ids=range(3))
def test_twelve_bits_that_are_not_declared_are_refused(content):
    with pytest.raises(NewleafError, match=r"^scan: the image would be nearly black.*10- or 12-bit"):
        Image(content, "scan").picture()
