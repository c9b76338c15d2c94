"""What the joint network itself answers. That decides when to stop, and is what the paper's experiments score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from newleaf.data import Example
from newleaf.data.inputs import name_of
from newleaf.data.text import plain
from newleaf.encoders import Encoder
from newleaf.evaluation.metrics import semer
from newleaf.model import crf
from newleaf.model.classifier import softmax
from newleaf.model.prediction import Guess, PredictedSlot, Prediction
from newleaf.model.words import Span
from newleaf.tuning.network import JointNetwork
from newleaf.tuning.pieces import Batch, batches_by_length, cut


@torch.no_grad()
def answer(
    network: JointNetwork, encoder: Encoder, examples: Sequence[Example], batch_size: int
) -> tuple[list[Prediction], float]:
    """A best guess for each example, and the mean loss. `encoder` turns inputs into numbers."""
    network.eval()
    pieces, loss = cut(examples, encoder, network.outputs), 0.0
    logits = np.zeros((len(examples), len(network.outputs.labels)))
    tagged: dict[int, list[tuple[Span, NDArray[np.float32]]]] = defaultdict(list)
    for group in batches_by_length(pieces, batch_size, np.random.default_rng(0)):
        batch = Batch.of(group, network.device)
        scores, emissions = network(batch.inputs, batch.first_tokens)
        loss += network.loss(batch, scores, emissions).item()
        np.add.at(logits, [piece.row for piece in group], scores.cpu().numpy())
        for piece, of_piece in zip(group, () if emissions is None else emissions.cpu().numpy(), strict=False):
            tagged[piece.row] += zip(piece.words, of_piece, strict=False)
    classes = [label for label in network.outputs.labels if label is not None]
    predictions = []
    for row, confidences in enumerate(softmax(logits)[:, : len(classes)]):
        text, best = examples[row].text, Guess(classes[confidences.argmax()], float(confidences.max()))
        slots = _slots(network, text, sorted(tagged[row], key=lambda word: word[0]))
        predictions.append(Prediction(name_of(examples[row].input), best.label, best.confidence, 0.0, 0, [best], slots))
    return predictions, loss / len(pieces)


def error_rate(examples: Sequence[Example], predictions: Sequence[Prediction]) -> float:
    """SEMER, which is ICER where no slots are marked."""
    pairs = [
        (example, replace(prediction, slots=[]) if example.slots is None else prediction)
        for example, prediction in zip(examples, predictions, strict=True)
        if example.label is not None
    ]
    return semer(pairs) or 0.0


def _slots(network: JointNetwork, text: str, words: list[tuple[Span, NDArray[np.float32]]]) -> list[PredictedSlot]:
    """The slots that the CRF decodes from a text's `words`, each of which comes with its scores for the tags."""
    if not words or network.slots is None:
        return []
    (spans,) = crf.decode(np.array([[scores for _, scores in words]]), network.slots.transitions.detach().cpu().numpy())
    slots, as_read = [], plain(text)
    for slot_type, first, last, probability in spans:
        start, end = as_read.to_given(words[first][0][0], words[last][0][1])
        name = network.outputs.slot_names[slot_type]
        slots.append(PredictedSlot(name, start, end, text[start:end], text[start:end], probability))
    return slots
