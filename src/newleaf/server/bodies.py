"""What the bodies of requests hold."""

from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, model_validator

from newleaf.data import Slot
from newleaf.data.clock import Clock
from newleaf.data.formats.dicts import meant_by, text_of_dict, ticket_of
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.text import excerpt
from newleaf.errors import LimitError, NewleafError
from newleaf.server.options import MAX_KEYS, MAX_TEXTS
from newleaf.server.service import Sent, check_count

Name = Annotated[str, Field(min_length=1, max_length=200)]
_IMAGE = "An image file's bytes in base64, bare or as a data: URL. Never a path or a link."
_EXPLAIN = "Add the text as read, the nearest examples and the words that counted most."
_NOW = 'What "tomorrow" counts from in typed slots, such as 2022-03-15T09:00. By default, the clock.'
_FIELDS = "The fields of a ticket, such as its subject and body. They may also stand at the top level."


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class WithClock(Body):
    now: str | None = Field(None, description=_NOW)
    timezone: str | None = Field(None, description="That of typed slots, such as Europe/Berlin.")

    @property
    def clock(self) -> Clock:
        if self.now is None and self.timezone is None:
            return Clock()
        with _as_malformed():
            return Clock.of(self.now, self.timezone)


class Span(Body):
    name: Name
    start: int = Field(description="In code points.")
    end: int = Field(description="Exclusive.")
    role: Name | None = None
    group: Name | None = None

    @property
    def slot(self) -> Slot:
        return Slot(self.name, self.start, self.end, None, self.role, self.group)


class One(Body):
    model_config = ConfigDict(extra="allow", json_schema_extra={"examples": [{"text": "fly to Köln"}]})

    text: str | None = None
    image: str | None = Field(None, description=_IMAGE)
    fields: dict[str, Any] | None = Field(None, description=_FIELDS)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if len(self.fields or self.model_extra or ()) > MAX_KEYS:
            raise ValueError(f"a ticket may have at most {MAX_KEYS} keys")
        for key in self.model_extra or ():
            if key in ("texts", "images"):
                raise ValueError(f'"{key}" is for /predict/batch')
            if meant := meant_by(key, type(self).model_fields.keys() - self.model_fields_set - {"text", "image"}):
                raise ValueError(f"the key {excerpt(key)} is not read. Did you mean {meant!r}?")
        if [self.image is not None, self.fields is not None, bool(self._top_level)].count(True) != 1:
            beside = "".join(f", and not {excerpt(key)} beside it" for key in list(self.model_extra or ())[:1])
            raise ValueError(f'give either "text" or "image", or a ticket\'s "fields"{beside}')
        return self

    @property
    def _top_level(self) -> dict[str, Any]:
        """The ticket's fields that stand at the top level of the body."""
        return (self.model_extra or {}) | ({} if self.text is None else {"text": self.text})

    def sent(self, fields: tuple[str, ...]) -> Sent:
        """Return the one text or image. `fields` names the ticket fields that the model was trained on."""
        if self.image is not None:
            return [_decoded(self.image)]
        if self.text is not None and not self.model_extra:
            return [self.text]
        record, options = self._top_level if self.fields is None else self.fields, ReadOptions(fields=fields)
        with _as_malformed():
            # Only a ticket has other keys, such as its id. Beside a plain text, one is a mistake.
            if self.text is not None and len(ticket_of(record, options).names) < 2:
                raise NewleafError(f"the key {excerpt(next(iter(record)))} is not read. Leave it out")
            return [text_of_dict(record, options)]


class Question(One, WithClock):
    model_config = One.model_config

    explain: bool = Field(False, description=_EXPLAIN)


class Several(WithClock):
    model_config = ConfigDict(json_schema_extra={"examples": [{"texts": ["fly to Köln", "what is love"]}]})

    texts: list[str | dict[str, Any]] | None = Field(None, description="Texts, or tickets' fields.", fail_fast=True)
    images: list[str] | None = Field(None, description=_IMAGE, fail_fast=True)
    explain: bool = Field(False, description=_EXPLAIN)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if (self.texts is None) == (self.images is None):
            raise ValueError('give either "texts" or "images"')
        if any(isinstance(item, dict) and len(item) > MAX_KEYS for item in self.texts or ()):
            raise ValueError(f"a ticket may have at most {MAX_KEYS} keys")
        return self

    def sent(self, fields: tuple[str, ...]) -> Sent:
        """Return the texts or images. `fields` names the ticket fields that the model was trained on."""
        check_count(len(self.texts or ()), MAX_TEXTS)  # before the work of reading each
        texts, options = [], ReadOptions(fields=fields)
        for index, item in enumerate(self.texts or ()):
            if isinstance(item, dict):
                with _as_malformed(f"texts.{index}: "):
                    texts.append(text_of_dict(item, options))
            else:
                texts.append(item)
        return texts or [_decoded(image) for image in self.images or ()]


class Correction(One):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "hire a van", "label": "rent_car"}]})

    label: Name | None = Field(description="The right class, old or new. Null if it fits none.")
    slots: list[Span] | None = Field(None, description="All of its slots. Leave it out if unmarked.", fail_fast=True)


@contextmanager
def _as_malformed(place: str = "") -> Iterator[None]:
    """Answer a NewleafError in the block with status 422, like any other fault in a body.

    This is for faults that the schema cannot find, such as a key that this model does not read.
    """
    try:
        yield
    except LimitError:
        raise
    except NewleafError as error:
        raise HTTPException(422, f"{place}{error}") from None


def _decoded(image: str) -> bytes:
    encoded = image.partition(",")[2] if image.startswith("data:") else image
    try:
        return a2b_base64("".join(encoded.split()), strict_mode=True)
    except ValueError:
        raise NewleafError("An image must be a file's bytes in base64. Paths and links are not followed.") from None
