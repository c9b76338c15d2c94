"""The steps that prepare a text, in the order that they run."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from numpy.typing import NDArray

from newleaf.data.text import MappedText, as_given, composed, is_plain, plain, single_spaced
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
Step = Literal["markup", "characters", "titles", "threads", "signatures", "logs", "templates", "opposites", "negation"]
STEPS: frozenset[Step] = frozenset(get_args(Step))
TITLE = re.compile(r"[^\r\n]{1,300}(?=\r?\n\r?\n\s*\S)")
_EMBEDDED = 400  # characters of a ticket's body


@dataclass(slots=True)
class PreparedText(MappedText):
    """A text as a model reads it."""

    title_end: int = 0  # 0 if it has no title, or nothing else
    negation: Negation | None = None
    is_untaught: bool = False  # it is only emoji, and no example is any of them

    @property
    def parts(self) -> list[str]:
        """Those that get an embedding each: a ticket's title and the start of its body, or else all of the text."""
        if not (end := self.title_end):
            return [self.text]
        return [self.text[:end], self.text[end + 1 :][:_EMBEDDED].rstrip()]


@dataclass(frozen=True)
class Preparer:
    steps: frozenset[Step] = frozenset()
    templates: Templates = field(default_factory=Templates)
    speller: Speller | None = None

    def prepare(self, given: str) -> PreparedText:
        if not self.steps:
            text = plain(given)
            return PreparedText(text.text, text.starts, text.ends)
        text, title_end = self.message(given)
        text = single_spaced(text)
        if self.speller:
            text = text.edited(self.speller.edits(text.text))
        emoji, negation = characters.lone_emoji(text.text), None
        is_untaught = bool(emoji and self.speller and not any(map(self.speller.knows, emoji)))
        if NEGATOR.search(text.text):
            text = text.edited(denials(text.text)) if "opposites" in self.steps else text
            negation = negation_in(text.text) if "negation" in self.steps else None
        title = text.text[: bisect_left(text.starts, title_end)].rstrip() if title_end else ""
        is_split = text.text.startswith(" ", len(title))
        return PreparedText(text.text, text.starts, text.ends, len(title) * is_split, negation, is_untaught)

    def message(self, given: str) -> tuple[MappedText, int]:
        """What the sender wrote, still in its lines and as spelt, and where its title ends in the text as given."""
        steps, whole = self.steps, as_given(given)
        title_end = title.end() if "titles" in steps and (title := TITLE.match(given)) else 0
        text = whole.edited(markup(given, title_end)) if "markup" in steps else whole
        text = text if is_plain(text.text) else composed(text)
        if "characters" in steps:
            text = text.edited(characters.variants(text.text))
            text = text.edited(characters.repeated_emoji(text.text))
        if "logs" in steps:
            text = text.edited(logs.link_paths(text.text))
        for step, edits in [
            ("threads", earlier_messages),
            ("signatures", around_the_message),
            ("logs", logs.pasted_lines),
            ("templates", self.templates.edits),
        ]:
            if step in steps:
                text = text.edited(edits(text.text, title_end and bisect_left(text.starts, title_end)))
        return (text, title_end) if text.text.strip() else (composed(whole), 0)

    def reads_like(self, other: "Preparer") -> bool:
        """Whether the two differ at most in the words that they know."""
        return (self.steps, self.templates) == (other.steps, other.templates)

    def to_record(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """For a model's description, and the arrays that go beside it."""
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
