"""The commands that ask a model."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import newleaf
from newleaf import progress
from newleaf.cli.inputs import data_files, gather_inputs
from newleaf.cli.options import (
    Command,
    Json,
    Now,
    ReadWith,
    ReleaseNumber,
    ReportFile,
    Source,
    TimeZone,
    example_options,
    grouped,
    traffic_options,
)
from newleaf.cli.terminal import GATE_REFUSED, say, say_json, say_notes, working
from newleaf.files import is_project

if TYPE_CHECKING:
    from newleaf.evaluation.metrics import Report

_FAIL_BELOW_NAMES = (
    "accuracy",
    "answered_accuracy",
    "macro_f1",
    "slot_f1",
    "exact_match",
    "out_of_scope_caught",
    "strays_caught",
)


@grouped(read_with=traffic_options)
def predict(
    source: Source,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="[INPUT]...", help="Texts, or paths of images or documents. Or pipe in one a line."),
    ] = None,
    file: Annotated[
        Path | None, Option(metavar="DATA", help="Read inputs from .txt, a table, JSON, a folder or a zip.")
    ] = None,
    *,
    release: ReleaseNumber = None,
    explain: Annotated[
        bool, Option("--explain", help="Show the text as read, the nearest examples and the words that counted most.")
    ] = False,
    now: Now = None,
    timezone: TimeZone = None,
    read_with: ReadWith,
    json: Json = False,
) -> None:
    """Classify texts, documents or images, and find any slots."""
    from newleaf.cli.show_answers import show_explained, show_predictions

    if not inputs and file is None and sys.stdin.isatty():
        raise typer.BadParameter("give an input or --file, or pipe in one a line.")
    with working():
        model = newleaf.load(source, release)
        gathered = gather_inputs(model, inputs or [], file, read_with)
        predictions = model.stream(gathered, explain=explain, now=now, timezone=timezone)
        if len(gathered) > (50 if model.kind.in_files else 1000) and not sys.stdout.isatty():  # worth a bar
            predictions = progress.counting("Predicting", predictions, len(gathered))
        if json:
            for prediction in predictions:
                say_json(prediction.to_dict())
        else:
            (show_explained if explain else show_predictions)(predictions)


@grouped(read_with=example_options)
def evaluate(
    source: Source,
    data: Annotated[
        list[Path] | None,
        Argument(metavar="[DATA]...", help="Examples to score. With none, the project's held-out ones."),
    ] = None,
    *,
    release: ReleaseNumber = None,
    cross_validate: Annotated[
        bool, Option("--cross-validate", help="Fit anew on five folds. DATA alone will do, with no project.")
    ] = False,
    fail_below: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]SCORE",
            help="Exit with 3 below this accuracy, or such as macro_f1=0.9 or out_of_scope_caught=0.8.",
        ),
    ] = None,
    report: ReportFile = None,
    rasa_reports: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write intent_report.json and intent_errors.json.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="List every class and slot, not only the weakest.")] = False,
    read_with: ReadWith,
    json: Json = False,
) -> None:
    """Score a release on labelled examples."""
    from newleaf.cli.show_answers import show_report
    from newleaf.evaluation.rasa_reports import write_rasa_reports

    floors = list(map(_parse_floor, fail_below or ()))
    with working():
        scores = _scores(source, data or [], release, cross_validate, read_with)
        if report and is_project(source):
            newleaf.Project(source).write_report(report, scores)
        elif report:
            from newleaf.evaluation.page import write_page

            write_page(report, source.resolve().name, scores, [])
        if rasa_reports:
            write_rasa_reports(rasa_reports, scores)
    say_notes(scores.notes)
    if json:
        say_json(scores.to_dict())
    else:
        show_report(scores, None if everything else 15)
    for written in filter(None, (report, rasa_reports)):
        say(f"Wrote {written}.", error=json)
    figures = vars(scores) | vars(scores.unknown)
    missed = [(name, floor, score) for name, floor in floors if (score := figures[name]) is None or score < floor]
    for name, floor, score in missed:
        outcome = "could not be scored on these examples" if score is None else f"is {score:.4f}"
        if name == "out_of_scope_caught" and score is None:
            outcome += ", which have no null label (strays_caught needs none)"
        say(f"Failed: {name} {outcome}, and must be at least {floor}.", "red", error=True)
    if missed:
        raise typer.Exit(GATE_REFUSED)


def _scores(source: Path, data: list[Path], release: int | None, cross_validate: bool, read_with: ReadWith) -> "Report":
    """Evaluate `source`, which is a project, an export or, when cross-validating, the first file of data."""
    from newleaf.model.model import MODEL_FILE
    from newleaf.project import evaluate_export

    if is_project(source):
        files = [data_files(data, read_with)] if data else []
        return newleaf.Project(source).evaluate(*files, release=release, cross_validate=cross_validate)
    if cross_validate and not (source / MODEL_FILE).exists():
        return newleaf.cross_validate(data_files([source, *data], read_with))
    model = newleaf.load(source, release)
    if cross_validate or not data:
        raise typer.BadParameter("an export holds no examples, so it needs DATA and cannot be cross-validated.")
    return evaluate_export(model, data_files(data, read_with))


def _parse_floor(option: str) -> tuple[str, float]:
    """Parse a value of --fail-below into a measure's name and its lowest allowed score."""
    name, _, number = option.removeprefix("unknown.").rpartition("=")
    if name in ("", *_FAIL_BELOW_NAMES) and re.fullmatch(r"1(\.0*)?|0?\.[0-9]+|0", number):
        return name or _FAIL_BELOW_NAMES[0], float(number)
    raise typer.BadParameter(
        f"--fail-below takes a score from 0 to 1, or NAME=SCORE for {', '.join(_FAIL_BELOW_NAMES)}."
    )


COMMANDS: list[Command] = [predict, evaluate]
