"""Openings, endings and form lines that a project's inputs share whatever they ask. They are kept as hashes."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from newleaf.data.text import Edit
from newleaf.preparing.lines import Line, keeping, lines_of

# A field is a form's label with its value, such as "Name: Sam". Openings and endings are a sentence's outer words.
Kind = Literal["sentence", "field", "opening", "ending"]
_BREAK = re.compile(r"(?<=[.!?:\]])\s+|(?<=:\*\*)\s+| [-–—|] |(?<=[。])")
_VARIABLE = re.compile(
    r"(?<!\S)(?:https?:|[^\s\d@]*+[\d@])\S*(?<![:.\]])|(?:(?<=from )|(?<=von )|(?<=by ))[A-Z]\w+(?: [A-Z]\w+)*"
)
_WORD = re.compile(r"\S+")
_LONGEST_LABEL, _LONGEST_VALUE = 8, 12  # words


class Template(NamedTuple):
    kind: Kind
    words: int  # how many an opening or an ending has; 0 for the other kinds
    digest: str


class Sentence(NamedTuple):
    """A sentence, a form's label, or a whole line that has no punctuation."""

    line: Line
    words: tuple[str, ...]  # in lower case, with 0 for any number, address or sender's name
    row: int  # the number of its line

    @property
    def is_label(self) -> bool:
        return self.line.text.rstrip("*").endswith(":") and len(self.words) <= _LONGEST_LABEL

    def trimmed(self, kind: Kind, count: int) -> "Sentence":
        """The sentence without `count` words at its opening or its ending."""
        spans = [match.span() for match in _WORD.finditer(_VARIABLE.sub(lambda m: "0" * len(m[0]), self.line.text))]
        if kind == "opening":
            return Sentence(self.line.after(spans[count - 1][1]), self.words[count:], self.row)
        return Sentence(self.line.before(spans[-count][0]), self.words[:-count], self.row)


@dataclass(frozen=True)
class Templates:
    learnt: frozenset[Template] = frozenset()

    @classmethod
    def from_record(cls, record: Sequence[Sequence[Any]]) -> "Templates":
        return cls(frozenset(Template(*template) for template in record))

    def to_record(self) -> list[Template]:
        return sorted(self.learnt)

    def edits(self, text: str, start: int) -> Iterator[Edit]:
        """The edits that cut the learnt templates from a text, whose title ends at `start`.

        A text that is all template stays whole, and so does a title that is.
        """
        if not self.learnt:
            return
        sentences = sentences_of(text)
        title = [sentence for sentence in sentences if sentence.line.start < start]
        kept = [*(self.without(title) or title), *self.without(sentences[len(title) :])]
        if kept and kept != sentences:
            yield from keeping(text, 0, [sentence.line for sentence in kept])

    def without(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """The sentences with the learnt templates cut out. A field's value goes with its label, if it is short."""
        kept, place = [], 0
        while place < len(sentences):
            sentence, place = sentences[place], place + 1
            digest = digest_of(sentence.words)
            if ("field", 0, digest) in self.learnt:
                value = value_after(sentences, place - 1)
                place += len(value) if sum(len(part.words) for part in value) <= _LONGEST_VALUE else 0
            elif ("sentence", 0, digest) not in self.learnt:
                kept.append(self._inner(sentence))
        return [sentence for sentence in kept if sentence.words]

    def _inner(self, sentence: Sentence) -> Sentence:
        """The sentence without its learnt openings and endings."""
        for kind, count in self._edges:
            if len(sentence.words) >= count and (kind, count, digest_of(edge(sentence, kind, count))) in self.learnt:
                sentence = sentence.trimmed(kind, count)
        return sentence

    @cached_property
    def _edges(self) -> list[tuple[Kind, int]]:
        """The kinds and lengths of the learnt openings and endings, with the longest of each kind first."""
        return sorted({(kind, count) for kind, count, _ in self.learnt if count}, reverse=True)


def sentences_of(text: str) -> list[Sentence]:
    sentences = list[Sentence]()
    for row, line in enumerate(lines_of(text)):
        breaks = [match.span() for match in _BREAK.finditer(line.text)]
        for start, end in zip([0, *(end for _, end in breaks)], [*(start for start, _ in breaks), None], strict=True):
            piece = Line(line.start + start, line.text[start:end]).after(0).before(len(line.text))
            sentence = Sentence(piece, tuple(_VARIABLE.sub("0", piece.text).casefold().split()), row)
            if start and sentences and sentences[-1].is_label and piece.text.endswith(":") and len(sentence.words) > 1:
                # A form on one line: the last word is the next label.
                sentences += sentence.trimmed("ending", 1), sentence.trimmed("opening", len(sentence.words) - 1)
            elif sentence.words:
                sentences.append(sentence)
    return sentences


def value_after(sentences: Sequence[Sentence], place: int) -> list[Sentence]:
    """What follows a label on its line, up to the next label."""
    following = sentences[place + 1 : place + 2 + _LONGEST_VALUE]
    return list(takewhile(lambda other: other.row == sentences[place].row and not other.is_label, following))


def edge(sentence: Sentence, kind: Kind, count: int) -> tuple[str, ...]:
    """The first or the last `count` words of a sentence."""
    return sentence.words[:count] if kind == "opening" else sentence.words[-count:]


def digest_of(words: Sequence[str]) -> str:
    return hashlib.blake2b(" ".join(words).encode(), digest_size=8).hexdigest()
