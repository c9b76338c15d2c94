"""Words with BIO tags: the three files seq.in, seq.out and label, or one file of CoNLL columns."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Any

from newleaf.data.archive import File
from newleaf.data.decoding import split_lines
from newleaf.data.formats.intake import Intake, PlacedError, Row, blaming
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

TRIO = "seq.in", "seq.out", "label"
_TAG = re.compile(r"O|([BIESLU])[-_](.+)")
_INTENT = re.compile(r"#\s*(?:intent|label)\s*[=:]\s*(.*)", re.IGNORECASE)


def read_trio(files: Mapping[str, File], intake: Intake) -> Iterator[Row]:
    first, columns = files[TRIO[0]], []
    for name in TRIO:
        with blaming(files.get(name, first).name):
            if name not in files:
                raise NewleafError(f"there is no file {name} beside it")
            # The files are paired by their filled lines, since an editor may add an empty one to any of them.
            lines = enumerate(split_lines(intake.text(files[name])), 1)
            columns.append([(row, line) for row, line in lines if line.strip()])
    if len({len(column) for column in columns}) > 1:
        counts = ", ".join(f"{name} has {len(column):,}" for name, column in zip(TRIO, columns, strict=True))
        raise PlacedError(first.name, None, f"the files must have a line each for every example, but {counts}")
    folder = "".join(first.parts[-2:-1])  # none, if the files are at the top
    for (row, words), (_, tags), (_, label) in zip(*columns, strict=True):
        yield from _row(first.name, row, words.split(), tags.split(), label, intake, split=folder)


def read_conll(file: File, intake: Intake) -> Iterator[Row]:
    """Read CoNLL columns. The word is the first, or the second after a running number, and the tag is the last."""
    for filled, group in groupby(enumerate(split_lines(intake.text(file)), 1), lambda item: bool(item[1].strip())):
        rows, lines = zip(*group, strict=True)
        cells = [_columns(line) for line in lines if not _is_comment(line)]
        if filled and cells and cells[0][0] != "-DOCSTART-":
            numbered = all(len(columns) > 2 and columns[0] == str(place) for place, columns in enumerate(cells, 1))
            labels = [match[1] for line in lines if (match := _INTENT.match(line))]
            if not labels and intake.labelled:
                intake.fault(
                    file.name, rows[0], "there is no label. Put a line like '# intent = greet' above the words"
                )
                continue
            words, tags = [columns[numbered] for columns in cells], [columns[-1] for columns in cells]
            yield from _row(file.name, rows[0], words, tags, "".join(labels[:1]), intake)


def _is_comment(line: str) -> bool:
    """Whether a line is a comment. A hashtag with a tag beside it is a word."""
    return line.startswith("#") and (line.startswith("# ") or not _TAG.fullmatch(line.split()[-1])) and line != "# O"


def _columns(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().split("\t" if "\t" in line.strip() else None)]


def _row(
    file: str, row: int, words: Sequence[str], tags: Sequence[str], label: str, intake: Intake, **more: str
) -> Iterator[Row]:
    if len(words) != len(tags):
        return intake.fault(file, row, f"there are {len(words)} words and {len(tags)} tags")
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    try:
        slots = tagged_slots((at, at + len(word), tag) for at, word, tag in zip(starts, words, tags, strict=False))
    except NewleafError as error:
        return intake.fault(file, row, error)
    yield Row(file, row, {"text": " ".join(words), "label": label.strip(), "slots": slots, **more})


def tagged_slots(words: Iterable[tuple[int, int, str]]) -> list[dict[str, Any]]:
    """The slots' records, from each word's start, end and BIO tag."""
    slots: list[dict[str, Any]] = []
    open_name = None
    for start, end, tag in words:
        if not (match := _TAG.fullmatch(tag)):
            raise NewleafError(f"{excerpt(tag)} is not a tag like O, B-city or I-city")
        part, name = match.groups()
        if name and name == open_name and part in "IEL":
            slots[-1]["end"] = end
        elif name:
            slots.append({"name": name, "start": start, "end": end})
        open_name = name if part in ("B", "I") else None
    return slots
