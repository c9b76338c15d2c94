"""Harm that must not get past the gate, and what the gate shows. test_guarantees.py has what holds for every model."""

import re
import shlex
import shutil
from dataclasses import replace

import corpus
import pytest
from corpus import classes, recall, rows, texts, write_jsonl
from test_report import Page

from newleaf import Example, Project
from newleaf.data.recordings import Sighting, timestamp
from newleaf.settings import read_settings

HEADER = "web form message from the contact page priority normal"
SIGNATURE = "kind regards the accounts team sent from my phone"
OFF_TOPIC = """
    why do owls hunt at night | how do i bleed a radiator | who composed the planets suite | my hamster looks ill
    what is a prime factor | teach me to whistle | how is cheese aged | where do storks nest | is tin magnetic
    what did the romans eat | how do i darn a sock | i need a dentist for my son | what makes bread rise
    who scored in the cup final | how do i wax a table | my phone screen cracked | what are comets made of
    can you explain inflation | how do i meditate | the library fined me twice | which frogs are poisonous
    how tall do sunflowers get | tell me a riddle | what is baroque art | my drill will not start
    how do i stop snoring | who built stonehenge | what does a lawyer earn | i want to learn pottery | why is lava hot
"""
OFF_TOPIC = [text.strip() for text in re.split(r"[|\n]", OFF_TOPIC) if text.strip()]


def kinds(outcome):
    return [(damage.kind, damage.label, damage.taken_by) for damage in outcome.gate.damage]


def relabelled(examples, label):
    return [replace(example, label=label) for example in examples]


def pour(project, inputs, seen=None):
    project.record([Sighting(given, 1, seen or timestamp()) for given in inputs], read_settings(project.path))


@pytest.fixture(scope="module")
def travel_folder(travel_examples, tmp_path_factory):
    """With the default encoder, which knows the built-in strays' words, and no null example."""
    project = Project(tmp_path_factory.mktemp("travel") / "project")
    project.train([replace(example, slots=None) for example in travel_examples])
    return project.path


@pytest.fixture
def travel(travel_folder, tmp_path):
    return Project(shutil.copytree(travel_folder, tmp_path / "travel"))


def test_a_table_with_one_column_sorted_is_refused_with_the_count_of_changed_labels(project):
    table = classes("abc", 40)
    sorted_rows = [Example(text, row.label) for text, row in zip(sorted(texts(table)), table, strict=True)]
    changed = len(set(sorted_rows) - set(table))
    outcome = project.train(sorted_rows)
    assert outcome.refused and project.live == 1
    told = re.fullmatch(r"(\d+) of the 120 old examples changed label\.", outcome.gate.damage[0].message)
    assert int(told[1]) == changed > 50
    assert outcome.gate.comparisons[0].accuracy.after < 0.7


@pytest.mark.parametrize("size", [2, 40])
def test_swapped_labels_are_refused_in_classes_of_any_size(encoder, tmp_path, size):
    project = Project(tmp_path / "p")
    project.train(classes("ab", size), rows("c", 2, 40), encoder=encoder)
    outcome = project.grow(classes("ba", size))
    assert {("relabelled", "a", "b"), ("relabelled", "b", "a")} <= set(kinds(outcome))
    assert f"{size} of the {size} examples of 'a' changed label" in str(outcome.gate.damage)


