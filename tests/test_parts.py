"""Releases share their large arrays on disk. Here all arrays count as large, and a grow refits only a few classes."""

import os
import shutil

import numpy as np
import pytest
from corpus import classes, rows, texts
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

import newleaf
from newleaf import Project
from newleaf.errors import DamageError
from newleaf.model import folders
from newleaf.model.patches import Derived, patched
from newleaf.project.release import commit
from newleaf.training import class_head

LABELS = [f"class{number:02}" for number in range(24)]
ASKED = texts(classes([*LABELS, "new"], 2, seed=1))
pytestmark = pytest.mark.usefixtures("one_fold")


@pytest.fixture
def sharing(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_SMALLEST_PART", 20_000)
    monkeypatch.setattr(class_head, "_SMALL_PROBLEM", 0)
    monkeypatch.setattr(class_head, "_RIVALS", 1)
    (project := Project(tmp_path / "p")).train(classes(LABELS, 20), encoder=encoder)
    return project


def parts(project, release):
    return {path.name: path for path in (project.path / f"releases/{release}").glob("part-*")}


def on_disk(project):
    files = [path.stat() for path in project.path.glob("releases/*/*")]
    return sum({file.st_ino: file.st_size for file in files}.values())


def one_more(project, topic):
    return project.grow(rows(LABELS[topic], topic, 1, seed=5), force=True)


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_patches_give_back_each_matrix_exactly(seed, count):
    random = np.random.default_rng(seed)
    first = matrix = random.normal(size=(6, 5)).astype("f")
    patches = []
    for _ in range(count):
        places = [random.integers(-1, size, random.integers(1, 8)) for size in matrix.shape]
        changed = np.pad(matrix, (0, 1))[np.ix_(*places)]
        changed[random.random(changed.shape) < 0.1] = random.normal()
        patches.append(Derived(changed, matrix, *places).patch(np.float32))
        assert np.array_equal(patched(first, patches), changed)
        matrix = changed


def test_what_is_loaded_is_what_was_fitted_and_takes_little_room(sharing, monkeypatch):
    fitted, write = [], commit.releases.write_files
    monkeypatch.setattr(commit.releases, "write_files", lambda *given: (fitted.append(given[1:3]), write(*given)))
    whole = on_disk(sharing)
    one_more(sharing, 3)
    sharing.grow(rows("new", 24, 20), force=True)
    sharing.rename("class00", "zebra")
    one_more(sharing, 7)
    assert parts(sharing, 1).keys() & parts(sharing, 5).keys() and on_disk(sharing) < 2.5 * whole
    sharing.remove("class05")
    for model, held_out in fitted:
        stored = sharing._fitted(model.release)
        for made, loaded in [(model.heads, stored.model.heads), (held_out[0], stored.held_out_heads[0])]:
            assert np.array_equal(made.classifier.ngram_weights, loaded.classifier.ngram_weights)
            assert np.array_equal(made.familiarity.known, loaded.familiarity.known)


def test_a_release_is_whole_in_a_plain_copy_in_an_export_and_after_a_prune(sharing, tmp_path):
    for topic in range(3):
        one_more(sharing, topic)
    expected, before = sharing.predict(ASKED), on_disk(sharing)
    copy = Project(shutil.copytree(sharing.path, tmp_path / "copy"))
    assert on_disk(copy) > 2 * before and copy.predict(ASKED) == expected
    assert one_more(copy, 9).live and one_more(sharing, 9).live and copy.predict(ASKED) == sharing.predict(ASKED)

    sharing.rollback()
    shutil.rmtree(sharing.path / "cache")
    before, pruning = on_disk(sharing), sharing.prune(0)
    assert pruning.pruned == [1, 2, 5] and pruning.freed_bytes == before - on_disk(sharing)
    sharing.export(export := tmp_path / "export")
    assert not list(export.glob("part-*"))
    assert newleaf.load(sharing.path).predict(ASKED) == newleaf.load(export).predict(ASKED) == expected


def test_parts_are_copied_where_there_are_no_hard_links(sharing, monkeypatch):
    def refuse(*paths):
        raise PermissionError("Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    one_more(sharing, 3)
    assert parts(sharing, 1).keys() & parts(sharing, 2).keys()
    assert {path.stat().st_nlink for path in parts(sharing, 2).values()} == {1}
    assert newleaf.load(sharing.path).predict(ASKED)[0].release == 2


def test_a_long_run_of_patches_starts_again(sharing, monkeypatch):
    monkeypatch.setattr(folders, "_MOST_PATCHES", 2)
    counts = [len(parts(sharing, one_more(sharing, topic).release)) for topic in range(4)]
    assert counts[0] < counts[1] > counts[2] < counts[3]


def test_a_damaged_or_missing_part_is_named(sharing):
    one_more(sharing, 3)
    for name, path in parts(sharing, 2).items():
        whole = path.read_bytes()
        for harm in (lambda: path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1])), path.unlink):  # noqa: B023
            harm()
            with pytest.raises(DamageError, match=name):
                Project(sharing.path).evaluate()
        path.write_bytes(whole)


def test_no_part_keeps_what_was_deleted_or_erased(sharing):
    def holding(example):
        embedding = sharing.model().features([example.text]).embeddings.astype(np.float16).tobytes()
        return {int(path.parent.name) for path in sharing.path.glob("releases/*/*") if embedding in path.read_bytes()}

    deleted, erased = rows(LABELS[2], 2, 2)
    one_more(sharing, 3)
    sharing.delete(deleted.text, force=True)
    assert holding(deleted) == {1, 2} and holding(erased) == {1, 2, 3}
    sharing.erase(erased.text)
    sharing.grow(force=True)
    assert holding(erased) == {1, 2, 3}
    assert all(name not in parts(sharing, 3) for name in parts(sharing, 4))


def test_erasing_a_name_reaches_every_release_and_keeps_the_sharing(sharing):
    sharing.grow([newleaf.Example(e.text, "jo_bloggs", reviewed=False) for e in rows("x", 24, 20)], force=True)
    one_more(sharing, 3)
    before, size = sharing.predict(ASKED), on_disk(sharing)
    assert sharing.erase("Jo Bloggs", containing=True).renamed == {"jo_bloggs": "erased_1"}
    assert not any(b"bloggs" in path.read_bytes() for path in sharing.path.glob("releases/*/*"))
    assert [a.novelty for a in sharing.predict(ASKED)] == pytest.approx([a.novelty for a in before], abs=1e-4)
    assert on_disk(sharing) < 1.2 * size


def test_a_small_head_is_saved_in_half_precision_and_a_patch_on_it_is_not_rounded(encoder, tmp_path, monkeypatch):
    fitted, write_files = [], commit.releases.write_files
    monkeypatch.setattr(commit.releases, "write_files", lambda *given: [fitted.append(given[1]), write_files(*given)])
    (project := Project(tmp_path / "p")).train(classes("abc", 20), encoder=encoder)
    assert load_file(project.path / "releases/1/heads.safetensors")["ngram_weights"].dtype == np.float16
    weights = fitted[0].heads.classifier.ngram_weights
    assert weights.any() and np.array_equal(project.model().heads.classifier.ngram_weights, weights)
    (later := weights.copy())[0, 0] = 1 / 3
    patch = Derived(later, weights, *map(np.arange, weights.shape)).patch(np.float32)
    assert np.array_equal(patched(weights.astype(np.float16), [patch]), later)
