"""The essential part of each baseline in benchmarks/, and the protocol that they share."""

import math

import corpus
import pictures
import pytest
import torch
from test_cct import blobs, layer_of
from threshold import baselines, networks, protocol
from threshold.size import REDUCED, Size
from threshold.stream import Stream
from torch import nn

from newleaf import Example, cct, write_examples

pytestmark = pytest.mark.slow

TRAINING = cct.Training(epochs=15, learning_rate=0.01)
TWO = torch.tensor([[1.0], [-3.0]]), torch.tensor([0, 1])


def after_three_rounds(make):
    """Accuracy on the first two classes and on the last two, and the method."""
    torch.manual_seed(0)
    method = make(nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 2)))
    for new in ([0, 1], [2, 3], [4, 5]):
        method.learn(*blobs(new, 60), TRAINING)
    tests = blobs([0, 1], 30), blobs([4, 5], 30)
    return *((method.predict(inputs) == labels).float().mean() for inputs, labels in tests), method


def test_softmax_fine_tuning_learns_and_forgets():
    old, new, _ = after_three_rounds(baselines.FineTuning)
    assert old < 0.2 and new > 0.95


def test_ft_has_a_triplet_loss_and_answers_by_the_nearest_mean():
    method = baselines.TripletFineTuning(nn.Linear(2, 2))
    # The positives are 2 apart, and the negative is 4 from one anchor and 2 from the other.
    features, labels = torch.tensor([[3.0, 0], [0, 1], [-1, 0]]), torch.tensor([0, 0, 1])
    assert method.loss(features, None, labels, None) == pytest.approx(2 - 2 + 0.2)
    method.consolidate(features, labels)
    assert [mean.tolist() for mean in method.means] == [[0.5, 0.5], [-1, 0]]
    assert method.predict(torch.tensor([[0.1, 1], [-1, 0.5]])).tolist() == [0, 1]


def test_al_distils_the_old_nodes_at_temperature_2():
    method = baselines.AlignmentLoss(nn.Linear(1, 4))
    method.known, three_to_one = 2, [2 * math.log(3), 0]
    loss = method.loss(None, torch.tensor([[*three_to_one, 0, 0]]), torch.tensor([3]), torch.zeros(1, 2))
    assert loss == pytest.approx(math.log(2) - 4 * (math.log(0.75) + math.log(0.25)) / 2)


def test_ewc_weighs_by_the_mean_square_of_each_examples_gradient():
    method = baselines.EWC(layer_of([[0.0], [0.0]], None), strength=1)
    method.consolidate(*TWO)
    assert method.importance["weight"].flatten().tolist() == pytest.approx([(0.5**2 + 1.5**2) / 2] * 2)
    cct.add_nodes(method.layer, 1)
    method.layer.weight.data += torch.tensor([[2.0], [0.0], [9.0]])
    assert method.penalty().item() == pytest.approx(1.25 * 2**2)


def test_mas_weighs_by_the_mean_absolute_gradient_of_the_squared_output_and_adds_up():
    method = baselines.MAS(layer_of([[1.0], [-2.0]], None), strength=1)
    for rounds in (1, 2):
        method.consolidate(*TWO)
        assert method.importance["weight"].flatten().tolist() == pytest.approx([rounds * 10, rounds * 20])  # 2 w x²


def test_icarl_herds_and_distils_through_sigmoids():
    assert baselines.herd(torch.tensor([[0.0], [2], [3], [11]]), 3) == [2, 1, 3]  # means 3, 2.5 and 5.3, for 4
    method = baselines.ICaRL(nn.Linear(1, 2))
    method.known = 1
    loss = method.loss(None, torch.tensor([[math.log(3), 0]]), torch.tensor([1]), torch.zeros(1, 1))
    assert loss == pytest.approx(-(math.log(0.75) + math.log(0.25)) / 2 + math.log(2))


def test_icarl_remembers_within_its_budget():
    old, new, method = after_three_rounds(lambda network: baselines.ICaRL(network, budget=30))
    assert min(old, new) > 0.95 and list(map(len, method.exemplars)) == [5] * 6


