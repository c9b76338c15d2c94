"""JSON as it was typed: numbers keep their digits, and a repeated key loses nothing."""

import json
import re
from typing import Any

from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

_KEY_OR_BRACE = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]', re.DOTALL)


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


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Lists under one key are joined, as where a label's texts come in two parts."""
    if len(fields := dict(pairs)) == len(pairs):
        return fields
    fields = {}
    for key, value in pairs:
        earlier = fields.setdefault(key, value)
        if earlier is not value and earlier != value:
            if not (isinstance(earlier, list) and isinstance(value, list)):
                raise RepeatedKeyError(key)
            earlier.extend(value)
    return fields


JSON = json.JSONDecoder(parse_float=str, strict=False, object_pairs_hook=_object)  # the label 1.10 is not 1.1
