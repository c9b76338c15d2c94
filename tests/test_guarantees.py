"""The guarantees of docs/reference/guarantees.md, over every kind of model."""

import errno
import json
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tomllib
from collections import Counter
from contextlib import closing
from dataclasses import replace

import corpus
import faults
import onnx
import pytest
import safetensors.numpy
from corpus import inputs, spans
from filelock import FileLock

import newleaf
from newleaf import Example, Model, NewleafError, Project
from newleaf.data.inputs import key_of, name_of
from newleaf.model.heads import Heads
from newleaf.project.release import compare
from newleaf.store import database, releases
from newleaf.training import fit
from newleaf.training.folds import assign_folds
from newleaf.tuning import trainer

TIE = next(name for n in range(99) if assign_folds([Example("x", "a", group=(name := f"tie{n}"))], {}) == [0])


@pytest.fixture
def own(kind, tmp_path):
    return kind.copy(tmp_path / "own")


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        assert (a.label, spans(a)) == (b.label, spans(b))
        numbers = [[p.novelty, *(part.confidence for part in [*p.ranking, *p.slots])] for p in (a, b)]
        assert numbers[0] == pytest.approx(numbers[1], abs=1e-4)


def count_examples(batches, project):
    """The built-in strays would make up any number by themselves."""
    built_in = set(map(key_of, project.model().encoder.strays()))
    return sum(key_of(given) not in built_in for batch in batches for given in batch)


def written(folder, examples):
    newleaf.write_examples(folder / "d.jsonl", examples)
    return folder / "d.jsonl"


def python(code, *arguments, env=None):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, env=env)


def test_1_a_prediction_does_not_depend_on_its_batch_or_on_a_save(kind, tmp_path):
    batch = [*inputs(kind.examples(10, seed=1)), *kind.strays(5), "", kind.input(" ".join(corpus.strays(60)))]
    model = newleaf.load(kind.folder)
    together = model.predict(batch)
    assert_same(together, [model.predict(given) for given in batch])
    assert_same(together, model.predict(batch[::-1])[::-1])
    model.export(tmp_path / "export")
    assert_same(together, newleaf.load(tmp_path / "export").predict(batch))


def test_1_the_same_rows_in_another_order_give_the_same_release(kind, own, tmp_path, fresh_taggers):
    old, new = kind.examples(), kind.rows("d", 3)
    gate = own.grow(new).gate
    fresh_taggers()
    other = Project(tmp_path / "other")
    other.train(random.Random(1).sample(old, len(old)), encoder=kind.encoder, tune=kind.tune)
    assert gate == other.grow(new[::-1]).gate
    batch = inputs(kind.examples(10, seed=1)) + kind.strays(5)
    for release in (1, 2):
        assert own.predict(batch, release) == other.predict(batch, release)


def test_2_thresholds_and_gate_see_the_features_and_answers_that_serve(kind, own, monkeypatch):
    answered, answer = [], Model.answer

    def spy(model, batch, features):
        answered.append((model, batch, answer(model, batch, features)))
        return answered[-1][2]

    tests = kind.examples(10, seed=1) + kind.rows("d", 3, 10, seed=1)
    with monkeypatch.context() as patch:
        patch.setattr(Model, "answer", spy)
        gate = own.grow(kind.rows("d", 3), test=tests).gate
    assert count_examples((batch for _, batch, _ in answered), own) > 200
    for model, batch, from_cache in answered:
        assert_same(from_cache, model.predict(batch))
    assert gate.comparisons[1].overall_accuracy == own.evaluate(tests).answered_accuracy


