"""Which column of a table, or key of a record, holds which field."""

import re
from collections.abc import Mapping, Sequence

from newleaf.data.formats.intake import Intake
from newleaf.data.text import normalised
from newleaf.errors import NewleafError

_MASSIVE_TEXT = "annot_utt"
# The first group with a match decides. Two matches in it are ambiguous.
_NAMES = {
    "text": [
        _MASSIVE_TEXT,
        "text",
        "sentence utterance utt query message input question phrase",
        "body content description comment review example utterances",
    ],
    "image": ["image", "image_path photo picture"],
    "label": ["label_text label_name", "label", "intent intent_name category class", "labels target topic tag"],
    "slots": ["slots", "entities spans"],
    "group": ["group"],
    "reviewed": ["reviewed"],
    "traffic": ["traffic"],
    "out_of_scope": ["out_of_scope"],
    "split": ["split", "partition", "dataset"],
}
# Fields that few rows need. The first match serves, and until it does, the column counts as unused.
_SPARE = {
    "other_text": ["title", "subject", "summary", "headline"],  # stands in for a ticket's empty body
    "answer": ["answer"],  # Prodigy's verdict on the label
}
_REJECTIONS = "reject", "ignore"
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
WANTED = "columns such as text and label. Name yours with --text-column and --label-column"


def is_header(cells: Sequence[str], intake: Intake) -> bool:
    def has(field: str) -> bool:
        return bool(_named(field, names, intake) or _usual(field, names))

    names = list(map(_plain, cells))
    return (has("text") or has("image")) and (has("label") or not intake.labelled)


def has_title(cells: Sequence[str]) -> bool:
    return any(_plain(cell) in _SPARE["other_text"] for cell in cells)


def is_massive(name: str) -> bool:
    return _plain(name) == _MASSIVE_TEXT


def is_numbered(intake: Intake) -> bool:
    """Whether the options give the columns' places, so that a table needs no header."""
    return all(_option(field, intake).isdecimal() for field in ("text", *["label"] * intake.labelled))


def find_columns(header: Sequence[str], intake: Intake) -> dict[str, int]:
    names, columns = list(map(_plain, header)), {}
    for field in ("text", "label"):
        number = _option(field, intake)
        by_place = [int(number) - 1] if number.isdecimal() and 0 < int(number) <= len(names) else []
        if matches := _named(field, names, intake) or by_place:
            intake.options_used.add(f"{field}_column")
            columns[field] = _only(matches, field, header)
    if len(set(columns.values())) < len(columns):
        raise NewleafError("--text-column and --label-column name the same column")
    for field in _NAMES:
        matches = [place for place in _usual(field, names) if place not in columns.values()]
        if matches and field not in columns and not _gives_way(field, names, matches, columns, intake):
            columns[field] = _only(matches, field, header) if intake.labelled or field != "label" else matches[0]
    for field, usual in _SPARE.items():
        matches = [names.index(name) for name in usual if name in names]
        if field == "other_text" and "text" in columns and names[columns["text"]] in usual:
            matches = _usual("text", names) + matches
        free = [place for place in matches if place not in columns.values()]
        if free and (field == "answer" or "image" not in columns):
            columns[field] = free[0]
    return columns


def unused(header: Sequence[str], columns: dict[str, int]) -> list[str]:
    used = {place for field, place in columns.items() if field not in _SPARE}
    return [name.strip() for place, name in enumerate(header) if place not in used and name.strip()]


def namesakes(rows: Sequence[Mapping[str, object]]) -> set[str]:
    """The fields whose column has their name, and by its values means something else."""
    answers, traffic = (
        [value for row in rows if row.get(field) is not None and (value := str(row[field]).strip().lower())]
        for field in ("answer", "traffic")
    )
    found = set() if set(answers) <= {"accept", *_REJECTIONS} else {"answer"}
    is_slip = len(traffic) == 1 < len(rows)  # one odd mark, which is refused with its row
    return found | ({"traffic"} if 2 * sum(map(TRUTH.__contains__, traffic)) < len(traffic) and not is_slip else set())


def names_a_field(key: str, intake: Intake) -> bool:
    usual = (name for groups in (*_NAMES.values(), *_SPARE.values()) for group in groups for name in group.split())
    return _plain(key) in {*usual, _option("text", intake), _option("label", intake)} - {""}


def is_rejected(fields: Mapping[str, object], intake: Intake) -> bool:
    """Whether an annotator turned this row's label down. If so, it is counted."""
    if rejected := intake.labelled and fields.get("answer") in _REJECTIONS:
        intake.passed_over[f"rows whose answer is {fields['answer']}"] += 1
    return rejected


def _gives_way(field: str, names: list[str], matches: list[int], columns: dict[str, int], intake: Intake) -> bool:
    """A description beside an image is its caption, and a photo beside a text its illustration."""
    if field == "text":
        return names[matches[0]] in _NAMES["text"][-1].split() and bool(_usual("image", names))
    return field == "image" and "text" in columns and (names[matches[0]] != "image" or bool(_option("text", intake)))


def _only(matches: list[int], field: str, header: Sequence[str]) -> int:
    if len(matches) > 1:
        rivals = " and ".join(repr(header[place]) for place in matches)
        advice = f"Choose with --{field}-column" if field in ("text", "label") else f"Name just one of them {field!r}"
        raise NewleafError(f"the columns {rivals} could each be the {field}. {advice}")
    return matches[0]


def _option(field: str, intake: Intake) -> str:
    column = getattr(intake.options, f"{field}_column", None)
    return "" if column is None else _plain(str(column))


def _named(field: str, names: list[str], intake: Intake) -> list[int]:
    wanted = _option(field, intake)
    return [place for place, name in enumerate(names) if wanted and name == wanted]


def _usual(field: str, names: list[str]) -> list[int]:
    groups = ([place for place, name in enumerate(names) if name in group.split()] for group in _NAMES[field])
    return next(filter(None, groups), [])


def _plain(name: str) -> str:
    return re.sub("[ -]", "_", normalised(name[:200]))
