"""What large projects do differently, tried on small ones by lowering the limits."""

import pickle

import numpy as np
import pytest
from corpus import classes, recall, rows, texts
from scipy.sparse import issparse, random_array
from threadpoolctl import threadpool_info, threadpool_limits

import newleaf
from newleaf import Project
from newleaf.model import Guess
from newleaf.parallel import one_blas_thread
from newleaf.training import blocks, class_head, fit
from newleaf.training.regression import Regression

LABELS = [f"class{number:02}" for number in range(24)]


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(class_head, "_SMALL_PROBLEM", 0)
    monkeypatch.setattr(class_head, "_MOST_DENSE", 0)
    monkeypatch.setattr(blocks, "_ONE_BLOCK_CLASSES", 0)
    monkeypatch.setattr(blocks, "_BLOCK", 7)


def test_blocks_reach_the_solution_of_the_whole_problem():
    random = np.random.default_rng(0)
    truth, ones = np.arange(600) % 12, np.ones(600, np.float32)
    dense = (random.normal(size=(12, 8))[truth] + random.normal(size=(600, 8))).astype(np.float32) / 4
    sparse = random_array((600, 50), density=0.1, format="csr", dtype=np.float32, rng=random)
    problem, rows = Regression(dense, sparse, truth, ones, -np.inf * ones), slice(None)
    whole, in_parts = np.zeros((2, 58, 12), np.float32)
    blocks.fit_blocks(problem, whole, [np.arange(12)], 1, 100, lambda done: None)
    blocks.fit_blocks(problem, in_parts, np.split(np.arange(12), 3), 8, 30, lambda done: None)
    exact, near = (class_head.softmax(problem.logits(weights, rows)) for weights in (whole, in_parts))
    assert np.abs(exact - near).sum(1).mean() < 0.2 < np.abs(exact - 1 / 12).sum(1).mean() / 4


def test_classes_that_are_alike_share_a_block(large):
    directions = np.tile(np.eye(3, dtype=np.float32), (7, 1))
    found = blocks.in_blocks(np.arange(21), directions, 1000)
    assert sorted(block.tolist() for block in found) == [list(range(first, 21, 3)) for first in range(3)]


def test_many_classes_are_learnt_grown_renamed_and_saved_with_sparse_weights(large, encoder, tmp_path):
    project, asked = Project(tmp_path / "p"), classes([*LABELS, "new"], 10, seed=1)
    project.train(classes(LABELS, 20), encoder=encoder)
    assert project.grow(rows("new", 24, 20)).live
    weights = project.model().heads.classifier.ngram_weights
    assert issparse(weights) and weights.nnz < np.prod(weights.shape) / 2
    assert recall(project, asked) > 0.93

    before = project.predict(texts(asked))
    project.rename("class03", "zebra")
    project.export(tmp_path / "export")
    model = newleaf.load(tmp_path / "export")
    after = [model.predict(text) for text in texts(asked)]
    assert [own.best_guess for own in after] == [own.best_guess.replace("class03", "zebra") for own in before]
    assert [own.novelty for own in after] == pytest.approx([own.novelty for own in before], abs=1e-4)


def test_a_large_grow_fits_one_head_at_a_time_to_the_same_answers(project, monkeypatch):
    asked, new = texts(classes("abcd", 10, seed=1)), rows("d", 3, 20)
    small = project.grow(new, promote=False)
    monkeypatch.setattr(fit, "_MOST_SIDE_BY_SIDE", 0)
    monkeypatch.setattr(fit, "on_all_cores", lambda *_: pytest.fail("the heads were fitted side by side"))
    large = project.grow(new, promote=False)
    assert large.release != small.release
    first, second = (newleaf.load(project.path, grown.release).predict(asked) for grown in (small, large))
    assert [(own.label, own.confidence) for own in first] == [(own.label, own.confidence) for own in second]


def test_a_ranking_reads_as_a_list(project):
    answer = project.predict(rows("a", 0, 1)[0].text)
    listed = list(answer.ranking)
    assert listed[0] == answer.ranking[0] == Guess("a", answer.confidence) and type(listed[0].confidence) is float
    assert answer.ranking == listed and answer.ranking[1:] == listed[1:] and answer.ranking[-1] == listed[2]
    assert repr(answer.ranking) == repr(listed) and pickle.loads(pickle.dumps(answer)) == answer
    assert answer.to_dict()["ranking"] == [{"label": own.label, "confidence": own.confidence} for own in listed]


def test_many_inputs_are_answered_in_parts_as_they_are_one_by_one(project, monkeypatch):
    monkeypatch.setattr("newleaf.model.features._PART", 70)
    model, asked = project.model(), texts(classes("abcd", 100, seed=1))
    together, alone = model.predict(asked), [model.predict(text) for text in asked]
    assert [(own.input, own.label) for own in together] == [(own.input, own.label) for own in alone]
    assert [own.novelty for own in together] == pytest.approx([own.novelty for own in alone], abs=1e-4)


def test_the_last_to_leave_gives_blas_its_threads_back():
    def threads():
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
