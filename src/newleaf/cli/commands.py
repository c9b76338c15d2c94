"""The commands. Each imports its work late, so that --help is instant."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import newleaf
from newleaf import progress
from newleaf.cli import tuning
from newleaf.cli.inputs import gather, sample_input
from newleaf.cli.terminal import counted, say, say_json, say_next, say_notes, working

if TYPE_CHECKING:
    from newleaf.project.releasing import Outcome

GATE_REFUSED = 3

app = typer.Typer(
    help="A classifier that grows: it answers unknown, finds new classes in that traffic, and learns them in seconds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Folder = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Source = Annotated[Path, Argument(metavar="PROJECT", help="A project, or an exported model.")]
Files = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="Examples: JSON Lines, CSV, or a folder or zip with a subfolder for each class."),
]
CandidateId = Annotated[str, Argument(metavar="CANDIDATE", help="An id that discover showed, such as c7.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
ReleaseNumber = Annotated[int | None, Option("--release", metavar="N", help="Use this release, not the live one.")]
Tests = Annotated[
    list[Path] | None, Option("--test", metavar="DATA", help="A regression set: remembered, and never trained on.")
]
Allow = Annotated[list[str] | None, Option(metavar="LABEL", help="Excuse damage to this class. May be repeated.")]
Force = Annotated[bool, Option("--force", help="Excuse all damage.")]
NoPromote = Annotated[bool, Option("--no-promote", help="Make the release, but leave the live one live.")]
RejectShare = Annotated[
    float | None, Option(metavar="SHARE", help="How much in-scope input may be called unknown (at first, 0.03).")
]
UnknownRule = Annotated[
    Literal["calibrated", "cct"] | None, Option(help="cct takes the confidence-threshold paper's rule for unknowns.")
]


@app.command()
def demo(
    keep: Annotated[Path | None, Option(metavar="FOLDER", help="Leave the data and the project here.")] = None,
    json: Json = False,
) -> None:
    """Run the whole loop on a bundled example."""
    from newleaf.cli.demo import run_demo

    run_demo(keep, json)


@app.command()
def train(
    context: typer.Context,
    folder: Folder,
    data: Files,
    encoder: Annotated[str | None, Option(metavar="NAME", help="A Hugging Face model, a folder, or auto.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed of tuning and of the slot tagger.")] = None,
    reject_share: RejectShare = None,
    unknown_rule: UnknownRule = None,
    test: Tests = None,
    baseline: Annotated[Path | None, Option(metavar="EXPORT", help="Gate against this model, on --test.")] = None,
    allow: Allow = None,
    force: Force = False,
    no_promote: NoPromote = False,
    tune: tuning.Tune = False,
    stages: tuning.Stages = None,
    mask: tuning.Mask = None,
    order: tuning.Order = None,
    rate: tuning.Rate = None,
    heads: tuning.Heads = None,
    epochs: tuning.Epochs = None,
    patience: tuning.Patience = None,
    batch_size: tuning.BatchSize = None,
    learning_rate: tuning.LearningRate = None,
    blend: tuning.Blend = None,
    json: Json = False,
) -> None:
    """Make a release from these files and nothing else. Creates the project if need be."""
    with working():
        project = newleaf.Project(folder)
        outcome = project.train(
            *data,
            encoder=encoder,
            tune=tuning.chosen(context),
            seed=seed,
            reject_share=reject_share,
            unknown_rule=unknown_rule,
            test=_read_noting(*test) if test else None,
            baseline=baseline,
            allow=allow or (),
            force=force,
            promote=not no_promote,
        )
    _finish_release(project, outcome, json)


@app.command()
def grow(
    context: typer.Context,
    folder: Folder,
    data: Annotated[list[Path] | None, Argument(metavar="[DATA]...", help="Examples to add.")] = None,
    reject_share: RejectShare = None,
    unknown_rule: UnknownRule = None,
    test: Tests = None,
    allow: Allow = None,
    force: Force = False,
    no_promote: NoPromote = False,
    tune: tuning.Tune = False,
    stages: tuning.Stages = None,
    mask: tuning.Mask = None,
    order: tuning.Order = None,
    rate: tuning.Rate = None,
    heads: tuning.Heads = None,
    epochs: tuning.Epochs = None,
    patience: tuning.Patience = None,
    batch_size: tuning.BatchSize = None,
    learning_rate: tuning.LearningRate = None,
    blend: tuning.Blend = None,
    json: Json = False,
) -> None:
    """Add these files, and whatever was accepted, to the live release."""
    with working():
        project = newleaf.Project(folder)
        outcome = project.grow(
            *data or (),
            tune=tuning.chosen(context),
            reject_share=reject_share,
            unknown_rule=unknown_rule,
            test=_read_noting(*test) if test else None,
            allow=allow or (),
            force=force,
            promote=not no_promote,
        )
    _finish_release(project, outcome, json)


@app.command()
def predict(
    source: Source,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="[INPUT]...", help="Texts, or paths of images or documents. Or pipe in one a line."),
    ] = None,
    file: Annotated[
        Path | None, Option(metavar="DATA", help="Read inputs from .txt, JSON Lines, CSV, a folder or a zip.")
    ] = None,
    release: ReleaseNumber = None,
    json: Json = False,
) -> None:
    """Classify texts, documents or images, and find any slots."""
    from newleaf.cli.show_answers import show_predictions

    if not inputs and file is None and sys.stdin.isatty():
        raise typer.BadParameter("give an input or --file, or pipe in one a line.")
    with working():
        model = newleaf.load(source, release)
        given = gather(model, inputs or [], file)
        predictions = model.stream(given)
        if len(given) > (50 if model.takes_images or model.takes_documents else 1000) and not sys.stdout.isatty():
            predictions = progress.counting("Predicting", predictions, len(given))
        if json:
            for prediction in predictions:
                say_json(prediction.to_dict())
        else:
            show_predictions(predictions)


@app.command()
def evaluate(
    source: Source,
    data: Files,
    release: ReleaseNumber = None,
    everything: Annotated[bool, Option("--all", help="List every class and slot, not only the weakest.")] = False,
    json: Json = False,
) -> None:
    """Score a release on labelled examples."""
    from newleaf.cli.show_answers import show_report
    from newleaf.project import evaluate

    with working():
        report = evaluate(newleaf.load(source, release), *data)
    say_notes(report.notes)
    if json:
        return say_json(report.to_dict())
    show_report(report, None if everything else 15)


@app.command()
def discover(
    folder: Folder,
    traffic: Annotated[
        list[Path] | None,
        Argument(metavar="[TRAFFIC]...", help="Inputs: .txt (one a line), JSON Lines, CSV, a folder or a zip."),
    ] = None,
    accept_all: Annotated[bool, Option("--accept-all", help="Accept every candidate, as not reviewed.")] = False,
    everything: Annotated[bool, Option("--all", help="List every member, not only the most typical.")] = False,
    clustering: Annotated[
        Literal["linkage", "spectral"], Option(help="spectral takes the confidence-threshold paper's method.")
    ] = "linkage",
    count: Annotated[
        int | None, Option(metavar="N", min=1, help="For spectral: how many new classes there are.")
    ] = None,
    json: Json = False,
) -> None:
    """Add traffic to the inbox, and propose new classes from it."""
    from newleaf.cli.show_candidates import show_choices, show_discovery

    with working():
        project = newleaf.Project(folder)
        discovery = project.discover(*traffic or (), accept_all=accept_all, clustering=clustering, count=count)
    say_notes(discovery.notes)
    if json:
        return say_json(discovery.to_dict())
    show_discovery(discovery, None if everything else 5)
    show_choices(project, discovery)


@app.command()
def accept(
    folder: Folder,
    candidate: CandidateId,
    label: Annotated[str | None, Option("--as", metavar="LABEL", help="A new class, or an existing one.")] = None,
    out_of_scope: Annotated[bool, Option("--out-of-scope", help="Teach that these fit no class.")] = False,
    json: Json = False,
) -> None:
    """Label a candidate's members, for the next grow."""
    if (label is not None) == out_of_scope:
        raise typer.BadParameter("give either --as LABEL or --out-of-scope.")
    with working():
        accepted = newleaf.Project(folder).accept(candidate, label)
    if json:
        return say_json({"candidate": accepted.id, "label": label, "size": accepted.size})
    say(f"Accepted {counted(accepted.size, 'input')} as {'out of scope' if out_of_scope else label}.")
    say_next("Next", "grow", folder)
    say_next("To change your mind", "undo", folder, accepted.id)


