"""Pasted logs, code and tables. That a message has them says more than their thousandth line."""

import re
from collections.abc import Iterator

from newleaf.data.text import Edit
from newleaf.preparing.lines import keeping, lines_of

_KEPT, _WIDTH = 2, 100  # the lines that are kept of each pasted run, and the characters that are kept of each
_FEWEST_LINES, _FEWEST_CHARACTERS = 5, 400  # a shorter text stays whole
_NOT_PROSE = re.compile(r"[\d{}()\[\]<>=;/\\|_:@$+]|\.\w")
_MOST_IN_PROSE = 0.12  # the share of a line's characters that may be such symbols
_LINK = re.compile(r"https?://[^\s/]++(/[^\s)>\"]{20,}+)")


def link_paths(text: str) -> Iterator[Edit]:
    """The edits that cut a long link down to its host."""
    for match in _LINK.finditer(text) if "://" in text else ():
        yield *match.span(1), ""


def pasted_lines(text: str, start: int) -> Iterator[Edit]:
    """The edits that cut each run of log, code or table lines after `start` down to its first few."""
    if len(text) - start < _FEWEST_CHARACTERS or text.count("\n", start) < _FEWEST_LINES:
        return
    kept, run, is_fenced = [], 0, False
    for line in lines_of(text, start):
        is_fence = line.text.startswith(("```", "~~~"))
        is_fenced ^= is_fence and line.text.count("```") < 2
        if is_fence or is_fenced or len(_NOT_PROSE.findall(line.text)) > _MOST_IN_PROSE * len(line.text):
            run += 1
            kept += [line.before(_WIDTH)] if run <= _KEPT else []
        else:
            run = 0
            kept.append(line)
    yield from keeping(text, start, kept)
