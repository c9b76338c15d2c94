"""newleaf's own threshold and discovery, on the features and logits of any network."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor, nn

from newleaf.cct.layers import LayerEmbedder
from newleaf.discovery.find import find_groups
from newleaf.discovery.inputs import NO_CLASS, Answers, Classes, Inputs, choose_anchors
from newleaf.discovery.weights import fitted_weights
from newleaf.encoders.ngrams import hash_ngrams
from newleaf.errors import NewleafError
from newleaf.model.classifier import softmax
from newleaf.model.features import Features
from newleaf.model.novelty import LOGITS_PER_COSINE, Familiarity
from newleaf.preparing import AS_TYPED
from newleaf.settings import REJECT_SHARE
from newleaf.training.calibrate import DOUBTFUL_SHARE, thresholds_for
from newleaf.vectors import Rows, Vectors, rows_by_number

_SAME_INPUT = 0.999  # a cosine; a small network may put a whole class closer together than an encoder puts two copies


@dataclass(frozen=True)
class CalibratedRule:
    """Pass it to a `Learner` in place of a `ConfidenceRule`, to find new classes as a newleaf project does.

    An input is unknown if it is less familiar than nearly all of these examples. A round makes a class of each group
    of inputs that holds together and is no known class, so it may make none or several.

    Args:
        inputs: Examples of the known classes that the network was not trained on. Fifty or more are best.
        labels: Their classes, from 0.
        reject_share: The share of such examples that may be answered unknown.

    Raises:
        NewleafError: There are no examples, the labels are not one for each, or the share is no fraction.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> cct.CalibratedRule(torch.eye(2), torch.arange(2)).reject_share
        0.03
    """

    inputs: Tensor
    labels: Tensor
    reject_share: float = REJECT_SHARE

    def __post_init__(self) -> None:
        if not 0 < len(self.inputs) == len(self.labels):
            raise NewleafError(
                f"The rule has {len(self.inputs)} inputs and {len(self.labels)} labels. "
                "It needs examples that the network was not trained on, with a label for each."
            )
        if not 0 < self.reject_share < 1:
            raise NewleafError(f"The reject_share is {self.reject_share}, and must be above 0 and below 1.")


class CalibratedNetwork:
    """A network as it is now, with its threshold and its known classes."""

    def __init__(self, network: nn.Module, layer: nn.Linear, kept: tuple[Tensor, Tensor], rule: CalibratedRule) -> None:
        """`kept` are inputs that the network was trained on, with their labels."""
        (inputs, labels), self.classes = kept, layer.out_features
        self.embedder = LayerEmbedder(network, layer, inputs)
        (trained_on, _), (held_out, logits) = self.embedder.read(inputs), self.embedder.read(rule.inputs)
        by_class = [trained_on[rows] for rows in rows_by_number(labels.numpy(), self.classes)]
        self.familiarity = Familiarity.of(by_class, trained_on[:0], LOGITS_PER_COSINE)
        scores, shares = self.familiarity.score(held_out, logits), (rule.reject_share, DOUBTFUL_SHARE)
        self.unknown_below, self.doubtful_below = thresholds_for(shares, scores, np.ones(len(scores)))
        # Held-out examples come first, since the features of traffic are more like theirs.
        classes = np.concatenate([rule.labels.cpu().numpy(), labels.numpy()])
        rows = choose_anchors(classes, fitted_weights().settings.anchors)
        self.anchors, self.anchor_classes = np.vstack([held_out, trained_on])[rows], classes[rows]

    def answers(self, inputs: Tensor) -> Answers:
        return self._answers(*self.embedder.read(inputs))

    def discover(self, traffic: Tensor) -> tuple[Answers, Rows]:
        """The answers to the traffic, and for each input the number of its new class, from 0, or NO_CLASS."""
        embeddings, logits = self.embedder.read(traffic)
        answers, anchors = self._answers(embeddings, logits), _wordless(self.anchors)
        classes = Classes(self.classes, np.bincount(self.anchor_classes), np.zeros(self.classes, bool))
        inputs = Inputs(_wordless(embeddings), answers, classes, anchors, self.anchor_classes, self.anchors, True)
        weights = replace(fitted_weights(), settings=replace(fitted_weights().settings, same_input=_SAME_INPUT))
        numbers = np.full(len(traffic), NO_CLASS)
        for number, group in enumerate(g for g in find_groups(inputs, weights).groups if g.of_class is None):
            numbers[group.rows] = number
        return answers, numbers

    def _answers(self, embeddings: Vectors, logits: Vectors) -> Answers:
        scores = self.familiarity.score(embeddings, logits)
        unknown = scores < self.unknown_below
        return Answers(logits.argmax(1), softmax(logits).max(1), unknown | (scores < self.doubtful_below), unknown)


def _wordless(embeddings: Vectors) -> Features:
    """As images have them: with an empty text, and no n-grams."""
    count = len(embeddings)
    return Features([AS_TYPED.prepare("")] * count, embeddings, hash_ngrams([""] * count), [])
