"""What the readers of bots' JSON exports share."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from newleaf.errors import NewleafError

AZURE_NONE = "None"  # the intent of what fits no other, in LUIS and CLU
_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")


class Part(BaseModel):
    """The fields of an export that newleaf reads, whether the file spells them in camel or snake case."""

    model_config = ConfigDict(coerce_numbers_to_str=True, alias_generator=to_camel, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    @classmethod
    def of(cls, document: Any, what: str) -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            first = error.errors()[0]
            where = " > ".join(str(step + 1) if isinstance(step, int) else step for step in first["loc"][:12])
            raise NewleafError(f"this is not a whole {what}: at {where or 'the top'}, {first['msg'].lower()}") from None


def from_utf16(text: str) -> Callable[[int], int]:
    """A function from offsets in UTF-16 units, in which an emoji counts as two, to offsets in code points.

    An offset outside the text stays outside it.
    """
    pairs = [match.start() + earlier + 2 for earlier, match in enumerate(_TWO_UNITS.finditer(text))]  # their ends
    units = len(text) + len(pairs)
    return lambda offset: len(text) + 1 if offset > units else offset - bisect_right(pairs, offset)