@pytest.mark.parametrize("wrong", [3, 14])
def test_mending_labels_needs_nothing(encoder, tmp_path, wrong):
    right = classes("abcd", 40)
    mended = right[:: len(right) // wrong][:wrong]
    noisy = [replace(e, label="abcd"[("abcd".index(e.label) + 1) % 4]) if e in mended else e for e in right]
    project = Project(tmp_path / "p")
    project.train(noisy, encoder=encoder)
    outcome = project.grow(mended)
    assert outcome.gate.verdict == "passed" and sum(move.count for move in outcome.changes.relabelled) == wrong


def test_labels_that_the_machine_gave_can_be_changed_freely(project):
    project.grow([replace(example, reviewed=False) for example in rows("d", 3, 15) + rows("d", 4, 15)])
    assert project.grow(rows("e", 4, 15)).gate.verdict == "passed"


@pytest.mark.parametrize("source", [rows("b", 0, 80, seed=1), rows("b", 0, 40)], ids=["added", "relabelled"])
def test_damage_in_small_steps_is_refused_once_it_adds_up_and_allowing_it_starts_again(project, source):
    steps = iter(source[at : at + 4] for at in range(0, len(source), 4))
    last = next(step for step in steps if project.grow(step).refused)
    message = project.releases()[-1].gate["damage"][-1]["message"]
    assert project.live > 1 and re.match(r"Since release \d+: ", message) and "'a' loses" in message
    assert recall(project, rows("a", 0, 100, seed=2)) > 0.6
    assert project.grow(last, allow="a").live and project.grow(rows("d", 3, 20)).gate.verdict == "passed"


def test_the_standing_reference_follows_a_rename_and_outlives_a_prune(project):
    source = rows("b", 0, 40)
    assert project.grow(source[:2]).live
    project.rename("a", "z")
    project.grow(rows("d", 3, 20))
    assert 1 in project.prune(0).pruned
    outcome = next(o for at in range(2, 40, 2) if (o := project.grow(source[at : at + 2])).refused)
    assert outcome.gate.damage[-1].label == "z" and "Since release 1" in outcome.gate.damage[-1].message


@pytest.mark.parametrize("label", ["weather", "junk"])
def test_strays_that_are_taught_as_a_class_are_refused_with_no_null_example(travel, label):
    outcome = travel.grow([Example(text, label) for text in OFF_TOPIC])
    assert outcome.refused and ("unknown", None, label) in kinds(outcome)
    assert outcome.gate.strays.after < outcome.gate.strays.before - 0.18
    assert travel.grow([Example(text, label) for text in OFF_TOPIC], allow=outcome.gate.remedy).live


def test_strays_in_small_steps_are_refused(travel):
    caught = travel.evaluate().unknown.strays_caught
    assert any(travel.grow([Example(text, "junk")]).refused for text in OFF_TOPIC)
    assert travel.evaluate().unknown.strays_caught > caught - 0.25


def test_a_threshold_that_lets_strays_through_is_refused_and_fail_below_can_guard_it(travel_examples, run, tmp_path):
    travel = Project(tmp_path / "p")
    travel.train([replace(example, slots=None) for example in travel_examples], encoder="none")
    assert [kind for kind, _, _ in kinds(travel.grow(reject_share=0.001))] == ["unknown"]
    data = write_jsonl(tmp_path / "null.jsonl", [Example(text, None) for text in OFF_TOPIC])
    for name, files in [("strays_caught", []), ("out_of_scope_caught", [data])]:
        run("evaluate", travel.path, *files, "--fail-below", f"{name}=0.15")
        failed = run("evaluate", travel.path, *files, "--release", 2, "--fail-below", f"{name}=0.15", status=3)
        assert f"Failed: {name} is 0." in failed.stderr
    assert (
        "strays_caught needs none"
        in run("evaluate", travel.path, "--fail-below", "out_of_scope_caught=0", status=3).stderr
    )


@pytest.mark.parametrize("given_as", ["examples", "test"])
def test_null_examples_and_null_test_rows_guard_the_unknown_answer(project, given_as):
    nulls = rows(None, 3, 20, seed=1)
    assert (project.grow(nulls) if given_as == "examples" else project.grow(test=nulls)).live
    outcome = project.grow(rows("a", 3, 80))
    assert ("unknown", None, "a") in kinds(outcome) and "null-labelled" in str(outcome.gate.damage)
    caught = outcome.gate.comparisons[-1].out_of_scope_caught
    assert caught.before > 0.9 and caught.after < 0.6


@pytest.mark.parametrize("folds", [1, 5])
@pytest.mark.parametrize("size", [1, 4])
def test_a_small_class_is_protected_from_a_larger_duplicate_but_not_from_growth(
    encoder, tmp_path, monkeypatch, size, folds
):
    monkeypatch.setattr("newleaf.project.release.build.folds_wanted", lambda examples: folds)
    project = Project(tmp_path / "p")
    project.train(classes("ab", 30), rows("small", 2, size), encoder=encoder)
    assert [damage[1:] for damage in kinds(project.grow(rows("copy", 2, 20, seed=1)))][:1] == [("small", "copy")]
    assert project.grow(rows("d", 3, 20)).live


@pytest.mark.parametrize("dress", [f"{HEADER} {{}}", f"{{}} {SIGNATURE}"], ids=["header", "signature"])
def test_a_class_that_would_take_all_signed_traffic_is_refused_on_the_evidence_of_the_inbox(tmp_path, dress):
    project = Project(tmp_path / "p")
    project.train(classes("abcdefgh", 20), encoder="none", as_typed=True)
    taught = [Example(dress.format(text), "new") for text in texts(rows("new", 8, 20))]
    assert project.grow(taught, promote=False).gate.verdict == "passed"
    pour(project, [dress.format(text) for text in texts(classes("abcdefgh", 6, seed=1) + rows("new", 8, 10, seed=1))])
    outcome = project.grow(taught)
    assert [(kind, taker) for kind, _, taker in kinds(outcome)] == [("capture", "new")]
    assert {move.after for move in outcome.gate.traffic.moves} == {"new"}


def test_a_new_class_takes_its_own_traffic_and_the_replay_shows_real_answers(project, run, tmp_path):
    traffic = texts(classes("abcd", 30, seed=1))
    pour(project, traffic + texts(rows("d", 3, 5)))
    shown = run(
        "grow", project.path, write_jsonl(tmp_path / "d.jsonl", rows("d", 3, 40)), "--report", tmp_path / "r.html"
    )
    replay = project.releases()[-1].gate["traffic"]
    before, after = (project.predict(sorted(set(traffic) - set(texts(project.examples()))), n) for n in (1, 2))
    assert (project.live, replay["replayed"]) == (2, len(before))
    assert replay["moved"] == sum(a.label != b.label for a, b in zip(before, after, strict=True))
    largest = replay["moves"][0]
    assert (largest["before"], largest["after"], len(largest["inputs"])) == (None, "d", 3) and largest["count"] > 20
    assert largest["inputs"][0] in shown.stdout and largest["inputs"][0] in Page(tmp_path / "r.html").text


def test_replayed_inputs_leave_the_record_when_they_expire_or_are_erased(project):
    pour(project, texts(rows("d", 3, 30, seed=1)), seen=timestamp())
    first, *others = project.grow(rows("d", 3, 40)).gate.traffic.moves[0].inputs
    project.erase(first)
    assert project.releases()[-1].gate["traffic"]["moves"][0]["inputs"] == others
    project.tidy_inbox(read_settings(project.path).model_copy(update={"inbox_days": -1}))
    assert project.releases()[-1].gate["traffic"]["moves"][0]["inputs"] == []
    assert not any(text.encode() in (project.path / "newleaf.db").read_bytes() for text in [first, *others])


def test_the_replay_is_bounded(project, monkeypatch):
    monkeypatch.setattr("newleaf.project.release.state._MOST_REPLAYED", 25)
    pour(project, corpus.strays(100))
    assert project.grow(rows("d", 3, 20)).gate.traffic.replayed == 25


def test_recall_means_the_same_in_the_gate_the_classes_and_the_report(project, run, tmp_path):
    scattered = [Example(text, "new") for text in corpus.strays(3)] + rows("new", 3, 3)
    gate = project.grow(scattered, force=True).gate.comparisons[0]
    summary, score = project.classes()[-1], project.evaluate().classes["new"]
    assert 0 < gate.unknown["new"] == summary.unknown == score.unknown
    assert 1 > gate.new_classes["new"] == summary.recall == score.recall
    assert f"{score.recall:.1%}" in run("classes", project.path).stdout


def test_held_out_mistakes_say_what_the_release_itself_answers(project):
    project.grow(relabelled(rows("a", 0, 3, seed=1), "b"), force=True)
    mistakes = project.evaluate().mistakes
    assert [mistake.answer for mistake in mistakes] == [project.predict(mistake.input).label for mistake in mistakes]
    assert len(mistakes) >= 3


def test_set_aside_and_waiting_examples_follow_a_rename(project):
    more = rows("a", 0, 5, seed=1)
    project.grow(more, promote=False)
    project.rename("a", "z")
    assert [entry.example for entry in project.set_aside()] == sorted(relabelled(more, "z"), key=lambda e: e.line)
    assert len(project.restore(labels="z")) == 5
    project.rollback()
    project.grow()
    assert project.model().classes == ["a", "b", "c"] and set(more) <= set(project.examples())
    project.merge("a", "b", into="both")
    assert not project.set_aside()


def test_a_release_that_did_not_go_live_changes_no_setting_until_it_is_promoted(project):
    before = (project.path / "newleaf.toml").read_text()
    trial = project.grow(reject_share=0.1, promote=False, force=True).release
    other = project.train(classes("abc", 40), encoder="none", seed=7, promote=False, force=True).release
    assert (project.path / "newleaf.toml").read_text() == before
    assert project.grow(rows("d", 3, 20)).live and project.releases()[-1].settings["reject_share"] == 0.03
    project.promote(trial)
    assert read_settings(project.path).reject_share == 0.1
    project.promote(other)
    settings = read_settings(project.path)
    assert (settings.encoder, settings.seed, settings.reject_share) == ("none", 7, 0.03)


def test_a_higher_reject_share_shows_its_trade_and_the_first_advice_works(project, run):
    refused = run("grow", project.path, "--reject-share", 0.15, status=3)
    assert re.search(r"calls 1\d\.\d% of in-scope examples unknown, against \d\.\d%, and catches", refused.stderr)
    advice = {re.search(r"repeat the command with (.*?)\.", output)[1] for output in (refused.stdout, refused.stderr)}
    assert advice == {"--allow unknown"}
    run("grow", project.path, "--reject-share", 0.15, *shlex.split(advice.pop()))
    assert project.grow(rows("d", 3, 20)).gate.verdict == "passed"


def test_a_report_says_what_went_and_where_its_list_of_flips_stops(project, tmp_path):
    def report(outcome):
        project.write_report(tmp_path / "r.html", release=outcome.release)
        return " ".join(Page(tmp_path / "r.html").text.split())

    assert "Removed: c" in report(project.remove("c", promote=False))
    assert "a was merged into b" in report(project.merge("a", into="b", promote=False))
    outcome = project.grow(rows("copy", 0, 200, seed=1), test=rows("a", 0, 120, seed=2))
    flipped = outcome.gate.comparisons[1].flipped
    assert flipped > 50 and f"the first 50 of {flipped}" in report(outcome)
