"""Examples and their slots, valid by construction, and their form as JSON records."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any

from newleaf.data.inputs import Input, checked_input, checked_text, input_in, key_of, record_of, text_of
from newleaf.data.text import excerpt, is_blank
from newleaf.errors import NewleafError, SpanError

MAX_SLOTS = 1000
_MAPPINGS = dict, Mapping  # the first is much quicker to test for
_SLOT_ORDER = attrgetter("start", "end", "name")
_NOT_SLOTS = '"slots" must be a list like [{"name": "city", "start": 7, "end": 11}]'
_is_blank_name = lru_cache(maxsize=1024)(is_blank)  # the same few come on every row
_to_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True, init=False)
class Slot:
    """A marked span of an example's text.

    Args:
        name: Such as "city".
        start: Counted in code points of the text as given.
        end: It is exclusive.
        value: What the words stand for, if that is not the words themselves.
        role: Tells slots of one name apart, such as "from" and "to".
        group: Ties together slots that belong to one thing.

    Raises:
        NewleafError: The name is blank, or an offset is no whole number.

    Examples:
        >>> import newleaf
        >>> newleaf.Slot("city", 7, 10, value="New York").record
        {'name': 'city', 'start': 7, 'end': 10, 'value': 'New York'}
    """

    name: str
    start: int
    end: int
    value: str | None = None
    role: str | None = None
    group: str | None = None

    def __init__(
        self,
        name: str,
        start: int,
        end: int,
        value: str | None = None,
        role: str | None = None,
        group: str | None = None,
    ) -> None:
        check_name(name, "a slot's name")
        if type(start) is not int or type(end) is not int:
            raise SpanError(f'the slot {name!r} needs whole numbers for "start" and "end"')
        fields = self.__dict__  # a frozen dataclass's own way of setting them is several times slower
        fields["name"], fields["start"], fields["end"] = name, start, end
        if value is not None or role is not None or group is not None:
            fields.update(value=value, role=role, group=group)

    @property
    def record(self) -> dict[str, Any]:
        """The slot as a dict in the JSON Lines form."""
        return {key: value for key, value in vars(self).items() if value is not None}


@dataclass(frozen=True, init=False)
class Example:
    """An input with its label.

    Args:
        input: A text, an `Image`, a Pillow image, or the path object of a document or an image.
        label: Its class. None means that it fits none of the classes.
        slots: Its `Slot`s. () says that it has none, and None that they were not marked.
        group: Examples of one group, such as a conversation, are held out together.
        reviewed: False if a machine gave the label. Such an example never judges a gate.
        source: Where it came from, for messages.
        row: Its row there.
        suggested_slots: A model's slots, where nobody has marked any. Nothing learns from them.
        traffic: Whether it came from real traffic, and so can stand for it.

    Raises:
        NewleafError: The text or the label is blank, the text is too long, or a slot marks nothing.

    Examples:
        >>> import newleaf
        >>> example = newleaf.Example("fly to Oslo", "flight", (newleaf.Slot("city", 7, 11),))
        >>> print(example.line)
        {"text": "fly to Oslo", "label": "flight", "slots": [{"name": "city", "start": 7, "end": 11}]}
    """

    input: Input
    label: str | None
    slots: tuple[Slot, ...] | None = ()
    group: str | None = None
    reviewed: bool = True
    source: str = field(default="", compare=False)
    row: int | None = field(default=None, compare=False)
    suggested_slots: tuple[Slot, ...] = ()
    traffic: bool = field(default=False, compare=False)

    def __init__(
        self,
        input: Input,
        label: str | None,
        slots: tuple[Slot, ...] | None = (),
        group: str | None = None,
        reviewed: bool = True,
        source: str = "",
        row: int | None = None,
        suggested_slots: tuple[Slot, ...] = (),
        traffic: bool = False,
    ) -> None:
        input = checked_text(input) if type(input) is str else checked_input(input)
        if not isinstance(text := input, str):
            if slots:
                raise NewleafError("an image cannot have slots")
            key_of(input)  # decodes it, which refuses a broken one and notices if it changes later
            text, slots = "", ()
        elif is_blank(text):
            raise NewleafError("the text is empty")
        if label is not None:
            check_name(label, "the label")
        if slots is not None:
            if len(slots) > MAX_SLOTS:
                raise NewleafError(f"the text has {len(slots):,} slots, and the limit is {MAX_SLOTS:,}")
            slots, suggested_slots = tuple(sorted(slots, key=_SLOT_ORDER) if len(slots) > 1 else slots), ()
        strings = f"{text}{label or ''}{group or ''}"
        for slot in slots or suggested_slots:
            if not 0 <= slot.start < slot.end <= len(text) or is_blank(text[slot.start : slot.end]):
                raise SpanError(
                    f"the slot {slot.name!r} runs from {slot.start} to {slot.end}, "
                    f"which marks nothing in a text of {len(text)} characters"
                )
            strings += slot.name
            if slot.value or slot.role or slot.group:
                strings += f"{slot.value}{slot.role}{slot.group}"
        try:
            strings.encode()
        except UnicodeEncodeError:
            raise NewleafError("it holds half of a surrogate pair, such as an emoji that was cut in two") from None
        fields = self.__dict__  # as in Slot
        fields["input"], fields["label"], fields["slots"] = input, label, slots
        fields["group"], fields["reviewed"], fields["source"] = group, reviewed, source
        fields["row"], fields["suggested_slots"], fields["traffic"] = row, suggested_slots, traffic

    @property
    def text(self) -> str:
        """Its text, which is empty for an image."""
        return text_of(self.input)

    @property
    def place(self) -> str:
        """Its source and row, as a message names them."""
        return place(self.source, self.row)

    @cached_property
    def key(self) -> str:
        """What duplicates share: the normalised text, or an image's digest."""
        return key_of(self.input)

    @cached_property
    def line(self) -> str:
        """The example as a line of JSON Lines, with a digest for an image. Equal examples have equal lines."""
        record = {**record_of(self.input), "label": self.label}
        if self.slots != ():
            record["slots"] = self.slot_records
        if self.group is not None:
            record["group"] = self.group
        if not self.reviewed:
            record["reviewed"] = False
        if self.traffic:
            record["traffic"] = True
        return _to_json(record)

    @property
    def slot_records(self) -> list[dict[str, Any]] | None:
        """Its slots as in the JSON Lines form."""
        if self.slots is None:
            return [slot.record | {"reviewed": False} for slot in self.suggested_slots] or None
        return [slot.record for slot in self.slots]

    def bounds(self, slot: Slot) -> tuple[int, int]:
        """The start and end of a `slot`, without the spaces that a careless selection takes in."""
        marked = self.text[slot.start : slot.end]
        return slot.end - len(marked.lstrip()), slot.start + len(marked.rstrip())

    def learnable_slots(self) -> list[Slot]:
        """The slots that do not overlap, preferring the longest."""
        kept: list[Slot] = []
        for slot in sorted(self.slots or (), key=lambda s: s.start - s.end):
            if all(slot.end <= other.start or other.end <= slot.start for other in kept):
                kept.append(slot)
        return sorted(kept, key=lambda s: s.start)

    @classmethod
    def from_record(cls, record: Mapping[str, Any], source: str = "", row: int | None = None) -> "Example":
        """The example of a `record` in the JSON Lines form, from this `source` and `row`."""
        if type(given := record.get("text")) is not str or "image" in record:  # the constructor checks a plain text
            given = input_in(record)
        if "label" not in record:
            raise NewleafError('there is no "label" (write "label": null for an input that fits no class)')
        reviewed, traffic = record.get("reviewed", True), record.get("traffic", False)
        listed, label, group = record.get("slots", []), record["label"], record.get("group")
        if listed is not None and not isinstance(listed, list):
            raise NewleafError(_NOT_SLOTS)
        if type(reviewed) is not bool or type(traffic) is not bool:
            raise NewleafError(f'"{"traffic" if isinstance(reviewed, bool) else "reviewed"}" must be true or false')
        slots, are_suggested = [], False
        for slot in listed or ():
            slots.append(_slot_from(slot))
            are_suggested |= slot.get("reviewed") is False
        label = label if type(label) is str else _string(label, "label")
        group = None if group is None else _string(group, "group") or None
        if listed is None or are_suggested:
            return cls(given, label, None, group, reviewed, source, row, tuple(slots), traffic)
        return cls(given, label, tuple(slots), group, reviewed, source, row, (), traffic)

    @classmethod
    def from_stored(cls, record: Mapping[str, Any], line: str, source: str) -> "Example":
        """The example of a `record` that a project stored as this `line`, with this `source`.

        It was checked when it was stored. Checking every plain one again would be a fifth of a grow.
        """
        if len(record) > 2 or "text" not in record:  # more than a text and a label
            return cls.from_record(record, source)
        example = object.__new__(cls)
        vars(example).update(input=record["text"], label=record["label"], source=source, line=line)
        vars(example)["key"] = key_of(example.input)
        return example


