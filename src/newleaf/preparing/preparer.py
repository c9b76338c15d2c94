"""The steps that prepare a text, in the order that they run."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, get_args

from numpy.typing import NDArray

from newleaf.data.text import Edit, MappedText, as_given, composed, is_plain, plain, single_spaced
from newleaf.preparing import characters, logs
from newleaf.preparing.markup import markup
from newleaf.preparing.negation import NEGATOR, Negation, negation_in
from newleaf.preparing.opposites import denials
from newleaf.preparing.signatures import around_the_message
from newleaf.preparing.spelling import Speller
from newleaf.preparing.templates import Templates
from newleaf.preparing.threads import earlier_messages
from newleaf.preparing.word_table import WordTable

# A release lists its steps by these names. Once released, a step that is to read differently takes a new name.
Step = Literal[
    "markup",
    "characters",
    "titles",
    "threads",
    "signatures",
    "references",  # lets "signatures" also cut the lines that give an order or a customer number
    "logs",
    "templates",
    "opposites",
    "negation",
]
STEPS: frozenset[Step] = frozenset(get_args(Step))
TITLE = re.compile(r"[^\r\n]{1,300}(?=\r?\n\r?\n\s*\S)")
_ALSO_IN_THE_TITLE = (
    ("characters", characters.variants),
    ("characters", characters.repeated_emoji),
    ("logs", logs.link_paths),
)
_PLAIN_LINE = re.compile(r"[^<>&:`\0-\x1f\x7f-\U0010ffff]*")  # most inputs are one, and few steps can change it
_OF_A_PLAIN_LINE: frozenset[Step] = frozenset(["signatures", "templates"])
_EMBEDDED = 400  # the characters of a ticket's body that are embedded
_SHORTEST_PART = 25  # characters; a title or a body that is shorter, such as "Please help", is not embedded alone


@dataclass(slots=True)
class PreparedText(MappedText):
    """A text as a model reads it."""

    title_end: int = 0  # 0 if it has no title, or nothing else
    negation: Negation | None = None
    is_untaught: bool = False  # it is only emoji, and no example is any of them

    def reads_like(self, other: "PreparedText") -> bool:
        return (self.text, self.title_end) == (other.text, other.title_end)

    @property
    def parts(self) -> list[str]:
        """The texts that get an embedding each.

        A ticket has two, its title and the start of its body, if both say enough.
        """
        if not (end := self.title_end):
            return [self.text]
        parts = [self.text[:end], self.text[end + 1 :][:_EMBEDDED].rstrip()]
        return parts if min(map(len, parts)) >= _SHORTEST_PART else [" ".join(parts)]


@dataclass(frozen=True)
class Preparer:
    steps: frozenset[Step] = frozenset()
    templates: Templates = field(default_factory=Templates)
    speller: Speller | None = None

    def prepare(self, given: str) -> PreparedText:
        """Run the steps and the speller on a text. The result maps its offsets back to the text as given."""
        text, title_end = self.message(given) if self.steps else (plain(given), 0)
        if text.text is not given or not is_plain(given):
            text = single_spaced(text, keeps_lines=True)
        if self.speller and (slips := self.speller.edits(text.text)):
            text = text.edited(slips)
        negation = None
        if self.steps and NEGATOR.search(text.text):
            text = text.edited(denials(text.text)) if "opposites" in self.steps else text
            negation = negation_in(text.text) if "negation" in self.steps else None
        prepared = PreparedText(text.text.replace("\n", " "), text.starts, text.ends, negation=negation)
        if self.speller and (emoji := characters.lone_emoji(text.text)):
            prepared.is_untaught = not any(map(self.speller.knows, emoji))
        if title_end:
            title = text.text[: bisect_left(text.starts, title_end)].rstrip()
            prepared.title_end = len(title) if prepared.text.startswith(" ", len(title)) else 0
        return prepared

    def message(self, given: str) -> tuple[MappedText, int]:
        """What the sender wrote, still in its lines and as spelt, and where its title ends in the text as given."""
        whole = text = as_given(given)
        steps = self.steps & _OF_A_PLAIN_LINE if (is_line := bool(_PLAIN_LINE.fullmatch(given))) else self.steps
        title_end = title.end() if "titles" in steps and (title := TITLE.match(given)) else 0
        if not is_line:
            text = composed(whole.edited(markup(given, title_end)) if "markup" in steps else whole)
        for step, edits in _ALSO_IN_THE_TITLE:
            text = text.edited(edits(text.text)) if step in steps else text
        for step, cuts in self._after_the_title:
            if step in steps:
                text = text.edited(cuts(text.text, title_end and bisect_left(text.starts, title_end)))
        return (text, title_end) if text is whole or text.text.strip() else (composed(whole), 0)

    @cached_property
    def _after_the_title(self) -> list[tuple[Step, Callable[[str, int], Iterable[Edit]]]]:
        """The steps that cut parts of the body, in order. Each takes the text and the body's offset."""
        signatures = partial(around_the_message, keeps_references="references" not in self.steps)
        return [
            ("threads", earlier_messages),
            ("signatures", signatures),
            ("logs", logs.pasted_lines),
            ("templates", self.templates.edits),
        ]

    def reads_like(self, other: "Preparer") -> bool:
        """Whether the two differ at most in the words that they know."""
        return (self.steps, self.templates) == (other.steps, other.templates)

    def rereads(self, given: str, earlier: "Preparer") -> bool:
        """Whether other steps or templates make it read this text differently."""
        return not self.reads_like(earlier) and not self.prepare(given).reads_like(earlier.prepare(given))

    def to_record(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The preparer as a JSON record for a model's description, and the arrays that are stored beside it."""
        record: dict[str, Any] = {"steps": sorted(self.steps), "templates": self.templates.to_record(), "speller": None}
        if not (speller := self.speller):
            return record, {}
        accents = sorted(speller.accents.items())
        record["speller"] = {"total": speller.total, "letters": speller.letters, "accents": accents}
        tables = {"counts": speller.counts, "dictionary": speller.dictionary}
        return record, {f"{name}/{part}": array for name, t in tables.items() for part, array in vars(t).items()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Preparer":
        speller = None
        if stored := record["speller"]:
            counts, words = (WordTable(arrays[f"{n}/hashes"], arrays[f"{n}/values"]) for n in ("counts", "dictionary"))
            speller = Speller(counts, stored["total"], words, stored["letters"], dict(stored["accents"]))
        return cls(frozenset(record["steps"]), Templates.from_record(record["templates"]), speller)


AS_TYPED = Preparer()  # it only evens out spacing and the encoding of accents
