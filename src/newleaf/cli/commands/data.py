"""The commands that work on files of examples."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import newleaf
from newleaf.cli.inputs import data_files
from newleaf.cli.options import DATA_HELP, Command, EncoderName, Json, ReadWith, ReleaseNumber, example_options, grouped
from newleaf.cli.terminal import counted, say, say_json, say_notes, working
from newleaf.errors import DamageError
from newleaf.files import is_project


@grouped(read_with=example_options)
def check(
    data: Annotated[list[Path], Argument(metavar="DATA...", help=f"{DATA_HELP} Or a project.")],
    *,
    encoder: EncoderName = None,
    everything: Annotated[bool, Option("--all", help="List every finding, not only the first of each kind.")] = False,
    read_with: ReadWith,
    json: Json = False,
) -> None:
    """Find duplicates, conflicts, broken spans and likely wrong labels."""
    from newleaf.cli.show_findings import show_checkup

    if any(map(is_project, data)) and (len(data) > 1 or encoder):
        raise typer.BadParameter("a project is checked by itself, with its own encoder.")
    with working():
        checkup = (
            newleaf.Project(data[0]).check()
            if is_project(data[0])
            else newleaf.check(*data, encoder=encoder, **read_with)
        )
    say_notes(checkup.notes)
    if json:
        say_json(checkup.to_dict())
    else:
        show_checkup(checkup, None if everything else 8)
    if checkup.unreadable:
        say(f"Error: {counted(checkup.unreadable, 'row')} cannot be trained on.", "red", error=True)
        raise typer.Exit(1)


@grouped(read_with=example_options)
def convert(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A project, or data.")],
    destination: Annotated[Path, Argument(metavar="DEST", help="A new .jsonl, .csv, .tsv, .xlsx or .yml file.")],
    *,
    new: Annotated[
        bool, Option("--new", help="Only the examples that were accepted or edited in the project.")
    ] = False,
    release: ReleaseNumber = None,
    several_labels: Annotated[
        Literal["join", "first", "skip"] | None,
        Option(help="For a row with several labels: make the class a+b, keep the first, or leave the row out."),
    ] = None,
    read_with: ReadWith,
    json: Json = False,
) -> None:
    """Write examples as JSON Lines, CSV, Excel or Rasa YAML."""
    from newleaf.data.formats.intake import ONE  # splits are not written, so test rows must not mix in unasked
    from newleaf.data.read import read_for

    is_data = not is_project(source) and (source.exists() or bool(source.suffix))
    if is_data and (new or release is not None):
        raise typer.BadParameter("--new and --release need a project as SOURCE.")
    with working():
        if is_data:
            reading = read_for(ONE, [data_files([source], read_with | {"several_labels": several_labels})])
        else:
            reading = _project_examples(newleaf.Project(source), release, new)
        say_notes(notes := reading.notes + newleaf.write_examples(destination, reading))
    if json:
        return say_json(
            {"examples": len(reading.examples), "terms": len(reading.terms), "path": str(destination), "notes": notes}
        )
    say(f"Wrote {counted(len(reading.examples), 'example')} to {destination}.")


def _project_examples(project: "newleaf.Project", release: int | None, new: bool) -> "newleaf.Reading":
    """Read a release's examples and terms. Damaged terms are left out, so that the examples can still be rescued."""
    examples = project.examples(release, new=new)
    try:
        return newleaf.Reading(examples, [] if new else project.terms(release))
    except DamageError as error:
        return newleaf.Reading(examples, [], [f"{error.path} is damaged, so any terms that it held are left out."])


COMMANDS: list[Command] = [check, convert]