def test_3_no_held_out_heads_or_encoder_or_ancestor_of_one_trains_on_what_it_is_scored_on(kind, tmp_path, monkeypatch):
    seen, scored = {}, []  # a classifier's bias identifies it across a save and load
    fit_heads, calibrate, answer, tune = fit._fit_heads, fit.calibrate, Model.answer, trainer.train
    by_encoder, served, judge = set(), compare._served, compare.judge

    def tune_spy(start, job, *rest):
        by_encoder.update(tie for e in [*job.examples, *job.held_out] for tie in (e.key, e.group) if tie)
        return tune(start, job, *rest)

    def fit_spy(job, rows, start, *rest):
        heads = fit_heads(job, rows, start, *rest)
        ties = {tie for row in rows for tie in (job.data.examples[row].key, job.data.examples[row].group) if tie}
        inherited = seen[start.classifier.bias.tobytes()] if start else set()
        seen[heads.classifier.bias.tobytes()] = ties | inherited | by_encoder
        return heads

    def calibrate_spy(parts, *rest):
        scored.extend((part.heads, inputs(part.examples)) for part in parts)
        return calibrate(parts, *rest)

    def answer_spy(model, batch, features):
        scored.append((model.heads, batch))
        return answer(model, batch, features)

    def served_spy(*arguments):
        """The served heads answer examples that they learnt, so that the listed flips are real."""
        count, trials = len(scored), served(*arguments)
        del scored[count:]
        return trials

    def judge_spy(evidence, *rest):
        """Those answers decide nothing else."""
        held_out, *others = evidence.sets
        gate = judge(evidence, *rest)
        unlisted = replace(gate.comparisons[0], flipped=0, flips=[])
        without = judge(replace(evidence, sets=[replace(held_out, served=[]), *others]), *rest)
        assert without == replace(gate, comparisons=[unlisted, *gate.comparisons[1:]])
        return gate

    monkeypatch.setattr(compare, "_served", served_spy)
    monkeypatch.setattr(compare, "judge", judge_spy)
    monkeypatch.setattr(trainer, "train", tune_spy)
    monkeypatch.setattr(fit, "_fit_heads", fit_spy)
    monkeypatch.setattr(fit, "calibrate", calibrate_spy)
    monkeypatch.setattr(Model, "answer", answer_spy)
    first = [replace(e, group=f"g{row // 3}") for row, e in enumerate(kind.examples(21))]
    shouted = [kind.example(e, name_of(e.input).upper(), group=None) for e in first[:20]]
    # Joined groups move to one fold, which for this name is the one that judges tuned encoders.
    ties = [kind.example(e, name_of(e.input).title(), group=TIE) for e in first[30:45]]
    mates = [replace(e, group=TIE) for e in kind.rows("b", 1, 5, seed=1)]
    project = Project(tmp_path / "p")
    project.train(first, encoder=kind.encoder, tune=kind.tune)
    project.grow(kind.rows("d", 3, 20), shouted, ties, mates, force=True)
    if kind.tune:
        project.grow(kind.rows("e", 4, 20), tune=kind.tune, force=True)
        assert by_encoder

    groups = {name_of(example.input): example.group for example in first + ties + mates}
    assert count_examples((batch for _, batch in scored), project) > (100 if kind.tune else 200)
    for heads, batch in scored:
        ties = {tie for given in batch for tie in (key_of(given), groups.get(name_of(given)))}
        assert not ties & seen[heads.classifier.bias.tobytes()]
    assert {example.key for example in first} <= seen[project.model().heads.classifier.bias.tobytes()]


@pytest.mark.slow
def test_3_varying_slot_values_never_spells_out_an_example_that_judges(encoder, tmp_path, monkeypatch):
    learnt, cut = set(), trainer.cut
    monkeypatch.setattr(trainer, "cut", lambda rows, *rest: learnt.update(rows) or cut(rows, *rest))
    templated = [
        corpus.marked(f"{row.text} [{city}](city)", row.label)
        for row in corpus.classes("ab", 10)
        for city in corpus.VALUES["city"]
    ]
    random.Random(0).shuffle(templated)
    given, tests, later = templated[:80], templated[80:100], templated[100:]
    project = Project(tmp_path / "p")
    held_out, test = project.train(given, encoder=encoder, tune=True, test=tests).gate.comparisons
    assert (held_out.examples, test.examples) == (assign_folds(given, {}).count(0), len(tests))
    assert learnt.isdisjoint(tests) and len(set(given) - learnt) == held_out.examples
    assert learnt & set(later) and all(map(project.model().encoder.saw, learnt))


def test_3_a_text_in_every_group_does_not_take_the_judges_of_a_tuned_encoder(tuned_text_kind, encoder, tmp_path):
    rows = [replace(e, group=f"g{row // 4}") for row, e in enumerate(corpus.classes("abc", 100))]
    thanks = [Example("thanks", "c", group=f"g{number}") for number in range(75)]
    project = Project(tmp_path / "p")
    project.train(rows, thanks, encoder=encoder, tune=tuned_text_kind.tune)
    gate = project.grow(corpus.rows("copy", 0, 200, seed=1)).gate
    assert (gate.verdict, gate.comparisons[0].compared) == ("refused", assign_folds(rows, {}).count(0))


