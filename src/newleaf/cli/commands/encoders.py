"""The command that compares encoders."""

from typing import Annotated

from typer import Option

import newleaf
from newleaf.cli.inputs import data_files
from newleaf.cli.options import Command, Files, Json, ReadWith, example_options, grouped
from newleaf.cli.terminal import counted, percent, say, say_json, say_notes, say_table, working

_HELP = "A name on the Hugging Face hub, a folder, or none. Repeat it. The default encoder is always measured."


@grouped(read_with=example_options)
def compare_encoders(
    data: Files,
    *,
    encoders: Annotated[list[str] | None, Option("--encoder", metavar="NAME", help=_HELP)] = None,
    read_with: ReadWith,
    json: Json = False,
) -> None:
    """Measure encoders on your examples: accuracy, unknowns, speed and size."""
    with working():
        comparison = newleaf.compare_encoders(data_files(data, read_with), encoders=encoders or ())
    say_notes(comparison.notes)
    if json:
        return say_json(comparison.to_dict())
    trials = comparison.trials
    columns = {
        "Encoder": [trial.encoder for trial in trials],
        ">Accuracy": [percent(trial.accuracy) for trial in trials],
        ">Change": [
            "",
            *(f"{100 * (t.accuracy - trials[0].accuracy):+.1f} ± {100 * t.margin:.1f}" for t in trials[1:]),
        ],
        ">Slot F1": [percent(trial.slot_f1) for trial in trials],
        ">Unknowns caught": [percent(trial.unknowns_caught) for trial in trials],
        ">AUROC": [percent(trial.unknown_auroc) for trial in trials],
        ">One input": [f"{trial.one_input_ms:.1f} ms" for trial in trials],
        ">Batch": [f"{trial.inputs_per_second:,.0f}/s" for trial in trials],
        ">Size": [f"{trial.megabytes:,.0f} MB" for trial in trials],
    }
    shown = {heading: cells for heading, cells in columns.items() if set(cells) - {"", percent(None)}}
    say_table(list(shown), zip(*shown.values(), strict=True))
    say()
    say(f"Accuracy is cross-validated on {counted(comparison.examples, 'example')}.")
    if len(trials) > 1:
        say("Change is in points from the first row, which is the default. One within its ± may be chance.")
    if hidden := len(comparison.hidden):
        say(f"Unknowns are the examples of {counted(hidden, 'class')}, hidden from a second model for this test.")
    say("To use an encoder, give train its name with --encoder.", "cyan")


COMMANDS: list[Command] = [compare_encoders]
