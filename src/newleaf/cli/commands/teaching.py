"""The command that asks for labels."""

from pathlib import Path
from typing import Annotated

from typer import Option

import newleaf
from newleaf.cli.options import Command, Folder, Json
from newleaf.cli.terminal import counted, is_interactive, say, say_json, say_next, say_notes, working


def teach(
    folder: Folder,
    count: Annotated[int, Option(metavar="N", min=1, help="How many inputs to ask about.")] = 25,
    write: Annotated[
        Path | None, Option(metavar="FILE", help="Write them to a new .csv or .xlsx sheet, for someone to fill in.")
    ] = None,
    json: Json = False,
) -> None:
    """Ask for the labels of the inbox's inputs that would help most."""
    from newleaf.cli.interview import Interview, show_questions

    with working():
        project = newleaf.Project(folder)
        questions = project.teach(count)
        if write and questions.inputs:
            questions.write(write)
    say_notes(questions.notes)
    if json:
        return say_json(questions.to_dict())
    if not questions.inputs:
        return
    if write:
        say(f"Wrote {counted(len(questions.inputs), 'input')} to {write}.")
        say('Put a class, or "out of scope", in the label column. Rows that are left empty are passed over.')
        say_next("Then", "grow", folder, write)
    elif is_interactive():
        if labelled := Interview(project, questions.inputs).run():
            say_next(f"{counted(labelled, 'label')} saved. To learn from them", "grow", folder)
    else:
        show_questions(questions.inputs)
        say_next("Run this in a terminal to answer, or write a sheet", "teach", folder, "--write", "labels.csv")


COMMANDS: list[Command] = [teach]
