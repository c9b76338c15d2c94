"""What is open follows accepts, grows and edits; a second look is short; and a schedule mends its own mistakes."""

from dataclasses import replace

import pytest
from corpus import classes, rows, texts

from newleaf import Example, Project
from newleaf.discovery import find
from newleaf.project.inbox import last_look, propose, review
from newleaf.project.inbox.review import Candidate
from newleaf.project.queries.candidates import CandidateQueries
from newleaf.project.release.threshold import keeping_answers
from newleaf.store import candidates
from newleaf.store.database import Database

NEW, OTHER = texts(rows("x", 3, 120)), texts(rows("x", 4, 120))


def outline(listed):
    return [(candidate.name, candidate.is_new, set(candidate.members)) for candidate in listed]


def still_open(project):
    with (database := Database(project.path)).transaction() as db:
        return [Candidate.of(database, number, c) for number, c in candidates.listed(db, "open").items()]


def test_more_of_an_accepted_topic_is_more_of_its_class_before_and_after_the_grow(project):
    project.accept(project.discover(NEW[:40]).candidates[0].id, "d")
    assert outline(project.discover(NEW[40:70]).candidates) == [("d", False, set(NEW[40:70]))]
    project.grow()
    assert outline(still_open(project)) == [("d", False, set(NEW[40:70]))]
    assert not any(candidate.is_new for candidate in project.discover(NEW[70:]).candidates)


def test_what_was_left_out_of_an_accept_is_no_new_class(project):
    project.accept(project.discover(NEW[:40]).candidates[0].id, "d", members=NEW[:10])
    assert outline(project.discover().candidates) == [("d", False, set(NEW[10:40]))]


def test_more_of_what_waits_to_be_out_of_scope_is_not_proposed(project):
    project.accept(project.discover(NEW[:10]).candidates[0].id, None)
    assert project.discover(NEW[10:60]).candidates == []


def test_a_grow_from_a_file_turns_the_candidate_of_that_topic_into_more_of_it(project):
    first, second = project.discover(NEW[:50] + OTHER[:30]).candidates
    project.grow([Example(text, "d") for text in NEW[45:90]])
    assert outline(still_open(project)) == [("d", False, set(NEW[:45])), (second.name, True, set(OTHER[:30]))]
    project.rename("d", "e")
    assert (still_open(project)[0].id, still_open(project)[0].name) == (first.id, "e")
    project.rollback()
    project.rollback()
    assert [(candidate.name, candidate.is_new) for candidate in still_open(project)] == [
        ("d", True),
        (second.name, True),
    ]


def test_a_class_that_was_taught_from_two_inputs_gets_the_rest_of_its_topic(project):
    project.discover(NEW[:40] + texts(classes("abc", 20, seed=1)))
    project.grow([Example(text, "d", traffic=True) for text in NEW[:2]], force=True)
    (candidate,) = project.discover().candidates
    assert (candidate.name, candidate.is_new) == ("d", False) and set(candidate.members) <= set(NEW)


def test_traffic_that_was_taught_as_fitting_no_class_can_still_become_one(project):
    project.discover(NEW[:40])
    project.grow([Example(text, None, traffic=True) for text in NEW[:20]], force=True)
    assert [(c.is_new, set(c.members)) for c in project.discover().candidates] == [(True, set(NEW[20:40]))]


@pytest.fixture
def looked_through(monkeypatch):
    """How many inputs each discover has looked at."""
    counts, find_groups = [], propose.find_groups
    monkeypatch.setattr(propose, "_SMALL_INBOX", 100)
    monkeypatch.setattr(propose, "find_groups", lambda i, *more: counts.append(len(i.traffic)) or find_groups(i, *more))
    return counts


def test_a_second_look_is_only_at_what_is_new(project, looked_through):
    first, *others = (before := project.discover(NEW[:40] + texts(classes("abc", 50, seed=1)))).candidates
    again = project.discover()
    assert (again.candidates, again.inbox, again.unknown) == ([first, *others], before.inbox, before.unknown)
    later = project.discover([*NEW[40:50], *OTHER[:20], NEW[0].upper()])
    assert [(c.id == first.id, set(c.members)) for c in later.candidates if c.is_new] == [
        (True, {*NEW[:50], NEW[0].upper()}),
        (False, set(OTHER[:20])),
    ]
    assert (later.inbox, later.unknown) == (before.inbox + 30, before.unknown + 30)
    assert outline(project.discover().candidates) == outline(later.candidates)
    project.discover(OTHER[20:60])
    assert looked_through == [before.inbox, 30, 30, before.inbox + 70]


