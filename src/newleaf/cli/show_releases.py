"""Releases and the gate's verdicts, for people."""

from collections import Counter
from collections.abc import Sequence

from newleaf import Project
from newleaf.cli.show_answers import say_on_traffic
from newleaf.cli.terminal import counted, duration, percent, say, say_next, say_table
from newleaf.data.text import agreeing, listing, shortened
from newleaf.evaluation.gate_report import Comparison, GateReport
from newleaf.evaluation.replay import Traffic
from newleaf.files import shell_word
from newleaf.project import Entry, Release
from newleaf.project.release.commit import Outcome

_MOST_LISTED = 8  # rows of any one list
_NOTICEABLE_RISE = 0.02  # in the share of examples that are called unknown
_VERDICT_STYLES = {"passed": "bold green", "refused": "bold red", "forced": "bold yellow", "no baseline": "bold"}


def show_outcome(outcome: Outcome) -> None:
    if outcome.gate is None:
        say(f"There is nothing to add or change. Release {outcome.release} stays live.")
        return
    changes = outcome.changes
    say(
        f"Release {outcome.release}: {counted(outcome.classes, 'class')}, {counted(outcome.examples, 'example')}",
        "bold",
    )
    for verb, count in [("added", changes.added), ("updated", changes.updated), ("dropped", changes.dropped)]:
        if 0 < count != outcome.examples:
            say(f"  {counted(count, 'example')} {verb}")
    for old, new in changes.renamed.items():
        say(f"  {old} is now {new}")
    for move in changes.relabelled[:_MOST_LISTED]:
        say(f"  {counted(move.count, 'example')} relabelled from {_label(move.old)} to {_label(move.new)}")
    if others := sum(move.count for move in changes.relabelled[_MOST_LISTED:]):
        say(f"  {counted(others, 'more example')} relabelled between other classes")
    if outcome.self_labelled:
        say(f"  self-trained on {counted(outcome.self_labelled, 'input')} of the inbox, under the machine's own labels")
    if changes.new_terms:
        say(f"  {counted(changes.new_terms, 'term')} added: synonyms, lookup entries, regexes or slot types")
    if changes.removed:
        say(f"  removed classes: {listing(changes.removed)}")
    for what, names in [("classes", changes.new_classes), ("slots", changes.new_slots)]:
        if names:
            say(f"  new {what}: {listing(names)}")
    if tuning := outcome.tuning:
        stages = f" in {len(tuning.epochs)} stages" if len(tuning.epochs) > 1 else ""
        resumed = f", {tuning.resumed_after} of them from an earlier run" if tuning.resumed_after else ""
        say(
            f"  encoder tuned on {counted(tuning.examples, 'example')}: {counted(sum(tuning.epochs), 'epoch')}"
            f"{stages}{resumed}, {duration(tuning.seconds)} on the {'CPU' if tuning.device == 'cpu' else 'GPU'}"
            + (f" in {tuning.processes} processes" if tuning.processes > 1 else "")
        )
    _show_gate(outcome.gate)
    say(
        f"Release {outcome.release} is live."
        if outcome.live
        else f"Release {outcome.release} is kept, but is not live."
    )


def show_next_steps(project: Project, outcome: Outcome) -> None:
    if outcome.gate is None:
        return
    if outcome.live:
        kind = project.kind
        say_next("Try it", "predict", project.path, kind.sample)
        traffic = "FOLDER" if kind.in_files else "TRAFFIC.txt"
        say_next("Look for new classes", "discover", project.path, traffic)
        return
    if outcome.refused:
        say(refusal_advice(outcome.gate))
    say_next("To make it live as it is", "promote", project.path, outcome.release)
    if project.set_aside():
        say_next("Its additions are set aside. To take some back", "restore", project.path)


def refusal_advice(gate: GateReport) -> str:
    options = " ".join(f"--allow {shell_word(name)}" for name in gate.remedy) if gate.remedy else "--force"
    return f"If this is what you want, repeat the command with {options}. Otherwise fix the data."


def show_releases(releases: Sequence[Release], live: int | None) -> None:
    rows = [
        (
            f"{'live ' if release.release == live else 'pruned ' if release.pruned else ''}{release.release}",
            release.created[:16].replace("T", " "),
            _made_by(release),
            release.classes,
            f"{release.examples:,}",
            release.gate["verdict"],
            listing(release.changes["new_classes"], 3) if release.parent else "",
        )
        for release in releases
    ]
    say_table([">release", "made (UTC)", "by", ">classes", ">examples", "gate", "new classes"], rows)


def _made_by(release: Release) -> str:
    tuned = " --tune" if release.settings["tuning"] else ""
    return release.command + tuned + (f" from {release.parent}" if release.parent else "")


def count_set_aside(entries: Sequence[Entry]) -> Counter[tuple[str | None, str | None]]:
    """Count the examples that are set aside, by label and candidate."""
    return Counter((entry.example.label, entry.candidate) for entry in entries)


