"""Rows in which an unquoted separator has cut the text in two, and a spare column hides the extra cell."""

from collections import Counter
from collections.abc import Mapping, Sequence


def spilled(rows: Mapping[int, Sequence[str]], text: int, label: int | None) -> list[int]:
    """`rows` are those that quote nothing, with their cells' spaces. `text` and `label` are the places of columns."""
    widths = Counter(map(len, rows.values()))
    usual = min(widths, key=lambda width: (-widths[width], width), default=0)
    if label is None or label < text:  # nothing shifts that could be recognised, so it takes both signs
        return [row for row, cells in rows.items() if len(cells) > usual and _reads_on(cells, text)]
    doubtful = {
        row: cells
        for row, cells in rows.items()
        if (len(cells) > usual or _reads_on(cells, text)) and "".join(cells[label + 1 :]).strip()
    }
    known = {cells[label].strip() for row, cells in rows.items() if row not in doubtful and label < len(cells)} - {""}
    one_word_labels = not any(" " in name for name in known)
    return [
        row
        for row, cells in doubtful.items()
        if (name := cells[label].strip()) not in known
        and (
            _reads_on(cells, text)
            or any(cell.strip() in known for cell in cells[label + 1 :])
            or (" " in name and one_word_labels)
        )
    ]


def _reads_on(cells: Sequence[str], text: int) -> bool:
    """Whether a space follows the separator after the text, as in a sentence, and not every other separator."""
    following = cells[text + 1] if text + 1 < len(cells) else ""
    return following[:1] == " " and bool(following.strip()) and any(cell[:1].strip() for cell in cells[1:])
