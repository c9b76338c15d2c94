"""Rows in which an unquoted separator has cut the text in two, and a spare column hides the extra cell."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

_REST_OF_NUMBER = re.compile(r"\d{2,3}\b")  # 1,000 or 1,50


def spilled(rows: Mapping[int, Sequence[str]], text: int, label: int | None) -> list[int]:
    """The numbers of the rows whose text seems to go on in the next cell.

    `rows` are those that quote nothing, with their cells' spaces. `text` and `label` are the places of columns.
    """
    widths = Counter(map(len, rows.values()))
    usual = min(widths, key=lambda width: (-widths[width], width), default=0)
    if label is None or label < text:  # no label is shifted, so it takes an extra cell and a text that reads on
        return [row for row, cells in rows.items() if len(cells) > usual and _reads_on(cells, text)]
    doubtful = {row: cells for row, cells in rows.items() if _may_have_shifted(cells, text, label, usual)}
    if not doubtful:
        return []
    known = {cells[label].strip() for row, cells in rows.items() if row not in doubtful and label < len(cells)} - {""}
    one_word_labels = not any(" " in name for name in known)
    numbered_labels = any(map(_REST_OF_NUMBER.match, known))
    # Some people put a space after every separator.
    spaced = 2 * sum(cells[label][:1] == " " for cells in rows.values() if label < len(cells)) > len(rows)

    def is_spill(cells: Sequence[str]) -> bool:
        name, rest = cells[label].strip(), [cell.strip() for cell in cells[label + 1 :]]
        is_phrase = " " in name and one_word_labels
        if not any(rest):
            return not spaced and (len(cells) > usual or is_phrase)
        if _cuts_number(cells, text) and len(cells) <= usual:
            return is_phrase if numbered_labels or not known else True
        return _reads_on(cells, text) or not known.isdisjoint(rest) or is_phrase

    return [row for row, cells in doubtful.items() if cells[label].strip() not in known and is_spill(cells)]


def _may_have_shifted(cells: Sequence[str], text: int, label: int, usual: int) -> bool:
    if len(cells) > label + 1 and "".join(cells[label + 1 :]).strip():
        return len(cells) > usual or _reads_on(cells, text) or _cuts_number(cells, text)
    # A row with no label shifts nothing but its text.
    return text + 1 == label < len(cells) and cells[label][:1] == " " and bool(cells[label].strip())


def _cuts_number(cells: Sequence[str], text: int) -> bool:
    return cells[text][-1:].isdecimal() and bool(_REST_OF_NUMBER.match(cells[text + 1]))


def _reads_on(cells: Sequence[str], text: int) -> bool:
    """Whether a space follows the separator after the text, as in a sentence, and not every other separator."""
    following = cells[text + 1] if text + 1 < len(cells) else ""
    return following[:1] == " " and bool(following.strip()) and any(cell[:1].strip() for cell in cells[1:])
