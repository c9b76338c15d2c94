"""Algorithm 1: prime, catch, cluster, add nodes, and retrain with replay."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from newleaf.cct.calibrated import CalibratedNetwork, CalibratedRule
from newleaf.cct.network import Training, fit, output_layer, read
from newleaf.cct.nodes import add_nodes, prime
from newleaf.discovery.spectral import spectral_clusters
from newleaf.errors import NewleafError
from newleaf.model.confidence_rule import ConfidenceRule

UNKNOWN = -1
_ONE_HELD_OUT_IN = 5  # of a new class's inputs, under a CalibratedRule


@dataclass(frozen=True)
class Round:
    """What one `Learner.grow` did.

    Attributes:
        threshold: The rule's threshold in that round. A `CalibratedRule`'s is the least familiarity of an input of
            the first classes.
        caught: Whether each input of the traffic was answered unknown.
        labels: Each input's new class, or UNKNOWN.
        new_classes: The numbers of the nodes that were added.
        trained_on: How many examples it trained on: those of the new classes, and those replayed.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> learner = cct.Learner(torch.nn.Linear(2, 2), torch.eye(2), torch.arange(2), cct.ConfidenceRule(1.0))
        >>> learner.grow(torch.zeros(1, 2)).new_classes  # too few to make a class
        []
    """

    threshold: float
    caught: Tensor
    labels: Tensor
    new_classes: list[int]
    trained_on: int


class Learner:
    """Grows a trained network in place. Classes are numbered as its outputs are.

    Args:
        network: A classifier with a linear output layer.
        inputs: Examples of all its classes.
        labels: Their classes, from 0.
        rule: What is unknown, and how new classes are found. A `ConfidenceRule` is the paper's method, and each round
            moves it on. A `CalibratedRule` is newleaf's own, which makes fewer mistakes.
        training: How to retrain. By default, `Training()`.
        replay: How many examples of each class are kept, to train on again.
        priming: Add the node for unknown classes before applying a `ConfidenceRule`.
        layer: The output layer, if `output_layer` would not find it.

    Raises:
        NewleafError: The layer has under two nodes, or the labels are not exactly its classes. With a
            `CalibratedRule`, also if it has labels of other classes or nothing is replayed.

    Examples:
        The methods' examples go on from this one.

        >>> import torch
        >>> from newleaf import cct
        >>> _ = torch.manual_seed(0)
        >>> network = torch.nn.Linear(3, 2, bias=False)
        >>> network.weight.data = 9 * torch.eye(3)[:2]
        >>> learner = cct.Learner(network, torch.eye(3)[:2], torch.arange(2), cct.ConfidenceRule(accuracy=1.0))
        >>> learner.classes
        2
    """

    def __init__(
        self,
        network: nn.Module,
        inputs: Tensor,
        labels: Tensor,
        rule: ConfidenceRule | CalibratedRule,
        *,
        training: Training | None = None,
        replay: int = 20,
        priming: bool = True,
        layer: nn.Linear | None = None,
    ) -> None:
        self.network, self.layer, self.rule = network, layer or output_layer(network, inputs), rule
        self.training, self.replay, self.priming = training, replay, priming
        if self.classes < 2 or len(inputs) != len(labels) or set(labels.tolist()) != set(range(self.classes)):
            raise NewleafError(
                f"The output layer, {self.layer}, needs two or more nodes, and examples labelled from 0 to "
                f"{self.classes - 1}. If another layer gives the scores, name it with layer=."
            )
        if isinstance(rule, CalibratedRule) and (replay < 1 or not set(rule.labels.tolist()) <= set(labels.tolist())):
            raise NewleafError(
                f"A CalibratedRule needs a replay of 1 or more, and examples labelled from 0 to {self.classes - 1}."
            )
        self._calibration: CalibratedNetwork | None = None
        self.memory = self._held_out = inputs[:0], labels[:0].cpu()
        self.remember(inputs, labels)

    @property
    def classes(self) -> int:
        """How many classes the network has now."""
        return self.layer.out_features

    def predict(self, inputs: Tensor) -> Tensor:
        """A tensor with the class of each of the `inputs`, or UNKNOWN, which is -1.

        Examples:
            >>> learner.predict(torch.eye(3)).tolist()
            [0, 1, -1]
        """
        if isinstance(self.rule, ConfidenceRule):
            return self._by_confidence(inputs, self.rule)[1]
        answers = self._calibrated(self.rule).answers(inputs)
        return torch.as_tensor(answers.guesses).masked_fill(torch.as_tensor(answers.unknown), UNKNOWN)

    def grow(self, traffic: Tensor, *, estimate_count: bool = False) -> Round:
        """Find new classes in the traffic, add a node for each, and retrain. Returns a `Round`.

        Args:
            traffic: Unlabelled inputs.
            estimate_count: Estimate how many new classes they hold, in place of a `ConfidenceRule`'s `increment`.

        Examples:
            >>> learner.grow(torch.eye(3)[2].repeat(6, 1)).new_classes
            [2]
        """
        known, rule = self.classes, self.rule
        if isinstance(rule, ConfidenceRule):
            features, answers = self._by_confidence(traffic, rule)
            threshold, caught, numbers = rule.threshold, answers == UNKNOWN, torch.full([len(traffic)], UNKNOWN)
            count, self.rule = None if estimate_count else rule.increment, rule.next_round()
            numbers[caught] = torch.as_tensor(spectral_clusters(features[caught].numpy(), count))
        else:
            found, groups = self._calibrated(rule).discover(traffic)
            threshold = self._calibrated(rule).threshold
            caught, numbers = torch.as_tensor(found.unknown), torch.as_tensor(groups)
        labels = torch.where(numbers < 0, UNKNOWN, known + numbers)
        trained_on = self.learn(traffic[labels != UNKNOWN], labels[labels != UNKNOWN])
        return Round(threshold, caught, labels, list(range(known, self.classes)), trained_on)

    def learn(self, inputs: Tensor, labels: Tensor) -> int:
        """Add nodes up to the highest of the `labels`, and train on these `inputs` and the replayed examples.

        Returns how many examples that was in all.

        Examples:
            >>> learner.learn(torch.eye(3)[2:], torch.tensor([2])), learner.classes
            (3, 3)
        """
        if not len(inputs):
            return 0
        if isinstance(self.rule, CalibratedRule):
            inputs, labels = self._hold_out(inputs, labels.cpu())
        add_nodes(self.layer, max(0, int(labels.max()) + 1 - self.classes))
        mixed, targets = torch.cat([inputs, self.memory[0]]), torch.cat([labels.cpu(), self.memory[1]])
        fit(self.network, mixed, targets, self.training, self.layer)
        self.remember(inputs, labels)
        return len(mixed)

    def remember(self, inputs: Tensor, labels: Tensor) -> None:
        """Keep a random few of the `inputs` of each of these `labels` for replay. They replace any that it had."""
        labels, self._calibration = labels.cpu(), None
        order = torch.randperm(len(labels))
        rows = torch.cat([order[labels[order] == label][: self.replay] for label in sorted(set(labels.tolist()))])
        others = ~torch.isin(self.memory[1], labels)
        self.memory = (
            torch.cat([self.memory[0][others], inputs[rows]]),
            torch.cat([self.memory[1][others], labels[rows]]),
        )

    def _by_confidence(self, inputs: Tensor, rule: ConfidenceRule) -> tuple[Tensor, Tensor]:
        """Each input's features, and its answer by Algorithm 2. A copy of the layer is primed, as no node may stay."""
        features, logits = read(self.network, inputs, self.layer)
        if self.priming:
            prime(primed := copy.deepcopy(self.layer).cpu().float())
            logits = primed(features).detach()
        caught = torch.as_tensor(rule.catches(logits.double().softmax(1).numpy()))
        best = logits.argmax(1)
        return features, best.masked_fill(caught | (best == self.classes), UNKNOWN)

    def _hold_out(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Set a random part of each new class aside, and return the rest."""
        order, is_held = torch.randperm(len(labels)), torch.zeros(len(labels), dtype=torch.bool)
        for label in range(self.classes, int(labels.max()) + 1):
            rows = order[labels[order] == label]
            is_held[rows[: len(rows) // _ONE_HELD_OUT_IN]] = True
        self._held_out = (
            torch.cat([self._held_out[0], inputs[is_held]]),
            torch.cat([self._held_out[1], labels[is_held]]),
        )
        return inputs[~is_held], labels[~is_held]

    def _calibrated(self, rule: CalibratedRule) -> CalibratedNetwork:
        """It is kept until the learner next learns or remembers."""
        if self._calibration is None:
            self._calibration = CalibratedNetwork(self.network, self.layer, rule, self.memory, self._held_out)
        return self._calibration
