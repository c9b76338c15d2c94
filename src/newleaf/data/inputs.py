"""An input is a text or an image. These functions are all that the rest of newleaf needs to treat them alike."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from newleaf.data.decoding import decode
from newleaf.data.image import Image, ImageSource, file_name, read_file
from newleaf.data.text import MAX_CHARACTERS, excerpt, is_blank, normalised
from newleaf.errors import LimitError, NewleafError

Input: TypeAlias = str | Image
Given: TypeAlias = "Input | ImageSource | Mapping[str, Any]"  # a dict has the fields of one input
T = TypeVar("T", bound=Input)
DOCUMENT_SUFFIX = ".txt"
AS_PILLOW = "Pass an image as a PIL image, as in PIL.Image.fromarray(array), and several in a list"
_CHUNK_CHARACTERS, _CHUNK_IMAGES = 60_000, 100


class Document(str):
    """A text that is a whole file, and goes by its path."""

    name: str

    @classmethod
    def named(cls, text: str, name: str) -> "Document":
        document = cls(text)
        document.name = name
        return document

    @classmethod
    def read(cls, content: Callable[[int], bytes], name: str) -> "Document":
        """Read and decode a document. `content` returns its bytes, given the most that it may have."""
        try:
            return cls.named(checked_text(decode(content(4 * MAX_CHARACTERS)).text), name)
        except (NewleafError, OSError) as error:
            raise NewleafError(f"{name}: {getattr(error, 'strerror', None) or error}.") from None


def text_of(given: Input) -> str:
    return given if isinstance(given, str) else ""


def path_of(given: Input) -> str | None:
    return given.name if isinstance(given, (Image, Document)) else None


def name_of(given: Input) -> str:
    """What results call an input: its path if it has one, or else its text."""
    return path_of(given) or text_of(given)


def key_of(given: Input) -> str:
    """What duplicates share: the normalised text, or an image's digest."""
    return normalised(given) if isinstance(given, str) else given.digest


def record_of(given: Input) -> dict[str, Any]:
    return {"text": given} if isinstance(given, str) else {"image": given.digest}


def is_empty(given: Input) -> bool:
    return isinstance(given, str) and is_blank(given)


def storable(given: Input) -> Input:
    """The input without halves of surrogate pairs. Logs hold emoji that were cut in two, which no database stores."""
    return given.encode(errors="ignore").decode() if type(given) is str else given


def input_in(record: Mapping[str, Any]) -> Input:
    """The text or the image of a record in the native form."""
    if not record.get("image"):
        if "text" not in record:
            raise NewleafError(f'there is no "text" or "image", only {excerpt(", ".join(record))}')
        return checked_text(record["text"])
    if record.get("text"):
        raise NewleafError(
            'there is both a "text" and an "image". Choose with --text-column text or --text-column image '
            "(text_column= in Python), or pass only one of the two"
        )
    return record["image"] if isinstance(record["image"], Image) else Image(record["image"])


def checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise NewleafError(f"the text must be a string, not {json.dumps(text, default=repr)[:60]}")
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
    return text


def checked_input(given: Any) -> Input:
    """Make a caller's value an input. A string is a text, and a path object is a document or an image."""
    if isinstance(given, str):
        return checked_text(given)
    if isinstance(given, os.PathLike) and Path(given).suffix.lower() == DOCUMENT_SUFFIX:
        return Document.read(partial(read_file, Path(given)), file_name(given))
    if isinstance(given, os.PathLike | bytes) or _is_pillow_image(given):
        return Image(given)
    if getattr(given, "ndim", 0) > 1:
        raise NewleafError(f"an input is an array of the shape {tuple(given.shape)}. {AS_PILLOW}")
    return given if isinstance(given, Image) else checked_text(given)


def is_one(given: object) -> bool:
    """Whether this is a single value, as opposed to a collection or a data frame."""
    return isinstance(given, str | bytes) or not (isinstance(given, Iterable) or is_frame(given))


def is_record(given: object) -> bool:
    """Whether this is a dict of one input's fields. A dict of columns differs in that each value is a collection."""
    return isinstance(given, Mapping) and (not given or any(map(is_one, given.values())))


def is_frame(given: object) -> bool:
    """Whether this is a data frame or a dict of columns. Iterating over either gives no rows."""
    return isinstance(given, Mapping) or hasattr(type(given), "columns") or hasattr(type(given), "column_names")


def is_column(given: object) -> bool:
    """Whether this is a pandas or Polars Series, an Arrow or NumPy array, or a Hugging Face column of texts."""
    if any(hasattr(type(given), method) for method in ("to_list", "to_pylist", "tolist")):
        return True
    return getattr(getattr(given, "features", None), "dtype", None) in ("string", "large_string")


def chunks(inputs: Iterable[T], times: int = 1) -> Iterator[list[T]]:
    """Split inputs into lists that are small enough to hold all their features at once. `times` scales that size."""
    chunk: list[T] = []
    size = 0
    for given in inputs:
        chunk.append(given)
        size += len(given) + 10 if isinstance(given, str) else _CHUNK_CHARACTERS // _CHUNK_IMAGES
        if size >= times * _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _is_pillow_image(given: object) -> bool:
    return any(kind.__module__ == "PIL.Image" for kind in type(given).__mro__)