def show_set_aside(project: Project, entries: Sequence[Entry]) -> None:
    groups = count_set_aside(entries)
    say(f"Set aside: {counted(len(entries), 'example')}.")
    if entries:
        rows = [(_label(label), candidate or "", count) for (label, candidate), count in groups.items()]
        say_table(["class", "candidate", ">examples"], sorted(rows))
        say()
        label = entries[0].example.label
        say_next(
            "To take a class back", "restore", project.path, *(["--class", label] if label else ["--out-of-scope"])
        )


def _show_gate(gate: GateReport) -> None:
    for comparison in gate.comparisons:
        _show_comparison(comparison)
    if gate.traffic:
        _show_traffic(gate.traffic)
    say()
    if gate.on_traffic and any(_rejects_more(comparison) for comparison in gate.comparisons):
        say("A threshold that traffic sets may reject more examples, so the gate judges the classes without it.")
    earlier = "" if gate.strays.before is None else f", and caught {percent(gate.strays.before)} before"
    say(f"The unknown answer catches {percent(gate.strays.after)} of the built-in strays{earlier}.")
    say_on_traffic(gate.on_traffic)
    if gate.untested:
        say(f"Untested, with too few reviewed examples to judge: {listing(gate.untested)}")
    say(f"Gate: {gate.verdict}", _VERDICT_STYLES[gate.verdict])
    for damage in gate.damage:
        say(f"  {damage.message}", "red")
    for damage in gate.excused:
        say(f"  Allowed: {damage.message}", "yellow")


def _rejects_more(comparison: Comparison) -> bool:
    rejected = comparison.in_scope_rejected
    return rejected.before is not None and (rejected.after or 0) > rejected.before + _NOTICEABLE_RISE


def _show_comparison(comparison: Comparison) -> None:
    where = "held-out" if comparison.name == "held out" else "test"
    if not comparison.compared and comparison.out_of_scope_caught.after is None:
        slots = "" if comparison.overall_slot_f1 is None else f", slot F1 {percent(comparison.overall_slot_f1)}"
        examples = counted(comparison.examples, f"{where} example")
        say(f"  on {examples}: {percent(comparison.overall_accuracy)} right{slots}")
        return
    figures = {
        "accuracy on old classes": comparison.accuracy,
        "slot F1 on old classes": comparison.slot_f1,
        "in scope, called unknown": comparison.in_scope_rejected,
        "out of scope, called unknown": comparison.out_of_scope_caught,
    }
    rows = [(name, percent(c.before), percent(c.after), "") for name, c in figures.items() if c.after is not None]
    falls = sorted(((c.after or 0) - (c.before or 0), label) for label, c in comparison.recall.items())
    for _, label in [fall for fall in falls if fall[0] < 0][:3]:
        change, unknown = comparison.recall[label], percent(comparison.unknown[label])
        rows.append((f"recall of {label}", percent(change.before), percent(change.after), unknown))
    weakest = sorted(comparison.new_classes.items(), key=lambda item: item[1] or 0)[:_MOST_LISTED]
    rows += [(f"recall of {label} (new)", "", percent(r), percent(comparison.unknown[label])) for label, r in weakest]
    say_table([f"On {where} examples, unknown as wrong", ">before", ">after", ">unknown"], rows)
    broke, fixed = comparison.negative_flips, comparison.positive_flips
    say(f"Of {comparison.compared:,} {where} answers, {broke:,} turned wrong and {fixed:,} turned right.")
    if comparison.name == "held out" and broke > comparison.flipped:
        missed = f"{comparison.flipped:,}" if comparison.flipped else "none"
        say(f"The release is also trained on the examples that turned wrong here, and it gets {missed} of them wrong.")
    if comparison.flips:
        flips = [
            (
                shortened(flip.input),
                _label(flip.label),
                "wrong slots" if flip.wrong == "slots" else flip.now or "unknown",
            )
            for flip in comparison.flips[:_MOST_LISTED]
        ]
        say_table(["Was right", "label", "now"], flips)
        if len(flips) < comparison.flipped:
            say(f"  The first {len(flips)} of {comparison.flipped:,}.", "dim")


def _show_traffic(traffic: Traffic) -> None:
    say()
    before, after = traffic.unknown_before, traffic.unknown_after
    say(
        f"Of {counted(traffic.replayed, 'input')} replayed from the inbox, {agreeing(traffic.moved, 'gets', 'get')} "
        f"another answer. Unknown ones {'stay at' if before == after else f'go from {before:,} to'} {after:,}."
    )
    if moves := traffic.moves[:_MOST_LISTED]:
        rows = [(m.before or "unknown", m.after or "unknown", f"{m.count:,}", shortened(m.inputs[0])) for m in moves]
        say_table(["Traffic that was", "is now", ">inputs", "such as"], rows)
    if rest := traffic.moved - sum(move.count for move in moves):
        say(f"  Smaller moves hold the other {rest:,}.", "dim")


def _label(label: str | None) -> str:
    return "null" if label is None else label
