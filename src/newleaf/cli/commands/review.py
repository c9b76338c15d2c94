"""The commands of the inbox."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import newleaf
from newleaf.cli.options import (
    Command,
    DryRun,
    Folder,
    Json,
    Label,
    OutOfScope,
    ReadWith,
    grouped,
    one_label,
    traffic_options,
)
from newleaf.cli.terminal import counted, say, say_json, say_next, say_notes, working

CandidateId = Annotated[str, Argument(metavar="CANDIDATE", help="An id that discover showed, such as c7.")]


@grouped(read_with=traffic_options)
def discover(
    folder: Folder,
    traffic: Annotated[
        list[Path] | None,
        Argument(metavar="[TRAFFIC]...", help="Inputs: .txt (one a line), a table, JSON, a folder or a zip."),
    ] = None,
    accept_all: Annotated[bool, Option("--accept-all", help="Accept likely candidates, as not reviewed.")] = False,
    redact: Annotated[bool, Option("--redact", help="Mask emails, long numbers and your patterns first.")] = False,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="The encoder, for a project that has no release yet.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="List every member, not only the most typical.")] = False,
    clustering: Annotated[
        Literal["linkage", "spectral"], Option(help="spectral takes the confidence-threshold paper's method.")
    ] = "linkage",
    count: Annotated[
        int | None, Option(metavar="N", min=1, help="For spectral: how many new classes there are.")
    ] = None,
    *,
    read_with: ReadWith,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Add traffic to the inbox, and propose new classes from it."""
    from newleaf.cli.show_candidates import show_discovery, show_expiring, show_next_steps

    with working():
        project = newleaf.Project(folder)
        discovery = project.discover(
            *traffic or (),
            accept_all=accept_all,
            redact=redact,
            encoder=encoder,
            clustering=clustering,
            count=count,
            dry_run=dry_run,
            **read_with,
        )
    say_notes(discovery.notes)
    if json:
        return say_json(discovery.to_dict())
    if dry_run:
        return show_expiring(discovery)
    show_discovery(discovery, None if everything else 5)
    show_next_steps(project, discovery, showed_all=everything)


def accept(
    folder: Folder,
    candidate: CandidateId,
    label: Label = None,
    out_of_scope: OutOfScope = False,
    json: Json = False,
) -> None:
    """Label a candidate's members, for the next grow."""
    label = one_label(label, out_of_scope)
    with working():
        accepted = newleaf.Project(folder).accept(candidate, label)
    if json:
        return say_json({"candidate": accepted.id, "label": label, "size": accepted.size})
    say(f"Accepted {counted(accepted.size, 'input')} as {'out of scope' if out_of_scope else label}.")
    say_next("Next", "grow", folder)
    say_next("To change your mind", "undo", folder, accepted.id)


def dismiss(folder: Folder, candidate: CandidateId, json: Json = False) -> None:
    """Turn a candidate down, so that it is not proposed again."""
    with working():
        dismissed = newleaf.Project(folder).dismiss(candidate)
    if json:
        return say_json({"candidate": dismissed.id, "size": dismissed.size})
    say(f"Dismissed {dismissed.id}, {dismissed.name}. It will not be proposed again.")
    say_next("To change your mind", "undo", folder, dismissed.id)


def undo(folder: Folder, candidate: CandidateId, json: Json = False) -> None:
    """Reopen a candidate that was accepted or dismissed."""
    with working():
        reopened = newleaf.Project(folder).undo(candidate)
    if json:
        return say_json({"candidate": reopened.id, "size": reopened.size})
    say(f"{reopened.id}, {reopened.name}, is open again.")


COMMANDS: list[Command] = [discover, accept, dismiss, undo]
