"""Predictions and button payloads in the shape of Rasa 3.6's replies."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from newleaf.data.clock import Clock
from newleaf.data.formats.system_entities import DUCKLING
from newleaf.model import Model, Prediction
from newleaf.model.calibration import UNKNOWN_ABOVE
from newleaf.model.prediction import PredictedSlot
from newleaf.model.resolving import value_of
from newleaf.model.words import split_words
from newleaf.server.duckling import entity_of

FALLBACK = "nlu_fallback"
_PAYLOAD = re.compile(r"/(?P<intent>[^\s{@]++)\s*+(?:@(?P<confidence>[0-9.]++))?\s*+(?P<entities>\{.*\})?", re.DOTALL)
_LONGEST_PAYLOAD = 4000  # characters; the reply repeats an entity's name for each of its values


def from_payload(text: str) -> dict[str, Any] | None:
    """Parse what a button sends, such as /inform{"city": "Paris"}. Return None for any other text.

    The bot's domain is not known here, so every intent is accepted.
    """
    if len(text) > _LONGEST_PAYLOAD or not (match := _PAYLOAD.fullmatch(text := text.strip())):
        return None
    try:
        confidence = min(1.0, float(match["confidence"] or 1))
    except ValueError:
        confidence = 0.0
    try:
        values = json.loads(match["entities"] or "{}")
        json.dumps(values, allow_nan=False)
    except (RecursionError, ValueError):
        values = {}
    start, end = match.span("entities")
    entities = [
        {"entity": name, "value": item, "start": start, "end": end, "extractor": "RegexMessageHandler"}
        for name, value in values.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    intent = {"name": match["intent"], "confidence": confidence}
    return {"text": text, "intent": intent, "entities": entities, "intent_ranking": [intent]}


def from_prediction(model: Model, answer: Prediction, clock: Clock) -> dict[str, Any]:
    """Make Rasa's reply to a message. A class such as faq/hours is the retrieval intent faq, with that response."""
    confidences, responses = defaultdict[str, float](float), defaultdict(list)
    for guess in answer.ranking:
        name, slash, _ = guess.label.partition("/")
        confidences[name] += guess.confidence
        if slash:
            responses[name].append(guess)
    best, *others = confidences or [FALLBACK]
    names = [best, *sorted(others, key=lambda name: -confidences[name])] if answer.ranking else []
    ranking = [{"name": name, "confidence": min(1.0, confidences[name])} for name in names]
    if answer.label is None:
        ranking.insert(0, {"name": FALLBACK, "confidence": UNKNOWN_ABOVE})
    selections = {}
    for name, guesses in responses.items():
        total = confidences[name] or 1
        ranked = [{"confidence": guess.confidence / total, "intent_response_key": guess.label} for guess in guesses]
        response = {"responses": None, **ranked[0], "utter_action": f"utter_{guesses[0].label}"}
        selections[name] = {"response": response, "ranking": ranked}
    intent = dict(ranking[0])
    if answer.label and "/" in answer.label:
        intent["full_retrieval_intent_name"] = answer.label
    retrieval_intents = sorted({label.partition("/")[0] for label in model.classes if "/" in label})
    default = next(iter(selections.values()), {"response": {"intent_response_key": None}, "ranking": []})
    return {
        "text": answer.input,
        "intent": intent,
        "entities": list(_entities(model, answer, clock)),
        "text_tokens": split_words(answer.input, ""),
        "intent_ranking": ranking,
        "response_selector": {**selections, "default": default, "all_retrieval_intents": retrieval_intents},
    }


def _entities(model: Model, answer: Prediction, clock: Clock) -> Iterator[dict[str, Any]]:
    """Yield the slots as Rasa's entities, the typed ones in Duckling's shape.

    A typed slot that cannot be resolved keeps its words as its value. It is left out if it is named after one of
    Duckling's dimensions.
    """
    now = clock.local(model.lexicon.timezone)
    for slot in answer.slots:
        if slot.type and (value := value_of(model, answer, slot, now)) is not None:
            from newleaf.server.duckling_shape import details_of  # only a model with a typed slot loads it

            match = {"dim": slot.name, "body": slot.text, "start": slot.start, "end": slot.end}
            plain = {key: detail for key, detail in _entity(slot).items() if key != "processors"}
            yield plain | entity_of(match | {"value": details_of(slot.type, value, now)})
        elif not (slot.type and slot.name in DUCKLING):
            yield _entity(slot)


def _entity(slot: PredictedSlot) -> dict[str, Any]:
    entity = {"entity": slot.name, "start": slot.start, "end": slot.end, "confidence_entity": slot.confidence}
    for name, detail in [("role", slot.role), ("group", slot.group)]:
        if detail:
            entity |= {name: detail, f"confidence_{name}": slot.confidence}
    entity |= {"value": slot.value, "extractor": "newleaf"}
    return entity | ({"processors": ["EntitySynonymMapper"]} if slot.value != slot.text else {})
