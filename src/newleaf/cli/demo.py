"""The whole loop on a small travel assistant. The bundled texts are model-written and model-labelled."""

import sys
import tempfile
import time
from contextlib import ExitStack, redirect_stdout
from importlib import resources
from pathlib import Path
from typing import Any

from newleaf import NewleafError, Project, read_examples
from newleaf.cli.interview import show_questions
from newleaf.cli.show_answers import say_on_traffic, show_predictions
from newleaf.cli.show_candidates import show_discovery
from newleaf.cli.show_releases import show_outcome
from newleaf.cli.terminal import say, say_json, say_next, working

_EXAMPLES, _TRAFFIC, _ANSWERS = "examples.jsonl", "traffic.txt", "answers.jsonl"
_REQUESTS = [
    "fly me to Copenhagen on Tuesday",
    "hire a car in Valencia tomorrow",
    "do you rent vans?",
    "how tall is a giraffe?",
]
_NEW_CLASS, _QUESTIONS = "rent_car", 20


def run_demo(keep: Path | None, as_json: bool) -> None:
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if as_json:
            stack.enter_context(redirect_stdout(sys.stderr))
        results = _run_chapters(folder)
        say()
        if keep:
            say_next("The project is yours to try", "predict", keep / "travel", "hire a van in Leeds")
        else:
            say_next("Now with your own examples", "train", "PROJECT", "DATA.csv")
    if as_json:
        say_json(results)


def _run_chapters(folder: Path) -> dict[str, Any]:
    """Run and show each step of the demo. Return the results that --json prints."""
    project = Project(folder / "travel")
    with working():
        if folder.exists() and any(folder.iterdir()):
            raise NewleafError(f"{folder} is not empty. Name a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for name in (_EXAMPLES, _TRAFFIC, _ANSWERS):
            (folder / name).write_bytes((resources.files("newleaf.cli") / "demo_data" / name).read_bytes())
        _chapter("1. Train a travel assistant.", f"train travel {_EXAMPLES}")
        trained = project.train(folder / _EXAMPLES)
    show_outcome(trained)

    _chapter("2. It says unknown to what it was never taught.", "predict travel ...")
    show_predictions(before := project.predict(_REQUESTS))

    _chapter("3. Look through unlabelled traffic for classes that are missing.", f"discover travel {_TRAFFIC}")
    with working():
        discovery = project.discover(folder / _TRAFFIC)
        if not discovery.candidates:
            raise NewleafError("The demo's traffic gave no candidate, so there is nothing to grow.")
    show_discovery(discovery, 5)

    candidate = discovery.candidates[0]
    _chapter("4. Name it, and grow.", f"accept travel {candidate.id} --as {_NEW_CLASS}", "grow travel")
    started = time.perf_counter()
    with working():
        project.accept(candidate.id, _NEW_CLASS)
        grown = project.grow()
    show_outcome(grown)
    say(f"That took {time.perf_counter() - started:.1f} seconds.")

    _chapter("5. Ask again. Nobody marked a slot in the new class: it uses those it knew.", "predict travel ...")
    show_predictions(after := project.predict(_REQUESTS))

    _chapter("6. Label the traffic that helps most, so that the threshold fits it.", "teach travel", "grow travel")
    with working():
        questions = project.teach(_QUESTIONS)
        truth = {answer.input: answer.label for answer in read_examples(folder / _ANSWERS).examples}
        for question in questions.inputs:
            project.label(question.input, truth.get(question.input, _NEW_CLASS))
        taught = project.grow()
    show_questions(questions.inputs[:5])
    say(f"You would answer each with one key. The demo took its {_QUESTIONS} answers from {_ANSWERS}.")
    if taught.gate:
        say_on_traffic(taught.gate.on_traffic)
    return {
        "train": trained.to_dict(),
        "before": [prediction.to_dict() for prediction in before],
        "discover": discovery.to_dict(),
        "grow": grown.to_dict(),
        "after": [prediction.to_dict() for prediction in after],
        "teach": questions.to_dict(),
        "taught": taught.to_dict(),
    }


def _chapter(title: str, *commands: str) -> None:
    say()
    say(title, "bold magenta")
    for command in commands:
        say(f"$ newleaf {command}", "dim")
