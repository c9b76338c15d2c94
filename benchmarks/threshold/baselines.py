"""The methods that the paper compares with. Unlike its own, each is told the true labels.

Each `learn` brings the next classes, numbered on from the last, and returns how many examples it trained on.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from newleaf import cct


class FineTuning:
    """Softmax training on the new classes alone."""

    def __init__(self, network: nn.Module) -> None:
        self.network, self.layer, self.known = network, cct.output_layer(network), 0

    def learn(self, inputs: Tensor, labels: Tensor, training: cct.Training) -> int:
        old_logits = cct.read(self.network, inputs)[1][:, : self.known]
        if (more := int(labels.max()) + 1 - self.layer.out_features) > 0:
            cct.add_nodes(self.layer, more)

        def loss(rows: Tensor) -> Tensor:
            features, logits = cct.outputs(self.network, inputs[rows])
            return self.loss(features, logits, labels[rows].to(logits.device), old_logits[rows].to(logits.device))

        cct.descend(self.network, len(inputs), loss, training)
        self.consolidate(inputs, labels)
        self.known = self.layer.out_features
        return len(inputs)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, old_logits: Tensor) -> Tensor:
        return functional.cross_entropy(logits, labels)

    def consolidate(self, inputs: Tensor, labels: Tensor) -> None:
        """Keep what the method takes from a round to the next."""

    def predict(self, inputs: Tensor) -> Tensor:
        return cct.read(self.network, inputs)[1].argmax(1)

    def loss_of_new_nodes(self, logits: Tensor, labels: Tensor) -> Tensor:
        """AL, EWC and MAS give each task an output layer of its own."""
        return functional.cross_entropy(logits[:, self.known :], labels - self.known)

    def embed(self, inputs: Tensor) -> Tensor:
        return functional.normalize(cct.read(self.network, inputs)[0])


class TripletFineTuning(FineTuning):
    """The paper's FT: an embedding trained on the new classes alone, and each class's mean as it was then."""

    def __init__(self, network: nn.Module, margin: float = 0.2) -> None:
        super().__init__(network)
        self.margin, self.means = margin, []

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, old_logits: Tensor) -> Tensor:
        unit, same = functional.normalize(features), labels[:, None] == labels
        distances = 2 - 2 * unit @ unit.T
        positive = same & ~torch.eye(len(same), dtype=torch.bool, device=same.device)
        excess = (distances[:, :, None] - distances[:, None, :] + self.margin)[positive[:, :, None] & ~same[:, None, :]]
        return excess.relu().sum() / max(1, int((excess > 0).sum()))

    def consolidate(self, inputs: Tensor, labels: Tensor) -> None:
        self.means += [self.embed(inputs[labels == label]).mean(0) for label in labels.unique()]

    def predict(self, inputs: Tensor) -> Tensor:
        return torch.cdist(self.embed(inputs), torch.stack(self.means)).argmin(1)


class AlignmentLoss(FineTuning):
    """Learning without forgetting: the old nodes keep the old network's answers to the new data."""

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, old_logits: Tensor) -> Tensor:
        temperature, own = 2, self.loss_of_new_nodes(logits, labels)
        if not self.known:
            return own
        targets = (old_logits / temperature).softmax(1)
        return own + temperature**2 * functional.cross_entropy(logits[:, : self.known] / temperature, targets)


class Anchored(FineTuning):
    """Each weight is drawn back to where the last round left it, by its importance to all rounds so far."""

    def __init__(self, network: nn.Module, strength: float, sample: int = 200) -> None:
        super().__init__(network)
        self.strength, self.sample = strength, sample
        self.anchors: dict[str, Tensor] = {}
        self.importance: dict[str, Tensor] = {}

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, old_logits: Tensor) -> Tensor:
        return self.loss_of_new_nodes(logits, labels) + self.strength / 2 * self.penalty()

    def penalty(self) -> Tensor | float:
        # The output layer has grown since, and only its old rows have anchors.
        now = {name: self.network.get_parameter(name)[: len(anchor)] for name, anchor in self.anchors.items()}
        return sum((self.importance[name] * (now[name] - self.anchors[name]) ** 2).sum() for name in now)

    def consolidate(self, inputs: Tensor, labels: Tensor) -> None:
        weights = {name: weight for name, weight in self.network.eval().named_parameters() if weight.requires_grad}
        totals = {name: torch.zeros_like(weight) for name, weight in weights.items()}
        rows = torch.randperm(len(inputs))[: self.sample]
        for row in rows.tolist():
            logits = cct.outputs(self.network, inputs[row : row + 1])[1][0, self.known :]
            gradients = torch.autograd.grad(self.probed(logits, int(labels[row]) - self.known), list(weights.values()))
            for total, gradient in zip(totals.values(), gradients, strict=True):
                total += self.weighed(gradient) / len(rows)
        for name, earlier in self.importance.items():
            totals[name][: len(earlier)] += earlier
        self.importance, self.anchors = totals, {name: weight.detach().clone() for name, weight in weights.items()}

    probed: Callable[[Tensor, int], Tensor]  # what is differentiated, for one example
    weighed: Callable[[Tensor], Tensor]


class EWC(Anchored):
    """Importance is the diagonal of the (empirical) Fisher information."""

    probed = staticmethod(lambda logits, label: logits.log_softmax(0)[label])
    weighed = staticmethod(torch.square)


class MAS(Anchored):
    """Importance is the mean absolute gradient of the squared length of the output."""

    probed = staticmethod(lambda logits, label: logits.square().sum())
    weighed = staticmethod(torch.abs)


