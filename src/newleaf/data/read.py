"""The one way in for examples and inputs, from files or from Python."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, cast

from newleaf.data.archive import File, is_readme
from newleaf.data.decoding import split_lines
from newleaf.data.example import Example
from newleaf.data.fields import Ticket
from newleaf.data.formats.columns import find_image, label_columns, text_columns_among
from newleaf.data.formats.dicts import in_native_form, input_of, row_as_dict, ticket_of
from newleaf.data.formats.intake import (
    ALL,
    ONE,
    SPLITS,
    Fault,
    Intake,
    PlacedError,
    ReadOptions,
    Row,
    TextColumn,
    blaming,
    default_split,
)
from newleaf.data.formats.labels import has_one_label
from newleaf.data.formats.tickets import note_fields, readable
from newleaf.data.formats.unclassed import with_classes
from newleaf.data.image import file_name, identify, read_file
from newleaf.data.inputs import Given, Input, input_in, is_column, is_frame, is_one, is_record
from newleaf.data.notebook import displayed
from newleaf.data.terms import ALONGSIDE, TYPES, Term
from newleaf.data.text import agreeing, excerpt, listing
from newleaf.errors import NewleafError
from newleaf.memory import seldom_collecting


@displayed("fields", "examples: input label slots.name", "terms: kind text slot value", "notes")
@dataclass(frozen=True)
class Reading:
    """What `read_examples` found. It goes wherever data does.

    Attributes:
        examples: A list of `Example`.
        terms: A list of `Term`.
        notes: Sentences on what was passed over or assumed.
        fields: The names of the columns that were joined into each text, if there were several.
        locale: That of a bot that has typed slots.
        timezone: That bot's zone.

    Examples:
        >>> import newleaf
        >>> newleaf.read_examples({"subject": ["Crash"], "body": ["It stops"], "label": ["bug"]}).fields
        ('subject', 'body')
    """

    examples: list[Example]
    terms: list[Term] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fields: tuple[str, ...] = ()
    locale: str = ""
    timezone: str = ""


FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Unread:
    """Files with their options. Of several processes that tune, only the first has the files and reads them."""

    paths: Sequence[FilePath]
    options: ReadOptions


class Frame(Protocol):
    """A data frame of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...


Data = FilePath | Unread | Reading | Iterable[Example | Term | Mapping[str, Any]] | Frame | Mapping[str, Any]
# The options that `_check_options` does not expect among those that a reader has used.
_NEED_NOT_APPLY = "text_column", "split", "encoding", "several_labels", "fields", "insist"
_LIST = "the list"
Earlier = Callable[[], Iterable[Example]] | None


def read_examples(
    *sources: Data,
    text_column: TextColumn = None,
    label_column: str | int | None = None,
    sheet: str | None = None,
    language: str | None = None,
    split: str | None = None,
    encoding: str | None = None,
    out_of_scope_label: str | None = None,
    several_labels: str | None = None,
) -> Reading:
    """Read examples, and return a `Reading`. Options that are None are worked out from the data.

    Args:
        *sources: Files, folders, data frames, Hugging Face data sets, dicts of columns, or lists of examples or dicts.
        text_column: A column's name or its number from 1, or a list of those to join, the title first.
        label_column: A column's name or number.
        sheet: The sheet of an Excel file.
        language: The language of a bot that has several, or "all".
        split: Such as "test", or "all". By default it is train.
        encoding: That of text files.
        out_of_scope_label: A label that means that an input fits no class.
        several_labels: A row with several is refused, unless this is "join" (for the class a+b), "first" or "skip".

    Raises:
        NewleafError: It names the faulty file and row, or the option that found nothing.

    Examples:
        >>> import newleaf
        >>> table = {"said": ["hello", "asdf"], "team": ["greet", "other"]}
        >>> reading = newleaf.read_examples(table, text_column="said", label_column="team", out_of_scope_label="other")
        >>> [(example.text, example.label) for example in reading.examples]
        [('hello', 'greet'), ('asdf', None)]
    """
    options = ReadOptions(
        text_column=text_column,
        label_column=label_column,
        sheet=sheet,
        language=language,
        split=split,
        encoding=encoding,
        out_of_scope_label=out_of_scope_label,
        several_labels=several_labels,
    )
    return read_for("train", sources, options)


