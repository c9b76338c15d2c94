"""Images as inputs. Pillow is imported late, so that a process that reads only text starts quickly."""

import hashlib
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from newleaf import progress
from newleaf.errors import LimitError, NewleafError
from newleaf.parallel import on_all_cores

if TYPE_CHECKING:
    import PIL.Image

ImageSource: TypeAlias = "str | os.PathLike[str] | bytes | PIL.Image.Image"
MAX_BYTES = 500_000_000
# HEIC is listed so that such a photo is refused by name, and not passed over.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".heic", ".heif"),
)


class Image:
    """An image as an input, decoded only while it is needed. Images with the same plain form are equal.

    Args:
        source: A path, a file's bytes, a Pillow image, or a function that returns the bytes.
        name: What results call it. By default, its path.
        digest: Its digest, if that is known.

    Raises:
        NewleafError: The source is none of those. A broken file raises it when it is first decoded.

    Examples:
        >>> import newleaf, PIL.Image
        >>> image = newleaf.Image(PIL.Image.new("RGB", (8, 8), "red"), "red square")
        >>> image == newleaf.Image(image.png())
        True
    """

    def __init__(self, source: "ImageSource | Callable[[], bytes]", name: str = "", digest: str = "") -> None:
        self.path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        self.name = name or (file_name(source) if isinstance(source, str | os.PathLike) else "image")
        self.content = _reader(self.path or source)
        self._digest = digest

    def __repr__(self) -> str:
        return f"Image({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the pixels and not the path, since another process may be on another machine."""
        return Image, (self.png(), self.name, self.digest)

    @property
    def digest(self) -> str:
        """A hash of the pixels of its plain form."""
        if not self._digest:
            self.picture()
        return self._digest

    def picture(self) -> "PIL.Image.Image":
        """Its plain form, as a Pillow image: upright, in RGB and of bounded size."""
        from newleaf.data.pixels import decoded

        try:
            picture = decoded(self.content())
        except (NewleafError, OSError) as error:
            kind = LimitError if isinstance(error, LimitError) else NewleafError
            raise kind(f"{self.name}: {getattr(error, 'strerror', None) or error}.") from None
        digest = hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()
        if self._digest not in ("", digest):
            raise NewleafError(f"{self.name} has changed since it was first read.")
        self._digest = digest
        return picture

    def png(self) -> bytes:
        """Its plain form, as the bytes of a PNG file."""
        from newleaf.data.pixels import png

        return png(self.picture())


def identify(inputs: Iterable[object]) -> None:
    """Find the digests of the images among these on all cores. That shows a broken one before any slow work."""
    unread = [item for item in inputs if isinstance(item, Image) and not item._digest]
    for _ in progress.counting("Reading images", on_all_cores(lambda image: image.digest, unread), len(unread)):
        pass


def file_name(path: str | os.PathLike[str]) -> str:
    """A path as text that can be printed and stored, whatever bytes the file system holds."""
    return os.fsencode(path).decode(errors="replace")


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise LimitError(f"the file has {size:,} bytes, and the limit is {limit:,}")


def read_file(path: Path, limit: int = MAX_BYTES) -> bytes:
    check_size(path.stat().st_size, limit)
    return path.read_bytes()


def _reader(source: object) -> Callable[[], bytes]:
    """A function that returns the bytes of the image's file."""
    if isinstance(source, Path):
        return partial(read_file, source)
    if isinstance(source, bytes):
        return lambda: source
    if callable(source):
        return source
    import PIL.Image

    from newleaf.data.pixels import plain_picture, png

    if not isinstance(source, PIL.Image.Image):
        raise NewleafError(f"an image must be a path, bytes or a Pillow image, not {type(source).__name__}")
    return _reader(png(plain_picture(source)))  # now, as its file may be closed later
