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
        done = job(model, source, destination, text_column=text_column, release=release, address=address)
    say_notes(done.notes)
    if json:
        return say_json(done.to_dict())
    say(f"Release {done.release} answered {counted(done.rows - done.skipped, 'row')}, {done.unknown:,} as unknown.")
    if done.collected is None:
        return say(f"Wrote {destination}.")
    say(f"Wrote {counted(done.collected, 'unknown or doubtful text')} to {destination}.")
    if done.collected:
        say_next("To find new classes", "discover", model if is_project(model) else "PROJECT", destination)


COMMANDS: list[Command] = [batch]
