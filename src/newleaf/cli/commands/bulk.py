"""The command that answers large files on Ray."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import newleaf
from newleaf.cli.options import Command, Json, Now, ReleaseNumber, Source, TextColumns, TimeZone
from newleaf.cli.terminal import counted, say, say_json, say_next, say_notes, working
from newleaf.files import is_project


def batch(
    model: Source,
    source: Annotated[Path, Argument(metavar="SOURCE", help="Parquet or JSON Lines: a file, or a folder of them.")],
    destination: Annotated[Path, Argument(metavar="DEST", help="A new .parquet or .jsonl file, or a new folder.")],
    unknowns: Annotated[
        bool, Option("--unknowns", help="Write only unknown and doubtful texts, masked and counted, for discover.")
    ] = False,
    address: Annotated[
        str | None, Option(metavar="A", help="A cluster's HOST:PORT, or auto. With none, a local Ray is started.")
    ] = None,
    text_column: TextColumns = None,
    release: ReleaseNumber = None,
    now: Now = None,
    timezone: TimeZone = None,
    json: Json = False,
) -> None:
    """Classify large files of texts on Ray, or collect their unknowns."""
    with working():
        job = newleaf.collect_unknowns if unknowns else partial(newleaf.predict_files, now=now, timezone=timezone)
        summary = job(model, source, destination, text_column=text_column, release=release, address=address)
    say_notes(summary.notes)
    if json:
        return say_json(summary.to_dict())
    answered = counted(summary.rows - summary.skipped, "row")
    say(f"Release {summary.release} answered {answered}, {summary.unknown:,} as unknown.")
    if summary.collected is None:
        return say(f"Wrote {destination}.")
    say(f"Wrote {counted(summary.collected, 'unknown or doubtful text')} to {destination}.")
    if summary.collected:
        say_next("To find new classes", "discover", model if is_project(model) else "PROJECT", destination)


COMMANDS: list[Command] = [batch]
