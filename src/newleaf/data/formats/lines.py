"""Plain text: one input a line, with fastText's `__label__` words or with none."""

import re
from collections.abc import Iterator

from newleaf.data.archive import File
from newleaf.data.decoding import split_lines
from newleaf.data.formats.intake import Intake, Row
from newleaf.errors import NewleafError

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def read(file: File, intake: Intake) -> Iterator[Row]:
    lines = list(split_lines(intake.text(file)))
    filled = sum(bool(line.strip()) for line in lines)
    if 2 * sum("__label__" in line for line in lines) <= filled:
        if intake.labelled:
            raise NewleafError(
                "it holds no labels, such as fastText's __label__greet. If it is a table, end its name in .csv"
            )
        yield from (Row(file.name, row, {"text": line}) for row, line in enumerate(lines, 1))
        return
    several = 0
    for row, line in enumerate(lines, 1):
        labels = sorted(set(_LABEL.findall(line)))
        several += len(labels) > 1
        if labels or not intake.labelled:
            yield Row(file.name, row, {"text": _LABEL.sub("", line).strip(), "label": "+".join(labels), "slots": None})
        elif line.strip():
            intake.fault(file.name, row, "this line has no __label__")
    if several and intake.labelled:
        intake.notes.append(f"{file.name}: {several:,} lines have several labels, which become one, like a+b.")