def read_for(
    usual_split: str,
    sources: Iterable[Data],
    options: ReadOptions | None = None,
    faults: list[Fault] | None = None,
    earlier: Earlier = None,
    *,
    fields: tuple[str, ...] = (),
) -> Reading:
    """Read examples as `read_examples` does. Of a file with splits, take `usual_split` unless the options name one.

    `faults` collects the faulty rows, which are otherwise raised. `earlier` gives the examples to which these are
    added, and is called only if their slots or labels are needed. `fields` are the columns that the model learnt from.
    """
    options = replace(options or ReadOptions(), fields=fields)
    intake, examples, given_terms = Intake(options, True, faults), list[Example](), list[Term]()
    for source in _without_readmes(list(sources), intake):
        if isinstance(source, str | os.PathLike):
            examples += _examples_in(Path(source), usual_split, intake)
            if Path(source).is_file() and (beside := terms_file(Path(source))).is_file():
                examples += _examples_in(beside, usual_split, intake)
            continue
        if is_frame(source):
            examples += _examples_in(source, usual_split, intake)
            continue
        if isinstance(source, Unread):
            source = read_for(usual_split, source.paths, source.options, earlier=earlier, fields=fields)
        if isinstance(source, Reading):
            intake.notes += source.notes
            intake.fields = intake.fields or source.fields
            intake.locale, intake.timezone = source.locale or intake.locale, source.timezone or intake.timezone
            source = [*source.examples, *source.terms]
        examples += _examples_among(list(cast(Iterable[object], source)), given_terms, usual_split, intake)
    if options.out_of_scope_label is not None:
        examples = [_with_null_label(example, intake) for example in examples]
    _check_options(intake)
    if options.several_labels and "several_labels" not in intake.options_used:
        intake.notes.append(
            "--several-labels changed nothing, since no row has several labels. "
            "A label such as a,b is divided only if another label has one of its parts."
        )
    examples = with_classes(examples, earlier, intake)
    types = _settle_types(given_terms, intake)
    terms = {*_settle_declarations(examples, intake, earlier), *(t for t in given_terms if t.kind != "type"), *types}
    return Reading(examples, sorted(terms), intake.notes, intake.fields, intake.locale, intake.timezone)


@seldom_collecting()
def read_inputs(path: FilePath, notes: list[str] | None = None, options: ReadOptions | None = None) -> list[Input]:
    """The inputs of a file or folder, in order, whether or not it has labels. `notes` gets what was passed over."""
    intake = _for_inputs(notes, options)
    return _inputs(_all_rows(Path(path), intake), str(path), intake)


def inputs_of(given: Any, notes: list[str] | None = None, options: ReadOptions | None = None) -> Iterable[Given]:
    """The inputs in a Python object. Those of a data frame or of one of its columns are its rows."""
    intake = _for_inputs(notes, options)
    if is_one(given := row_as_dict(given, intake.options)) or is_record(given):
        return [input_of(given, intake.options)]
    if isinstance(given, list) or not (is_frame(given) or is_column(given)):
        return (input_of(item, intake.options) for item in given)
    from newleaf.data.formats import frames

    if is_frame(given):
        return _inputs(frames.read(given, intake), frames.NAME, intake)
    return [row.record["text"] for row in readable(frames.inputs_in(given, intake), intake)]


def read_document(path: Path, notes: list[str], options: ReadOptions) -> list[Input]:
    """A text file as one input."""
    from newleaf.data.formats.media import document

    intake, file = _for_inputs(notes, options), File(file_name(path), (path.name,), partial(read_file, path))
    return _inputs([Row(file.name, None, {"text": document(file, intake)})], file.name, intake)


