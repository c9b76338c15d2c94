"""Terms: the synonyms, lookup entries, regexes and slot types that a bot brings beside its examples."""

from dataclasses import dataclass
from typing import Literal

import regex

from newleaf.data.text import excerpt, is_blank
from newleaf.errors import NewleafError

TYPES = "date", "time", "datetime", "duration", "number", "ordinal", "money", "email", "phone", "url"
NO_TYPE = "none"  # as an option or a setting, it takes a slot's type away
ALONGSIDE = "alongside"  # as a type's value, it makes the type find every span, whatever the examples mark
_MAX_CHARACTERS = 10_000


@dataclass(frozen=True, order=True)
class Term:
    """A synonym, lookup entry, regex or slot type. Terms go among the examples that `train` and `grow` are given.

    Args:
        kind: A "lookup" entry or a "regex" finds its slot. A "synonym" gives its value to whichever slot has its text.
            A "type" finds its slot and has it resolved.
        text: The words or the pattern. For a type it is date, time, datetime, duration, number, ordinal, money, email,
            phone or url.
        slot: The slot's name, for all but a synonym.
        value: What a synonym stands for. With "alongside", a type finds every such span, whatever the examples mark
            and whichever other slots have the same words.

    Raises:
        NewleafError: The text or the name is blank, or the regex or the type is not valid.

    Examples:
        >>> import newleaf
        >>> newleaf.Term("synonym", "NYC", value="New York")
        Term(kind='synonym', text='NYC', slot='', value='New York')
    """

    kind: Literal["synonym", "lookup", "regex", "type"]
    text: str
    slot: str = ""
    value: str = ""

    def __post_init__(self) -> None:
        if is_blank(self.text) or is_blank(self.value if self.kind == "synonym" else self.slot):
            raise NewleafError(f"a {self.kind} has no text or no name")
        if len(self.text) > _MAX_CHARACTERS:
            raise NewleafError(f"a {self.kind} is over the limit of {_MAX_CHARACTERS:,} characters")
        if regex.search(r"\p{Cs}", self.text + self.slot + self.value):
            raise NewleafError(f"a {self.kind} holds half of a surrogate pair")
        if self.kind == "type" and (self.text not in TYPES or self.value not in ("", ALONGSIDE)):
            raise NewleafError(f"there is no slot type {excerpt(self.text)}. The types are {', '.join(TYPES)}")
        if self.kind == "regex":
            try:
                regex.compile(self.text)
            except (regex.error, RecursionError) as error:
                raise NewleafError(f"the regex {excerpt(self.text)} is not valid ({error})") from None
