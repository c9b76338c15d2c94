"""One run of each kind. A class that was found without labels is paired with a true one when it is made, for good."""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import common
import torch
from torch import Tensor, nn

import newleaf
from newleaf import cct
from newleaf.project.features import FeatureSource

from .stream import Stream

LEAKS = "test inputs in the traffic", "true labels replayed", "accuracy on all classes"
Rule = cct.ConfidenceRule | cct.CalibratedRule


class Log:
    """After each round, the best guess is scored on every class presented so far."""

    def __init__(self, stream: Stream, first: int, guesses: Callable[[Tensor], Tensor]) -> None:
        self.stream, self.guesses = stream, guesses
        self.true_class = {label: label for label in range(first)}
        self.first = self.accuracy("test", first)
        self.rounds = defaultdict(list)

    def pair(self, found: Tensor, rows: Tensor, presented: int) -> dict[int, int]:
        free = set(range(presented)) - set(self.true_class.values())
        self.true_class |= (pairs := cct.match_classes(found, self.stream.labels[rows], free))
        return pairs

    def accuracy(self, part: str, presented: int) -> float:
        rows = self.stream.rows(part, range(presented))
        named = torch.tensor([self.true_class.get(guess, -1) for guess in self.guesses(rows).tolist()])
        return common.percent((named == self.stream.labels[rows]).float().mean().item())

    def add(self, presented: int, **figures: float) -> None:
        for name, figure in ({part: self.accuracy(part, presented) for part in ("dev", "test")} | figures).items():
            self.rounds[name].append(figure)

    def result(self) -> dict[str, Any]:
        return {"ila": round(cct.ila(self.rounds["test"]), 2), "first": self.first, **self.rounds}


def first_network(stream: Stream, classes: int) -> tuple[nn.Module, float]:
    """Trained on the first classes, with its dev accuracy."""
    network = stream.trained(classes)
    return network, max(_right(network, *stream.take("dev", range(classes))), 0.01)


def start(stream: Stream, classes: int) -> dict[str, Any]:
    """The first network's accuracy. That on its own examples shows whether it has converged."""
    network = stream.trained(classes)
    return {part: common.percent(_right(network, *stream.take(part, range(classes)))) for part in ("own", "test")}


def confidence_threshold(
    stream: Stream, first: int, increment: int, most: int, bias: float = 0, leaks: Collection[str] = (), **options: Any
) -> dict[str, Any]:
    on_all = first_network(stream, stream.classes)[1] if LEAKS[2] in leaks else None
    network, accuracy = first_network(stream, first)
    rule = cct.ConfidenceRule(on_all or accuracy, increment, bias=bias)
    return _rounds(stream, network, rule, stream.rounds(first, increment, most), leaks, **options)


def calibrated(stream: Stream, first: int, increment: int, most: int, **options: Any) -> dict[str, Any]:
    """The same rounds with newleaf's threshold and discovery, which are not told how many classes are new."""
    rule = cct.CalibratedRule(*stream.take("dev", range(first)))
    return _rounds(stream, stream.trained(first), rule, stream.rounds(first, increment, most), **options)


def told(stream: Stream, first: int, increment: int, most: int, labels: bool) -> dict[str, Any]:
    """The paper's rounds with a step made flawless: just the new inputs are caught and, with `labels`, sorted too."""
    network, accuracy = first_network(stream, first)
    learner = _learner(stream, network, cct.ConfidenceRule(accuracy))
    log = Log(stream, first, lambda rows: cct.read(network, stream.inputs[rows])[1].argmax(1))
    for new in stream.rounds(first, increment, most):
        inputs, found = stream.take("own", new)
        if not labels:
            clusters = cct.spectral_clusters(cct.read(network, inputs)[0].numpy(), increment)
            found = learner.classes + torch.as_tensor(clusters)
        trained_on = learner.learn(inputs, found)
        log.pair(found, stream.rows("own", new), new.stop)
        log.add(new.stop, trained_on=trained_on)
    return log.result()


def ceiling(stream: Stream, first: int, increment: int, most: int) -> dict[str, Any]:
    """One network, trained with true labels on all the classes to come. A round's answers are among those so far."""
    rounds = stream.rounds(first, increment, most)
    logits, presented = cct.read(stream.trained(rounds[-1].stop), stream.inputs)[1], first
    log = Log(stream, first, lambda rows: logits[rows, :presented].argmax(1))
    for new in rounds:
        presented = new.stop
        log.true_class |= {label: label for label in new}
        log.add(presented)
    return log.result()


def threshold_sweep(stream: Stream, thresholds: Collection[float]) -> dict[str, Any]:
    """The first round, from five classes to six, with Eq. 7's threshold and then with each of these."""
    network, accuracy = first_network(stream, 5)
    rule = cct.ConfidenceRule(accuracy)
    rules = [rule, *(replace(rule, bias=threshold - rule.threshold) for threshold in thresholds)]
    runs = [_rounds(stream, copy.deepcopy(network), own, stream.rounds(5, 1, 1)) for own in rules]
    return {name: [run[name][0] for run in runs] for name in ("threshold", "test")}


