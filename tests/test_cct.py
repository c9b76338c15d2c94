"""The confidence-threshold paper's equations and algorithms, alone and in the product."""

import math
import re
from pathlib import Path

import corpus
import numpy as np
import pytest
import torch
from torch import nn

from newleaf import NewleafError, Project, cct
from newleaf.cct import ConfidenceRule
from newleaf.cct.calibrated import CalibratedNetwork
from newleaf.cct.layers import LayerEmbedder


def layer_of(weight, bias):
    layer = nn.Linear(len(weight[0]), len(weight), bias is not None)
    layer.load_state_dict({"weight": torch.tensor(weight)} | ({"bias": torch.tensor(bias)} if bias else {}))
    return layer


def blobs(classes, count):
    labels = torch.tensor(classes).repeat_interleave(count)
    return 4 * torch.eye(12)[labels] + 0.3 * torch.randn(len(labels), 12), labels


def learner_of(increment, network=None, **options):
    torch.manual_seed(0)
    training = cct.Training(epochs=20, learning_rate=0.02)
    network, known = network or nn.Sequential(nn.Linear(12, 64), nn.Tanh(), nn.Linear(64, 4)), blobs([0, 1, 2, 3], 50)
    cct.fit(network, *known, cct.Training(epochs=20, learning_rate=0.02))
    return cct.Learner(network, *known, ConfidenceRule(1.0, increment), training=training, **options)


def test_eq_5_the_priming_node_takes_a_thousandth_of_each_other():
    layer = layer_of([[1000.0, -2000.0], [3000.0, 500.0]], [100.0, 400.0])
    cct.prime(layer)
    assert layer.weight.flatten().tolist() == pytest.approx([999, -1998, 2997, 499.5, 4, -1.5])
    assert layer.bias.tolist() == pytest.approx([99.9, 399.6, 0.5]) and layer.out_features == 3


def test_eq_5_new_classes_start_alike_and_a_layer_needs_no_bias():
    layer = layer_of([[10.0], [30.0]], None)
    cct.add_nodes(layer, 2, shares=10)
    assert layer(torch.ones(1)).tolist() == pytest.approx([9, 27, 4, 4])


def test_eq_7_and_its_limit():
    assert ConfidenceRule(0.8, increment=2, round=3).threshold == pytest.approx((2 * 3 + 10) / 0.8) == 20
    assert ConfidenceRule(0.5, constant=9, bias=4).next_round().threshold == (2 + 9) / 0.5 + 4
    assert [round(ConfidenceRule(0.9).least_confidence(classes), 2) for classes in (5, 150)] == [0.71, 0.08]
    with pytest.raises(NewleafError, match="fraction"):
        ConfidenceRule(93.5)


def test_algorithm_2_compares_the_highest_with_the_mean_of_the_rest():
    rule = ConfidenceRule(1.0, increment=2)  # c = 12
    rows = [[0.85, 0.05, 0.05, 0.05], [0.75, 0.125, 0.0625, 0.0625], [0.01, 0.81, 0.18, 0]]
    assert rule.catches(np.array(rows)).tolist() == [False, True, False]  # against 0.6, 1.0 and 0.76


@pytest.mark.parametrize("classes", [2, 5, 150])
def test_algorithm_2_is_a_least_confidence(classes):
    rule = ConfidenceRule(0.9, 3, 2)
    primed = (
        torch.randn(2000, classes + 1, generator=torch.Generator().manual_seed(0)).double().mul(1.5).softmax(1).numpy()
    )
    caught = rule.catches(primed)
    assert caught.any() and not caught.all()
    assert (caught == (primed.max(1) <= rule.threshold / (rule.threshold + classes))).all()


@pytest.mark.parametrize(("priming", "answer"), [(True, cct.UNKNOWN), (False, 0)])
def test_an_input_that_the_priming_node_wins_is_unknown(priming, answer):
    layer, known = layer_of([[-10.0], [-20.0]], None), (torch.ones(2, 1), torch.tensor([0, 1]))
    learner = cct.Learner(layer, *known, ConfidenceRule(1.0), priming=priming)
    assert learner.predict(torch.tensor([[1.0], [-1.0]])).tolist() == [answer, 1]
    assert layer.weight.tolist() == [[-10], [-20]]