def test_3_a_test_set_does_not_judge_an_encoder_that_was_tuned_on_it(tuned_text_kind, tmp_path):
    project = tuned_text_kind.copy(tmp_path / "p")
    tests, encoder = tuned_text_kind.examples()[::4], project.model().encoder
    unseen = sum(not encoder.saw(example) for example in tests)
    assert 10 < unseen < len(tests) / 3
    for tune in (False, tuned_text_kind.tune):
        outcome = project.grow(test=tests, tune=tune, force=True)
        assert outcome.gate.comparisons[1].examples == unseen
        assert f"tuned on {len(tests) - unseen} of the test examples" in " ".join(outcome.notes)
    anew = project.train(tuned_text_kind.examples(), tune=tuned_text_kind.tune).gate.comparisons[1]
    assert (anew.examples, anew.compared) == (len(tests), unseen)


@pytest.mark.parametrize(("share", "low", "high"), [(None, 0.01, 0.05), (0.2, 0.13, 0.25)])
def test_4_the_threshold_rejects_the_chosen_share_before_and_after_growing(kind, tmp_path, share, low, high):
    def varied(examples, seed):
        """Real inputs differ in how typical they are."""
        tails = [tail.split()[: row % 5] for row, tail in enumerate(corpus.strays(len(examples), seed))]
        return [kind.example(e, " ".join([name_of(e.input), *tail])) for e, tail in zip(examples, tails, strict=True)]

    project, size = Project(tmp_path / "p"), 600 if kind.tune else 200
    project.train(varied(kind.examples(size), 1), encoder=kind.encoder, reject_share=share, tune=kind.tune)
    fresh = varied(kind.examples(400, seed=1), 2)
    assert low < project.evaluate(fresh).unknown.in_scope_rejected < high
    project.grow(varied(kind.rows("d", 3, size), 3), force=True)
    assert low < project.evaluate(fresh, varied(kind.rows("d", 3, 400, seed=1), 4)).unknown.in_scope_rejected < high
    assert sum(answer.label is None for answer in project.predict(kind.strays(50))) >= 45


def test_4_null_labelled_examples_sharpen_the_threshold(kind, own):
    def near_misses(seed):
        return [Example(kind.input(f"{name_of(example.input)} dog"), None) for example in kind.examples(20, seed=seed)]

    before = own.evaluate(near_misses(2)).unknown.out_of_scope_caught
    assert own.grow(near_misses(1)).live
    report = own.evaluate(near_misses(2), kind.examples(50, seed=3))
    assert report.unknown.out_of_scope_caught > before + 0.2
    assert report.unknown.in_scope_rejected < 0.08
    assert own.model().classes == ["a", "b", "c"]


def test_5_the_gate_refuses_damage_names_both_classes_and_shows_the_flips(kind, own):
    outcome = own.grow(kind.rows("copy", 0, seed=1), kind.rows("tiny", 5, 2), test=kind.rows("a", 0, 40, seed=2))
    gate, (held_out, test) = outcome.gate, outcome.gate.comparisons
    assert (gate.verdict, outcome.live, own.live) == ("refused", False, 1)
    assert (gate.damage[0].label, gate.damage[0].taken_by) == ("a", "copy")
    assert gate.untested == ["tiny"]
    assert held_out.recall["a"].after < held_out.recall["a"].before - 0.25
    assert held_out.negative_flips >= 10 and held_out.flipped == len(held_out.flips)
    assert test.negative_flips >= sum(flip.now == "copy" for flip in test.flips) >= 10
    assert (held_out.slot_f1.before is not None) == bool(kind.slot)


def test_6_refused_and_rolled_back_additions_are_set_aside_and_can_be_taken_back(kind, own):
    assert own.grow(kind.rows("copy", 0, seed=1), kind.rows("d", 3)).refused
    assert "copy" in own.model(2).classes
    assert own.grow(kind.rows("e", 4)).live
    assert own.model().classes == ["a", "b", "c", "e"]
    assert own.rollback() == 1
    assert {entry.example.label for entry in own.set_aside()} == {"copy", "d", "e"}
    assert set(own.restore(labels=["d"])) == set(kind.rows("d", 3))
    assert own.grow().live
    assert own.model().classes == ["a", "b", "c", "d"]
    assert len(own.set_aside()) == 2 * kind.size


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("owner", "after"), [(Heads, "save"), (releases, "write_files"), (releases, "make_live")])
def test_7_a_crash_leaves_the_live_release_usable(kind, own, tmp_path, owner, after):
    """test_faults.py stops a project of texts at every step."""

    def crash():
        original = getattr(owner, after)
        setattr(owner, after, lambda *arguments: (original(*arguments), faults.kill(after)))
        return Project(own.path).grow(data)

    batch = inputs(kind.examples(3, seed=1))
    before = own.predict(batch)
    data = written(tmp_path, [replace(e, slots=None) for e in kind.rows("d", 3)])
    with faults.forked(crash) as result:
        assert result() is None
    assert Project(own.path).predict(batch) == before
    assert own.grow(data).release == own.live == 2
    assert sorted(path.name for path in (own.path / "releases").iterdir()) == ["1", "2"]