@pytest.mark.parametrize(("before_sleep", "recent", "long_term"), [(4, 0, 6), (5, 240, 2)])
def test_fearnet_answers_from_both_memories_and_keeps_no_example_through_sleep(before_sleep, recent, long_term):
    old, new, method = after_three_rounds(lambda network: baselines.FearNet(network, before_sleep, epochs=60))
    assert min(old, new) > 0.9 and (len(method.recent[0]), len(method.gaussians)) == (recent, long_term)
    dreamt, labels = method.dream(20)
    assert (method.long_term(dreamt).argmax(1) == labels).float().mean() > 0.9


@pytest.mark.parametrize("name", ["CNN", "LeNet-5", "ResNet-18", "Transformer"])
def test_the_text_networks_have_their_depth_and_score_each_class(name):
    body = networks.for_text(name, REDUCED, torch.randn(50, 16))
    network = nn.Sequential(*body.fixed, body.classifier(7))
    assert network(torch.randint(50, (2, REDUCED.tokens))).shape == (2, 7)
    weighted = [m for m in network.modules() if isinstance(m, nn.Linear | nn.Conv1d) and m.weight.shape[2:] != (1,)]
    assert len(weighted) == {"CNN": 5, "LeNet-5": 5, "ResNet-18": 18, "Transformer": 7}[name]


@pytest.fixture
def stream(tmp_path, monkeypatch):
    monkeypatch.setattr("threshold.stream._CACHE", tmp_path / "cache")
    for split, seed in [("train", 0), ("test", 1)]:
        rows = corpus.classes("abcdefg", 30, seed=seed)
        write_examples(tmp_path / f"{split}.jsonl", [Example(pictures.drawn(e.text), e.label) for e in rows])
    return Stream(tmp_path, "LeNet-5", 1, Size(**vars(REDUCED) | {"first_steps": 30, "epochs": 1}))


@pytest.mark.parametrize("leaks", [(), protocol.LEAKS])
def test_only_the_leaky_variant_lets_a_test_input_reach_the_network(stream, monkeypatch, leaks):
    shown, grow = [], cct.Learner.grow
    monkeypatch.setattr(cct.Learner, "grow", lambda self, traffic: shown.extend(traffic) or grow(self, traffic))
    result = protocol.confidence_threshold(stream, 5, 1, 15, leaks=leaks)
    tests = {row.numpy().tobytes() for row in stream.take("test", range(7))[0]}
    assert (sum(row.numpy().tobytes() in tests for row in shown) > len(shown) / 2) == bool(leaks)
    assert result["ila"] == pytest.approx(sum(result["test"]) / 2, abs=0.01)
    parts = [stream.rows(part, range(7)).tolist() for part in ("own", "dev", "later", "test")]
    assert list(map(len, parts)) == [147, 21, 42, 210] and len(set().union(*parts)) == 420


def test_a_missed_class_costs_and_a_match_is_for_good(stream):
    log = protocol.Log(stream, 5, lambda rows: stream.labels[rows])
    assert (log.first, log.accuracy("test", 6)) == (100, 83.33)
    rows = stream.rows("own", [5])
    assert log.pair(torch.full([21], 6), rows, 6) == {6: 5}
    assert log.pair(torch.full([21], 5), rows, 7) == {}


def test_a_first_network_is_trained_once_and_each_run_gets_its_own(stream, monkeypatch):
    first = stream.trained(5)
    monkeypatch.delattr(cct, "fit")
    second = stream.trained(5)
    assert first is not second and torch.equal(*(cct.read(network, stream.inputs)[1] for network in (first, second)))


def test_the_steps_up_are_scored_on_the_classes_presented_so_far(stream):
    told, ceiling = protocol.told(stream, 5, 1, 15, labels=True), protocol.ceiling(stream, 5, 1, 15)
    assert told["trained_on"] == [21 + 5 * 20, 21 + 6 * 20]
    logits = cct.read(stream.trained(7), stream.take("test", range(6))[0])[1]
    right = logits[:, :6].argmax(1) == stream.take("test", range(6))[1]
    assert ceiling["test"][0] == pytest.approx(100 * right.float().mean().item(), abs=0.01)
