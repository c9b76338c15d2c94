"""The commands that learn from data."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

import newleaf
from newleaf.cli import tuning
from newleaf.cli.inputs import data_files, regression_files
from newleaf.cli.options import (
    Command,
    EncoderName,
    Files,
    Folder,
    GateOptions,
    Json,
    ReadWith,
    TimeZone,
    example_options,
    grouped,
)
from newleaf.cli.terminal import GATE_REFUSED, say, say_json, say_notes, working
from newleaf.tuning.options import Tuning

if TYPE_CHECKING:
    from newleaf.project.release.commit import Outcome

Tests = Annotated[
    list[Path] | None, Option("--test", metavar="DATA", help="A regression set: remembered, and never trained on.")
]


@dataclass(frozen=True)
class Conditions:
    """The options that say what unknown means, what is learnt from traffic, and how a text is read."""

    reject_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="How much in-scope input may be called unknown, whatever traffic says."),
    ] = None
    follow_traffic: Annotated[
        bool | None, Option("--follow-traffic", help="Let labelled traffic set the threshold again, as at first.")
    ] = None
    min_precision: Annotated[
        float | None, Option(metavar="SHARE", help="How many of the answers given must be right, such as 0.9.")
    ] = None
    min_confidence: Annotated[float | None, Option(metavar="SHARE", help="A less confident answer is unknown.")] = None
    unknown_rule: Annotated[
        Literal["calibrated", "cct"] | None,
        Option(help="cct takes the confidence-threshold paper's rule for unknowns."),
    ] = None
    self_train: Annotated[
        bool | None, Option("--self-train/--no-self-train", help="Also learn from the inbox's unlabelled traffic.")
    ] = None
    as_typed: Annotated[
        bool | None,
        Option("--as-typed/--no-as-typed", help="Read each text untouched, with its typos, signature and markup."),
    ] = None


def _typed_slots(
    slot_type: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=TYPE",
            help="Resolve this slot as a date, time, datetime, duration, number, ordinal, money, email, phone or url. "
            "none takes its type away. May be repeated.",
        ),
    ] = None,
    locale: Annotated[
        str | None, Option(metavar="CODE", help="How typed slots write dates and numbers, such as en_GB.")
    ] = None,
    timezone: TimeZone = None,
) -> dict[str, Any]:
    pairs = [option.rpartition("=") for option in slot_type or ()]
    if not all(name.strip() and type.strip() for name, _, type in pairs):
        raise typer.BadParameter("give --slot-type a slot and its type, as in when=date.")
    types = {name.strip(): type.strip().lower() for name, _, type in pairs}
    return {"slot_types": types, "locale": locale, "timezone": timezone}


def demo(
    keep: Annotated[Path | None, Option(metavar="FOLDER", help="Leave the data and the project here.")] = None,
    json: Json = False,
) -> None:
    """Run the whole loop on a bundled example."""
    from newleaf.cli.demo import run_demo

    run_demo(keep, json)


@grouped(
    conditions=Conditions, typed=_typed_slots, gate=GateOptions, read_with=example_options, tune=tuning.tuning_options
)
def train(
    folder: Folder,
    data: Files,
    *,
    encoder: EncoderName = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed of tuning and of the slot tagger.")] = None,
    conditions: Conditions,
    typed: dict[str, Any],
    test: Tests = None,
    baseline: Annotated[Path | None, Option(metavar="EXPORT", help="Gate against this model, on --test.")] = None,
    gate: GateOptions,
    read_with: ReadWith,
    tune: Tuning | bool,
    json: Json = False,
) -> None:
    """Make a release from these files and nothing else. Creates the project if need be."""
    with working():
        project = newleaf.Project(folder)
        outcome = project.train(
            data_files(data, read_with),
            encoder=encoder,
            tune=tune,
            seed=seed,
            **vars(conditions),
            **typed,
            test=regression_files(test, read_with),
            baseline=baseline,
            **gate.arguments,
        )
    finish_release(project, outcome, gate, json)


@grouped(
    conditions=Conditions, typed=_typed_slots, gate=GateOptions, read_with=example_options, tune=tuning.tuning_options
)
def grow(
    folder: Folder,
    data: Annotated[list[Path] | None, Argument(metavar="[DATA]...", help="Examples to add.")] = None,
    *,
    conditions: Conditions,
    typed: dict[str, Any],
    test: Tests = None,
    gate: GateOptions,
    read_with: ReadWith,
    tune: Tuning | bool,
    json: Json = False,
) -> None:
    """Add these files, and whatever was accepted, to the live release."""
    with working():
        project = newleaf.Project(folder)
        outcome = project.grow(
            data_files(data, read_with) if data else (),
            tune=tune,
            **vars(conditions),
            **typed,
            test=regression_files(test, read_with),
            **gate.arguments,
        )
    finish_release(project, outcome, gate, json)


def finish_release(project: "newleaf.Project", outcome: "Outcome", gate: GateOptions, json: bool) -> None:
    """Show a release's outcome, write any report, and exit with status 3 if the gate refused it."""
    from newleaf.cli.show_releases import refusal_advice, show_next_steps, show_outcome

    if outcome.tuning and tuning.is_secondary_process():
        return
    say_notes(outcome.notes)
    if json:
        say_json(outcome.to_dict())
        if outcome.gate and outcome.refused:
            for damage in outcome.gate.damage:
                say(f"Refused: {damage.message}", "red", error=True)
            say(refusal_advice(outcome.gate), error=True)
    else:
        show_outcome(outcome)
        show_next_steps(project, outcome)
    if gate.report:
        with working():
            project.write_report(gate.report, release=outcome.release)
        say(f"Wrote the report to {gate.report}.", error=json)
    if outcome.refused:
        raise typer.Exit(GATE_REFUSED)


COMMANDS: list[Command] = [demo, train, grow]