@pytest.mark.parametrize("file", ["kept", "deleted", "damaged"])
def test_a_second_look_starts_from_the_anchors_that_the_first_placed(tmp_path, looked_through, monkeypatch, file):
    examples = [example for example in classes("abcdefghijkl", 40) if example.label not in "de"]
    (project := Project(tmp_path / "p")).train(examples, encoder="none")
    placings, place = [], find.place_anchors
    monkeypatch.setattr(last_look, "_FEWEST_KEPT", 400)
    monkeypatch.setattr(find, "place_anchors", lambda *given: placings.append(given) or place(*given))
    project.discover(NEW[:40] + texts(classes("abc", 50, seed=1)))
    content = (kept := project.path / "cache" / "last-look.npz").read_bytes()
    if file == "deleted":
        kept.unlink()
    elif file == "damaged":
        kept.write_bytes(content[: len(content) // 2] + b"odd!" + content[len(content) // 2 + 4 :])
    project.discover(NEW[40:50])
    later = project.discover(OTHER[:20]).candidates
    assert [set(c.members) for c in later if c.is_new] == [set(NEW[:50]), set(OTHER[:20])]
    assert len(placings) == (1 if file == "kept" else 2) and looked_through[1:] == [10, 30]
    project.erase(NEW[0])
    assert not kept.exists()


@pytest.mark.parametrize("change", ["dismiss", "accept", "grow"])
def test_a_decision_or_a_release_brings_a_full_look(project, looked_through, change):
    first, *_ = project.discover(NEW[:40] + OTHER[:30] + texts(classes("abc", 50, seed=1))).candidates
    {
        "dismiss": lambda: project.dismiss(first.id),
        "accept": lambda: project.accept(first.id, "d"),
        "grow": lambda: project.grow(rows("e", 5, 30)),
    }[change]()
    project.discover()
    assert len(looked_through) == 2 and looked_through[1] > 150


def made_twice(project, *, reviewed):
    halves = [Example(text, "large" if row % 3 else "small", reviewed=reviewed) for row, text in enumerate(NEW[:60])]
    project.grow(halves + [Example(text, "other", reviewed=False) for text in OTHER[:40]], force=True)
    return project.discover(NEW[60:70], accept_all=True)


def test_a_class_that_the_machine_made_twice_is_merged(project):
    assert [(c.name, c.merges) for c in made_twice(project, reviewed=False).candidates if c.merges] == [
        ("large", "small")
    ]
    assert project.grow().live
    assert project.model().classes == ["a", "b", "c", "large", "other"]
    assert not any(example.reviewed for example in project.examples() if example.label == "large")


def test_classes_that_a_person_labelled_are_never_merged(project):
    assert not any(candidate.merges for candidate in made_twice(project, reviewed=True).candidates)
    project.grow()
    assert {"large", "small"} <= set(project.model().classes)


def test_a_class_that_a_person_renamed_is_never_merged_away(project):
    project.grow(
        [Example(text, "large" if row % 3 else "x", reviewed=False) for row, text in enumerate(NEW[:60])], force=True
    )
    project.rename("x", "named")
    assert [(c.name, c.merges) for c in project.discover(NEW[60:70]).candidates if c.merges] == [("named", "large")]


def test_what_a_dismissal_spared_is_proposed_again(project):
    project.dismiss(project.discover(NEW[:40]).candidates[0].id, members=NEW[:25])
    assert [set(candidate.members) for candidate in project.discover().candidates] == [set(NEW[25:40])]


def test_undoing_an_accept_makes_more_of_it_a_new_class_again(project):
    accepted = project.accept(project.discover(NEW[:40]).candidates[0].id, "d")
    project.discover(NEW[40:70])
    project.undo(accepted.id)
    assert [candidate.is_new for candidate in still_open(project)] == [True, True]


def test_a_harmful_candidate_goes_back_and_the_rest_of_the_round_goes_live(project):
    (good,) = project.discover(NEW[:40], accept_all=True).candidates
    twins = texts(rows("a", 0, 120, seed=5))
    project.discover(twins)
    with Database(project.path).change() as db:
        harmful = candidates.StoredCandidate([candidates.Member(text) for text in twins], "twin", True)
        review.accept_unreviewed(db, {9: harmful})
    outcome = project.grow()
    assert outcome.live and outcome.changes.new_classes == [good.name] and any("c9 (twin)" in n for n in outcome.notes)
    assert outline(project.discover(accept_all=True).candidates) == [("twin", True, set(twins))]
    assert project.grow().gate is None


def test_a_class_with_few_examples_and_much_traffic_is_offered_it(encoder, tmp_path):
    (project := Project(tmp_path / "p")).train(classes("abc", 8), encoder=encoder)
    traffic = texts(rows("a", 0, 40, seed=1))
    (more,) = project.discover(traffic + texts(rows("b", 1, 6, seed=1))).candidates
    assert (more.name, more.is_new) == ("a", False) and set(more.members) <= set(traffic) and more.size >= 30


def test_what_the_machine_labelled_turns_no_answered_traffic_unknown(project):
    old = project._fitted(None)
    traffic = texts(classes("abc", 30, seed=1))
    strict = replace(old.model.calibration, unknown_below=old.model.calibration.doubtful_below + 1)
    new = replace(old, model=replace(old.model, calibration=strict))
    before, unkept, kept = (
        sum(answer.label is not None for answer in release.labelled(traffic))
        for release in (old, new, keeping_answers(old, new, traffic))
    )
    assert unkept < before == kept


def test_a_label_that_is_given_during_an_unattended_look_holds(project, monkeypatch):
    find_groups = propose.find_groups
    monkeypatch.setattr(propose, "find_groups", lambda *given: project.label(NEW[0], "a") or find_groups(*given))
    project.discover(NEW[:40], accept_all=True)
    assert [(e.label, e.reviewed) for e in project.examples(new=True) if e.text == NEW[0]] == [("a", True)]


def test_a_short_look_keeps_a_dismissal_and_outlives_an_erase(project, looked_through):
    first, second, *_ = project.discover(NEW[:40] + OTHER[:30] + texts(classes("abc", 50, seed=1))).candidates
    project.dismiss(first.id)
    project.discover()
    assert [c.id for c in project.discover(NEW[40:55]).candidates if c.is_new] == [second.id] and looked_through[
        -1
    ] == 15
    project.erase(OTHER[0])
    (members,) = [set(c.members) for c in project.discover().candidates if c.is_new]
    assert OTHER[0] not in members and len(members & set(OTHER)) >= 27


def test_more_of_a_topic_that_was_split_is_no_third_class(project):
    project.split(project.discover(NEW[:40]).candidates[0].id, NEW[:20])
    assert [candidate.size for candidate in project.discover(NEW[40:60]).candidates] == [20, 20]


def test_a_schedule_does_not_bring_back_what_was_rolled_back(project):
    project.discover(NEW[:40], accept_all=True)
    project.grow()
    project.rollback()
    assert [(c.state, c.is_new, c.size) for c in project.discover(NEW[40:60], accept_all=True).candidates] == [
        ("open", True, 20)
    ]


def test_a_merge_is_not_tried_twice_and_goes_with_its_release(project):
    made_twice(project, reviewed=False)
    project.grow()
    project.rollback()
    assert [c.state for c in project.discover(accept_all=True).candidates if c.merges] == ["open"]
    project.relabel(NEW[0], "a", force=True)
    assert not any(candidate.merges for candidate in still_open(project))


def test_a_proposed_merge_is_one_again_when_its_split_is_undone(project):
    made_twice(project, reviewed=False)
    project.grow()
    project.rollback()
    (merge,) = (candidate for candidate in project.discover().candidates if candidate.merges)
    former = CandidateQueries(Database(project.path)).groupings([merge.id])
    halves = merge.id, project.split(merge.id, merge.members[:5]).id
    project.regroup(former, expect=dict.fromkeys(halves))
    assert [(c.id, c.merges) for c in still_open(project) if c.merges] == [(merge.id, "small")]


def test_erase_reaches_the_name_of_a_class_that_was_merged_away(project):
    made_twice(project, reviewed=False)
    project.grow()
    project.erase("small", containing=True)
    with Database(project.path).transaction() as db:
        assert [c.merges for c in candidates.listed(db).values() if c.merges] == ["erased_1"]
