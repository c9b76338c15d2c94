"""What the bodies of requests hold."""

from binascii import a2b_base64
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from newleaf.data import Slot
from newleaf.errors import NewleafError
from newleaf.server.service import Sent

Name = Annotated[str, Field(min_length=1, max_length=200)]
_IMAGE = "An image file's bytes in base64, bare or as a data: URL. Never a path or a link."


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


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
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "fly to Köln"}]})

    text: str | None = None
    image: str | None = Field(None, description=_IMAGE)

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.text is None) == (self.image is None):
            raise ValueError('give either "text" or "image"')
        return self

    @property
    def sent(self) -> Sent:
        return [self.text] if self.text is not None else [_decoded(self.image or "")]


class Several(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"texts": ["fly to Köln", "what is love"]}]})

    texts: list[str] | None = Field(None, fail_fast=True)
    images: list[str] | None = Field(None, description=_IMAGE, fail_fast=True)

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.texts is None) == (self.images is None):
            raise ValueError('give either "texts" or "images"')
        return self

    @property
    def sent(self) -> Sent:
        return self.texts or [_decoded(image) for image in self.images or ()]


class Correction(One):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "hire a van", "label": "rent_car"}]})

    label: Name | None = Field(description="The right class, old or new. Null if it fits none.")
    slots: list[Span] | None = Field(None, description="All of its slots. Leave it out if unmarked.", fail_fast=True)


def _decoded(image: str) -> bytes:
    encoded = image.partition(",")[2] if image.startswith("data:") else image
    try:
        return a2b_base64("".join(encoded.split()), strict_mode=True)
    except ValueError:
        raise NewleafError("An image must be a file's bytes in base64. Paths and links are not followed.") from None
