"""HTML to the text that it shows.

Parsers drop the offsets that slots need, or take quadratic time on broken markup, so one pass over the tags does it.
"""

import html
import re
from collections.abc import Iterator

from newleaf.data.text import Edit

_BLOCK = re.compile(r"blockquote|br|div|h[1-6r]|li|[ou]l|p|pre|table|tr")
_UNSHOWN = {"head", "script", "style", "title", "xml"}
_EVIDENT = re.compile(r"<br ?/?>|</(?:a|b|body|div|em|font|h\d|html|i|li|p|span|strong|td)>|<(?:html|p)>", re.I)
_ENTITY = r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,9});"
_ENTITIES = re.compile(_ENTITY)
_CODE = re.compile(r"```(?s:.*?)(?:```|$)|`[^`\n]++`")
_PIECES = re.compile(
    rf"(?P<code>{_CODE.pattern})|<!--|<(?P<closes>/?)(?P<name>[a-zA-Z][\w:-]*+)(?:[\s/][^<>]*+)?>|<[!?][^<>]*+>|{_ENTITY}|\n"
)


def markup(text: str, start: int) -> Iterator[Edit]:
    """A block starts a line, and a quoted one starts it with ">". Tags in a title or in Markdown's code are words."""
    if "<" in text and _EVIDENT.search(_CODE.sub("", text[start:])):
        yield from _shown(text, start)
    elif "&" in text:
        yield from ((*match.span(), _unescaped(match[0])) for match in _ENTITIES.finditer(text))


def _shown(text: str, place: int) -> Iterator[Edit]:
    quoted, unclosed = 0, set[str]()
    while match := _PIECES.search(text, place):
        name, place, new = (match["name"] or "").lower(), match.end(), ""
        if match["code"]:
            continue
        closer = "-->" if match[0] == "<!--" else f"</{name}>" if name in _UNSHOWN and not match["closes"] else ""
        if closer and closer not in unclosed:
            found = re.compile(closer, re.I).search(text, place)
            place = found.end() if found else place
            unclosed.update([] if found else [closer])
        if name == "blockquote":
            quoted = max(0, quoted + (-1 if match["closes"] else 1))
        if _BLOCK.fullmatch(name) or match[0] == "\n":
            new = "\n> " if quoted else "\n"
        elif name in ("td", "th", "img"):
            new = " "
        yield match.start(), place, _unescaped(match[0]) if match[0][0] == "&" else new


def _unescaped(entity: str) -> str:
    return html.unescape(entity) if len(html.unescape(entity)) <= 2 else entity
