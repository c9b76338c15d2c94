"""HTML to the text that it shows.

Parsers drop the offsets that slots need, or take quadratic time on broken markup, so one pass over the tags does it.
"""

import html
import re
from collections.abc import Iterator

from newleaf.data.text import Edit

_BLOCK = re.compile(r"blockquote|br|div|h[1-6r]|li|[ou]l|p|pre|table|tr")
_UNSHOWN = {"head", "script", "style", "title", "xml"}
_SURELY_HTML = re.compile(r"<br ?/?>|</(?:a|b|body|div|em|font|h\d|html|i|li|p|span|strong|td)>|<(?:html|p)>", re.I)
_ENTITY = r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,9});"
_ENTITIES = re.compile(_ENTITY)
_CODE = re.compile(r"```(?s:.*?)(?:```|$)|`[^`\n]++`")
_PIECES = re.compile(
    rf"(?P<code>{_CODE.pattern})|<!--|<(?P<closes>/?)(?P<name>[a-zA-Z][\w:-]*+)(?:[\s/][^<>]*+)?>|<[!?][^<>]*+>|{_ENTITY}|\n"
)


def markup(text: str, start: int) -> Iterator[Edit]:
    """The edits that turn HTML into the text that it shows, or else only decode its entities.

    A block starts a line, and a quoted one starts it with ">". Tags in the title, which ends at `start`, or in
    Markdown's code are left as words.
    """
    if "<" in text and _SURELY_HTML.search(_CODE.sub("", text[start:])):
        yield from _html_edits(text, start)
    elif "&" in text:
        yield from ((*match.span(), _unescaped(match[0])) for match in _ENTITIES.finditer(text))


def _html_edits(text: str, place: int) -> Iterator[Edit]:
    quote_depth, unclosed = 0, set[str]()
    while match := _PIECES.search(text, place):
        name, place, replacement = (match["name"] or "").lower(), match.end(), ""
        if match["code"]:
            continue
        closer = "-->" if match[0] == "<!--" else f"</{name}>" if name in _UNSHOWN and not match["closes"] else ""
        if closer and closer not in unclosed:
            closing = re.compile(closer, re.I).search(text, place)
            place = closing.end() if closing else place
            unclosed.update([] if closing else [closer])
        if name == "blockquote":
            quote_depth = max(0, quote_depth + (-1 if match["closes"] else 1))
        if _BLOCK.fullmatch(name) or match[0] == "\n":
            replacement = "\n> " if quote_depth else "\n"
        elif name in ("td", "th", "img"):
            replacement = " "
        yield match.start(), place, _unescaped(match[0]) if match[0][0] == "&" else replacement


def _unescaped(entity: str) -> str:
    """The character that an entity stands for, or the entity itself if HTML has no such name."""
    return html.unescape(entity) if len(html.unescape(entity)) <= 2 else entity
