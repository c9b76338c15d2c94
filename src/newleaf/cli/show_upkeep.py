"""Classes, and what an erase did, for people."""

from collections.abc import Sequence

import typer

from newleaf import Project
from newleaf.cli.terminal import counted, percent, say, say_next, say_table
from newleaf.data.text import shortened
from newleaf.project.scores import ClassSummary
from newleaf.project.upkeep.erase import Erasure
from newleaf.project.upkeep.finding import Found

_KINDS = {"example": "example", "inbox": "inbox input", "term": "term", "class": "class name"}
_POSSIBLE_BECAUSE = {
    "words": "it holds the words",
    "part": "a part matches",
    "masked": "it matches where it is not masked",
    "mask": "only a mask matches",
}


def show_classes(summaries: Sequence[ClassSummary]) -> None:
    header = ["class", ">examples", ">held out", ">precision", ">recall", ">unknown", ">F1", ">not reviewed"]
    columns = len(header) - (not any(summary.unreviewed for summary in summaries))
    rows = [
        [
            s.label or "(out of scope)",
            f"{s.examples:,}",
            f"{s.held_out:,}",
            *map(percent, (s.precision, s.recall, s.unknown, s.f1)),
            s.unreviewed or "",
        ]
        for s in summaries
    ]
    say_table(header[:columns], (row[:columns] for row in rows))


def show_to_be_erased(erasure: Erasure, *, dry_run: bool, error: bool) -> None:
    if erasure.erased:
        say("This would go for good:" if dry_run else "This goes for good:", error=error)
    for found in erasure.erased:
        new_name = f", which becomes {erasure.renamed[found.text]}" if found.kind == "class" else ""
        say(f"  {_described(found)}{new_name}", error=error)


def show_possible(project: Project, erasure: Erasure) -> None:
    if erasure.possible:
        _list_possible(erasure, [found.id for found in erasure.possible])
        say_next("To erase one of them", "erase", project.path, "--confirm", "ID")


def ask_about_possible(erasure: Erasure) -> list[str]:
    """Ask which of the possible matches to erase, and return their ids."""
    ids = {str(number): found.id for number, found in enumerate(erasure.possible, 1)}
    _list_possible(erasure, list(ids))
    while True:
        answer = typer.prompt("Erase which of them? Give their numbers, all, or none", default="none").strip().lower()
        chosen = {"all": list(ids), "none": []}.get(answer, answer.replace(",", " ").split())
        if ids.keys() >= set(chosen):
            return [ids[number] for number in chosen]


def _list_possible(erasure: Erasure, names: Sequence[str]) -> None:
    say("These may be someone else's, or in use, so they stay unless you confirm them:", "yellow")
    for name, found in zip(names, erasure.possible, strict=True):
        say(f"  {name}  {_described(found)} ({_POSSIBLE_BECAUSE[found.reason]})")


def _described(found: Found) -> str:
    return f"{_KINDS[found.kind]}: {shortened(found.text, 200)}"


def show_erasure(project: Project, erasure: Erasure, *, containing: bool, dry_run: bool) -> None:
    counts = {"example": erasure.examples, "inbox input": erasure.inbox, "term": erasure.terms}
    counts["class name"] = len(erasure.renamed)
    erased = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if dry_run:
        say(f"Would erase {erased or 'nothing'}.")
    elif erased:
        say(f"Erased {erased}.")
    else:
        say("Nothing was erased." if erasure.possible else "Nothing was erased: the project holds no such input.")
    for what, numbers in [
        ("Releases that were trained on it", erasure.trained_on),
        ("Releases that started from those", erasure.built_on),
        ("Releases whose encoder was tuned on it", erasure.tuned_on),
    ]:
        if numbers:
            say(f"{what}: {', '.join(map(str, numbers))}.")
    if (erasure.examples or erasure.inbox) and not erasure.trained_on:
        say("No release was trained on it.")
    if erasure.still_containing:
        advice = "" if containing else " --containing finds those too."
        say(f"Other inputs, terms and class names that hold it: {erasure.still_containing:,}.{advice}", "yellow")
    if dry_run:
        return
    if erased:
        say("Remove it from your own files and logs too, or train and discover will read it again.")
    if project.live in erasure.tuned_on:
        say_next("For a model that never saw it", "train", project.path, "DATA", "--tune")
    elif project.live in (*erasure.trained_on, *erasure.built_on):
        say_next("For a model that never saw it", "grow", project.path)