@app.command()
def dismiss(folder: Folder, candidate: CandidateId, json: Json = False) -> None:
    """Turn a candidate down, so that it is not proposed again."""
    with working():
        dismissed = newleaf.Project(folder).dismiss(candidate)
    if json:
        return say_json({"candidate": dismissed.id, "size": dismissed.size})
    say(f"Dismissed {dismissed.id}, {dismissed.name}. It will not be proposed again.")
    say_next("To change your mind", "undo", folder, dismissed.id)


@app.command()
def undo(folder: Folder, candidate: CandidateId, json: Json = False) -> None:
    """Reopen a candidate that was accepted or dismissed."""
    with working():
        reopened = newleaf.Project(folder).undo(candidate)
    if json:
        return say_json({"candidate": reopened.id, "size": reopened.size})
    say(f"{reopened.id}, {reopened.name}, is open again.")


@app.command()
def releases(folder: Folder, json: Json = False) -> None:
    """List the releases."""
    from newleaf.cli.show_releases import show_releases

    with working():
        project = newleaf.Project(folder)
        listed, live = project.releases(), project.live
    if json:
        return say_json({"live": live, "releases": [release.to_dict() for release in listed]})
    show_releases(listed, live)


@app.command()
def promote(folder: Folder, number: Annotated[int, Argument(metavar="N")], json: Json = False) -> None:
    """Make a release live, whatever the gate said of it."""
    with working():
        project = newleaf.Project(folder)
        project.promote(number)
        if project.releases()[number - 1].gate["verdict"] == "refused":
            say_notes([f"The gate refused release {number}."])
    _finish_switch(project, number, json)