@pytest.mark.parametrize("count", [3, None])
def test_spectral_clustering_follows_direction_and_can_find_the_count(count):
    torch.manual_seed(0)
    features, labels = blobs([0, 1, 2], 25)
    clusters = cct.spectral_clusters((features * torch.rand(75, 1).exp() ** 4).numpy(), count)
    assert len(set(zip(clusters, labels.tolist(), strict=True))) == len(set(clusters)) == 3


def test_too_few_caught_inputs_add_no_class():
    assert cct.spectral_clusters(np.eye(9), 2).tolist() == [-1] * 9
    learner = learner_of(1)
    before = learner.layer.weight.clone()
    for traffic in (blobs([4], 4)[0], torch.zeros(0, 12)):
        done = learner.grow(traffic)
        assert (done.new_classes, done.trained_on) == ([], 0) and torch.equal(learner.layer.weight, before)


def test_algorithm_1_learns_two_rounds_of_classes_with_no_labels():
    undecided = layer_of([[0.0] * 12] * 4, None)  # about the directions of the classes to come
    learner, true_class = learner_of(2, undecided), {label: label for label in range(4)}
    for number, new in enumerate([[4, 5], [6, 7]], 1):
        traffic, truth = blobs([*range(new[0]), *new], 40)
        done = learner.grow(traffic)
        assert (done.threshold, done.new_classes) == (2 * number + 10, new)
        assert done.trained_on == done.caught.sum() + 20 * new[0]
        assert torch.equal(done.caught, done.labels != cct.UNKNOWN)
        true_class |= cct.match_classes(done.labels, truth, new)
    assert learner.memory[1].bincount().tolist() == [20] * 8
    inputs, labels = blobs(range(8), 20)
    assert np.mean([true_class.get(guess) for guess in learner.predict(inputs).tolist()] == labels.numpy()) > 0.95


def calibrated_learner(**options):
    return cct.Learner(learner_of(1).network, *blobs(range(4), 50), cct.CalibratedRule(*blobs(range(4), 50), **options))


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_the_calibrated_rule_turns_away_its_share_of_known_inputs_and_all_of_a_new_class(share):
    learner = calibrated_learner(reject_share=share)
    assert (learner.predict(blobs(range(4), 500)[0]) == cct.UNKNOWN).float().mean() == pytest.approx(share, rel=0.6)
    assert set(learner.predict(blobs([4], 50)[0]).tolist()) == {cct.UNKNOWN}
    assert learner.predict(torch.zeros(0, 12)).tolist() == []


@pytest.mark.parametrize("new", [[], [4], [4, 6]])
def test_the_calibrated_rule_makes_as_many_classes_as_are_new_and_puts_no_known_input_in_them(new):
    learner, (traffic, truth) = calibrated_learner(), blobs([0, 1, 2, 3, *new], 40)
    learner.training = cct.Training(epochs=20, learning_rate=0.02)
    done = learner.grow(traffic)
    assert len(done.new_classes) == len(new) and set(done.labels[truth < 4].tolist()) == {cct.UNKNOWN}
    true_class = {label: label for label in range(4)} | cct.match_classes(done.labels, truth, new)
    inputs, labels = blobs([0, 1, 2, 3, *new], 50)
    assert np.mean([true_class.get(guess) for guess in learner.predict(inputs).tolist()] == labels.numpy()) > 0.85
    assert (learner.predict(blobs([9], 50)[0]) == cct.UNKNOWN).all()
    assert learner.grow(traffic).new_classes == learner.grow(traffic[:0]).new_classes == []


def test_the_calibrated_rule_reads_only_layers_that_have_a_row_for_each_input():
    class TokensFirst(nn.Module):
        def __init__(self):
            super().__init__()
            self.by_token, self.wide, self.head = nn.Linear(40, 40), nn.Linear(12 * 600, 40), nn.Linear(40, 4)

        def forward(self, inputs):
            tokens = self.by_token(inputs.T[..., None].expand(-1, -1, 40)).transpose(0, 1)
            return self.head(self.wide(tokens.repeat(1, 1, 15).flatten(1)))

    network, (inputs, _) = TokensFirst(), blobs(range(4), 3)
    embeddings, logits = LayerEmbedder(network, network.head, inputs).read(inputs)
    assert (embeddings.shape, logits.shape) == ((12, 512 + 40), (12, 4))


