"""Why a model answered as it did."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from newleaf.data.inputs import Input, is_empty, name_of
from newleaf.data.text import excerpt
from newleaf.model.calibration import UNKNOWN_ABOVE
from newleaf.model.features import Features
from newleaf.model.prediction import Explanation, Neighbour, Prediction, WeighedWords
from newleaf.model.words import split_words
from newleaf.vectors import Vectors

if TYPE_CHECKING:
    from newleaf.model.model import Model

_NEAREST, _LISTED = 3, 5  # the most examples, and words, in an explanation
_LEAST_WEIGHT = 0.05  # logits, for a word to be listed
_WEIGHED, _MOST_SPANS = 1000, 40  # the characters that are weighed; and the most parts that they are cut into


class ExampleSource(Protocol):
    """Where an explanation gets the examples themselves. A project has them, and a model only their embeddings."""

    def of_labels(self, model: "Model", labels: Collection[str | None]) -> Mapping[str | None, Sequence[Input]]: ...

    def embeddings(self, model: "Model", inputs: Sequence[Input]) -> Vectors: ...


def explained(model: "Model", given: Input, answer: Prediction) -> Prediction:
    if is_empty(given) or answer.best_guess is None:
        return replace(answer, explanation=Explanation("", "The input is empty.", [], []))
    features = model.without_slots().features([given])
    nearest, words = _nearest(model, features.embeddings[0]), _weighed_words(model, given, features, answer.best_guess)
    return replace(
        answer, explanation=Explanation(features.texts[0].text, _why(model, features, answer), nearest, words)
    )


def _why(model: "Model", features: Features, answer: Prediction) -> str:
    """One sentence on the reason for the answer, which may be a rule that overrode the heads."""
    text, guess = features.texts[0], answer.best_guess
    before_rules = model.calibration.scores(model.heads, features.embeddings, model.heads.classifier.logits(features))
    heads_guess = model.classes[before_rules.logits.argmax()]
    if before_rules.novelties[0] > UNKNOWN_ABOVE and answer.label is None:
        if answer.confidence < model.calibration.least_confidence:
            return f"Its best guess, {guess}, is less confident than the project asks for."
        return f"It is too unlike the examples of its best guess, {guess}."
    if answer.label == heads_guess:
        return f"It is most like the examples of {guess}."
    if text.negation:
        return f"{excerpt(text.negation.negated)} negates a request, so it is not answered as {heads_guess}." + (
            f" Apart from that, it is most like {answer.label}." if answer.label else ""
        )
    return "No example is such an emoji." if text.is_untaught else f"None of its wording backs its best guess, {guess}."


def _nearest(model: "Model", embedding: Vectors) -> list[Neighbour]:
    """The examples nearest to an embedding. They have their inputs only if the model has a source of examples."""
    familiarity = model.heads.familiarity
    labelled = zip([*model.classes, None], [*familiarity.by_class(), familiarity.outside], strict=True)
    neighbours = [
        Neighbour(None, label, cosine)
        for label, known in labelled
        for cosine in np.sort(known @ embedding)[-_NEAREST:].tolist()
    ]
    neighbours = sorted(neighbours, key=lambda neighbour: -neighbour.similarity)[:_NEAREST]
    if source := model.example_source:
        neighbours = [
            Neighbour(name_of(given), label, cosine)
            for label, inputs in source.of_labels(model, {neighbour.label for neighbour in neighbours}).items()
            for given, cosine in zip(inputs, (source.embeddings(model, inputs) @ embedding).tolist(), strict=True)
        ]
    return sorted(neighbours, key=lambda neighbour: -neighbour.similarity)[:_NEAREST]


def _weighed_words(model: "Model", given: Input, features: Features, guess: str) -> list[WeighedWords]:
    """The words that count most for the guess.

    Each word, or run of words in a long text, is left out in turn. Its weight is how far the guess's lead over the
    average class then falls.
    """
    text = features.texts[0]
    whole = text.text[:_WEIGHED]  # which holds any title
    if not (isinstance(given, str) and (words := split_words(whole, ""))):
        return []
    size = -(-len(words) // _MOST_SPANS)
    spans = [(words[at][0], words[at : at + size][-1][1]) for at in range(0, len(words), size)]
    variants = [
        replace(text, text=whole[:start] + " " * (end - start) + whole[end:]) for start, end in [(0, 0), *spans]
    ]
    logits = model.heads.classifier.logits(
        Features.of_prepared([given] * len(variants), variants, model.encoder, False)
    )
    leads = logits[:, model.classes.index(guess)] - (logits.mean(1) if logits.shape[1] > 1 else 0)
    weighed = [
        WeighedWords(whole[start:end], *text.to_given(start, end), weight)
        for (start, end), weight in zip(spans, (leads[0] - leads[1:]).tolist(), strict=True)
        if weight >= _LEAST_WEIGHT
    ]
    return sorted(weighed, key=lambda item: -item.weight)[:_LISTED]
