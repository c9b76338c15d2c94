import re
import shutil
from dataclasses import replace

import pytest
from corpus import classes, inputs, recall, rows, texts

from newleaf import Example, NewleafError, Project, Slot, Term, read_examples

SECRET = "zorblax quuxington"


def test_classes_lists_sizes_and_held_out_scores(project, run):
    project.grow([Example("a lone text", "lone", reviewed=False), Example("none of these", None)])
    listed = {own["label"]: own for own in run("classes", project.path, "--json").data["classes"]}
    assert list(listed) == ["a", "b", "c", "lone", None]
    assert (listed["a"]["examples"], listed["a"]["held_out"], listed["a"]["precision"]) == (40, 40, 1)
    assert listed["a"]["recall"] == pytest.approx(1 - listed["a"]["unknown"]) and listed["a"]["f1"] > 0.95
    assert (listed["lone"]["unreviewed"], listed["lone"]["f1"]) == (1, None)
    assert "(out of scope)" in run("classes", project.path).stdout


def test_a_rename_changes_no_answer_and_rollback_undoes_it(kind, tmp_path):
    project, asked = kind.copy(tmp_path / "p"), inputs(kind.examples(5, seed=1)) + kind.strays(5)
    before = project.predict(asked)
    outcome = project.rename("a", "z")
    held_out = outcome.gate.comparisons[0]
    assert (outcome.gate.verdict, held_out.negative_flips, outcome.changes.new_classes) == ("passed", 0, [])
    assert "z" in held_out.recall and project.model().classes == ["b", "c", "z"]
    for old, new in zip(before, project.predict(asked), strict=True):
        assert (new.label, new.slots) == ({"a": "z"}.get(old.label, old.label), old.slots)
        assert new.confidence == pytest.approx(old.confidence, abs=1e-5)
    assert project.grow(kind.rows("d", 3)).gate.verdict == "passed"
    project.rollback()
    project.rollback()
    assert project.predict(asked) == before and {entry.example.label for entry in project.set_aside()} == {"d"}


@pytest.mark.parametrize("into", ["b", "both"])
def test_a_merge_passes_the_gate(slot_kind, tmp_path, into):
    project = slot_kind.copy(tmp_path / "p")
    outcome = project.merge("a", "b", into=into)
    assert outcome.gate.verdict == "passed" and project.model().classes == [into, "c"]
    assert recall(project, rows(into, 0, 20, slot="city", seed=1) + rows(into, 1, 20, slot="city", seed=1)) > 0.85


def test_a_removed_class_becomes_unknown_and_takes_its_slot_along(slot_kind, tmp_path):
    project, later = slot_kind.copy(tmp_path / "p"), rows("d", 3, 20, slot="animal", seed=1)
    project.grow(rows("d", 3, 40, slot="animal"))
    outcome = project.remove("d")
    assert (outcome.gate.verdict, outcome.gate.excused, outcome.changes.dropped) == ("passed", [], 40)
    answers = project.predict(texts(later))
    assert sum(a.label is None for a in answers) > 15 and all(s.name == "city" for a in answers for s in a.slots)
    project.rollback()
    assert recall(project, later) > 0.8


def test_the_gate_still_sees_side_effects(project):
    project.grow([Example("the only one", "lone")])
    outcome = project.delete("The only  one")
    assert outcome.refused and outcome.gate.damage[0].kind == "vanished"
    assert project.delete("the only one", allow="lone").live


def test_the_test_set_follows_renames_and_removals_and_their_rollback(project):
    def labels(outcome):
        assert outcome.gate.verdict == "passed" and outcome.gate.comparisons[1].overall_accuracy > 0.8
        return sorted(outcome.gate.comparisons[1].recall)

    project.grow(test=classes("abc", 10, seed=1))
    assert labels(project.rename("a", "x")) == ["b", "c", "x"]
    assert labels(project.remove("b")) == labels(project.grow(rows("d", 3, 20))) == ["c", "x"]
    for _ in range(3):
        project.rollback()
    assert labels(project.grow(rows("e", 4, 20))) == ["a", "b", "c"]