def read_piped_inputs(content: bytes, notes: list[str], options: ReadOptions) -> list[Input]:
    intake, piped = _for_inputs(notes, options), File("standard input", ("",), lambda _: content)
    with blaming(piped.name):
        lines = enumerate(split_lines(intake.text(piped)), 1)
    return _inputs((Row(piped.name, row, {"text": line}) for row, line in lines), piped.name, intake)


def terms_file(path: Path) -> Path:
    """The file beside a file of examples that holds the terms for which its format has no place."""
    return path.with_name(f"{path.name}.terms.yml")


def _for_inputs(notes: list[str] | None, options: ReadOptions | None) -> Intake:
    return Intake(options or ReadOptions(), False, notes=[] if notes is None else notes)


def _inputs(rows: Iterable[Row], source: str, intake: Intake) -> list[Input]:
    inputs = []
    for file, row, record in readable(_in_split(rows, source, ALL, intake) if intake.options.split else rows, intake):
        try:
            inputs.append(input_in(record))
        except NewleafError as error:
            intake.fault(file, row, error)
    _note_passed_over(source, intake)
    _check_options(intake)
    return inputs


def _without_readmes(sources: list[Data], intake: Intake) -> list[Data]:
    """Leave out READMEs and licences, which a pattern such as data/* also names, unless nothing else is named."""
    paths = [source for source in sources if isinstance(source, str | os.PathLike)]
    readmes = [str(path) for path in paths if is_readme(Path(path).name) and Path(path).is_file()]
    if len(readmes) in (0, len(sources)):
        return sources
    intake.note_readmes(readmes)
    return [source for source in sources if not (isinstance(source, str | os.PathLike) and str(source) in readmes)]


def _examples_among(items: list[object], terms: list[Term], usual_split: str, intake: Intake) -> list[Example]:
    """The examples in a list from Python. The terms in it are added to `terms`."""
    from newleaf.data.formats.label_cells import with_one_label
    from newleaf.data.formats.labelling.loaded import rows_in_list

    if (exported := rows_in_list(_LIST, items, intake)) is not None:
        return _examples_in(exported, usual_split, intake)
    examples, tickets = list[Example | None](), set[Ticket]()
    rows, positions = list[Row](), dict[str, int]()
    for number, item in enumerate(items, 1):
        if isinstance(item, Term):
            terms.append(item)
        elif isinstance(item, Example):
            examples.append(item if item.source else replace(item, source=f"example {number}"))
        elif record := _from_python(item, source := f"example {number}", intake, tickets):
            positions[source] = len(examples)
            examples.append(None)  # until all the labels are known
            rows.append(Row(source, None, record))
    for source, _, record in with_one_label(_in_split(rows, _LIST, usual_split, intake), intake):
        with blaming(source):
            examples[positions[source]] = Example.from_record(record, source)
    _note_passed_over("the dicts", intake)
    note_fields("the dicts", sorted(tickets, key=lambda ticket: ticket.names), intake)
    return [example for example in examples if example is not None]


@seldom_collecting()
def _examples_in(source: Any, usual_split: str, intake: Intake) -> list[Example]:
    """The examples in a path, a data frame, or a list of rows."""

    def gathered() -> int:
        declared = intake.terms, intake.slot_types, intake.declared_slots, intake.declared_classes
        return sum(map(len, (*declared, intake.faults or ())))

    from newleaf.data.formats import frames
    from newleaf.data.formats.label_cells import with_one_label

    before, examples = gathered(), []
    if isinstance(source, Path):
        name, rows = str(source), _all_rows(source, intake)
    else:
        name, rows = (
            (_LIST, source) if isinstance(source, list) else (frames.NAME, frames.read(source, intake, usual_split))
        )
    rows = with_one_label(readable(_in_split(rows, name, usual_split, intake), intake), intake)
    _note_lone_class(rows, name, intake)
    if not _note_passed_over(name, intake) and not rows and gathered() == before:
        raise NewleafError(f"{name} holds no examples.")
    identify([record["image"] for _, _, record in rows if "image" in record])
    rows.reverse()
    while rows:
        file, row, record = rows.pop()  # so that its example can have its memory
        try:
            examples.append(Example.from_record(record, file, row))
        except NewleafError as error:
            intake.fault(file, row, error)
    return examples


