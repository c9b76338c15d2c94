"""The report as one HTML file, with no script and nothing to fetch."""

from collections import Counter
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from newleaf.data.example import place
from newleaf.data.text import shortened
from newleaf.evaluation.metrics import Report
from newleaf.evaluation.traffic import OF_THE_EXAMPLES
from newleaf.files import write_whole

_IN_MATRIX, _IN_TREND = 14, 20  # the most classes in the confusion matrix, and the most releases in the trend


def write_page(destination: Path, name: str, report: Report, releases: Sequence[dict[str, Any]]) -> None:
    """Write the report as HTML.

    `releases` are the records of the scored release and of those that it descends from, oldest first.
    """
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(
        percent=lambda share: "–" if share is None else f"{share:.1%}", number="{:,}".format, short=shortened
    )
    scored = sum(b.examples for b in report.calibration)
    template = environment.from_string((resources.files(__package__) / "page.html").read_text(encoding="utf-8"))
    page = template.render(
        name=name,
        report=report,
        release=releases[-1] if releases else None,
        trend=list(map(_step, releases[-_IN_TREND:])),
        confused_with=report.confused_with(),
        matrix=_matrix(report),
        calibration_error=sum(abs(b.confidence - b.accuracy) * b.examples for b in report.calibration) / max(scored, 1),
        place=place,
        of_the_examples=OF_THE_EXAMPLES,
    )
    destination.parent.mkdir(parents=True, exist_ok=True)
    write_whole(destination, page.encode(errors="replace"))


def _matrix(report: Report) -> dict[str, list[int]]:
    """The confusion matrix, as a row of counts for each class.

    It has every class if they are few, or else those of the commonest confusions, with each pair side by side.
    """
    confusions = Counter((mistake.label, mistake.predicted) for mistake in report.mistakes)
    confused = list(dict.fromkeys(label for pair, _ in confusions.most_common() for label in pair))
    every = sorted({*report.classes, *confused})
    labels = every if len(every) <= _IN_MATRIX else confused[:_IN_MATRIX]
    guesses = report.guesses()
    return {row: [guesses[row, column] for column in labels] for row in labels}


def _step(release: dict[str, Any]) -> dict[str, Any]:
    """A release's record, with the scores that the trend shows."""
    by_name = {comparison["name"]: comparison for comparison in release["gate"]["comparisons"]}
    held_out, test = by_name.get("held out", {}), by_name.get("test", {})
    return release | {
        "accuracy": held_out.get("overall_accuracy"),
        "slot_f1": held_out.get("overall_slot_f1"),
        "test_accuracy": test.get("overall_accuracy"),
        "flips": held_out["negative_flips"] / held_out["compared"] if held_out.get("compared") else None,
    }
