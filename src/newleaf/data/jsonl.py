"""JSON Lines, the native format."""

import json
from collections.abc import Iterator
from typing import Any

from newleaf.data.lines import RowError, split_lines


def read_records(content: str, labelled: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    for row, line in enumerate(split_lines(content), 1):
        if not line.strip():
            continue
        try:
            # Joining two files leaves the second one's byte-order mark at the start of a line.
            record = json.loads(line.removeprefix("\ufeff"), strict=False)
        except json.JSONDecodeError as error:
            raise RowError(row, f"this is not a line of JSON ({error.msg}: column {error.colno})") from None
        except (RecursionError, ValueError):
            raise RowError(row, "this line of JSON is nested too deeply or holds too long a number") from None
        if not isinstance(record, dict):
            raise RowError(row, 'each line must be one object, like {"text": "hello", "label": "greet"}')
        yield row, record
