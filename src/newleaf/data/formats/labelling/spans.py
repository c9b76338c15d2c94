"""Spans as doccano, Prodigy and spaCy write them."""

import json
from typing import Any

from newleaf.data.example import whole_offset
from newleaf.data.formats.labelling.tasks import Span
from newleaf.data.text import excerpt
from newleaf.errors import SpanError


def spans_in(listed: Any) -> list[Span] | None:
    """The spans in a list of triples of a start, an end and a name, or of objects with those. None stays None."""
    return None if listed is None else list(map(_span, listed if isinstance(listed, list) else [listed]))


def _span(given: Any) -> Span:
    start = end = name = words = None
    if isinstance(given, dict):
        start, end = (given.get(key, given.get(f"{key}_offset")) for key in ("start", "end"))
        name, words = given.get("label", given.get("entity", given.get("name"))), given.get("text")
    elif isinstance(given, list) and len(given) >= 3:
        start, end, name = given[:3]
    start, end = whole_offset(start), whole_offset(end)
    if not (type(start) is type(end) is int and isinstance(name, str)):
        raise SpanError(f"a span needs a start, an end and a label, and this is {excerpt(json.dumps(given))}")
    return Span(name, start, end, words if isinstance(words, str) else "")