def examples_needed(stream: Stream, known: int, counts: Collection[int]) -> dict[str, Any]:
    """One more class, from a few truly labelled examples and the usual replay."""
    network, accuracy = first_network(stream, known)
    inputs, labels = stream.take("own", [known])
    result = defaultdict(list)
    for count in (count for count in counts if count <= len(inputs)):
        learner = _learner(stream, copy.deepcopy(network), cct.ConfidenceRule(accuracy))
        learner.learn(inputs[:count], labels[:count])
        result["examples"].append(count)
        for name, classes in [("new", [known]), ("old", range(known))]:
            result[name].append(common.percent(_right(learner.network, *stream.take("test", classes))))
    return result


def baseline(stream: Stream, first: int, increment: int, most: int, make: Callable[[nn.Module], Any]) -> dict[str, Any]:
    inputs, labels = stream.take("own", range(first))
    method = make(stream.untrained(first))
    method.learn(inputs, labels, stream.training(len(inputs)))
    log = Log(stream, first, lambda rows: method.predict(stream.inputs[rows]))
    for new in stream.rounds(first, increment, most):
        log.true_class |= {label: label for label in new}
        log.add(new.stop, trained_on=method.learn(*stream.take("own", new), stream.training()))
    return log.result()


def default_loop(stream: Stream, first: int, increment: int, most: int) -> dict[str, Any]:
    """newleaf itself, unattended: discover --accept-all and grow, with a gate that may refuse."""
    number_of = {str(label): label for label in range(first)}

    def images(rows: Tensor) -> list[newleaf.Image]:
        return [stream.examples[row].input for row in rows.tolist()]

    def guesses(rows: Tensor) -> Tensor:
        model = project.model()  # through the project's cache, or each round would encode the test set again
        features = FeatureSource.of(model, project.path / "cache").features(images(rows))
        return torch.tensor([number_of[answer.best_guess] for answer in model.answer(images(rows), features)])

    with common.scratch_project() as project:
        rows = stream.rows("own", range(first))
        project.train(map(newleaf.Example, images(rows), map(str, stream.labels[rows].tolist())))
        log, row_of, made = Log(stream, first, guesses), {}, first
        for new in stream.rounds(first, increment, most):
            traffic = _traffic(stream, new)
            row_of |= {image.name: row for image, row in zip(images(traffic), traffic.tolist(), strict=True)}
            proposed = project.discover(images(traffic), accept_all=True).candidates
            candidates = [c for c in proposed if c.is_new and c.state == "accepted"]
            outcome = project.grow()
            if candidates and outcome.live:
                number_of |= {candidate.name: made + place for place, candidate in enumerate(candidates)}
                members = torch.tensor([(number_of[c.name], row_of[name]) for c in candidates for name in c.members])
                log.pair(*members.T, new.stop)
                made += len(candidates)
            log.add(new.stop, trained_on=outcome.examples, proposed=len(candidates), refused=int(outcome.refused))
        return log.result()


def _rounds(
    stream: Stream,
    network: nn.Module,
    rule: Rule,
    rounds: list[range],
    leaks: Collection[str] = (),
    **options: Any,
) -> dict[str, Any]:
    learner = _learner(stream, network, rule, **options)
    log = Log(stream, learner.classes, lambda rows: cct.read(network, stream.inputs[rows])[1].argmax(1))
    for new in rounds:
        traffic = _traffic(stream, new)
        if LEAKS[0] in leaks:
            traffic = torch.cat([stream.rows("own", new), stream.rows("test", range(new.stop))])
        done = learner.grow(stream.inputs[traffic])
        pairs = log.pair(done.labels, traffic, new.stop)
        for node, label in pairs.items() if LEAKS[1] in leaks else ():
            inputs, labels = stream.take("own", [label])
            learner.remember(inputs, torch.full_like(labels, node))
        is_new, learnt = stream.labels[traffic] >= new.start, done.labels != cct.UNKNOWN
        log.add(
            new.stop,
            threshold=round(done.threshold, 1),
            trained_on=done.trained_on,
            refused=done.refused,
            made=len(done.new_classes),
            new=int(is_new.sum()),
            learnt_new=int(learnt[is_new].sum()),
            learnt_old=int(learnt[~is_new].sum()),
        )
    return log.result()


def _learner(stream: Stream, network: nn.Module, rule: Rule, **options: Any) -> cct.Learner:
    torch.manual_seed(stream.seed)
    known = range(cct.output_layer(network).out_features)
    return cct.Learner(network, *stream.take("own", known), rule, **{"training": stream.training()} | options)


def _traffic(stream: Stream, new: range) -> Tensor:
    return torch.cat([stream.rows("own", new), stream.rows("later", range(new.start))])


def _right(network: nn.Module, inputs: Tensor, labels: Tensor) -> float:
    return (cct.read(network, inputs)[1].argmax(1) == labels).float().mean().item()
