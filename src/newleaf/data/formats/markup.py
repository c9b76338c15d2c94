"""Slots marked inside a text: Rasa's `[Paris](city)` and its long forms, and MASSIVE's `[city : Paris]`."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

from newleaf.data.example import Example, Slot
from newleaf.data.formats.json_text import JSON
from newleaf.data.text import excerpt
from newleaf.errors import SpanError

Marked = tuple[str, list[dict[str, Any]]]  # the text without its markup, and its slots' records


def _pattern(name: str) -> re.Pattern[str]:
    # Every repeat is bounded or ends at the next bracket, so a text of nothing but brackets costs no more.
    short = rf"\((?!(?:mailto|tel|cid|data):)(?P<name>{name})(?::(?!//)(?P<value>[^)]{{1,1000}}))?\)"
    long = r"(?=(?:\[\s{0,9})?\{[^{}]{0,1000}?entity)"
    return re.compile(rf"\[(?P<text>[^\[\]]+)\](?:{short}|{long})")


_SIMPLE_NAME = r"[^\W\d][\w-]{0,200}"
_IS_SIMPLE = re.compile(_SIMPLE_NAME).fullmatch
_IN_RASA = _pattern(r"[^:()\[\]]{1,200}")
IN_TABLE = _pattern(_SIMPLE_NAME)  # a table may hold Markdown, whose links are not slots
# Rasa has no escape for a bracket, but reads this one as a span with no entities, which leaves just the bracket.
_BRACKET = "[[][]"
_ANY_BRACKET = re.compile(r"[\[\]]")
_LIKE_MARKUP = re.compile(r"\][(\[{]")
_MASSIVE = re.compile(r"\[([^\[\]:]+) : ([^\[\]]+)\]")


def parse(marked: str, names: Container[str | None] | None = None) -> Marked:
    """Take the markup out of a text, and return the text with its slots.

    With no `names`, it is read as Rasa does. For a table, only the short forms of `names` are slots, and None among
    them stands for the long forms.
    """

    def between(start: int, end: int) -> str:
        return marked[start:end].replace(_BRACKET, "[") if names is None else marked[start:end]

    if "[" not in marked:
        return marked, []
    pattern = _IN_RASA if names is None else IN_TABLE
    pieces, slots, position, searched, length = [], [], 0, 0, 0
    while match := pattern.search(marked, max(position, searched)):
        if names is not None and match["name"] not in names:
            searched = match.end()
            continue
        pieces += [between(position, match.start()), match["text"]]
        start, length = length + len(pieces[-2]), length + len(pieces[-2]) + len(pieces[-1])
        if match["name"]:
            details, position = [{"entity": match["name"], "value": match["value"]}], match.end()
        else:
            details, position = _long_form(marked, match)
        slots += [slot_record(detail, detail["entity"], start, length, None) for detail in details]
    return "".join(pieces) + between(position, len(marked)), slots


def parse_massive(marked: str) -> Marked:
    pieces = _MASSIVE.split(marked)
    parts: list[tuple[str | None, str]] = [(None, pieces[0])]
    for name, text, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        parts += [(name.strip(), text), (None, after)]
    return joined(parts)


def joined(parts: Iterable[tuple[str | None, str]]) -> Marked:
    """Join the stretches of a text, each of which comes with its slot's name or None."""
    pieces, slots, length = [], [], 0
    for name, text in parts:
        if name and text.strip():
            slots.append({"name": name, "start": length, "end": length + len(text)})
        pieces.append(text)
        length += len(text)
    return "".join(pieces), slots


def slot_record(details: dict[str, Any], name: Any, start: Any, end: Any, text: str | None) -> dict[str, Any]:
    """A slot's record in the native form. A value that only repeats the slot's `text` is dropped as no synonym."""
    value = None if details.get("value") == text else details.get("value")
    record = {"name": name, "start": start, "end": end}
    for key, given in ("value", value), ("role", details.get("role")), ("group", details.get("group")):
        if given is not None:
            record[key] = given
    return record | {"reviewed": False} if details.get("reviewed") is False else record


def write(example: Example, *, for_rasa: bool = False) -> tuple[str, list[Slot]]:
    """The marked text, and the slots that markup cannot hold: those that overlap a longer one, or hold a bracket."""
    text = example.text
    spans = {(s.start, s.end) for s in example.learnable_slots() if not _ANY_BRACKET.search(text, s.start, s.end)}
    on_span: dict[tuple[int, int], list[Slot]] = defaultdict(list)
    left: list[Slot] = []
    for slot in example.slots or ():
        (on_span[slot.start, slot.end] if (slot.start, slot.end) in spans else left).append(slot)
    pieces, position = [], 0
    for (start, end), slots in on_span.items():
        before = text[position:start]
        pieces += [_guarded(before, "[") if for_rasa else before, f"[{text[start:end]}]", _annotation(slots)]
        position = end
    rest = text[position:]
    return "".join(pieces) + (_guarded(rest, "") if for_rasa else rest), left


def _guarded(text: str, following: str) -> str:
    """Escape the brackets in a stretch of plain text if Rasa could take them for markup, given what follows it."""
    unclosed = bool(following) and text.rfind("[") > text.rfind("]")
    return text.replace("[", _BRACKET) if unclosed or _LIKE_MARKUP.search(text + following) else text


def _long_form(marked: str, match: re.Match[str]) -> tuple[list[dict[str, Any]], int]:
    """The entities in the JSON that follows a span, as in [Paris]{"entity": "city"}, and where that JSON ends."""
    try:
        parsed, end = JSON.raw_decode(marked, match.end())
    except (ValueError, RecursionError):
        parsed, end = None, 0
    details = parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(detail, dict) and "entity" in detail for detail in details):
        shown = excerpt(marked[match.start() :])
        raise SpanError(f'the markup {shown} is not like [Paris]{{"entity": "city"}}, with straight double quotes')
    return details, end


def _annotation(slots: list[Slot]) -> str:
    first = slots[0]
    if len(slots) == 1 and first.value is first.role is first.group is None and _IS_SIMPLE(first.name):
        return f"({first.name})"
    details = [
        {"entity": s.name} | {k: v for k, v in s.record.items() if k in ("role", "group", "value")} for s in slots
    ]
    # Rasa ends the form at the first closing bracket, even inside a string.
    insides = [
        json.dumps(detail, ensure_ascii=False)[1:-1].replace("}", r"\u007d").replace("]", r"\u005d")
        for detail in details
    ]
    forms = ", ".join(f"{{{inside}}}" for inside in insides)
    return forms if len(slots) == 1 else f"[{forms}]"