def test_a_found_class_that_takes_an_old_ones_examples_is_given_up_and_the_others_are_kept(monkeypatch):
    learner, (traffic, truth) = calibrated_learner(), blobs([0, 0, 0, 0, 0, 4, 1], 60)
    learner.training = cct.Training(epochs=20, learning_rate=0.02)
    found = torch.tensor([0, -1, 0, 0, 1])[truth].numpy()  # most of class 0 is taken for a new class
    monkeypatch.setattr(CalibratedNetwork, "discover", lambda self, inputs: (self.answers(inputs), found))
    done = learner.grow(traffic)
    assert (done.refused, done.new_classes) == (1, [4]) and torch.equal(done.labels == 4, truth == 4)
    inputs, labels = blobs(range(5), 50)
    assert torch.equal(learner.network(inputs).argmax(1), labels) and learner.memory[1].bincount()[4] == 48


def test_proposing_changes_nothing_and_its_labels_can_be_learnt():
    learner, (traffic, truth) = calibrated_learner(), blobs(range(5), 40)
    labels = learner.propose(traffic)
    assert learner.classes == 4 and set(truth[labels == 4].tolist()) == {4}
    assert learner.learn(traffic, labels) == 32 + 4 * 50 and learner.classes == 5


def test_a_learn_that_is_interrupted_changes_nothing(monkeypatch):
    def interrupted(*arguments):
        cct.fit(*arguments)
        raise KeyboardInterrupt

    learner, (inputs, _) = calibrated_learner(), blobs(range(5), 20)
    before = learner.network(inputs), learner.predict(inputs)
    monkeypatch.setattr("newleaf.cct.learner.fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        learner.learn(*blobs([4], 20))
    assert torch.equal(learner.network(inputs), before[0]) and torch.equal(learner.predict(inputs), before[1])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda learner, x, y: cct.CalibratedRule(x, y[:3]), "20 inputs and 3 labels"),
        (lambda learner, x, y: cct.CalibratedRule(x[:3], y[:3]), "10 or more examples"),
        (lambda learner, x, y: cct.CalibratedRule(x, y, reject_share=3), "reject_share"),
        (lambda learner, x, y: cct.Learner(learner.network, x, y, cct.CalibratedRule(x, y + 1)), "from 0 to 3"),
        (lambda learner, x, y: cct.Learner(learner.network, x, y, learner.rule, replay=0), "replay of 1 or more"),
        (lambda learner, x, y: cct.Learner(learner.network, x, y, None), "must be a CalibratedRule"),
        (lambda learner, x, y: learner.learn(x.double(), y), "torch.float64"),
        (lambda learner, x, y: learner.learn(x, y.float()), "whole numbers"),
        (lambda learner, x, y: learner.learn(x, y * 0 + 9), "go up to 9 but leave out 4"),
        (lambda learner, x, y: learner.grow(x[:, :5]), "pad texts"),
        (lambda learner, x, y: learner.predict(x[0]), "a row for each"),
        (lambda learner, x, y: learner.predict(x.numpy()), "not ndarray"),
        (lambda learner, x, y: learner.predict(x.index_fill(0, torch.tensor(7), math.nan)), "Input 7 "),
        (lambda learner, x, y: cct.Training(epochs=0), "above 0"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mistake, message):
    known = blobs(range(4), 5)
    learner = cct.Learner(nn.Linear(12, 4), *known, cct.CalibratedRule(*known))
    with pytest.raises(NewleafError, match=message):
        mistake(learner, *known)
    assert learner.classes == 4 and len(learner.predict(known[0])) == 20


def test_replay_is_what_keeps_the_old_classes():
    right = {}
    for replay in (0, 20):
        learner = learner_of(2, replay=replay)
        assert learner.learn(*blobs([4, 5], 40)) == 80 + 4 * replay
        inputs, labels = blobs(range(4), 50)
        right[replay] = (learner.predict(inputs) == labels).float().mean()
    assert right[0] < 0.95 < right[20]


def test_a_network_may_return_anything_and_name_its_output_layer():
    class Wrapped(nn.Module):
        def __init__(self):
            super().__init__()
            self.head, self.body = nn.Linear(8, 2), nn.Linear(12, 8)

        def forward(self, inputs):
            return {"log_probabilities": self.head(self.body(inputs)).log_softmax(1)}

    network, known = Wrapped(), blobs([0, 1], 5)
    with pytest.raises(NewleafError, match="layer="):
        cct.Learner(network, *known, ConfidenceRule(1.0))
    cct.Learner(network, *known, ConfidenceRule(1.0), layer=network.head).learn(*blobs([2], 5))
    assert network(known[0])["log_probabilities"].shape == (10, 3)