class ICaRL(FineTuning):
    def __init__(self, network: nn.Module, budget: int = 2000) -> None:
        super().__init__(network)
        self.budget, self.exemplars = budget, []

    def learn(self, inputs: Tensor, labels: Tensor, training: cct.Training) -> int:
        kept = [torch.full([len(own)], label) for label, own in enumerate(self.exemplars)]
        return super().learn(torch.cat([inputs, *self.exemplars]), torch.cat([labels, *kept]), training)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, old_logits: Tensor) -> Tensor:
        targets = functional.one_hot(labels, logits.shape[1]).float()
        targets[:, : self.known] = old_logits.sigmoid()
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(labels)

    def consolidate(self, inputs: Tensor, labels: Tensor) -> None:
        each = self.budget // self.layer.out_features
        new = [inputs[labels == label] for label in range(self.known, self.layer.out_features)]
        self.exemplars = [own[:each] for own in self.exemplars] + [own[herd(self.embed(own), each)] for own in new]
        self.means = functional.normalize(torch.stack([self.embed(own).mean(0) for own in self.exemplars]))

    def predict(self, inputs: Tensor) -> Tensor:
        return (self.embed(inputs) @ self.means.T).argmax(1)


def herd(features: Tensor, count: int) -> list[int]:
    """Rows, each chosen to bring the mean of those so far closest to the mean of all."""
    chosen: list[int] = []
    while len(chosen) < min(count, len(features)):
        gaps = (features.mean(0) - (features[chosen].sum(0) + features) / (len(chosen) + 1)).norm(dim=1)
        gaps[chosen] = torch.inf
        chosen.append(int(gaps.argmin()))
    return chosen


class FearNet:
    """On frozen features: a recent memory of examples, a long-term autoencoder that classifies, and a gate."""

    def __init__(self, network: nn.Module, classes_before_sleep: int = 10, epochs: int = 20) -> None:
        self.network, self.classes_before_sleep = network, classes_before_sleep
        self.first_dense = next(layer for layer in network.modules() if isinstance(layer, nn.Linear))  # takes features
        self.training, width = cct.Training(epochs=epochs, batch_size=128, learning_rate=2e-3), self._width()
        self.long_term = nn.Sequential(*_dense(width, 140, 130), nn.ELU(), nn.Linear(130, 1))
        self.decoder, self.gate = nn.Sequential(*_dense(130, 140, width)), nn.Sequential(*_dense(width, 140, 130, 2))
        self.gaussians: list[tuple[Tensor, Tensor]] = []  # each class's mean code, and a root of its covariance
        self.recent = torch.zeros(0, width), torch.zeros(0, dtype=torch.int64)

    def learn(self, inputs: Tensor, labels: Tensor, training: cct.Training) -> int:
        self.recent = torch.cat([self.recent[0], self._features(inputs)]), torch.cat([self.recent[1], labels])
        features, labels = self.recent
        dreamt, their_labels = self.dream(len(labels) // len(labels.unique()))
        mixed = torch.cat([features, dreamt])
        if not self.gaussians or len(labels.unique()) >= self.classes_before_sleep:
            self._sleep(mixed, torch.cat([labels, their_labels]))
        else:
            cct.fit(self.gate, mixed, (torch.arange(len(mixed)) < len(features)).long(), self.training)
        return len(mixed)

    def predict(self, inputs: Tensor) -> Tensor:
        features = self._features(inputs)
        confidence, answers = cct.read(self.long_term, features)[1].softmax(1).max(1)
        if not len(self.recent[1]):
            return answers
        classes, distances = self.recent[1].unique(), torch.cdist(features, self.recent[0])
        nearness = torch.stack([1 / (1e-6 + distances[:, self.recent[1] == own].amin(1)) for own in classes], 1)
        share, nearest = (nearness / nearness.sum(1, keepdim=True)).max(1)
        odds_of_recent = cct.read(self.gate, features)[1].diff()[:, 0].exp()
        return torch.where(share * odds_of_recent > confidence, classes[nearest], answers)

    @torch.no_grad()
    def dream(self, each: int) -> tuple[Tensor, Tensor]:
        """Made-up examples of the long-term classes."""
        codes = [mean + torch.randn(each, len(root)) @ root for mean, root in self.gaussians]
        labels = torch.arange(len(codes)).repeat_interleave(each)
        return self.decoder(torch.cat(codes)) if codes else self.recent[0][:0], labels

    def _sleep(self, features: Tensor, labels: Tensor) -> None:
        cct.add_nodes(self.long_term[-1], int(labels.max()) + 1 - self.long_term[-1].out_features)

        def loss(rows: Tensor) -> Tensor:
            codes, logits = cct.outputs(self.long_term, features[rows])
            lost = (self.decoder(codes) - features[rows]).square().mean()
            return functional.cross_entropy(logits, labels[rows]) + 10 * lost

        cct.descend(nn.ModuleList([self.long_term, self.decoder]), len(features), loss, self.training)
        codes, self.gaussians = cct.read(self.long_term, features)[0], []
        for own in (codes[labels == label] for label in labels.unique()):
            _, spreads, axes = torch.linalg.svd((own - own.mean(0)) / len(own) ** 0.5, full_matrices=False)
            self.gaussians.append((own.mean(0), spreads[:, None] * axes))
        self.recent = features[:0], labels[:0]

    def _features(self, inputs: Tensor) -> Tensor:
        return functional.normalize(cct.read(self.network, inputs, self.first_dense)[0]) * self._width() ** 0.5

    def _width(self) -> int:
        return self.first_dense.in_features


def _dense(*widths: int) -> list[nn.Module]:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ELU())]
    return layers[:-1]
