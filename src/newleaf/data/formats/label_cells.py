"""Several labels in one string: a list that was saved as text, a row of 0s and 1s, or names with a separator."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.labels import is_multi_hot, marked, one_label
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_PLAIN = r"-?[0-9]{1,18}+(?:\.0*+)?+(?![0-9])|[Tt]rue|[Ff]alse"
_ITEM = re.compile(rf"{_QUOTED}|{_PLAIN}")
# NumPy puts no commas between the items, and Python may write its scalars as np.str_('a').
_ITEMS = re.compile(rf"\s*+(?:(?:np\.[a-z]++_?\((?:{_ITEM.pattern})\)|{_ITEM.pattern})\s*+,?\s*+)*+")
_NUMPY_TYPE = re.compile(r"(?<=np\.)(u?int|float)[0-9]+(?=\()")
_SEPARATOR = re.compile("[,;|]")
_TRUTHS = {"true": 1, "false": 0}


def with_one_label(rows: list[Row], intake: Intake) -> list[Row]:
    """Settle the rows of one source whose label stands for a list. Each different label is looked at only once."""
    cells = {cell for _, _, record in rows if type(cell := record.get("label")) is str}
    lists = _lists(cells, intake)
    is_hot = len(lists) == len(cells) and len(set(map(len, lists.values()))) == 1
    if is_hot := is_hot and all(map(is_multi_hot, lists.values())):
        intake.notes.append(
            f"The labels are lists of 0 and 1, such as {excerpt(max(cells))}, so each class is the position of a 1, "
            "counted from 0. For names, give a list of names in each row."
        )
        lists = {cell: marked(marks) for cell, marks in lists.items()}
    lists |= _separated(cells - lists.keys(), intake)
    if not lists:
        return rows
    kept = []
    for row in rows:
        try:
            if type(cell := row.record.get("label")) is str and cell in lists:
                if not is_hot and len(lists[cell]) > 2 and is_multi_hot(lists[cell]):
                    raise NewleafError(
                        f"the label {excerpt(cell)} looks like a 0 or 1 for each class, but not every row has such a "
                        "list of the same length"
                    )
                if (label := one_label(lists[cell], intake)) is None:
                    continue
                row.record["label"] = label
            kept.append(row)
        except NewleafError as error:
            intake.fault(row.file, row.row, error)
    return kept


def _lists(cells: Collection[str], intake: Intake) -> dict[str, list[Any]]:
    """The items of each label that is a list written as text.

    Beside plain names, "[0, 10]" or "[]" may be a name too, unless a list of names shows otherwise.
    """
    lists = {cell: items for cell in cells if (items := _items(cell.strip())) is not None}
    has_names = any(isinstance(item, str) for items in lists.values() for item in items)
    is_numbers = len(lists) == len(cells) and any(lists.values())
    if has_names or is_numbers:
        return lists
    marks = {cell for cell, items in lists.items() if len(items) > 2 and is_multi_hot(items)}
    return {cell: items for cell, items in lists.items() if cell in marks or cell in intake.list_cells}


def _items(cell: str) -> list[Any] | None:
    """The items of a list, tuple or set as Python, NumPy, JSON or Label Studio writes it. None for any other text."""
    if (brackets := cell[:1] + cell[-1:]) not in ("[]", "()", "{}"):
        return None
    if _ITEMS.fullmatch(inside := _NUMPY_TYPE.sub(r"\1", cell[1:-1])):
        try:
            items = list(map(_value, _ITEM.findall(inside)))
        except (SyntaxError, ValueError):
            return None
        return items if brackets == "[]" or (items and all(isinstance(item, str) for item in items)) else None
    from newleaf.data.formats.labelling.label_studio import classes_in

    return classes_in(cell) or None


def _value(item: str) -> str | int:
    if item[0] in "'\"":
        is_json = item[0] == '"' and "\\x" not in item
        return str(json.loads(item) if is_json else ast.literal_eval(item)).strip()
    return _TRUTHS[item.lower()] if item.isalpha() else int(item.partition(".")[0])


def _separated(cells: Collection[str], intake: Intake) -> dict[str, list[Any]]:
    """The parts of each label that is several names with a separator.

    A name may hold a comma, so it is divided only on request, and if another label shares one of its parts.
    """
    parts = {cell: [part for part in map(str.strip, _SEPARATOR.split(cell)) if part] for cell in cells}
    if not intake.options.several_labels:
        if likely := [cell for cell, names in parts.items() if len(names) > 1 and all(part in cells for part in names)]:
            intake.notes.append(
                f"{excerpt(min(likely))} is read as one class, though its parts are classes too. If they are several "
                "labels, use newleaf convert DATA new.jsonl --several-labels HOW (several_labels= in read_examples)."
            )
        return {}
    uses = Counter(part for names in parts.values() for part in set(names))
    hashed = {cell: names for cell in cells if len(names := list(map(str.strip, cell.split("#")))) > 1 and all(names)}
    return hashed | {
        cell: names for cell, names in parts.items() if len(names) > 1 and any(uses[part] > 1 for part in names)
    }
