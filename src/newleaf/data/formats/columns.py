"""Which column of a table, or key of a record, holds which field."""

import re
from collections.abc import Mapping, Sequence

from newleaf.data.fields import Ticket
from newleaf.data.formats.intake import Intake, ReadOptions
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
        "beschreibung inhalt nachricht body_text body_html html_body",
    ],
    "image": ["image", "image_path img photo picture"],
    "label": ["label_text label_name", "label", "intent intent_name category class", "labels target topic tag"],
    "slots": ["slots", "entities spans"],
    "group": ["group"],
    "reviewed": ["reviewed"],
    "traffic": ["traffic"],
    "out_of_scope": ["out_of_scope"],
    "split": ["split", "partition", "dataset"],
}
_CAPTIONS = " ".join(_NAMES["text"][-2:]).split()  # beside an image, these are not the input
_TITLES = "title", "subject", "titel", "betreff", "headline", "summary"  # the first that a table has is its title
_ANSWER = "answer"  # Prodigy's verdict on the label. Until it turns a row down, the column counts as unused.
_REJECTIONS = "reject", "ignore"
MARKS = _ANSWER, "traffic"  # fields with such common names that a column of that name may mean something else
# A spreadsheet saves true and false in the language of its menus.
_TRUE = "true yes 1 wahr vrai verdadero verdadeiro vero waar sant sann sand tosi prawda pravda igaz истина"
_FALSE = "false no 0 falsch faux falso onwaar falskt usann falsk epätosi fałsz nepravda hamis ложь"
TRUTH = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def wanted_columns(intake: Intake) -> str:
    """The columns that would have been read and how to name others, as the end of an error message."""
    if fields := intake.options.fields:
        return f"the model's columns {' and '.join(map(repr, fields))}, or text. Name yours with --text-column"
    return "columns such as text and label. Name yours with --text-column and --label-column"


def is_header(cells: Sequence[str], intake: Intake) -> bool:
    """Whether the cells name an input's column and, if labels are wanted, a label's."""
    names = list(map(plain_name, cells))
    has_label = _named(_label_option(intake.options), names) or _usual("label", names)
    return bool(has_label or not intake.labelled) and has_input(cells, intake.options)


def has_input(cells: Sequence[str], options: ReadOptions) -> bool:
    names = list(map(plain_name, cells))
    # Of a model's fields, the last is taken for the body. A title alone may be that of the whole file.
    is_named = any(_named(name, names) for name in (*options.text_columns, *options.fields[-1:]))
    return bool(is_named or _usual("text", names) or _usual("image", names))


def is_label_name(name: str) -> bool:
    return bool(_usual("label", [plain_name(name)]))


def label_columns(header: Sequence[str], options: ReadOptions) -> list[str]:
    """The names in the header that match the `label_column` option."""
    return [header[place] for place in _named(_label_option(options), list(map(plain_name, header)))]


def has_title(cells: Sequence[str], fields: Sequence[str] = ()) -> bool:
    """Whether any cell has a title's usual name, or is among a model's `fields`."""
    return not {*_TITLES, *map(plain_name, fields)}.isdisjoint(map(plain_name, cells))


def is_massive(name: str) -> bool:
    """Whether this is the column in which the MASSIVE data set has its texts with their slots marked."""
    return plain_name(name) == _MASSIVE_TEXT


def is_numbered(intake: Intake) -> bool:
    """Whether the options give the columns' places, so that a table needs no header."""
    chosen = [*(intake.options.text_columns or [""]), *[_label_option(intake.options)] * intake.labelled]
    return all(plain_name(column).isdecimal() for column in chosen)


def find_columns(header: Sequence[str], intake: Intake) -> dict[str, int]:
    """The place of each field's column, by the options or else by its usual names."""
    names, options = list(map(plain_name, header)), intake.options
    columns = dict(find_ticket(header, options).columns)
    intake.text_columns_found.update(text_columns_among(header, options))
    if matches := _chosen(_label_option(options), names):
        intake.options_used.add("label_column")
        if (place := _only(matches, "label", header)) in columns.values():
            raise NewleafError("--text-column and --label-column name the same column")
        columns["label"] = place
    if (image := find_image(header, options)) is not None:
        columns["image"] = image
    for field in [field for field in _NAMES if field not in ("text", "image", *columns)]:
        if matches := [place for place in _usual(field, names) if place not in columns.values()]:
            columns[field] = _only(matches, field, header) if intake.labelled or field != "label" else matches[0]
    if _ANSWER in names and names.index(_ANSWER) not in columns.values():
        columns[_ANSWER] = names.index(_ANSWER)
    return columns


def find_ticket(header: Sequence[str], options: ReadOptions, *, body_needed: bool = True) -> Ticket:
    """The columns of the text: those that the options name, or else the model's, or else a usual title and body."""
    names = list(map(plain_name, header))
    if _chosen_image(names, options) is not None:
        return Ticket()
    free = _without_label(names, options)
    for expected, among in [(options.text_columns, names), (options.fields, free)]:
        places = [_only(matches, "text", header) if (matches := _chosen(name, among)) else None for name in expected]
        if present := [place for place in places if place is not None]:
            if len(set(present)) < len(present):
                raise NewleafError("--text-column names the same column twice")
            return _ticket(header, expected, _with_stand_ins(expected, places, free))
    bodies, title = _usual("text", free), _title(free)
    if not bodies:
        return Ticket() if body_needed or title is None else _ticket(header, ["title", "body"], [title, None])
    if names[bodies[0]] in _CAPTIONS and _usual("image", names):
        return Ticket()
    body = _only(bodies, "text", header)
    # A tracker's summary is a title. Beside "text", it is more often written from that text, and new inputs have none.
    is_alone = title is None or (names[title], names[body]) == ("summary", "text")
    return _ticket(header, ["text"], [body]) if is_alone else _ticket(header, ["title", "body"], [title, body])


