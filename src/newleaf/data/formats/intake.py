"""What every reader shares: the user's options, and a place for all that is not a row."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Literal, NamedTuple

from newleaf.data.archive import File
from newleaf.data.clock import zone_name
from newleaf.data.decoding import decode, encoding_name, split_lines
from newleaf.data.example import place
from newleaf.data.locales import Locale
from newleaf.data.terms import Term
from newleaf.data.text import excerpt, is_blank, listing
from newleaf.errors import NewleafError, RowError

TextColumn = str | int | Sequence[str | int] | None  # a name or a number, or several to be joined
ALL = "all"
SEVERAL_LABELS = "join", "first", "skip"
ONE = ""  # as a usual split: where there are several, the user must choose
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def default_split(usual_split: str, present: Collection[str]) -> str:
    """The split to read when the options name none: the usual one, with dev standing in for a missing test."""
    return "dev" if usual_split == "test" and "test" not in present else usual_split


class Row(NamedTuple):
    file: str
    row: int | None  # the line, or in one JSON document the example's place among the others
    record: dict[str, Any]


def rows_from(file: str, numbers: Iterable[int], records: Iterable[dict[str, Any]]) -> list[Row]:
    """Many rows at once. Calling Row for each takes twice as long."""
    return list(map(tuple.__new__, repeat(Row), zip(repeat(file), numbers, records)))


class Fault(NamedTuple):
    file: str
    row: int | None
    cause: object


class PlacedError(NewleafError):
    def __init__(self, file: str, row: int | None, cause: object) -> None:
        super().__init__(f"{place(file, row)}: {str(cause).removesuffix('.')}{'' if str(cause).endswith('?') else '.'}")


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Put the file's name, and the row if it is known, in front of any error that is raised inside."""
    try:
        yield
    except PlacedError:
        raise
    except NewleafError as error:
        raise PlacedError(file, error.row if isinstance(error, RowError) else None, error) from None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    text_column: TextColumn = None
    label_column: str | int | None = None
    sheet: str | None = None
    language: str | None = None
    split: str | None = None
    encoding: str | None = None
    out_of_scope_label: str | None = None  # a label that stands for the null one
    several_labels: str | None = None  # one of SEVERAL_LABELS
    fields: tuple[str, ...] = ()  # the columns that a model learnt from, which are read if no others are named
    insist: bool = True  # whether an option that finds nothing in the data is an error

    def __post_init__(self) -> None:
        if self.several_labels not in (None, *SEVERAL_LABELS):
            raise NewleafError(f"--several-labels is one of {', '.join(SEVERAL_LABELS)}, not {self.several_labels!r}.")
        if self.encoding:
            object.__setattr__(self, "encoding", encoding_name(self.encoding))
        object.__setattr__(self, "text_column", self.text_columns)  # a list has no hash

    @property
    def text_columns(self) -> tuple[str, ...]:
        given = [self.text_column] if isinstance(self.text_column, str | int) else self.text_column
        return () if given is None else tuple(str(column) for column in given if column != "")


@dataclass
class Intake:
    """The state of one reading: its options, and all that the readers meet besides rows."""

    options: ReadOptions
    labelled: bool  # False if only the inputs are wanted
    faults: list[Fault] | None = None  # given a list, a faulty row goes there and reading goes on
    notes: list[str] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    declared_slots: set[str] = field(default_factory=set)
    declared_classes: set[str] = field(default_factory=set)
    rasa_features: set[str] = field(default_factory=set)  # the names of regexes and lookups in Rasa's files
    rasa_examples: bool = False  # whether any examples came from Rasa's files
    term_slots: set[str] = field(default_factory=set)  # the slots that terms are to find, though no example marks them
    slot_types: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # every type declared for each
    alongside: set[str] = field(default_factory=set)  # typed slots that the bot had built in, and so need not mark
    locale: str = ""  # the bot's own, for its typed slots
    timezone: str = ""
    passed_over: Counter[str] = field(default_factory=Counter)
    joined_labels: int = 0  # rows whose labels became one
    list_cells: set[str] = field(default_factory=set)  # labels that came as lists of 0 and 1, written as text
    unclassed: set[str] = field(default_factory=set)  # the files that mark spans, and give no classes
    options_used: set[str] = field(default_factory=set)
    text_columns_found: set[str] = field(default_factory=set)  # of those that the options name
    fields: tuple[str, ...] = ()  # the names of the columns that were joined
    _guesses: set[str] = field(default_factory=set)  # the code pages that a note has named

    def text(self, file: File) -> str:
        """Decode a file. A code page can be guessed wrongly, so a note shows what came of the guess."""
        text, guess = decode(file.data(), self.options.encoding)
        if guess and guess not in self._guesses:
            self._guesses.add(guess)
            row, line = next((row, line) for row, line in enumerate(split_lines(text), 1) if not line.isascii())
            first = next(index for index, character in enumerate(line) if not character.isascii())
            self.notes.append(
                f"{file.name} is not UTF-8, and was read as {guess}: row {row} has "
                f"{excerpt(line[max(first - 20, 0) :])}. If that is garbled, name the encoding with --encoding."
            )
        return text

    def note_readmes(self, names: Sequence[str]) -> None:
        self.notes += [f"Passed over, as not examples: {listing(names)}."] if names else []

    def fault(self, file: str, row: int | None, cause: object) -> None:
        """Report a faulty row: collect it if faults are being collected, or else raise."""
        if self.faults is None:
            raise PlacedError(file, row, cause) from None
        self.faults.append(Fault(file, row, cause))

    def add_terms(
        self, kind: Literal["synonym", "lookup", "regex"], texts: Iterable[str], slot: str = "", value: str = ""
    ) -> None:
        for text in texts:
            try:
                self.terms += [] if is_blank(text) else [Term(kind, text, slot, value)]
            except NewleafError as error:  # such as a regex in another tool's dialect
                self.passed_over[f"terms where {error}"] += 1

    def set_locale(self, locale: str, timezone: str = "") -> None:
        """Take a bot's locale and time zone, if it has typed slots."""
        if self.slot_types:
            self.locale, self.timezone = str(Locale.of(locale)), (timezone and zone_name(timezone)) or ""
            for what, given, known in [("locale", locale, self.locale), ("timezone", timezone, self.timezone)]:
                if given and not known:
                    self.notes.append(f"The bot's {what} {excerpt(given)} is not known. Give one with --{what}.")

    def languages(self, file: str, default: str, present: Collection[str]) -> set[str]:
        """The codes of the languages to read, in lower case."""
        self.options_used.add("language")
        wanted, codes = (self.options.language or default).lower(), {code.lower() for code in (default, *present)}
        chosen = {wanted} & codes or {code for code in codes if wanted in (ALL, code.partition("-")[0])}
        if not chosen:
            raise NewleafError(f"there is no language {wanted!r}, only {', '.join(sorted(codes))}")
        if others := ", ".join(sorted(codes - chosen)):
            self.notes.append(f"{file}: read {', '.join(sorted(chosen))}. For {others}, pass --language CODE or all.")
        return chosen