def _note_lone_class(rows: list[Row], source: str, intake: Intake) -> None:
    """Add a note if leaving out the rejected rows left one class, as yes-or-no answers about a single label do."""
    if intake.passed_over["rows whose answer is reject"]:
        labels = {str(record.get("label")) for _, _, record in rows}
        if len(labels) == 1:
            intake.notes.append(
                f"{source}: without the rejected rows, only the class {excerpt(labels.pop())} is left. If every row "
                "asks about it, learn the answers as classes with --label-column answer (label_column= in Python)."
            )


def _with_null_label(example: Example, intake: Intake) -> Example:
    if example.label != intake.options.out_of_scope_label:
        return example
    intake.options_used.add("out_of_scope_label")
    return replace(example, label=None)


def _note_passed_over(source: str, intake: Intake) -> bool:
    """Turn the counts of passed-over things and joined labels into notes. Returns whether any were passed over."""
    passed = ", ".join(f"{what} ({count:,})" for what, count in (+intake.passed_over).items())
    intake.passed_over.clear()
    intake.notes += [f"{source}: passed over {passed}."] if passed else []
    if intake.joined_labels:
        rows = agreeing(intake.joined_labels, "row has", "rows have")
        intake.notes.append(f"{source}: {rows} several labels, which become one, like a+b.")
        intake.joined_labels = 0
    return bool(passed)


def _all_rows(path: Path, intake: Intake) -> list[Row]:
    from newleaf.data.formats.recognise import rows_at  # predicting from Python needs no reader

    return rows_at(path, intake)


def _in_split(source_rows: Iterable[Row], path: str, usual_split: str, intake: Intake) -> list[Row]:
    """The rows of the wanted split, so that test rows in one file with training rows are not learnt by mistake."""
    rows = list(source_rows)
    if not [record for _, _, record in rows if record.get("split")]:
        return rows
    splits = [_split_name(row.record.get("split") or "train") for row in rows]
    sizes, asked = Counter(splits), intake.options.split and _split_name(intake.options.split)
    held = listing([f"{name} ({size:,})" for name, size in sorted(sizes.items())])
    if not asked and (len(sizes) == 1 or sizes.keys().isdisjoint(SPLITS)):
        intake.notes += [f"{path}: read every row, of the splits {held}."] * (usual_split not in (ALL, ONE, *sizes))
        return rows
    wanted = asked or default_split(usual_split, sizes)
    if wanted not in (ALL, *sizes):
        raise PlacedError(path, None, f"it has the splits {held}. Choose one of them, or all, with --split")
    intake.notes.append(f"{path} has the splits {held}. Read {wanted}; --split chooses another.")
    return [row for row, mark in zip(rows, splits, strict=True) if wanted in (ALL, mark)]


def _split_name(given: object) -> str:
    return SPLITS.get(name := str(given).strip().lower(), name)


def _check_options(intake: Intake) -> None:
    """Refuse an option that found nothing, or a mistyped one would let a column with a usual name be read instead."""
    for column in intake.options.text_columns if intake.options.insist else ():
        if column not in intake.text_columns_found:
            raise NewleafError(f"--text-column was given, but the data has no column {column!r}.")
    for name, value in asdict(intake.options).items():
        if value not in (None, "") and intake.options.insist and name not in {*intake.options_used, *_NEED_NOT_APPLY}:
            what = "choice of language" if name == "language" else f"{name.rpartition('_')[2]} {value!r}"
            raise NewleafError(f"--{name.replace('_', '-')} was given, but the data has no {what}.")