def test_train_does_not_undo_edits_in_silence(project, encoder, run, tmp_path):
    first, second, *rest = files = classes("abc", 40)
    run("relabel", project.path, first.text, "--as", "b")
    run("delete", project.path, second.text)
    with pytest.raises(NewleafError, match=r"1 example that was accepted or edited.*convert --new"):
        project.train(files, encoder=encoder)
    run("convert", project.path, tmp_path / "new.yml", "--new")
    assert read_examples(tmp_path / "new.yml").examples == [replace(first, label="b")]
    outcome = project.train([second, *rest], tmp_path / "new.yml", encoder=encoder)
    assert "1 example that was deleted" in outcome.notes[-1] and not project.examples(new=True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rename", "a", "b"], "already a class 'b'"),
        (["rename", "aa", "x"], "no class 'aa'. Did you mean 'a'?"),
        (["rename", "a", " "], "name is empty"),
        (["merge", "a", "--into", "x"], "two classes or more"),
        (["remove", "a", "b", "c"], "nothing to learn"),
        (["delete", "never seen"], "has no example 'never seen'"),
    ],
)
def test_a_change_that_makes_no_sense_makes_no_release(project, run, words, cause):
    assert cause in run(words[0], project.path, *words[1:], status=1).stderr
    assert len(project.releases()) == 1


def holders(project, *words):
    files = [file for file in project.path.rglob("*") if file.is_file()]
    return [file.name for file in files if any(word.encode() in file.read_bytes().lower() for word in words)]


def test_an_erased_text_is_in_no_file_and_rollback_does_not_bring_it_back(slot_kind, tmp_path, run):
    project = slot_kind.copy(tmp_path / "p")
    secret = Example(SECRET, "a", (Slot("city", 0, len(SECRET), "value"),))
    project.grow([secret, Term("lookup", SECRET, "city")])
    project.delete(SECRET)
    strangers = [f"{text} {SECRET}" for text in texts(rows("d", 3, 30))]
    assert project.discover([SECRET.title(), *strangers]).candidates
    erasure = run("erase", project.path, SECRET.upper(), "--json").data
    assert (erasure["examples"], erasure["inbox"], erasure["terms"], erasure["still_containing"]) == (1, 1, 1, 30)
    assert (erasure["trained_on"], erasure["built_on"]) == ([2], [3])
    assert project.erase(SECRET, containing=True).inbox == 30
    assert holders(project, *SECRET.split()) == []
    assert project.rollback() == 2 and secret not in project.examples() and not project.set_aside()
    refitted = project.grow()
    assert refitted.live and not project.releases()[-1].warm_start and project.grow().gate is None


def test_erasing_reaches_the_gates_flips_and_the_test_set(project):
    tests = rows("a", 0, 20, seed=1)
    project.grow(test=tests)
    flips = project.grow(rows("twin", 0, 80, seed=2)).gate.comparisons[1].flips
    assert flips and holders(project, flips[0].input) == ["newleaf.db"]
    assert project.erase(flips[0].input).examples == 1 and holders(project, flips[0].input) == []


def test_erasing_an_image_removes_its_copy_and_names_a_tuned_encoder(tuned_image_kind, tmp_path):
    project = tuned_image_kind.copy(tmp_path / "p")
    example = next(filter(project.model().encoder.saw, project.examples()))
    digest, count = example.key, len(project.examples())
    assert project.erase(example.input.name).tuned_on == [1]
    assert holders(project, digest) == [] and not list(project.path.rglob(f"{digest}*"))
    moved = Project(shutil.copytree(project.path, tmp_path / "moved"))
    assert len(moved.examples()) == count - 1 and moved.grow().live


def test_erasing_looks_in_values_groups_and_regexes(slot_kind, tmp_path, run):
    project, address = slot_kind.copy(tmp_path / "p"), "jo@example.org"
    given = [Example("mail jo", "a", (Slot("city", 5, 7, address),)), Example("the only one", "lone", group=address)]
    project.grow([*given, Term("regex", re.escape(address), "mail")])
    assert run("erase", project.path, address, "--json").data["still_containing"] == 2
    run("erase", project.path, address, status=1)
    assert project.erase(address, containing=True).examples == 2 and holders(project, "jo@example") == []
    assert project.grow().gate.verdict == "passed" and "lone" not in project.model().classes


def test_the_test_set_keeps_to_its_classes_when_names_move(project):
    def accuracy(outcome):
        return outcome.gate.comparisons[1].overall_accuracy

    project.rename("a", "z")
    project.grow(test=classes("zbc", 10, seed=1))
    project.promote(1)
    assert accuracy(project.remove("b")) > 0.8 and accuracy(project.rename("c", "b")) > 0.8


def test_what_was_removed_is_not_set_aside(project):
    project.accept(project.discover(texts(rows("d", 3, 30))).candidates[0].id, "d")
    project.grow()
    project.rename("d", "e")
    project.remove("e")
    assert not project.set_aside()
