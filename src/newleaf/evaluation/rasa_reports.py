"""`intent_report.json` and `intent_errors.json`, as `rasa test nlu` writes them. It too scores the best guess."""

import json
from pathlib import Path
from typing import Any

from newleaf.evaluation.metrics import Report, Score, label_scores
from newleaf.files import write_whole

_CONFUSED_WITH = 2  # the wrong guesses that are listed for each class


def write_rasa_reports(folder: Path, report: Report) -> None:
    errors = [
        {"text": m.input, "intent": m.label, "intent_prediction": {"name": m.predicted, "confidence": m.confidence}}
        for m in report.mistakes
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in [("intent_report.json", _intent_report(report)), ("intent_errors.json", errors)]:
        write_whole(folder / name, json.dumps(content, indent=2, ensure_ascii=False))


def _intent_report(report: Report) -> dict[str, Any]:
    confused, by_guess = report.confused_with(), label_scores(report.guesses())
    scores, total = by_guess.values(), sum(score.support for score in report.classes.values())

    def averaged(weights: list[int]) -> Score:
        columns = ([getattr(score, name) for score in scores] for name in ("precision", "recall", "f1"))
        precision, recall, f1 = (sum(map(float.__mul__, column, weights)) / max(sum(weights), 1) for column in columns)
        return Score(precision, recall, f1, total)

    guessed = total - sum(mistake.predicted not in report.classes for mistake in report.mistakes)
    return {
        **{
            label: _row(score) | {"confused_with": dict(confused[label].most_common(_CONFUSED_WITH))}
            for label, score in by_guess.items()
        },
        "accuracy": report.accuracy,
        "micro avg": _row(Score.of(total - len(report.mistakes), guessed, total)),
        "macro avg": _row(averaged([1] * len(scores))),
        "weighted avg": _row(averaged([score.support for score in scores])),
    }


def _row(score: Score) -> dict[str, Any]:
    return {"precision": score.precision, "recall": score.recall, "f1-score": score.f1, "support": score.support}