def place(source: str, row: int | None) -> str:
    return f"{source}, row {row}" if row else source


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str):
        raise NewleafError(f"{what} must be a string")
    if _is_blank_name(name):
        raise NewleafError(f"{what} is empty")


def _slot_from(record: Any) -> Slot:
    if not isinstance(record, _MAPPINGS):
        raise NewleafError(_NOT_SLOTS)
    try:
        name, start, end = record["name"], record["start"], record["end"]
    except KeyError as error:
        raise NewleafError(f'a slot has no "{error.args[0]}"') from None
    if type(start) is not int or type(end) is not int:
        start, end = whole_offset(start), whole_offset(end)
    if len(record) == 3:  # no value, role or group
        return Slot(name, start, end)
    return Slot(name, start, end, *[_string(record.get(key), key) for key in ("value", "role", "group")])


def whole_offset(value: Any) -> Any:
    """Turn an offset such as 7.0 or "7", as data frames and spreadsheets write it, into 7. Other values stay."""
    return int(float(value)) if re.fullmatch(r"[0-9]{1,9}(\.0+)?", str(value)) else value


def _string(value: Any, key: str) -> str | None:
    """The value of a record's `key` as a string, or None if it is missing. A number becomes its digits."""
    if value is None or isinstance(value, str):
        return value
    if value != value:  # pandas writes a missing value as NaN
        if key == "label":
            raise NewleafError("the label is missing (NaN). For an input that fits no class, write null")
        return None
    if isinstance(value, int | float):
        return json.dumps(value)
    raise NewleafError(f'"{key}" must be one string, not {excerpt(json.dumps(value, default=str))}')
