"""Teach's questions at a terminal: one input at a time, and one key for each answer."""

from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import TYPE_CHECKING

import typer

from newleaf import NewleafError, Project
from newleaf.checking.names import read_name
from newleaf.cli.terminal import percent, say, say_table
from newleaf.data.text import listing, normalised, shortened

if TYPE_CHECKING:
    from newleaf.project.inbox.teach import Question

_KEYS = "[c] another class  [n] new class  [o] out of scope  [s] skip  [u] undo  [q] quit"
_SHOWN_CHARACTERS = 1000


def show_questions(questions: Sequence["Question"]) -> None:
    rows = [(shortened(q.input), q.guess or "", percent(q.confidence), q.why) for q in questions]
    say_table(["input", "guess", ">confidence", "why"], rows)


class Interview:
    """Asks the questions in turn. Each answer is stored at once, so quitting, or a closed terminal, loses none."""

    def __init__(self, project: Project, questions: Sequence["Question"]) -> None:
        self.project, self.questions = project, questions
        self.classes = list(project.model().classes)
        self.was_labelled: list[bool] = []  # for each question so far

    def run(self) -> int:
        """Ask until the questions end or the person quits. Return how many labels were given."""
        with suppress(KeyboardInterrupt, EOFError, typer.Abort):
            while len(self.was_labelled) < len(self.questions):
                question = self.questions[len(self.was_labelled)]
                self._show(question)
                if (key := typer.getchar().lower()) in ("q", ""):
                    break
                try:
                    self._answer(question, key)
                except NewleafError as error:  # such as a grow that holds the project; the question is asked again
                    say(f"Error: {error}", "red", error=True)
        say()
        return sum(self.was_labelled)

    def _show(self, question: "Question") -> None:
        say()
        say(f"{len(self.was_labelled) + 1} of {len(self.questions)}: {question.why}", "dim")
        say(f"  {shortened(question.input, _SHOWN_CHARACTERS)}", "bold")
        others = "".join(f"  [{number}] {label}" for number, label in enumerate(question.others, 2))
        say(f"[Enter] {question.guess} ({percent(question.confidence)}){others}", "cyan")
        say(_KEYS, "cyan")

    def _answer(self, question: "Question", key: str) -> None:
        by_key = {str(number): label for number, label in enumerate([question.guess, *question.others], 1)}
        by_key |= dict.fromkeys("\r\ny", question.guess) | {"o": None}
        if key in by_key:
            self._label(question, by_key[key])
        elif key in ("c", "n") and (name := self._typed_name(is_new=key == "n")):
            self._label(question, name)
            self.classes += [name] * (name not in self.classes)
        elif key in ("s", " "):
            self.was_labelled.append(False)
        elif key == "u" and self.was_labelled:
            if self.was_labelled[-1]:
                self.project.unlabel(self.questions[len(self.was_labelled) - 1].content)
            self.was_labelled.pop()

    def _label(self, question: "Question", label: str | None) -> None:
        self.project.label(question.content, label)
        self.was_labelled.append(True)
        say(f"  {label or 'out of scope'}", "green")

    def _typed_name(self, *, is_new: bool) -> str | None:
        """Prompt for a class's name, and return None for an empty line.

        Any part of an existing name will do, if only one class has it.
        """
        while typed := typer.prompt("New class" if is_new else "Class", "", show_default=False).strip():
            read = read_name(typed, self.classes)
            if read.kind == "known" or (is_new and read.kind == "new"):
                return read.label
            if (
                is_new
                and read.kind == "doubtful"
                and typer.confirm(f"It is like {read.meant or 'out of scope'}. Is it new?")
            ):
                return read.label
            matches = [name for name in self.classes if normalised(typed) in normalised(name) and not is_new]
            if len(matches) == 1:
                return matches[0]
            close = matches or get_close_matches(typed, self.classes)
            advice = "Type another name, or nothing to go back." if is_new else "No class has that in its name."
            say(f"Which one? {listing(close)}" if close else advice, "yellow")
        return None
