"""The commands that keep classes and examples in order."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import newleaf
from newleaf.cli.commands.releasing import finish_release
from newleaf.cli.options import (
    Command,
    DryRun,
    Folder,
    GateOptions,
    Json,
    Label,
    OutOfScope,
    ReadWith,
    ReleaseNumber,
    grouped,
    one_label,
    traffic_options,
)
from newleaf.cli.terminal import is_interactive, say, say_json, working

if TYPE_CHECKING:
    from newleaf.project.release.commit import Outcome

Labels = Annotated[list[str], Argument(metavar="LABEL...", help="The names of the classes.")]
OneExample = Annotated[str, Argument(metavar="INPUT", help="The example's text, or the path of its file.")]


def classes(folder: Folder, release: ReleaseNumber = None, json: Json = False) -> None:
    """List the classes, with their sizes and held-out scores."""
    from newleaf.cli.show_upkeep import show_classes

    with working():
        project = newleaf.Project(folder)
        summaries = project.classes(release)
    if json:
        return say_json({"release": release or project.live, "classes": list(map(asdict, summaries))})
    show_classes(summaries)
    say()
    say("To change them, see newleaf rename, merge, remove, relabel and delete.", "dim")


@grouped(gate=GateOptions)
def rename(
    folder: Folder,
    old: Annotated[str, Argument(metavar="OLD", help="The class's present name.")],
    new: Annotated[str, Argument(metavar="NEW", help="Its new name.")],
    gate: GateOptions,
    json: Json = False,
) -> None:
    """Give a class another name. No answer changes."""
    _edit(folder, lambda project: project.rename(old, new, **gate.arguments), gate, json)


@grouped(gate=GateOptions)
def merge(
    folder: Folder,
    labels: Labels,
    into: Annotated[str, Option(metavar="LABEL", help="An existing class, or a new name.")],
    gate: GateOptions,
    json: Json = False,
) -> None:
    """Make several classes one."""
    _edit(folder, lambda project: project.merge(*labels, into=into, **gate.arguments), gate, json)


@grouped(gate=GateOptions)
def remove(folder: Folder, labels: Labels, gate: GateOptions, json: Json = False) -> None:
    """Remove classes, with their examples."""
    _edit(folder, lambda project: project.remove(*labels, **gate.arguments), gate, json)


@grouped(gate=GateOptions)
def relabel(
    folder: Folder,
    example: OneExample,
    *,
    label: Label = None,
    out_of_scope: OutOfScope = False,
    gate: GateOptions,
    json: Json = False,
) -> None:
    """Give one example another label."""
    _edit(
        folder, lambda project: project.relabel(example, one_label(label, out_of_scope), **gate.arguments), gate, json
    )


@grouped(gate=GateOptions)
def delete(
    folder: Folder,
    example: Annotated[
        str | None, Argument(metavar="[INPUT]", help="The example's text, or the path of its file.")
    ] = None,
    *,
    unreviewed: Annotated[
        bool, Option("--unreviewed", help="Leave out every example that a machine labelled.")
    ] = False,
    gate: GateOptions,
    json: Json = False,
) -> None:
    """Leave an example out of the next release. Earlier ones keep it."""
    if unreviewed == (example is not None):
        raise typer.BadParameter("give either an input or --unreviewed.")
    if example is None:
        return _edit(folder, lambda project: project.delete_unreviewed(**gate.arguments), gate, json)
    _edit(folder, lambda project: project.delete(example, **gate.arguments), gate, json)


@grouped(read_with=traffic_options)
def erase(
    folder: Folder,
    inputs: Annotated[
        list[str] | None, Argument(metavar="[INPUT]...", help="Texts, or paths of images or documents.")
    ] = None,
    file: Annotated[Path | None, Option(metavar="DATA", help="Read them from a file, as predict does.")] = None,
    containing: Annotated[bool, Option("--containing", help="Also every input that holds one of them.")] = False,
    confirm: Annotated[
        list[str] | None, Option(metavar="ID", help="Also this possible match. May be repeated.")
    ] = None,
    *,
    read_with: ReadWith,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Erase an input from the whole project, for good."""
    from newleaf.cli.show_upkeep import ask_about_possible, show_erasure, show_possible, show_to_be_erased
    from newleaf.data import read_inputs
    from newleaf.data.formats.intake import ReadOptions

    if not (inputs or confirm) and file is None:
        raise typer.BadParameter("give an input or --file.")
    with working():
        project, confirmed = newleaf.Project(folder), confirm or []
        options = ReadOptions(**read_with, fields=project.fields)
        named = [*(inputs or ()), *(read_inputs(file, options=options) if file else [])]
        erasure = project.erase(*named, containing=containing, confirm=confirmed, dry_run=True)
    if not (json and dry_run):
        show_to_be_erased(erasure, dry_run=dry_run, error=json)
    asked = bool(erasure.possible) and is_interactive() and not (json or dry_run)
    if asked:
        confirmed += ask_about_possible(erasure)
    if not dry_run:
        with working():
            erasure = project.erase(*named, containing=containing, confirm=confirmed)
    if json:
        say_json(erasure.to_dict())
    else:
        show_erasure(project, erasure, containing=containing, dry_run=dry_run)
        if not asked:
            show_possible(project, erasure)
    words_remain = erasure.still_containing or any(found.reason == "masked" for found in erasure.possible)
    if words_remain and not (erasure.erased or asked or dry_run):
        where = "are still in the project, as part of other inputs or names"
        say(f"Error: the words {where if erasure.still_containing else 'may be in masked texts'}.", "red", error=True)
        raise typer.Exit(1)


def _edit(folder: Path, change: Callable[["newleaf.Project"], "Outcome"], gate: GateOptions, json: bool) -> None:
    with working():
        project = newleaf.Project(folder)
        outcome = change(project)
    finish_release(project, outcome, gate, json)


COMMANDS: list[Command] = [classes, rename, merge, remove, relabel, delete, erase]
