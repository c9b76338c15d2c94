"""JSON as it was typed: numbers keep their digits, and a repeated key loses nothing that is read."""

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from newleaf.data.formats.columns import names_a_field
from newleaf.data.formats.intake import Intake, ReadOptions
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

_decode_strictly = msgspec.json.Decoder(float_hook=str).decode
_ESCAPED_COLON = re.compile(r"\\u003[aA]")
_KEY_OR_BRACE = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]', re.DOTALL)
# The keys, other than a record's fields, that are read in a slot or in another tool's export.
_INNER_KEY = re.compile(
    r"\d+|name|entity|type|slot|slot_name|start|end|value|role|startPos|endPos|offset|length|alias|lang(?:uage)?"
    r"|pattern|regexPattern|canonicalForm|listKey"
)


class RepeatedKeyError(NewleafError):
    def __init__(self, key: str) -> None:
        super().__init__(f"the key {excerpt(key)} comes twice in one object, with different values. Keep one")
        self.key = key

    def line_in(self, content: str) -> int:
        """Where an object first repeats the key. Python's parser does not say."""
        seen = [False]  # in each object that is open
        for match in _KEY_OR_BRACE.finditer(content):
            if match[0] == "{":
                seen.append(False)
            elif match[0] == "}":
                seen.pop()
            elif match[2] and JSON.decode(match[1]) == self.key:
                if seen[-1]:
                    return content.count("\n", 0, match.start()) + 1
                seen[-1] = True
        return 1


def well_formed(texts: Sequence[str]) -> list[Any] | None:
    """Each text's value, if all are standard JSON with no repeated key. Any other needs the slower `decoder`."""
    try:
        values = list(map(_decode_strictly, texts))
        again, given = msgspec.json.encode(values), "".join(texts)
    except (ValueError, RecursionError):
        return None
    # Of a repeated key msgspec keeps only the last, so a colon goes missing.
    return values if again.count(b":") == given.count(":") + len(_ESCAPED_COLON.findall(given)) else None


def decoder(intake: Intake) -> json.JSONDecoder:
    hook = partial(_object, intake)
    return json.JSONDecoder(parse_float=str, strict=False, object_pairs_hook=hook)  # the label 1.10 is not 1.1


def _object(intake: Intake, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object. Lists under a repeated key are joined, as where a label's texts come in two parts.

    Any other repeat with a different value is refused, if the key or its value may be read.
    """
    if len(fields := dict(pairs)) == len(pairs):
        return fields
    fields = {}
    for key, value in pairs:
        earlier = fields.setdefault(key, value)
        if earlier is not value and earlier != value:
            if isinstance(earlier, list) and isinstance(value, list):
                earlier.extend(value)
            elif names_a_field(key, intake) or _INNER_KEY.fullmatch(key) or _has_list(earlier) or _has_list(value):
                raise RepeatedKeyError(key)
    return fields


def _has_list(value: Any) -> bool:
    """Whether a value is or holds a list, which may be one of examples whatever its key."""
    return isinstance(value, list) or (isinstance(value, dict) and any(map(_has_list, value.values())))


JSON = decoder(Intake(ReadOptions(), labelled=True))
