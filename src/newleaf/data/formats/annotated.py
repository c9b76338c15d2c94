"""Whether a table's `[a](b)` is a slot. In a ticket, it is more often code or a Markdown link."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence

from newleaf.data.formats.markup import IN_TABLE

_CODE_SPAN = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_INDEXED = re.compile(r"(?:[A-Za-z_][0-9]*|[)\]]|\?\.)\Z")  # handlers[name](event), f()[0](x), a?.[0](x)
_CONTINUED = re.compile(r"[;(]|\.[a-z]\w|\s?(?:\{|->|=>)")  # [this](int) {
_LINK = re.compile(r"\]\([^\s()/#.]*+[/#.][^\s()]*+\)")
_LINK_TARGETS = {"url", "URL", "link", "href", "README", "LICENSE", "CHANGELOG"}  # editors leave [text](url) behind
_FEW_ROWS = 20  # one marked row speaks for a table of at most this many
_ENOUGH_VALUES = 3  # a name that marks so many different values is a slot, whatever else the table holds


def slot_names(texts: Sequence[str]) -> set[str | None]:
    """The names to read as slots, with None for the long forms. Empty unless the table is evidently annotated."""
    rows, values = defaultdict[str | None, set[int]](set), defaultdict[str | None, set[str]](set)
    code = defaultdict[str | None, set[int]](set)
    for row, text in enumerate(texts):
        for match, is_code in _marks(text) if "[" in text else ():
            (code if is_code else rows)[match["name"]].add(row)
            values[match["name"]].update([] if is_code else [match["text"]])
    others = {row for row, text in enumerate(texts) if "](" in text and _LINK.search(text)}  # with links or code
    others.update(row for name in code.keys() - rows.keys() for row in code[name])
    telling = [name for name in rows if name not in _LINK_TARGETS or _is_common(len(rows[name]), len(texts))]
    marked = {row for name in telling for row in rows[name] | code[name]}
    evident = any(name is None or len(values[name]) >= _ENOUGH_VALUES for name in telling)
    if evident or len(marked) >= max(len(others - marked), 1 if len(texts) <= _FEW_ROWS else 2):
        return {None, *rows}
    return set()


def could_be_slot(text: str) -> bool:
    return "[" in text and any(not is_code and match["name"] not in _LINK_TARGETS for match, is_code in _marks(text))


def _is_common(count: int, total: int) -> bool:
    return count >= max(_ENOUGH_VALUES, total / _FEW_ROWS)


def _marks(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each piece of markup, and whether it stands as code or a picture would."""
    edges, last_end = [edge for span in _CODE_SPAN.finditer(text) for edge in span.span()], -1
    for match in IN_TABLE.finditer(text):
        before = "" if match.start() == last_end else text[max(match.start() - 10, 0) : match.start()]
        called = _INDEXED.search(before) or before.endswith("!") or _CONTINUED.match(text, match.end())
        is_code = bisect(edges, match.start()) % 2 == 1 or bool(match["name"] and called)
        last_end = -1 if is_code else match.end()
        yield match, is_code