def _settle_types(given: Sequence[Term], intake: Intake) -> list[Term]:
    """A type term for each typed slot. One that is `given` in Python replaces what the files declare."""
    types = {}
    for slot, declared in sorted(intake.slot_types.items()):
        if len(declared) == 1 or declared <= {"date", "time", "datetime"}:
            types[slot] = min(declared) if len(declared) == 1 else "datetime"
        else:
            listed = listing(sorted(declared))
            intake.notes.append(f"The slot {slot} is built on several kinds of entity ({listed}), so it has no type.")
    if types := {slot: type for slot, type in types.items() if type in TYPES}:
        named = listing([f"{slot} ({type})" for slot, type in types.items()], 30)
        intake.notes.append(f"These slots have a type, and come back resolved: {named}.")
    terms = {slot: Term("type", type, slot, ALONGSIDE * (slot in intake.alongside)) for slot, type in types.items()}
    terms |= {term.slot: term for term in given if term.kind == "type"}
    intake.declared_slots -= terms.keys()  # the type finds them
    return list(terms.values())


def _settle_declarations(examples: list[Example], intake: Intake, earlier: Earlier) -> list[Term]:
    """The terms that are of use. What a bot declares and no example shows goes into the notes."""
    if not (intake.terms or intake.declared_slots or intake.declared_classes):
        return []
    labels, marked = {e.label for e in examples}, {slot.name for e in examples for slot in e.slots or ()}
    # In Rasa, a regex or lookup finds only an entity that examples mark. Any other is a hint to the classifier.
    unmarked = {term.slot for term in intake.terms} - marked - intake.term_slots
    hints = {name for name in unmarked if name in labels} - intake.declared_slots
    features = unmarked & intake.rasa_features - hints if intake.rasa_examples else set()
    if features and earlier:
        features -= {slot.name for example in earlier() for slot in example.slots or ()}
    terms = [term for term in intake.terms if term.slot not in hints and term.slot not in features]
    by_terms = {term.slot for term in terms if term.slot} - marked
    taught = {name for label in labels if label for name in (label, label.partition("/")[0])}
    for names, message in [
        (hints, "Passed over the regexes and lookups that are named after an intent, and no slot: {}."),
        (
            features,
            "As in Rasa, the regexes and lookups of an entity that no example marks find no slot: {}. "
            "To have them find one, list its name under slots_from_terms: in the YAML.",
        ),
        (
            intake.declared_slots - marked - by_terms,
            "Declared, but marked in no example here. Without one, the model will never produce them: {}.",
        ),
        (by_terms, "Marked in no example here. Without one, only their lists and regexes can find them: {}."),
        (intake.declared_classes - taught, "These intents have no examples, so they will not be classes: {}."),
    ]:
        intake.notes += [message.format(listing(sorted(names), 30))] if names else []
    return terms


def _from_python(item: object, source: str, intake: Intake, tickets: set[Ticket]) -> dict[str, Any] | None:
    """A dict in the native form, or None if it is left out. `tickets` gets the keys that held a dict's text."""
    with blaming(source):
        if not isinstance(item, Mapping):
            advice = 'For texts and labels that are apart, pass {"text": texts, "label": labels}'
            raise NewleafError(f"expected an Example or a dict, not {type(item).__name__}. {advice}")
        item = dict(item)
        if named := label_columns([key for key in item if isinstance(key, str)], intake.options):
            intake.options_used.add("label_column")
            item["label"] = item.pop(named[0])
        if not has_one_label(item, intake):
            return None
        if intake.options.text_columns:
            intake.text_columns_found.update(text_columns_among(keys := list(map(str, item)), intake.options))
            if (place := find_image(keys, intake.options)) is not None:
                return item | {"text": "", "image": list(item.values())[place]}
            item.pop("image", None)
        if item.get("image"):
            return item
        tickets.add(ticket := ticket_of(item, intake.options))
        return in_native_form(item, ticket)
