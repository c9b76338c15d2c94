"""The Markdown of Rasa 1 and 2."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from newleaf.data.archive import File
from newleaf.data.decoding import split_lines
from newleaf.data.formats import markup, rasa
from newleaf.data.formats.intake import Intake, Row, blaming
from newleaf.data.formats.rasa_project import MARKDOWN_SECTION
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError, RowError

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_OTHER_SECTION = re.compile(r"##.*:|#+\s*(?:intent|synonym|regex|lookup)\s+\S+$", re.IGNORECASE)


def read(file: File, intake: Intake) -> Iterator[Row]:
    content = _without_comments(intake.text(file), intake)
    if not MARKDOWN_SECTION.search(content):
        raise NewleafError("this is not Rasa's Markdown, which has its examples under lines like ## intent:greet")
    kind = name = ""
    for row, line in enumerate(map(str.strip, split_lines(content)), 1):
        if section := MARKDOWN_SECTION.match(line):
            kind, name = section[1].lower(), section[2].strip()
            if not name:
                raise RowError(row, f"this {kind} has no name")
            rasa.declare(file, kind, name, intake)
        elif _OTHER_SECTION.match(line):
            raise RowError(row, f"{excerpt(line)} is not like ## intent:greet, nor a synonym, regex or lookup")
        elif not line.strip("-*+ "):
            continue
        elif kind == "lookup" and line[0] not in "-*+#":
            rasa.add_terms(kind, name, _listed_in(line, file, intake), intake)
        elif not kind or line[0] not in "-*+":
            intake.passed_over["lines that are not items of a section"] += 1
        elif kind != "intent":
            rasa.add_terms(kind, name, [line[1:].strip()], intake)
        else:
            intake.rasa_examples = True
            try:
                text, slots = markup.parse(line[1:].strip())
            except NewleafError as error:
                intake.fault(file.name, row, error)
            else:
                yield Row(file.name, row, {"text": text, "label": rasa.label_of(name), "slots": slots})


def _without_comments(content: str, intake: Intake) -> str:
    """Remove HTML comments but keep their line ends, so that rows keep their numbers."""
    closed, end, rest = content.rpartition("-->")  # searching on from each unclosed one would take quadratic time
    closed, count = _COMMENT.subn(lambda comment: re.sub(r"[^\r\n]", "", comment[0]), closed + end)
    intake.passed_over["comments"] += count
    return closed + rest


def _listed_in(name: str, file: File, intake: Intake) -> list[str]:
    """The lines of a lookup's own file. Its path starts from the bot's folder, and may not lead out of that."""
    above = list(file.path.resolve().parents) if file.path else []
    for folder in above[:1] + [data.parent for data in above if data.name == "data"][:1]:
        path = Path(os.path.realpath(folder / name.replace("\\", "/").replace("\0", "")))
        if path.is_relative_to(folder) and path.suffix.lower() == ".txt" and os.path.isfile(path):  # noqa: PTH113
            with blaming(str(path)):
                return [line.strip() for line in split_lines(intake.text(File.at(path)))]
    intake.passed_over[f"the lookup file {excerpt(name)}, which is not a .txt in the bot's folder"] += 1
    return []
