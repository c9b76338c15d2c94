"""newleaf's own threshold and discovery, on the features and logits of any network."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from newleaf.cct.checks import check_inputs, check_labels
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

Labelled = tuple[Tensor, Tensor]  # inputs, and their labels on the CPU
_FEWEST_EXAMPLES = 10
_FEWEST_CAPTURED, _SHARE_OF_A_CLASS, _SHARE_OF_ALL = 3, 1 / 3, 0.1  # of held-out answers that were right
_SAME_INPUT = 0.999  # a cosine; a small network may put a whole class closer together than an encoder puts two copies


@dataclass(frozen=True)
class CalibratedRule:
    """Pass it to a `Learner` in place of a `ConfidenceRule`, to find new classes as a newleaf project does.

    An input is unknown if it is less familiar than nearly all of these examples. A round makes a class of each group
    of inputs that holds together and is no known class, so it may make none or several. A fifth of each new class is
    held out of training, to set that class's threshold. A new class that takes many held-out examples from their own
    classes is given up, and the round is trained again without it.

    Args:
        inputs: Examples of the known classes that the network was not trained on. A hundred or more are best.
        labels: Their classes, from 0.
        reject_share: The share of such examples that may be answered unknown.

    Raises:
        NewleafError: There are under ten examples, the labels are not one for each, or the share is no fraction.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> cct.CalibratedRule(torch.eye(10), torch.arange(10)).reject_share
        0.03
    """

    inputs: Tensor
    labels: Tensor
    reject_share: float = REJECT_SHARE

    def __post_init__(self) -> None:
        check_inputs(self.inputs)
        check_labels(self.labels, self.inputs)
        if len(self.labels) < _FEWEST_EXAMPLES:
            raise NewleafError(
                f"The rule needs {_FEWEST_EXAMPLES} or more examples that the network was not trained on, "
                f"and was given {len(self.labels)}."
            )
        if not 0 < self.reject_share < 1:
            raise NewleafError(f"The reject_share is {self.reject_share}, and must be above 0 and below 1.")


class CalibratedNetwork:
    """A network as it is now, with its threshold and its known classes."""

    def __init__(
        self, network: nn.Module, layer: nn.Linear, rule: CalibratedRule, kept: Labelled, added: Labelled
    ) -> None:
        """The network was trained on the `kept` examples. The `added` are of classes that it gained, and held out."""
        self.classes, self.embedder = layer.out_features, LayerEmbedder(network, layer, kept[0])
        trained_on, _ = self.embedder.read(kept[0])
        by_class = [trained_on[rows] for rows in rows_by_number(kept[1].numpy(), self.classes)]
        self.familiarity = Familiarity.of(by_class, trained_on[:0], LOGITS_PER_COSINE)

        def thresholds(embeddings: Vectors, logits: Vectors) -> list[float]:
            scores = self.familiarity.score(embeddings, logits)
            return thresholds_for((rule.reject_share, DOUBTFUL_SHARE), scores, np.ones(len(scores)))

        (of_rule, logits), (of_added, added_logits) = self.embedder.read(rule.inputs), self.embedder.read(added[0])
        self.threshold, _ = usual = thresholds(of_rule, logits)
        # For each class, the scores below which an input is unknown, and doubtful. A class that was added has had less
        # training than the first ones, so its inputs may score lower than any of theirs.
        self.limits = np.tile(usual, (self.classes, 1))
        for label, rows in enumerate(rows_by_number(added[1].numpy(), self.classes)):
            if len(rows):
                self.limits[label] = np.minimum(usual, thresholds(of_added[rows], added_logits[rows]))
        # Held-out examples come first, since the features of traffic are more like theirs.
        classes = np.concatenate([rule.labels.cpu().numpy(), added[1].numpy(), kept[1].numpy()])
        rows = choose_anchors(classes, fitted_weights().settings.anchors)
        self.anchors, self.anchor_classes = np.vstack([of_rule, of_added, trained_on])[rows], classes[rows]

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
        guesses, scores = logits.argmax(1), self.familiarity.score(embeddings, logits)
        unknown, doubtful = scores < self.limits[guesses].T
        return Answers(guesses, softmax(logits).max(1), unknown | doubtful, unknown)


def capturing(truth: Tensor, before: Tensor, after: Tensor, known: int) -> list[int]:
    """The new classes that take too many held-out examples which were guessed right `before` the round."""
    right, harmful = torch.bincount(truth[before == truth], minlength=known), []
    for label in sorted(set(after[after >= known].tolist())):
        taken = torch.bincount(truth[(before == truth) & (after == label)], minlength=known)
        of_a_class = (taken >= (_SHARE_OF_A_CLASS * right).clip(_FEWEST_CAPTURED)).any()
        if of_a_class or taken.sum() >= max(_FEWEST_CAPTURED, _SHARE_OF_ALL * int(right.sum())):
            harmful.append(label)
    return harmful


def _wordless(embeddings: Vectors) -> Features:
    """As images have them: with an empty text, and no n-grams."""
    count = len(embeddings)
    return Features([AS_TYPED.prepare("")] * count, embeddings, hash_ngrams([""] * count), [])
