"""Whether a table's `[a](b)` is a slot. In a ticket, it is more often code or a Markdown link."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from newleaf.data.fields import SEPARATOR
from newleaf.data.formats.markup import IN_TABLE

_CODE_SPAN = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_INDEXED = re.compile(r"(?:[A-Za-z_][0-9]*|[)\]]|\?\.)\Z")  # handlers[name](event), f()[0](x), a?.[0](x)
_INDEX = re.compile(r"""[a-z_$][\w.]*|[A-Z_]+|-?\d\d?|["'].*|.*[+*].*""")  # what code puts in those brackets
_CAPTURE = re.compile(r"this|[&=].*")  # [&](auto)
_CONTINUED = re.compile(r"[;(]|\.[a-z]\w|\s?(?:\{|->|=>)")  # [this](int) {
_LINK = re.compile(r"\]\([^\s()/#.]*+[/#.][^\s()]*+\)")
_LINK_TARGETS = {"url", "URL", "link", "href", "README", "LICENSE", "CHANGELOG"}  # editors leave [text](url) behind
_FEW_ROWS = 20  # one marked row speaks for a table of at most this many
_ENOUGH_VALUES = 3  # a name that marks so many different values is a slot, whatever else the table holds


class _Look(Enum):
    SLOT = auto()
    EITHER = auto()  # a slot in an annotated table, but no sign that a table is one
    CODE = auto()


def slot_names(texts: Sequence[str]) -> set[str | None]:
    """The names to read as slots, with None for the long forms. Empty unless the table is evidently annotated."""
    rows, values = defaultdict[str | None, set[int]](set), defaultdict[str | None, set[str]](set)
    names, code = set[str | None](), defaultdict[str | None, set[int]](set)
    for row, text in enumerate(texts):
        if "[" not in text:
            continue
        marks = list(_marks(text))
        in_code = {match["name"] for match, look in marks if look == _Look.CODE}
        for match, look in marks:
            if match["name"] in in_code:
                code[match["name"]].add(row)
                continue
            names.add(match["name"])
            if look == _Look.SLOT:
                rows[match["name"]].add(row)
                values[match["name"]].add(match["text"])
    others = {row for row, text in enumerate(texts) if "](" in text and _LINK.search(text)}  # with links or code
    others.update(row for name in code.keys() - rows.keys() for row in code[name])
    telling = [name for name in rows if name not in _LINK_TARGETS or _is_common(len(rows[name]), len(texts))]
    marked = {row for name in telling for row in rows[name]}
    evident = any(name is None or len(values[name]) >= _ENOUGH_VALUES for name in telling)
    recurs = any(len(rows[name]) > 1 for name in telling)
    enough = len(texts) <= _FEW_ROWS or recurs or _is_common(len(marked), len(texts))
    return {None, *names} if evident or (enough and len(marked) >= max(len(others - marked), 1)) else set()


def could_be_slot(text: str) -> bool:
    marks = _marks(text) if "[" in text else ()
    return any(look != _Look.CODE and match["name"] not in _LINK_TARGETS for match, look in marks)


def _is_common(count: int, total: int) -> bool:
    return count >= max(_ENOUGH_VALUES, total / _FEW_ROWS)


def _marks(text: str) -> Iterator[tuple[re.Match[str], _Look]]:
    """Each piece of the text that has the form of markup, and whether it looks like a slot or like code."""
    edges, last_end = [edge for span in _CODE_SPAN.finditer(text) for edge in span.span()], -1
    for match in IN_TABLE.finditer(text):
        before = "" if match.start() == last_end else text[max(match.start() - 10, 0) : match.start()]
        look = _Look.CODE if bisect(edges, match.start()) % 2 else _look(match, before)
        last_end = -1 if look == _Look.CODE else match.end()
        yield match, look


def _look(match: re.Match[str], before: str) -> _Look:
    name, words, attached = match["name"], match["text"], _INDEXED.search(before)
    if not name:
        return _Look.SLOT
    if (attached and _INDEX.fullmatch(words)) or before.endswith("!") or _CONTINUED.match(match.string, match.end()):
        return _Look.CODE
    is_tag = (match.start() == 0 or before.endswith(SEPARATOR)) and words.isalpha() and words.isupper()  # [BUG](api)
    is_link = words.casefold() == name.casefold()  # [docs](docs)
    return _Look.EITHER if attached or is_tag or is_link or _CAPTURE.fullmatch(words) else _Look.SLOT
