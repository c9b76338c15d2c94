"""Classes, and what an erase did, for people."""

from collections.abc import Sequence

from newleaf import Project
from newleaf.cli.terminal import counted, percent, say, say_next, say_table
from newleaf.project.scores import ClassSummary
from newleaf.project.upkeep.erase import Erasure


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


def show_erasure(project: Project, erasure: Erasure) -> None:
    counts = {"example": erasure.examples, "inbox input": erasure.inbox, "term": erasure.terms}
    erased = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    say(f"Erased {erased}." if erased else "Nothing was erased: the project holds no such input.")
    for what, numbers in [
        ("Releases that were trained on it", erasure.trained_on),
        ("Releases that started from those", erasure.built_on),
        ("Releases whose encoder was tuned on it", erasure.tuned_on),
    ]:
        if numbers:
            say(f"{what}: {', '.join(map(str, numbers))}.")
    if erased and not erasure.trained_on:
        say("No release was trained on it.")
    if erasure.still_containing:
        say(
            f"Other inputs and terms that hold it: {erasure.still_containing:,}. --containing erases those too.",
            "yellow",
        )
    if erased:
        say("Remove it from your own files and logs too, or train and discover will read it again.")
    if project.live in erasure.tuned_on:
        say_next("For a model that never saw it", "train", project.path, "DATA", "--tune")
    elif project.live in (*erasure.trained_on, *erasure.built_on):
        say_next("For a model that never saw it", "grow", project.path)
