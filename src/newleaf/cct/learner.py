"""Algorithm 1: prime, catch, cluster, add nodes, and retrain with replay."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from newleaf.cct.network import Training, fit, output_layer, read
from newleaf.cct.nodes import add_nodes, prime
from newleaf.discovery.spectral import spectral_clusters
from newleaf.errors import NewleafError
from newleaf.model.confidence_rule import ConfidenceRule

UNKNOWN = -1


@dataclass(frozen=True)
class Round:
    threshold: float
    caught: Tensor  # whether each input of the traffic was
    labels: Tensor  # each input's new class, or UNKNOWN
    new_classes: list[int]
    trained_on: int  # examples: those caught, and those replayed


class Learner:
    """Grows a trained network in place. Classes are numbered as its outputs are.

    `inputs` and `labels` are examples of its classes, of which `replay` each are kept.
    """

    def __init__(
        self,
        network: nn.Module,
        inputs: Tensor,
        labels: Tensor,
        rule: ConfidenceRule,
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
        self.memory = inputs[:0], labels[:0].cpu()
        self.remember(inputs, labels)

    @property
    def classes(self) -> int:
        return self.layer.out_features

    def predict(self, inputs: Tensor) -> Tensor:
        """Each input's class, or UNKNOWN."""
        return self._look(inputs)[1]

    def grow(self, traffic: Tensor, *, estimate_count: bool = False) -> Round:
        """One round on unlabelled inputs, which hold the rule's `increment` of new classes unless that is estimated."""
        features, answers = self._look(traffic)
        caught, known, threshold = answers == UNKNOWN, self.classes, self.rule.threshold
        clusters = spectral_clusters(features[caught].numpy(), None if estimate_count else self.rule.increment)
        labels = torch.full([len(traffic)], UNKNOWN)
        labels[caught] = torch.where((numbers := torch.as_tensor(clusters)) < 0, UNKNOWN, known + numbers)
        trained_on = self.learn(traffic[labels != UNKNOWN], labels[labels != UNKNOWN])
        self.rule = self.rule.next_round()
        return Round(threshold, caught, labels, list(range(known, self.classes)), trained_on)

    def learn(self, inputs: Tensor, labels: Tensor) -> int:
        """Add nodes up to the highest label, and train on these and the replayed examples. Returns how many in all."""
        if not len(inputs):
            return 0
        add_nodes(self.layer, max(0, int(labels.max()) + 1 - self.classes))
        mixed, targets = torch.cat([inputs, self.memory[0]]), torch.cat([labels.cpu(), self.memory[1]])
        fit(self.network, mixed, targets, self.training, self.layer)
        self.remember(inputs, labels)
        return len(mixed)

    def remember(self, inputs: Tensor, labels: Tensor) -> None:
        """Keep a random few of each class. They replace any that it had."""
        labels = labels.cpu()
        order = torch.randperm(len(labels))
        rows = torch.cat([order[labels[order] == label][: self.replay] for label in sorted(set(labels.tolist()))])
        others = ~torch.isin(self.memory[1], labels)
        self.memory = (
            torch.cat([self.memory[0][others], inputs[rows]]),
            torch.cat([self.memory[1][others], labels[rows]]),
        )

    def _look(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each input's features, and its answer by Algorithm 2. A copy of the layer is primed, as no node may stay."""
        features, logits = read(self.network, inputs, self.layer)
        if self.priming:
            prime(primed := copy.deepcopy(self.layer).cpu().float())
            logits = primed(features).detach()
        caught = torch.as_tensor(self.rule.catches(logits.double().softmax(1).numpy()))
        best = logits.argmax(1)
        return features, best.masked_fill(caught | (best == self.classes), UNKNOWN)