def find_image(header: Sequence[str], options: ReadOptions) -> int | None:
    """The place of the column whose images are the inputs, or None.

    A photo beside a text is only its illustration, as is any image once the text's columns are chosen.
    """
    names = _without_label(list(map(plain_name, header)), options)
    if (chosen := _chosen_image(names, options)) is not None:
        return chosen
    if not (matches := _usual("image", names)):
        return None
    is_chosen = options.text_columns or options.fields
    if find_ticket(header, options).names and (names[matches[0]] != "image" or is_chosen):
        return None
    return _only(matches, "image", header)


def text_columns_among(header: Sequence[str], options: ReadOptions) -> list[str]:
    """The text columns that the options name and the header has."""
    return [column for column in options.text_columns if _chosen(column, list(map(plain_name, header)))]


def unused(header: Sequence[str], columns: dict[str, int]) -> list[str]:
    used = {place for field, place in columns.items() if field != _ANSWER}
    return [name.strip() for place, name in enumerate(header) if place not in used and name.strip()]


def unrelated_fields(rows: Sequence[Mapping[str, object]]) -> set[str]:
    """Which of MARKS mean something else in these rows, to judge by their values, though a column has their name."""
    answers, traffic = (
        [value for row in rows if row.get(field) is not None and (value := str(row[field]).strip().lower())]
        for field in MARKS
    )
    unrelated = set() if set(answers) <= {"accept", *_REJECTIONS} else {"answer"}
    is_slip = len(traffic) == 1 < len(rows)  # one odd mark, which is refused with its row
    if 2 * sum(map(TRUTH.__contains__, traffic)) < len(traffic) and not is_slip:
        unrelated.add("traffic")
    return unrelated


def names_a_field(key: str, intake: Intake) -> bool:
    usual = (name for groups in _NAMES.values() for group in groups for name in group.split())
    chosen = *intake.options.text_columns, *intake.options.fields, _label_option(intake.options)
    return plain_name(key) in {*usual, *_TITLES, _ANSWER, *map(plain_name, chosen)} - {""}


def is_rejected(fields: Mapping[str, object], intake: Intake) -> bool:
    """Whether an annotator turned this row's label down. If so, it is counted."""
    if rejected := intake.labelled and fields.get("answer") in _REJECTIONS:
        intake.passed_over[f"rows whose answer is {fields['answer']}"] += 1
    return rejected


def _chosen_image(names: list[str], options: ReadOptions) -> int | None:
    """The one column that the options name as the input, if it has an image's usual name."""
    places = _chosen(options.text_columns[0], names) if len(options.text_columns) == 1 else []
    return places[0] if len(places) == 1 and _usual("image", [names[places[0]]]) else None


def _ticket(header: Sequence[str], expected: Sequence[str], places: Sequence[int | None]) -> Ticket:
    """The ticket of the expected columns. Its body is the column with a body's usual name, or else the last."""
    names = [name if place is None else header[place].strip() for name, place in zip(expected, places, strict=True)]
    present = [index for index, place in enumerate(places) if place is not None]
    bodies = _usual("text", [plain_name(names[index]) for index in present])
    return Ticket(tuple(names), tuple(places), present[bodies[0] if bodies else -1])


def _with_stand_ins(expected: Sequence[str], places: list[int | None], names: list[str]) -> list[int | None]:
    """Fill the place of a missing title or body with a column of another usual name, such as subject for title."""
    expected, places = list(map(plain_name, expected)), list(places)
    left = ["" if place in places else name for place, name in enumerate(names)]
    title, body, bodies = _title(expected), (_usual("text", expected) or [-1])[0], _usual("text", left)
    if title is not None and places[title] is None:
        places[title] = _title(left)
    if places[body] is None and bodies:
        places[body] = bodies[0]
    return places


def _title(names: Sequence[str]) -> int | None:
    return next((names.index(name) for name in _TITLES if name in names), None)


def _without_label(names: list[str], options: ReadOptions) -> list[str]:
    """The names with that of the chosen label column blanked, since a subject that is the class is no input."""
    label = _chosen(_label_option(options), names)
    return ["" if place in label else name for place, name in enumerate(names)]


def _only(matches: list[int], field: str, header: Sequence[str]) -> int:
    """The one matching column. Several are refused as ambiguous."""
    if len(matches) > 1:
        rivals = " and ".join(repr(header[place]) for place in matches)
        advice = f"Choose with --{field}-column" if field in ("text", "label") else f"Name just one of them {field!r}"
        raise NewleafError(f"the columns {rivals} could each be the {field}. {advice}")
    return matches[0]


def _label_option(options: ReadOptions) -> str:
    return "" if options.label_column is None else str(options.label_column)


def _chosen(column: str, names: list[str]) -> list[int]:
    """The places that an option means: those of its name, or else the one of its number."""
    number = int(plain_name(column)) if plain_name(column).isdecimal() else 0
    return _named(column, names) or ([number - 1] if 0 < number <= len(names) else [])


def _named(column: str, names: list[str]) -> list[int]:
    return [place for place, name in enumerate(names) if name and name == plain_name(column)]


def _usual(field: str, names: list[str]) -> list[int]:
    """The places of the columns that have one of the field's usual names, from the first group with a match."""
    groups = ([place for place, name in enumerate(names) if name in group.split()] for group in _NAMES[field])
    return next(filter(None, groups), [])


def plain_name(name: str) -> str:
    """A column's name in lower case, with underscores for its spaces and hyphens."""
    return re.sub("[ -]", "_", normalised(name[:200]))
