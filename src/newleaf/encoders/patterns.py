"""Made-up pictures of nothing in particular, which do for images what unrelated sentences and nonsense do for text."""

from functools import cache

import numpy as np
import PIL.Image
from PIL import ImageDraw

from newleaf.data import Image

_SIDE, _COLLAGES = 128, 40


def patterns() -> list[Image]:
    """Twelve pictures that are unlike each other, and then twelve of noise and blank colour."""
    y, x = np.mgrid[:_SIDE, :_SIDE] / _SIDE - 0.5
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    random = np.random.RandomState(0)  # unlike the newer generators, its stream is promised never to change
    masks = [
        np.sin(40 * x) > 0,
        np.sin(19 * x) * np.sin(19 * y) > 0,
        np.sin(50 * radius) > 0,
        np.sin(9 * angle) > 0,
        np.sin(40 * y + 3 * np.sin(25 * x)) / 2 + 0.5,
        np.hypot(x * 7 % 1 - 0.5, y * 7 % 1 - 0.5) < 0.3,
        np.exp(-20 * radius**2),
        radius < 0.28 + 0.12 * np.cos(5 * angle),
        (abs(x) < 0.08) | (abs(y) < 0.08),
        y > abs(x * 5 % 1 - 0.5) * 0.4 + 0.3 * x,
    ]
    pictures = [
        _picture(dark + mask[..., None] * (light - dark)) for mask in masks for dark, light in [_dark_and_light(random)]
    ]
    pictures += [_scribble(random), _picture(random.rand(6, 6, 3)).resize((_SIDE, _SIDE), PIL.Image.Resampling.NEAREST)]
    pictures += [_picture(random.rand(side, side, 3)).resize((_SIDE, _SIDE)) for side in (2, 4, 8, 16, 32, 64, _SIDE)]
    pictures += [PIL.Image.new("RGB", (_SIDE, _SIDE), colour) for colour in ("black", "white", "grey", "red", "blue")]
    return [Image(picture, "pattern") for picture in pictures]


@cache
def collages() -> list[Image]:
    """Pictures of coloured shapes on a cloudy ground, no two alike."""
    random, pictures = np.random.RandomState(1), []
    for number in range(_COLLAGES):
        side = 2 + number % 7
        picture = _picture(random.rand(side, side, 3)).resize((_SIDE, _SIDE), PIL.Image.Resampling.BICUBIC)
        draw = ImageDraw.Draw(picture)
        for _ in range(1 + number % 11):
            points, colour = random.randint(_SIDE, size=(6, 2)), tuple(random.randint(256, size=3).tolist())
            shape = (draw.ellipse, draw.rectangle, draw.polygon, draw.line)[number % 4]
            shape((np.sort(points[:2], 0) if number % 4 < 2 else points).ravel().tolist(), fill=colour)
        pictures.append(Image(picture, "collage"))
    return pictures


def _dark_and_light(random: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    return 0.5 * random.rand(3), 0.5 + 0.5 * random.rand(3)


def _picture(shares: np.ndarray) -> PIL.Image.Image:
    return PIL.Image.fromarray(np.rint(255 * shares).astype(np.uint8))


def _scribble(random: np.random.RandomState) -> PIL.Image.Image:
    picture = PIL.Image.new("RGB", (_SIDE, _SIDE), "white")
    ImageDraw.Draw(picture).line(random.randint(_SIDE, size=40).tolist(), "black", 2)
    return picture
