"""What runs on Ray's workers. Texts and answers travel as JSON, since Arrow cannot hold half an emoji."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from newleaf.data.clock import Clock
from newleaf.data.inputs import is_empty, storable
from newleaf.data.masking import Masker
from newleaf.model import Model
from newleaf.parallel import on_one_core

Answer = dict[str, Any]
Work = Callable[[Model, list[str]], list[Answer]]


def predictions(model: Model, texts: list[str], clock: Clock) -> list[Answer]:
    answers = model.stream(texts, now=clock)
    return [{key: value for key, value in prediction.to_dict().items() if key != "input"} for prediction in answers]


def doubts(model: Model, texts: list[str], patterns: list[str]) -> list[Answer]:
    """Each text's label and, if a server would record it, its masked form."""
    masker, distinct, answers = Masker(patterns), list(dict.fromkeys(texts)), dict[str, Answer]()
    for text, prediction in zip(distinct, model.stream(distinct), strict=True):
        answers[text] = {"label": prediction.label}
        if prediction.novelty > model.calibration.doubtful_above and not is_empty(text):
            answers[text]["masked"] = masker.input(storable(text))
    return [answers[text] for text in texts]


def answer_piece(piece: dict[str, Any], model_ref: Any, work: Work) -> dict[str, Any]:
    with on_one_core():  # Ray runs a task on each core of a node, and limits only BLAS's threads itself
        answers = work(_model(model_ref), json.loads(piece["texts"]))
    return {"number": piece["number"], "answers": json.dumps(answers)}


@lru_cache(maxsize=1)
def _model(model_ref: Any) -> Model:
    """Fetch the model from Ray's object store, once in each worker process."""
    import ray

    return ray.get(model_ref)