@pytest.mark.parametrize("full", ["files", "database"])
def test_7_a_full_disk_leaves_the_live_release_usable(kind, own, run, tmp_path, monkeypatch, full):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "The disk is full")

    def cap_database(db, *rest):
        db.execute("PRAGMA max_page_count = 1")
        add(db, *rest)

    add = releases.add
    data = written(tmp_path, [replace(e, slots=None) for e in kind.rows("d", 3, 200)])
    monkeypatch.setattr(*{"files": (os, "fsync", no_space), "database": (releases, "add", cap_database)}[full])
    assert "full" in run("grow", own.path, data, status=1).stderr
    assert [release.release for release in own.releases()] == [1]
    assert corpus.recall(Project(own.path), kind.examples(10)) == 1


def test_7_a_second_writer_is_turned_away_while_readers_go_on(kind, own, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_FOR_WRITER", 0.05)
    with FileLock(own.path / "newleaf.lock"):
        with pytest.raises(NewleafError, match="Another command"):
            own.grow(kind.rows("d", 3))
        assert corpus.recall(own, kind.examples(10)) == 1


def test_8_saved_models_are_plain_data_with_a_format_version(kind, own, tmp_path):
    export = tmp_path / "export"
    own.export(export)
    assert (export / "README.md").is_file()
    readers = {
        ".toml": lambda content: tomllib.loads(content.decode()),
        ".md": bytes.decode,
        ".json": json.loads,
        ".safetensors": safetensors.numpy.load,
        ".onnx": onnx.load_from_string,
    }
    for folder in (export, own.path / "releases", own.path / "encoders"):
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            assert readers[path.suffix](path.read_bytes())
    description = json.loads((export / "model.json").read_text())
    (export / "model.json").write_text(json.dumps({**description, "format": 99}))
    with closing(sqlite3.connect(own.path / "newleaf.db")) as db:
        db.execute("PRAGMA user_version = 99")
    for path in (export, own.path):
        with pytest.raises(NewleafError, match=r"version 99.*up to version \d"):
            newleaf.load(path)


def test_8_a_moved_project_works_with_no_network_cache_or_original_encoder(kind, own, tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    moved = Project(shutil.move(own.path, tmp_path / "else" / "where"))
    shutil.rmtree(moved.path / "cache")
    assert corpus.recall(moved, kind.examples(10)) == 1
    assert moved.grow([replace(e, slots=None) for e in kind.rows("d", 3)]).live
    assert moved.train(kind.examples(), kind.rows("d", 3), tune=kind.tune).live


def test_9_predicting_discovering_and_fitting_need_no_pytorch(kind, own, tmp_path, cheap_environment):
    data = written(tmp_path, kind.rows("d", 3, 40))
    code = """
import sys, newleaf
project = newleaf.Project(sys.argv[1])
project.discover(sys.argv[2], accept_all=True)
assert project.grow().release == 2
project.export(sys.argv[1] + "-export")
(example, *_) = newleaf.read_examples(sys.argv[2]).examples
assert newleaf.load(sys.argv[1] + "-export").predict(example.input).release == 2
fresh = newleaf.Project(sys.argv[1] + "-fresh")
fresh.train(sys.argv[2], encoder=sys.argv[3])
assert fresh.grow([newleaf.Example(example.input, "e")], force=True).release == 2
assert "torch" not in sys.modules
"""
    result = python(code, own.path, data, kind.encoder, env=cheap_environment)
    assert result.returncode == 0, result.stderr


def test_an_input_is_encoded_once(kind, own, monkeypatch):
    family = type(own.model().encoder)
    encoded, encode = [], family.encode
    monkeypatch.setattr(
        family, "encode", lambda self, batch, **how: encoded.extend(batch) or encode(self, batch, **how)
    )
    new = [replace(example, slots=None) for example in kind.rows("d", 3)]
    own.grow(new)
    scrambled = [given for given in encoded if given not in inputs(new)]
    assert max(Counter(encoded).values()) == 1 and len(encoded) - len(scrambled) == len(new) > 2 * len(scrambled)


def test_10_damage_does_not_get_past_behind_new_labels_in_small_steps_or_by_the_unknown_answer(kind, own):
    def grow(examples, label, **options):
        return own.grow([replace(example, label=label, slots=None) for example in examples], **options)

    assert grow(kind.rows("a", 0, kind.size // 2), "b").gate.damage[0].kind == "relabelled"
    wrong = kind.rows("a", 0, 2 * kind.size, seed=2)
    assert any(grow(wrong[step::12], "b").refused for step in range(12)) and own.live > 2
    assert corpus.recall(own, kind.rows("a", 0, 50, seed=1)) > 0.5

    own.promote(1)
    strays = [Example(given, None) for given in inputs(kind.rows("d", 3, 20, seed=1))]
    assert (None, "c") in {
        (damage.label, damage.taken_by) for damage in grow(kind.rows("d", 3), "c", test=strays).gate.damage
    }


def test_11_every_answer_that_the_gate_shows_is_the_releases_own(kind, own):
    traffic, tests = inputs(kind.examples(8, seed=2)), kind.rows("a", 0, 20, seed=3)
    corpus.propose(own, traffic)
    copies = [
        replace(e, label="copy", slots=None) for e in kind.rows("a", 0, seed=1) + kind.rows("a", 0, kind.size // 2)
    ]
    gate, known = own.grow(copies, test=tests).gate, {name_of(i): i for i in traffic + inputs(kind.examples() + tests)}
    shown = [(f.input, f.label, f.now) for part in gate.comparisons for f in part.flips if f.wrong == "label"]
    shown += [(given, move.before, move.after) for move in gate.traffic.moves for given in move.inputs]
    assert all(part.flips for part in gate.comparisons) and gate.traffic.moves
    assert shown == [(name, *(own.predict(known[name], release).label for release in (1, 2))) for name, _, _ in shown]


def test_13_a_text_is_read_in_one_way_that_is_saved_with_its_release(kind, own, tmp_path):
    if kind.images:
        assert own.predict(kind.examples(1)[0].input, explain=True).explanation.read == ""
        return
    plain = inputs(kind.examples(10, seed=1))
    opening = "<p>Hello team,</p>Sent through the help portal\nRequest: "
    dressed = [f"{opening}{text}<br>Kind regards,<br>Kim" for text in plain]
    before = own.predict(dressed)
    own.discover(dressed)
    assert own.grow().live and own.predict(dressed, 1) == before
    own.export(tmp_path / "export")
    for answer, bare in zip(newleaf.load(tmp_path / "export").predict(dressed), own.predict(plain), strict=True):
        assert (answer.label, answer.novelty) == (bare.label, pytest.approx(bare.novelty, abs=1e-4))
        assert [(s.start - len(opening), s.text) for s in answer.slots] == [(s.start, s.text) for s in bare.slots]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_14_a_project_of_the_first_format_opens_whole_through_a_migration_that_is_killed(kind, own):
    """Its tables are put back as they were in format 1. test_formats.py opens what that release really saved."""
    batch, examples = inputs(kind.examples(3, seed=1)), own.examples()
    before = own.predict(batch)
    with closing(sqlite3.connect(own.path / "newleaf.db")) as db:
        db.executescript("DROP TABLE standing; DROP TABLE moved; DROP TRIGGER forget_moved")
        db.executescript("DROP TABLE claimed; DROP TRIGGER forget_claim; DROP TABLE answers")
        db.executescript("DROP TABLE last_look; ALTER TABLE inbox DROP COLUMN was_unknown")
        db.executescript("DROP TABLE self_labelled; DROP TRIGGER forget_self_labelled; PRAGMA user_version = 1")
    assert faults.suffer(lambda: own.promote(1), own.path, lambda step: step == "sql" and faults.kill(step), 0) is None
    assert Project(own.path).predict(batch) == before and own.examples() == examples
    assert own.grow([replace(example, slots=None) for example in kind.rows("d", 3)]).gate.verdict == "passed"
    assert own.rollback() == 1 and own.predict(batch) == before


def test_12_the_machines_labels_are_marked_never_judge_or_replace_a_persons_and_can_be_taken_back(kind, own):
    examples, traffic = own.examples(), kind.examples(10, seed=1)
    truth, judged = {example.input: example.label for example in traffic}, own.evaluate().examples
    corpus.propose(own, [*truth, examples[0].input])
    own.label(traffic[0].input, "a")
    assert own.teach(12, labeller=truth.__getitem__).labelled == 12
    outcome = own.grow([replace(examples[0], label="c", reviewed=False)], self_train=True)
    assert outcome.live and 0 < outcome.self_labelled <= len(truth) - 13 and outcome.gate.on_traffic is None
    assert outcome.gate.comparisons[0].examples <= judged + 1
    assert set(examples) < set(own.examples()) and sum(not example.reviewed for example in own.examples()) == 12
    assert own.delete_unreviewed().live and own.grow(self_train=False).self_labelled == 0
    assert {example.key for example in own.examples()} == {example.key for example in [*examples, traffic[0]]}
