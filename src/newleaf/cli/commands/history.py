"""The commands that choose among releases, and ship one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import newleaf
from newleaf.cli.options import Command, DryRun, Folder, Json, ReleaseNumber
from newleaf.cli.terminal import counted, say, say_json, say_next, say_notes, working


def releases(folder: Folder, json: Json = False) -> None:
    """List the releases."""
    from newleaf.cli.show_releases import show_releases

    with working():
        project = newleaf.Project(folder)
        listed, live = project.releases(), project.live
    if json:
        return say_json({"live": live, "releases": [release.to_dict() for release in listed]})
    show_releases(listed, live)


def promote(
    folder: Folder, number: Annotated[int, Argument(metavar="N", help="The release's number.")], json: Json = False
) -> None:
    """Make a release live, whatever the gate said of it."""
    with working():
        project = newleaf.Project(folder)
        project.promote(number)
        if project.releases()[number - 1].gate["verdict"] == "refused":
            say_notes([f"The gate refused release {number}."])
    _finish_switch(project, number, json)


def rollback(folder: Folder, json: Json = False) -> None:
    """Return to the release that was live before."""
    with working():
        project = newleaf.Project(folder)
        left, number = project.live, project.rollback()
    _finish_switch(project, number, json)
    if not json:
        say_next("To undo this", "promote", project.path, str(left))


def restore(
    folder: Folder,
    labels: Annotated[list[str] | None, Option("--class", metavar="LABEL", help="Take back this class.")] = None,
    candidates: Annotated[
        list[str] | None, Option("--candidate", metavar="ID", help="Take back this candidate.")
    ] = None,
    out_of_scope: Annotated[bool, Option("--out-of-scope", help="Take back the null-labelled examples.")] = False,
    json: Json = False,
) -> None:
    """Take back additions that a refusal or a rollback set aside. With no option, list them."""
    from newleaf.cli.show_releases import count_set_aside, show_set_aside

    wanted: list[str | None] = [*(labels or ()), *([None] if out_of_scope else [])]
    with working():
        project = newleaf.Project(folder)
        restored = project.restore(labels=wanted, candidates=candidates or ()) if wanted or candidates else []
        aside = project.set_aside()
    if json:
        groups = count_set_aside(aside)
        left = [{"label": label, "candidate": name, "size": size} for (label, name), size in groups.items()]
        return say_json({"restored": len(restored), "set_aside": left})
    if not restored:
        return show_set_aside(project, aside)
    say(f"Took back {counted(len(restored), 'example')}.")
    say_next("Next", "grow", folder)


def export(
    folder: Folder,
    destination: Annotated[Path, Argument(metavar="DEST", help="A new folder, or an earlier export to replace.")],
    release: ReleaseNumber = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Write a self-contained model, which needs no network or PyTorch."""
    with working():
        project = newleaf.Project(folder)
        number = project.export(destination, release, dry_run=True)
        replaced = list(map(str, project.replaced_by_export(destination)))
        _list_deletions("The earlier export's files", replaced, dry_run, json)
        project.export(destination, number, dry_run=dry_run)
    if json:
        return say_json({"release": number, "path": str(destination), "replaced": replaced})
    if dry_run:
        return say(f"Would export release {number} to {destination}.")
    say(f"Exported release {number} to {destination}.")
    say_next("Try it", "predict", destination, project.model(number).kind.sample)


def prune(
    folder: Folder,
    keep: Annotated[
        int, Option(metavar="N", min=0, help="Keep the newest N, beside the live one and the one before.")
    ] = 5,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Delete the files of old releases. Their records and examples stay."""
    with working():
        project = newleaf.Project(folder)
        pruning = project.prune(keep, dry_run=True)
        _list_deletions("These", [str(folder / path) for path in pruning.paths], dry_run, json)
        if not dry_run:
            pruning = project.prune(keep)
    if json:
        return say_json(pruning.to_dict())
    gone = f"{counted(len(pruning.pruned), 'release')} and {counted(pruning.encoders, 'encoder')}"
    done = f"Would prune {gone}, and free" if dry_run else f"Pruned {gone}, and freed"
    say(f"{done} {pruning.freed_bytes / 1e6:,.1f} MB. Kept: {', '.join(map(str, pruning.kept))}.")
    if len(pruning.kept) > keep:
        say("The live release is always kept, and so is the one that a rollback would return to.")


def _list_deletions(what: str, paths: list[str], dry_run: bool, json: bool) -> None:
    if paths:
        say(f"{what} {'would ' * dry_run}go for good:", error=json)
    for path in paths:
        say(f"  {path}", error=json)


def _finish_switch(project: "newleaf.Project", number: int, json: bool) -> None:
    if json:
        return say_json({"live": number})
    say(f"Release {number} is live.")
    if aside := project.set_aside():
        say_next(
            f"Set aside from other releases: {counted(len(aside), 'example')}. To see them", "restore", project.path
        )


COMMANDS: list[Command] = [releases, promote, rollback, restore, prune, export]
