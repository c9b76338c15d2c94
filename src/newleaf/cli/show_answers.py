"""Predictions and their scores, for people."""

from collections.abc import Iterable, Mapping
from itertools import islice

from newleaf import Prediction
from newleaf.cli.terminal import counted, percent, say, say_table
from newleaf.data.text import shortened
from newleaf.evaluation.metrics import Report, Score
from newleaf.evaluation.traffic import OF_THE_EXAMPLES, TrafficScore
from newleaf.model import PredictedSlot

_TABLE_ROWS = 500  # predictions are printed in tables of this many, so that they stream
_MOST_READ_SHOWN = 2000  # characters of the text as the model read it


def show_predictions(predictions: Iterable[Prediction]) -> None:
    remaining = iter(predictions)
    while page := list(islice(remaining, _TABLE_ROWS)):
        columns = 5 if any(prediction.slots for prediction in page) else 4
        say_table(["input", "answer", ">confidence", ">novelty", "slots"][:columns], (_row(p)[:columns] for p in page))


def show_explained(predictions: Iterable[Prediction]) -> None:
    for prediction in predictions:
        show_predictions([prediction])
        if not (explanation := prediction.explanation):
            continue
        say(f"  {explanation.why}")
        if explanation.read:
            say(f"  Read as: {shortened(explanation.read, _MOST_READ_SHOWN)}")
        if explanation.words:
            say(f"  Counted most: {', '.join(f'{words.text} ({words.weight:.1f})' for words in explanation.words)}")
        rows = [
            (shortened(n.input or "-"), n.label or "out of scope", f"{n.similarity:.2f}") for n in explanation.nearest
        ]
        if rows:
            say_table(["nearest example", "class", ">similarity"], rows)


def show_report(report: Report, most: int | None) -> None:
    subject = "Five-fold cross-validation" if report.method == "cross-validation" else f"Release {report.release}"
    say(
        f"{subject} on {counted(report.examples, 'held-out example' if report.method == 'held out' else 'example')}",
        "bold",
    )
    has_slots = report.slot_f1 is not None
    figures = {
        "accuracy": report.accuracy,
        "accuracy, with unknown as wrong": report.answered_accuracy,
        "macro F1": report.macro_f1,
        "slot F1": report.slot_f1,
        "exact match": report.exact_match if has_slots else None,
        "ICER (wrong labels)": report.icer,
        "SEMER (wrong labels and slots)": report.semer if has_slots else None,
        "in scope, called unknown": report.unknown.in_scope_rejected,
        "out of scope, called unknown": report.unknown.out_of_scope_caught,
        "built-in strays, called unknown": report.unknown.strays_caught,
        "novelty AUROC": report.unknown.auroc,
    }
    say_table(["measure", ">score"], [(name, percent(share)) for name, share in figures.items() if share is not None])
    if report.method == "held out":
        say()
        say_on_traffic(report.on_traffic)
    _show_scores("class", report.classes, most)
    _show_scores("slot", report.slots, most)
    _show_scores("role", report.roles, most)
    if report.confusions:
        rows = [(pair.label, pair.predicted or "unknown", pair.count) for pair in report.confusions]
        say_table(["most confused", "taken for", ">times"], rows)


def say_on_traffic(score: TrafficScore | None) -> None:
    say(score.summary() if score else OF_THE_EXAMPLES, "bold" if score else "yellow")


def _row(prediction: Prediction) -> tuple[str, ...]:
    unknown = f"unknown ({prediction.best_guess}?)" if prediction.ranking else "unknown"
    confidence = "" if prediction.label is None else f"{prediction.confidence:.2f}"
    slots = ", ".join(
        f"{':'.join(filter(None, (slot.name, slot.role, slot.group)))}={shortened(slot.value)}{_resolved(slot)}"
        for slot in prediction.slots
    )
    return shortened(prediction.input), prediction.label or unknown, confidence, f"{prediction.novelty:.2f}", slots


def _resolved(slot: PredictedSlot) -> str:
    if not slot.type:
        return ""
    parts = slot.resolved.values() if isinstance(slot.resolved, dict) else [slot.resolved]
    return f" ({shortened(' '.join(str(part) for part in parts if part is not None)) or 'not read'})"


def _show_scores(kind: str, scores: Mapping[str, Score], most: int | None) -> None:
    weakest = sorted(scores.items(), key=lambda item: item[1].f1)[:most]
    if weakest:
        columns = ["precision", "recall", *["unknown"] * (kind == "class"), "F1"]
        rows = [(name, *(percent(getattr(s, column.lower())) for column in columns), s.support) for name, s in weakest]
        say_table([kind, *(f">{column}" for column in columns), ">examples"], rows)
    if len(weakest) < len(scores):
        say(f"  The weakest {len(weakest)} of {len(scores)}. Pass --all for the rest.", "dim")
