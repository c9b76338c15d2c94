"""What discovery found, for people."""

from newleaf import Project
from newleaf.cli.terminal import counted, say, say_next, say_table
from newleaf.data.text import shortened
from newleaf.project.inbox.discover import Discovery
from newleaf.project.inbox.review import is_likely


def show_discovery(discovery: Discovery, most: int | None) -> None:
    found = counted(len(discovery.candidates), "candidate") if discovery.candidates else "No candidates"
    say(f"The inbox holds {counted(discovery.inbox, 'distinct input')}, {discovery.unknown:,} unknown. {found}.")
    for candidate in discovery.candidates:
        nearest = f", nearest to {candidate.nearest_label}" if candidate.nearest_label else ""
        hedge = "" if is_likely(candidate.score) else "perhaps "
        kind = hedge + (f"a new class{nearest}" if candidate.is_new else "more of this class")
        if candidate.merges:
            kind = f"{hedge}the same class as {candidate.merges}, which the machine made, and whose examples these are"
        seen = f", seen {candidate.frequency:,} times" if candidate.frequency > candidate.size else ""
        score = "" if candidate.score is None else f"; score {candidate.score:.2f}"
        say()
        say(f"{candidate.id}  {candidate.name}  ({counted(candidate.size, 'input')}{seen}; {kind}{score})", "bold")
        if candidate.trend and candidate.first_seen:
            say(f"  first seen on {candidate.first_seen[:10]}, and {candidate.trend}")
        if not candidate.merges and (answered := candidate.size - candidate.unknown):
            how = "with an old class" if candidate.is_new else "with doubt or with another class"
            say(f"  today: {candidate.unknown:,} unknown, {answered:,} answered {how}")
        if candidate.contact_sheet:
            say(f"  contact sheet: {candidate.contact_sheet}")
        elif candidate.keywords:
            say(f"  keywords: {', '.join(candidate.keywords)}")
        for member in candidate.members[:most]:
            say(f"  - {shortened(member, 100)}")
        if most is not None and candidate.size > most:
            say(f"    and {candidate.size - most:,} more", "dim")
    if discovery.corrections:
        rows = [(c.id, c.name, f"{c.size:,}", shortened(c.members[0])) for c in discovery.corrections]
        say_table(["Corrections from clients", "to", ">inputs", "such as"], rows)
    if discovery.repeated:
        repeats = [(shortened(item.input), f"{item.frequency:,}") for item in discovery.repeated]
        say_table(["Unknown, repeated, and in no candidate", ">times"], repeats)


def show_expiring(discovery: Discovery) -> None:
    say(f"Would delete {counted(len(discovery.expired), 'recorded input')} for good.")
    for name in discovery.expired:
        say(f"  {shortened(name, 100)}")


def show_next_steps(project: Project, discovery: Discovery, *, showed_all: bool) -> None:
    if not discovery.candidates:
        say("A candidate needs at least five distinct inputs that are alike. Add more traffic, and discover again.")
        return
    say()
    first = discovery.candidates[0]
    if accepted := sum(c.state == "accepted" for c in discovery.candidates):
        say(f"Accepted {counted(accepted, 'candidate')}, marked as not reviewed.")
    if discovery.accepted and (left := len(discovery.candidates) - accepted):
        say(f"Left {counted(left, 'candidate')} open, for a person to judge.")
    if accepted:
        say_next("Next", "grow", project.path)
    else:
        if not showed_all:
            say_next("See every member", "discover", project.path, "--all")
        say_next("Accept one", "accept", project.path, first.id, "--as", first.name)
        say_next("Or dismiss it", "dismiss", project.path, first.id)
