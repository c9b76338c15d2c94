"""A dict as one input or example, from Python or over HTTP. Its keys are read as a table's columns are."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from numbers import Real
from typing import Any

from newleaf.data.fields import Ticket, is_missing
from newleaf.data.formats.columns import find_image, find_ticket, has_input, has_title, plain_name
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.inputs import Given, checked_text
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

_COMMON_TITLES, _COMMON_BODIES = ("subject", "title"), ("body", "text", "description", "message")
_WIDEST_ROW = 2000  # a longer Series is a column, whatever its index holds


def row_as_dict(given: Any, options: ReadOptions) -> Any:
    """Make a dict of a pandas Series that is a frame's row, as its index shows. Anything else stays as it is."""
    if not hasattr(type(given), "iloc") or given.ndim != 1 or len(given) > _WIDEST_ROW:
        return given
    keys = list(map(str, given.index)) if given.index.dtype.kind == "O" and given.index.is_unique else []
    if given.index.name is None and not has_input([str(given.name)], options):
        is_row = has_input(keys, options) or has_title(keys, options.fields)
    else:  # as a column is named, whose index may hold classes such as "question"
        is_row = set(map(plain_name, options.text_columns or options.fields or ["text"])) <= set(map(plain_name, keys))
    if not is_row:
        return given
    values = [None if is_missing(value) else value for value in given]
    for place in find_ticket(keys, options, body_needed=False).columns.values():
        values[place] = str(values[place]) if isinstance(values[place], Real) else values[place]
    return dict(zip(keys, values, strict=True))


def input_of(given: Any, options: ReadOptions) -> Given:
    """The text or image of a dict. Anything else is already an input."""
    if isinstance(given, str) or not isinstance(given := row_as_dict(given, options), Mapping):
        return given
    image = find_image(tuple(map(str, given)), options)
    if image is not None and (value := list(given.values())[image]) is not None:
        return value
    return text_of_dict(given, options)


def text_of_dict(record: Mapping[Any, Any], options: ReadOptions) -> str:
    text = ticket_of(record, options).text_in(record, list(record))
    return "" if is_missing(text) else checked_text(text)


def in_native_form(record: Mapping[Any, Any], ticket: Ticket) -> dict[str, Any]:
    """An example's dict with its fields joined under "text"."""
    values = list(record.values())
    unmarked = {} if "text" in record else {"slots": None}  # only the native form says by its silence that it has none
    return ticket.join({**unmarked, **record, **{key: values[place] for key, place in ticket.columns.items()}})


def ticket_of(record: Mapping[Any, Any], options: ReadOptions) -> Ticket:
    """Which keys hold the text. Others are passed over, unless one looks like a field that the dict lacks."""
    keys, values = tuple(map(str, record)), list(record.values())
    ticket, misspelt = _layout(keys, options)
    for place, meant in misspelt.items():
        if isinstance(values[place], str):
            raise NewleafError(f"the key {excerpt(keys[place])} is not read. Did you mean {meant!r}?")
    # Beside a lone title, a key with several words is probably the body, under a name that nothing has explained.
    is_lone_title = ticket.missing == ["body"] and "body" not in (*options.text_columns, *options.fields)
    others = (value for place, value in enumerate(values) if place not in ticket.places)
    if not ticket.names or (is_lone_title and any(isinstance(value, str) and " " in value for value in others)):
        expected = " and ".join(map(repr, options.text_columns or options.fields or ("subject", "body")))
        found = f"only {excerpt(', '.join(keys))}" if keys else "no key"
        raise NewleafError(f"found {found}. Give the input under 'text', or under {expected}")
    return ticket


def meant_by(key: str, names: Iterable[str]) -> str | None:
    """The name of which this key looks like a misspelling."""
    key = plain_name(key)
    alike = {plain_name(name): name for name in names if abs(len(name) - len(key)) <= 1}
    return next((alike[close] for close in get_close_matches(key, alike, 1, 0.75)), None)


@lru_cache(maxsize=16)  # many dicts have the same keys
def _layout(keys: tuple[str, ...], options: ReadOptions) -> tuple[Ticket, dict[int, str]]:
    """The ticket, and for each unread key that looks like a missing field, its place and that field."""
    ticket = find_ticket(keys, options, body_needed=False)
    read = [keys[place] for place in ticket.columns.values()]
    lacking = list(ticket.missing)
    if not options.text_columns and len(read) < 2:
        lacking += () if has_title(read) else _COMMON_TITLES
        lacking += () if read and not has_title(read) else _COMMON_BODIES
    unread = {place: key for place, key in enumerate(keys) if place not in ticket.places}
    meant = {place: meant_by(key, lacking) for place, key in unread.items()}
    return ticket, {place: name for place, name in meant.items() if name and name != plain_name(unread[place])}