@app.command()
def rollback(folder: Folder, json: Json = False) -> None:
    """Return to the release that was live before."""
    with working():
        project = newleaf.Project(folder)
        number = project.rollback()
    _finish_switch(project, number, json)


@app.command()
def restore(
    folder: Folder,
    labels: Annotated[list[str] | None, Option("--class", metavar="LABEL", help="Take back this class.")] = None,
    candidates: Annotated[list[str] | None, Option("--candidate", metavar="ID", help="Or this candidate.")] = None,
    out_of_scope: Annotated[bool, Option("--out-of-scope", help="Or the null-labelled examples.")] = False,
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


@app.command()
def export(
    folder: Folder,
    destination: Annotated[Path, Argument(metavar="DEST", help="A new folder, or an earlier export to replace.")],
    release: ReleaseNumber = None,
    json: Json = False,
) -> None:
    """Write a self-contained model, which needs no network or PyTorch."""
    with working():
        project = newleaf.Project(folder)
        number = project.export(destination, release)
    if json:
        return say_json({"release": number, "path": str(destination)})
    say(f"Exported release {number} to {destination}.")
    say_next("Try it", "predict", destination, sample_input(project.model(number)))


@app.command()
def convert(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A project, or data.")],
    destination: Annotated[Path, Argument(metavar="DEST", help="A new .jsonl file.")],
    new: Annotated[bool, Option("--new", help="Only the examples that were accepted in the project.")] = False,
    release: ReleaseNumber = None,
    json: Json = False,
) -> None:
    """Write examples as JSON Lines."""
    is_data = source.exists() and not (source / "newleaf.db").exists()
    if is_data and (new or release is not None):
        raise typer.BadParameter("--new and --release need a project as SOURCE.")
    with working():
        examples = _read_noting(source) if is_data else newleaf.Project(source).examples(release, new=new)
        newleaf.write_examples(destination, examples)
    if json:
        return say_json({"examples": len(examples), "path": str(destination)})
    say(f"Wrote {counted(len(examples), 'example')} to {destination}.")


def _read_noting(*paths: Path) -> "list[newleaf.Example]":
    reading = newleaf.read_examples(*paths)
    say_notes(reading.notes)
    return reading.examples


def _finish_release(project: "newleaf.Project", outcome: "Outcome", json: bool) -> None:
    from newleaf.cli.show_releases import show_next_steps, show_outcome

    if outcome.tuning and tuning.only_helps():
        return
    say_notes(outcome.notes)
    if json:
        say_json(outcome.to_dict())
        for damage in outcome.gate.damage if outcome.gate and outcome.refused else ():
            say(f"Refused: {damage.message}", "red", error=True)
    else:
        show_outcome(outcome)
        show_next_steps(project, outcome)
    if outcome.refused:
        raise typer.Exit(GATE_REFUSED)


def _finish_switch(project: "newleaf.Project", number: int, json: bool) -> None:
    if json:
        return say_json({"live": number})
    say(f"Release {number} is live.")
    if aside := project.set_aside():
        say_next(
            f"Set aside from other releases: {counted(len(aside), 'example')}. To see them", "restore", project.path
        )