def test_classes_are_matched_one_to_one_for_the_most_agreement():
    found = [7] * 9 + [8] * 4 + [9] * 2 + [-1] * 9
    truth = [1] * 5 + [2] * 4 + [1] * 4 + [0] * 2 + [3] * 9
    assert cct.match_classes(found, truth, [1, 2, 3]) == {7: 2, 8: 1}  # 4 + 4, where 7 with 1 would make 5
    assert cct.match_classes([-1], [1], [1]) == {}


def test_eq_8_is_the_mean_over_rounds():
    assert cct.ila([9 / 10, 16 / 20, 12 / 30]) == pytest.approx(0.7)


def test_the_examples_in_the_docs_grow_a_network(capsys):
    page = (Path(__file__).parents[1] / "docs/how-to/grow-your-own-network.md").read_text(encoding="utf-8")
    set_up, calibrated, proposing, by_the_paper = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(set_up + calibrated, names := {})
    done, digits = names["done"], names["digits"][names["traffic"]]
    held = [digits[done.labels == number] for number in done.new_classes]
    assert {int(of_class.mode().values) for of_class in held} == {5, 6}
    assert (torch.cat(held) >= 5).float().mean() > 0.9
    exec(proposing, names)
    assert names["learner"].classes == 6
    exec(by_the_paper, names)
    printed = capsys.readouterr().out
    assert "[5]" in printed and "[6]" in printed and float(printed.split()[-1]) > 0.75


def test_the_product_can_take_the_papers_rule_and_counts_its_rounds(project, text_kind, run):
    def rule():
        return project.model().calibration.rule

    run("grow", project.path, "--unknown-rule", "cct")
    assert rule() == ConfidenceRule(accuracy=1.0, increment=1, round=1)
    assert project.grow(text_kind.rows("a", 0, 5, seed=1)).live and rule().round == 1
    assert project.grow(text_kind.rows("d", 3)).live and rule().threshold == 12
    answers = project.predict(corpus.texts(text_kind.examples(10, seed=2)) + corpus.strays(50))
    assert {answer.label is None for answer in answers} == {True, False}
    for answer in answers:
        assert (answer.label is None) == (answer.confidence <= 12 / (12 + 4)) == (answer.novelty > 0.5)
        assert math.isfinite(answer.novelty)
    project.promote(1)
    assert project.grow(text_kind.rows("e", 4)).live and rule() is None


def test_the_papers_rule_needs_two_classes(encoder, tmp_path):
    with pytest.raises(NewleafError, match="two classes"):
        Project(tmp_path / "p").train(corpus.classes("a", 9), encoder=encoder, unknown_rule="cct")


@pytest.mark.parametrize("count", [(), ("--count", 2)])
def test_the_product_can_discover_by_spectral_clustering(project, tmp_path, run, count):
    hidden = corpus.rows("d", 3, 30), corpus.rows("e", 4, 30)
    traffic = corpus.write_jsonl(tmp_path / "t.jsonl", [*hidden[0], *hidden[1]])
    candidates = run("discover", project.path, traffic, "--clustering", "spectral", *count, "--json").data["candidates"]
    assert {frozenset(c["members"]) for c in candidates} == {frozenset(corpus.texts(rows)) for rows in hidden}
    assert "needs spectral" in run("discover", project.path, "--count", 2, status=1).stderr


def test_the_output_layer_need_not_be_made_last():
    class HeadFirst(nn.Module):
        def __init__(self):
            super().__init__()
            self.head, self.body = nn.Linear(16, 3), nn.Linear(12, 16)

        def forward(self, inputs):
            return self.head(self.body(inputs).relu())

    torch.manual_seed(0)
    network, (inputs, labels) = HeadFirst(), blobs([0, 1, 2], 20)
    cct.fit(network, inputs, labels, cct.Training(epochs=20, learning_rate=0.02))
    assert network(inputs).argmax(1).tolist() == labels.tolist()
    assert cct.Learner(network, inputs, labels, ConfidenceRule(0.9)).layer is network.head
