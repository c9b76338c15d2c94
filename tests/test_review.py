import pytest
from corpus import classes, recall, rows, strays, texts

from newleaf import Example, NewleafError

FIRST, SECOND = texts(rows("x", 3, 30)), texts(rows("x", 4, 20))
TRAFFIC = FIRST + SECOND + texts(classes("abc", 15, seed=1)) + strays(20)


@pytest.fixture
def found(project):
    return project.discover(TRAFFIC).candidates


def test_it_finds_the_new_classes_and_nothing_else(found):
    assert [(candidate.id, candidate.is_new) for candidate in found] == [("c1", True), ("c2", True)]
    for candidate, truth in zip(found, (FIRST, SECOND), strict=True):
        assert len(set(candidate.members) - set(truth)) <= 1
        assert candidate.size == len(candidate.members) >= 0.8 * len(truth)
        assert {*candidate.name.split("_"), *candidate.keywords} <= set(" ".join(truth).split())
        assert candidate.nearest_label in "abc"


def test_an_accepted_candidate_grows_into_a_class(project, found):
    project.accept("c1", "d")
    assert [candidate.id for candidate in project.discover().candidates] == ["c2"]
    assert project.grow().changes.new_classes == ["d"]
    assert recall(project, rows("d", 3, 30, seed=1)) > 0.8
    assert all(example.slots is None and example.reviewed for example in project.examples(new=True))
    assert project.grow().gate is None


def test_a_dismissed_candidate_does_not_come_back_even_with_more_like_it(project, found):
    project.dismiss("c1")
    assert [candidate.id for candidate in project.discover(texts(rows("x", 3, 60, seed=1))).candidates] == ["c2"]
    project.undo("c1")
    assert [candidate.id for candidate in project.discover().candidates] == ["c1", "c2"]


def test_accept_takes_the_members_that_were_shown_and_can_be_undone(project, found):
    project.accept("c2", "wrong")
    with pytest.raises(NewleafError, match="already accepted"):
        project.accept("c2", "again")
    project.undo("c2")
    assert project.grow().gate is None
    project.accept("c2", None)
    project.grow()
    assert sorted(e.text for e in project.examples() if e.label is None) == sorted(found[1].members)
    with pytest.raises(NewleafError, match="Roll that back"):
        project.undo("c2")
    with pytest.raises(NewleafError, match="Open: c1"):
        project.dismiss("c9")


def test_accept_all_marks_its_labels_and_they_do_not_judge(project):
    names = {candidate.name for candidate in project.discover(TRAFFIC, accept_all=True).candidates}
    outcome = project.grow()
    assert set(outcome.changes.new_classes) == set(outcome.gate.untested) == names
    assert outcome.gate.comparisons[0].examples == 120
    assert not any(example.reviewed for example in project.examples(new=True))


def test_a_rolled_back_candidate_can_be_taken_back_alone(project, found):
    project.accept("c1", "d")
    project.accept("c2", "e")
    project.grow()
    project.rollback()
    assert project.grow().gate is None
    project.restore(candidates=["c2"])
    assert project.grow().changes.new_classes == ["e"]


@pytest.mark.parametrize("grown", [False, True])
def test_train_refuses_to_drop_what_was_accepted(project, found, grown):
    project.accept("c1", "d")
    if grown:
        project.grow()
    with pytest.raises(NewleafError, match="convert --new"):
        project.train(classes("abc", 40))
    assert project.train(classes("abc", 40), project.examples(new=True)).live
    assert project.examples(new=True) == []


def test_a_forced_train_sets_accepted_examples_aside(project, found):
    project.accept("c1", "d")
    project.grow()
    assert project.train(classes("abc", 40), force=True).live
    assert sorted(entry.example.text for entry in project.set_aside()) == sorted(found[0].members)


def test_a_machine_label_never_replaces_a_persons(project):
    assert project.grow([Example(classes("abc", 40)[0].text, "b", reviewed=False)]).gate is None


def test_members_are_exactly_as_given(project):
    variants = [FIRST[0].upper(), f"  {FIRST[0]}\t"]
    (candidate,) = project.discover(FIRST + variants * 3).candidates
    assert set(variants) <= set(candidate.members) and candidate.frequency == candidate.size + 4


def test_copies_count_once_with_their_frequency_and_a_file_counts_once(project, tmp_path):
    (log := tmp_path / "log.txt").write_text(f"{strays(1)[0]}\n" * 500 + "\n \n\u200b\n", encoding="utf-8")
    for _ in range(2):
        discovery = project.discover(log)
        assert (discovery.inbox, discovery.candidates) == (1, [])
        assert [(item.input, item.frequency) for item in discovery.repeated] == [(strays(1)[0], 500)]


def test_a_bad_file_adds_nothing_to_the_inbox(project, tmp_path):
    (bad := tmp_path / "bad.jsonl").write_text('{"text": "fine"}\n{oops')
    with pytest.raises(NewleafError, match="row 2"):
        project.discover(FIRST, bad)
    assert project.discover().inbox == 0


def test_what_the_files_corrected_stays_corrected(project, found):
    project.accept("c1", "wrong")
    project.train(classes("abc", 40), [Example(text, "d") for text in found[0].members], promote=False)
    project.promote(2)
    assert project.grow().gate is None


def test_only_a_candidates_last_label_is_restored(project, found):
    project.accept("c1", "wrong")
    project.grow(promote=False)
    project.undo("c1")
    project.accept("c1", "d")
    project.grow()
    project.rollback()
    assert {example.label for example in project.restore(candidates="c1")} == {"d"}


def test_a_persons_edits_outlast_the_next_discover(project):
    first, second = project.discover(texts(rows(None, 3, 30) + rows(None, 4, 20))).candidates
    part = project.split(first.id, first.members[:3])
    joined = project.join(second.id, part.id)
    assert joined.members == second.members + first.members[:3]
    assert {own.id: own.members for own in project.discover().candidates} == {
        first.id: first.members[3:],
        second.id: joined.members,
    }
    for wrong, cause in [
        (first.members[:1], "not a member"),
        ([], "at least one"),
        (first.members[3:], "every member"),
    ]:
        with pytest.raises(NewleafError, match=cause):
            project.split(first.id, wrong)


def test_undo_brings_back_the_members_that_were_left_out(project):
    (candidate,) = project.discover(texts(rows(None, 3, 30))).candidates
    assert project.accept(candidate.id, "d", members=candidate.members[2:]).size == candidate.size - 2
    assert sorted(texts(project.examples(new=True))) == sorted(candidate.members[2:])
    assert project.undo(candidate.id).members == candidate.members
