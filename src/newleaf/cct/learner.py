"""Grow a network in rounds: find new classes, add a node for each, and retrain with replay (Algorithm 1)."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from newleaf.cct.calibrated import CalibratedNetwork, CalibratedRule, Labelled, capturing
from newleaf.cct.checks import check_inputs, check_labels, check_new_classes
from newleaf.cct.network import Training, fit, output_layer, read
from newleaf.cct.nodes import add_nodes, prime, restorer
from newleaf.discovery.spectral import spectral_clusters
from newleaf.errors import NewleafError
from newleaf.model.confidence_rule import ConfidenceRule

UNKNOWN = -1
_PAPERS_REPLAY, _CALIBRATED_REPLAY = 20, 100  # examples of each class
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
        refused: How many more classes were found, and given up because they took an old class's examples. Only a
            `CalibratedRule` checks that.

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
    refused: int = 0


class Learner:
    """Grows a trained network in place. Classes are numbered as its outputs are.

    Args:
        network: A classifier with a linear output layer.
        inputs: Examples of all its classes.
        labels: Their classes, from 0.
        rule: What is unknown, and how new classes are found. A `ConfidenceRule` is the paper's method, and each round
            moves it on. A `CalibratedRule` is newleaf's own, which makes fewer mistakes.
        training: How to retrain. By default, `Training()`.
        replay: How many examples of each class are kept, to train on again. By default it is the paper's 20
            with a `ConfidenceRule`, and 100 with a `CalibratedRule`.
        priming: Add the node for unknown classes before applying a `ConfidenceRule`.
        layer: The output layer, if `output_layer` would not find it.

    Raises:
        NewleafError: The layer has under two nodes, the labels are not exactly its classes, or the rule does not fit
            them. The methods raise it too, for inputs that are unlike these, and then change nothing.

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
        replay: int | None = None,
        priming: bool = True,
        layer: nn.Linear | None = None,
    ) -> None:
        check_inputs(inputs)
        check_labels(labels, inputs)
        if not isinstance(rule, ConfidenceRule | CalibratedRule):
            raise NewleafError(f"The rule must be a CalibratedRule(...) or a ConfidenceRule(...), not {rule!r}.")
        self.network, self.layer, self.rule = network, layer or output_layer(network, inputs), rule
        usual_replay = _PAPERS_REPLAY if isinstance(rule, ConfidenceRule) else _CALIBRATED_REPLAY
        self.training, self.replay, self.priming = training, usual_replay if replay is None else replay, priming
        if self.classes < 2 or set(labels.tolist()) != set(range(self.classes)):
            raise NewleafError(
                f"The output layer, {self.layer}, needs two or more nodes, and examples labelled from 0 to "
                f"{self.classes - 1}. If another layer gives the scores, name it with layer=."
            )
        if isinstance(rule, CalibratedRule):
            check_inputs(rule.inputs, inputs)
            if not set(rule.labels.tolist()) <= set(range(self.classes)):
                raise NewleafError(f"The rule's examples must be labelled from 0 to {self.classes - 1}.")
            if self.replay < 1:
                raise NewleafError("A CalibratedRule needs a replay of 1 or more.")
        self._calibration: CalibratedNetwork | None = None
        self.memory = self._held_out = inputs[:0], labels[:0].cpu().long()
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
        check_inputs(inputs, self.memory[0], same_shape=False)
        if isinstance(self.rule, ConfidenceRule):
            return self._by_confidence(inputs, self.rule)[1]
        answers = self._calibrated(self.rule).answers(inputs)
        return torch.as_tensor(answers.guesses).masked_fill(torch.as_tensor(answers.unknown), UNKNOWN)

    def propose(self, traffic: Tensor, *, estimate_count: bool = False) -> Tensor:
        """Find new classes as `grow` does, and change nothing. Returns each input's new class, or UNKNOWN.

        Look at the classes, mend the labels if need be, and give them to `learn`. `traffic` and `estimate_count` are as
        for `grow`.

        Examples:
            >>> learner.propose(torch.eye(3)[[0, 2, 2, 2, 2, 2]]).tolist()
            [-1, 2, 2, 2, 2, 2]
        """
        return self._find(traffic, estimate_count)[2]

    def grow(self, traffic: Tensor, *, estimate_count: bool = False) -> Round:
        """Find new classes in the traffic, add a node for each, and retrain. Returns a `Round`.

        Args:
            traffic: Unlabelled inputs.
            estimate_count: Estimate how many new classes they hold, in place of a `ConfidenceRule`'s `increment`.

        Examples:
            >>> learner.grow(torch.eye(3)[2].repeat(6, 1)).new_classes
            [2]
        """
        known, (threshold, caught, labels) = self.classes, self._find(traffic, estimate_count)
        if isinstance(self.rule, ConfidenceRule):
            trained_on, self.rule = self.learn(traffic, labels), self.rule.next_round()
            return Round(threshold, caught, labels, list(range(known, self.classes)), trained_on)
        checked = torch.cat([self.rule.inputs, self._held_out[0]])
        truth = torch.cat([self.rule.labels.cpu(), self._held_out[1]])
        before, undo, refused = self._guesses(checked), self._undoer(), 0
        trained_on = self.learn(traffic, labels)
        while harmful := capturing(truth, before, self._guesses(checked), known):
            undo()
            labels, refused = _without(labels, harmful), refused + len(harmful)
            trained_on = self.learn(traffic, labels)
        return Round(threshold, caught, labels, list(range(known, self.classes)), trained_on, refused)

    def learn(self, inputs: Tensor, labels: Tensor) -> int:
        """Add nodes up to the highest of the `labels`, and train on these `inputs` and the replayed examples.

        New classes are numbered on from `classes`, and inputs that are labelled UNKNOWN are left out.
        Returns how many examples it trained on.

        Examples:
            >>> learner.learn(torch.eye(3)[2:], torch.tensor([2])), learner.classes
            (3, 3)
        """
        check_inputs(inputs, self.memory[0])
        check_labels(labels, inputs)
        inputs, labels = inputs[labels.cpu() >= 0], labels[labels >= 0].cpu().long()
        if not len(inputs):
            return 0
        check_new_classes(labels, self.classes)
        undo = self._undoer()
        try:
            if isinstance(self.rule, CalibratedRule):
                inputs, labels = self._hold_out(inputs, labels)
            add_nodes(self.layer, max(0, int(labels.max()) + 1 - self.classes))
            mixed, targets = torch.cat([inputs, self.memory[0]]), torch.cat([labels, self.memory[1]])
            fit(self.network, mixed, targets, self.training, self.layer)
        except BaseException:
            undo()
            raise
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

    def _find(self, traffic: Tensor, estimate_count: bool) -> tuple[float, Tensor, Tensor]:
        """The rule's threshold, whether each input is unknown, and each input's new class or UNKNOWN."""
        check_inputs(traffic, self.memory[0])
        if isinstance(rule := self.rule, ConfidenceRule):
            features, answers = self._by_confidence(traffic, rule)
            threshold, caught, numbers = rule.threshold, answers == UNKNOWN, torch.full([len(traffic)], UNKNOWN)
            clusters = spectral_clusters(features[caught].numpy(), None if estimate_count else rule.increment)
            numbers[caught] = torch.as_tensor(clusters)
        else:
            found, groups = self._calibrated(rule).discover(traffic)
            threshold = self._calibrated(rule).threshold
            caught, numbers = torch.as_tensor(found.unknown), torch.as_tensor(groups)
        return threshold, caught, torch.where(numbers < 0, UNKNOWN, self.classes + numbers)

    def _guesses(self, inputs: Tensor) -> Tensor:
        return read(self.network, inputs, self.layer)[1].argmax(1)

    def _undoer(self) -> Callable[[], None]:
        """A function that puts the network and the learner back as they are now."""
        restore, state = restorer(self.network, self.layer), dict(vars(self))

        def undo() -> None:
            restore()
            vars(self).update(state)

        return undo

    def _by_confidence(self, inputs: Tensor, rule: ConfidenceRule) -> tuple[Tensor, Tensor]:
        """Each input's features, and its answer by Algorithm 2. A copy of the layer is primed, as no node may stay."""
        features, logits = read(self.network, inputs, self.layer)
        if self.priming:
            prime(primed := copy.deepcopy(self.layer).cpu().float())
            logits = primed(features).detach()
        caught = torch.as_tensor(rule.catches(logits.double().softmax(1).numpy()))
        best = logits.argmax(1)
        return features, best.masked_fill(caught | (best == self.classes), UNKNOWN)

    def _hold_out(self, inputs: Tensor, labels: Tensor) -> Labelled:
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


def _without(labels: Tensor, classes: list[int]) -> Tensor:
    """These classes become UNKNOWN, and the higher ones move down to close the gaps."""
    for label in sorted(classes, reverse=True):
        labels = torch.where(labels == label, UNKNOWN, labels - (labels > label).long())
    return labels
