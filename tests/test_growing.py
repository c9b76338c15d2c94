import json
from dataclasses import replace

import corpus
import numpy as np
import pytest
import sharing
from corpus import classes, recall, rows, spans, texts
from scipy.stats import binom
from test_guarantees import python

import newleaf
from newleaf import Example, NewleafError, Project
from newleaf.encoders.backends.spelling import SPEC, SpellingEncoder
from newleaf.evaluation.trials import at_least
from newleaf.model.slots import SlotType
from newleaf.preparing import AS_TYPED
from newleaf.project.features import FeatureSource
from newleaf.training import class_head, network, slot_head, tagger
from newleaf.training.preparer import fit_preparer
from newleaf.training.speller import extended_speller, is_plainly_english
from newleaf.training.swaps import Marked, Swapper


def parsed_exactly(model, examples):
    return sum(spans(e) == spans(a) for e, a in zip(examples, model.predict(texts(examples)), strict=True)) / len(
        examples
    )


def test_old_classes_hold_through_a_tiny_class_and_then_a_huge_one(encoder, tmp_path):
    project = Project(tmp_path / "p")
    project.train(classes("abcdefghij", 50), encoder=encoder)
    assert project.grow(rows("tiny", 10, 5)).live
    assert project.grow(rows("huge", 11, 500)).live
    assert recall(project, classes("abcdefghij", 30, seed=1)) > 0.94
    assert recall(project, rows("huge", 11, 50, seed=1)) > 0.94
    assert recall(project, rows("tiny", 10, 5)) == 1
    assert sum(a.best_guess == "tiny" for a in project.predict(texts(rows("tiny", 10, 50, seed=1)))) >= 45


def test_a_large_project_refits_only_the_new_class_and_its_rivals(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(class_head, "_SMALL_PROBLEM", 0)
    labels = [f"class{number:02}" for number in range(25)]
    project = Project(tmp_path / "p")
    project.train(classes(labels, 20), encoder=encoder)
    assert project.grow(rows("new", 25, 20)).live
    before, after = (project.model(release).heads.classifier.embedding_weights for release in (1, 2))
    assert (abs(before - after[:, :25]).max(0) < 1e-5).sum() == 15
    assert recall(project, classes([*labels, "new"], 10, seed=1)) > 0.93


def test_classes_absent_from_the_file_stay(project):
    outcome = project.grow(rows("d", 3, 40))
    assert (outcome.gate.verdict, outcome.changes.new_classes, outcome.changes.added) == ("passed", ["d"], 40)
    assert recall(project, classes("abcd", 30, seed=1)) > 0.93


@pytest.mark.parametrize("size", [8, 15, 40, 200])
def test_a_class_that_is_really_an_old_one_is_refused(project, size):
    gate = project.grow(rows("copy", 1, size, seed=1)).gate
    assert (gate.verdict, project.live) == ("refused", 1)
    assert "'b'" in gate.damage[0].message and "'copy'" in gate.damage[0].message


def test_renaming_every_example_makes_the_class_vanish(project):
    renamed = [replace(example, label="z") for example in rows("a", 0, 40)]
    (damage,) = project.grow(renamed).gate.damage
    assert (damage.kind, damage.label, damage.taken_by) == ("vanished", "a", "z")
    assert project.grow(renamed, allow="a").gate.verdict == "passed"
    assert project.model().classes == ["b", "c", "z"]


def test_allow_excuses_one_class_and_force_all(project):
    copies = rows("copy a", 0, 60, seed=1) + rows("copy b", 1, 60, seed=1)
    gate = project.grow(copies, allow=["a"]).gate
    assert ({d.label for d in gate.damage}, {d.label for d in gate.excused}) == ({"b"}, {"a"})
    assert project.grow(copies, allow=["a", "b"], promote=False).gate.verdict == "passed"
    assert project.live == 1
    assert (project.grow(copies, force=True).gate.verdict, project.live) == ("forced", 4)
    with pytest.raises(NewleafError, match="'typo'"):
        project.grow(copies, allow=["typo"])


def test_relabelling_splits_a_class(encoder, tmp_path):
    project = Project(tmp_path / "p")
    project.train(classes("ab", 30), rows("a", 2, 30), encoder=encoder)
    split = [replace(example, input=example.text.upper()) for example in rows("c", 2, 30)]
    assert project.grow(split).gate.remedy == ["a"]
    outcome = project.grow(split, allow="a")
    assert outcome.live
    assert [(move.old, move.new) for move in outcome.changes.relabelled] == [("a", "c")]
    assert sum(example.label == "a" for example in project.examples()) == 30
    assert recall(project, classes("abc", 20, seed=1)) > 0.9


def test_a_row_that_marks_no_slots_does_not_erase_them(slot_kind, tmp_path):
    project, example = slot_kind.copy(tmp_path / "p"), slot_kind.examples()[0]
    assert project.grow([replace(example, slots=None)]).gate is None
    assert example in project.examples()


def test_five_rounds_of_new_slots_keep_old_parses_and_old_releases(slot_kind, tmp_path):
    project = slot_kind.copy(tmp_path / "p")
    checks = slot_kind.examples(10, seed=1)
    inputs, first_slots, answers = texts(checks), [a.slots for a in project.predict(texts(checks))], {}
    for topic, slot in enumerate(["animal", "colour", "tool", "fruit", "day"], 3):
        outcome = project.grow(rows(f"about {slot}", topic, 30, slot=slot))
        assert outcome.live and outcome.changes.new_slots == [slot]
        checks += rows(f"about {slot}", topic, 10, slot=slot, seed=1)
        assert parsed_exactly(project, checks) > 0.9
        answers[outcome.release] = [answer.to_dict() for answer in project.predict(inputs)]
    assert [[s.text for s in a.slots] for a in project.predict(inputs)] == [[s.text for s in a] for a in first_slots]
    code = """
import json, sys, newleaf
for release in json.loads(sys.argv[2]):
    print(json.dumps([answer.to_dict() for answer in newleaf.load(sys.argv[1], release).predict(sys.argv[3:])]))
"""
    printed = python(code, project.path, list(answers), *inputs).stdout
    assert list(map(json.loads, printed.splitlines())) == list(answers.values())


def test_an_old_class_learns_a_new_slot(slot_kind, encoder, tmp_path, full_size_taggers, one_fold):
    project = Project(tmp_path / "p")
    project.train(slot_kind.examples(), encoder=encoder)
    assert project.grow(rows("a", 0, 20, slot="animal")).live
    assert parsed_exactly(project, rows("a", 0, 30, slot="animal", seed=1)) > 0.85
    assert parsed_exactly(project, slot_kind.examples(20, seed=1)) > 0.95


def test_a_project_without_slots_can_grow_them(project):
    assert project.grow(rows("d", 3, 30, slot="city")).live
    assert parsed_exactly(project, rows("d", 3, 20, slot="city", seed=1) + classes("abc", 5, seed=1)) > 0.9


def test_the_gate_refuses_broken_slots(slot_kind, tmp_path):
    project = slot_kind.copy(tmp_path / "p")
    gate = project.grow([replace(example, slots=()) for example in slot_kind.rows("a", 0, 400, seed=1)]).gate
    assert gate.verdict == "refused"
    assert {(damage.kind, damage.label) for damage in gate.damage} >= {("slots", "a")}


def test_every_score_stays_with_its_own_name(encoder, tmp_path):
    labels = ["zebra", "apple", "10", "2", "aardvark"]
    project = Project(tmp_path / "p")
    project.train(classes(labels[:4], 20), encoder=encoder)
    project.grow(rows("aardvark", 4, 20))
    project.export(tmp_path / "export")
    checks = classes(labels, 5, seed=1)
    for example, answer in zip(checks, newleaf.load(tmp_path / "export").predict(texts(checks)), strict=True):
        assert max(answer.ranking, key=lambda guess: guess.confidence).label == example.label
        assert sorted(guess.label for guess in answer.ranking) == sorted(labels)


def test_a_test_set_is_remembered_and_never_trained_on(project):
    tests = classes("abc", 10, seed=1) + rows("a", 0, 5)
    outcome = project.grow(rows("d", 3, 30), test=tests)
    assert "5 examples share an input" in outcome.notes[0]
    assert len(project.model().heads.familiarity.known) == 145 and len(project.examples()) == 150
    assert outcome.gate.comparisons[1].compared == 30  # release 1 had trained on the other five
    gate = project.grow(rows("e", 4, 30), tests).gate
    assert (gate.comparisons[1].name, gate.comparisons[1].compared) == ("test", 35)
    assert len(project.model().heads.familiarity.known) == 175


def test_a_fresh_runner_gates_against_an_export(project, encoder, tmp_path):
    project.export(tmp_path / "export")
    options = {"encoder": encoder, "baseline": tmp_path / "export", "test": classes("abc", 20, seed=1)}
    assert Project(tmp_path / "same").train(classes("abc", 40), **options).gate.verdict == "passed"
    swapped = Project(tmp_path / "swapped")
    assert swapped.train(classes("bac", 40), **options).refused and swapped.live is None
    assert Project(tmp_path / "none").train(classes("abc", 9), encoder=encoder).gate.verdict == "no baseline"
    with pytest.raises(NewleafError, match="--test"):
        Project(tmp_path / "untested").train(classes("abc", 9), encoder=encoder, baseline=tmp_path / "export")
    assert not (tmp_path / "untested").exists()
    with pytest.raises(NewleafError, match="nothing can be compared"):
        Project(tmp_path / "typo").train(classes("abc", 9), **{**options, "test": classes("ABC", 5, seed=1)})


def test_train_means_these_files_and_passes_the_gate(project):
    assert project.train(classes("abcd", 40)).gate.verdict == "passed"
    assert project.train(classes("abcd", 40, seed=1)).gate.comparisons[0].compared > 150
    assert [damage.label for damage in project.train(classes("abc", 40)).gate.damage] == ["d"]
    assert project.live == 3


def test_another_encoder_is_gated_and_pinned(project, tmp_path):
    corpus.make_encoder(tmp_path / "other", seed=1)
    assert project.train(classes("abc", 40), encoder=tmp_path / "other").gate.comparisons[0].compared == 120
    settings = (project.path / "newleaf.toml").read_text()
    assert 'encoder = "../other"' in settings and project.model().encoder.spec.revision in settings
    assert project.model(1).encoder.spec != project.model(2).encoder.spec


def test_settings_keep_comments_and_name_their_faults(project):
    path = project.path / "newleaf.toml"
    path.write_text("# ours\n" + path.read_text())
    project.grow(reject_share=0.01)
    assert path.read_text().startswith("# ours") and project.releases()[-1].settings["reject_share"] == 0.01
    for content, cause in [("reject_share = 3", "reject_share"), ("sede = 1", "sede"), ("seed = ", "not valid TOML")]:
        path.write_text(content)
        with pytest.raises(NewleafError, match=cause):
            project.grow([Example("hello", "a")])


def test_rollback_returns_to_what_was_live_before(project):
    project.grow(rows("d", 3, 20))
    project.grow(rows("e", 4, 20))
    project.promote(1)
    assert [project.rollback(), project.rollback(), project.rollback()] == [3, 2, 1]
    with pytest.raises(NewleafError, match="nothing to roll back"):
        project.rollback()
    with pytest.raises(NewleafError, match="no release 9"):
        project.promote(9)
    assert project.live == 1


def test_export_replaces_only_an_export(project, tmp_path):
    project.export(tmp_path / "export")
    project.grow(rows("d", 3, 20))
    assert project.export(tmp_path / "export") == newleaf.load(tmp_path / "export").release == 2
    (tmp_path / "export" / "notes.txt").write_text("mine")
    for destination in (tmp_path / "export", tmp_path / "export" / "notes.txt", project.path):
        with pytest.raises(NewleafError, match="not an exported model"):
            project.export(destination)


COPY_OF_A = rows("copy", 0, 120, seed=3)


def grouped(examples, size):
    return [replace(example, group=f"g{row // size}") for row, example in enumerate(examples)]


def test_the_gate_still_judges_after_examples_are_regrouped(project):
    assert project.grow(grouped(classes("abc", 40), 5)).live
    assert project.grow(COPY_OF_A).refused


def test_a_text_that_every_group_holds_does_not_chain_them_together(encoder, tmp_path):
    project = Project(tmp_path / "p")
    thanks = [Example("thanks", "b", group=f"g{number}") for number in range(24)]
    project.train(grouped(classes("abc", 40), 5), thanks, encoder=encoder)
    assert project.grow(COPY_OF_A).refused
    assert project.grow([Example("thanks", "b", group="another")]).examples == 145


def test_a_class_that_is_one_group_is_untested(encoder, tmp_path):
    data = [replace(e, group="template") if e.label == "a" else e for e in classes("abc", 20)]
    assert Project(tmp_path / "p").train(data, encoder=encoder).gate.untested == ["a"]


def test_dropped_examples_still_judge(project):
    project.grow(rows("a", 5, 40))
    assert [(d.label, d.taken_by) for d in project.train(classes("abc", 40)).gate.damage[:1]] == [("a", None)]


def test_losing_a_slot_is_damage(slot_kind, tmp_path):
    project, unmarked = slot_kind.copy(tmp_path / "p"), [replace(e, slots=None) for e in slot_kind.examples()]
    assert [(d.kind, d.label) for d in project.train(unmarked).gate.damage] == [("vanished slot", "city")]
    assert project.train(unmarked, allow="city").live


def test_a_refused_release_does_not_replace_the_test_set(project):
    project.grow(test=classes("abc", 10, seed=1) * 2)
    assert project.grow(test=rows("a", 0, 40)).refused
    gate = project.grow(rows("d", 3, 20)).gate
    assert (gate.verdict, gate.comparisons[1].compared) == ("passed", 30)


def test_additions_are_set_aside_even_if_an_ancestor_held_them(project):
    project.grow(rows("d", 3, 20))
    project.train(classes("abc", 40), allow="d")
    project.grow(rows("d", 3, 20), promote=False)
    assert len(project.restore(labels="d")) == 20


def test_a_promoted_release_keeps_its_reject_share(project):
    assert project.grow(reject_share=0.3).refused
    project.promote(2)
    project.grow(rows("d", 3, 20))
    assert project.releases()[-1].settings["reject_share"] == 0.3


def test_slips_in_labels_are_pointed_out(project):
    outcome = project.grow(rows("A", 3, 10), rows("e", 4, 5), test=rows("e", 4, 5))
    assert outcome.changes.new_classes == ["A"]
    assert [note.partition(" See ")[0] for note in outcome.notes[1:]] == [
        "'A' and 'a' are separate classes.",
        "The test set's label 'e' is no class.",
    ]


@pytest.mark.parametrize("text", ["please send the garden chairs again", "bitte die Stühle", "it's qzxv kkjh"])
def test_a_grow_counts_only_its_new_words_and_gets_the_speller_that_all_would_give(text):
    old = [Example(text, "a") for text in ("send the new card", "the card was lost", "please call me")]
    earlier, new = fit_preparer(old, [], []), [Example(text, "b")]
    (record, arrays), (expected, of_all) = (
        fit_preparer(old + new, [], [], earlier, added=added).to_record() for added in (new, None)
    )
    assert record == expected and all(np.array_equal(arrays[name], of_all[name]) for name in of_all)
    assert (extended_speller(earlier.speller, [text]) is not None) == text.startswith("please")


def test_only_doubtful_texts_are_put_to_the_test_of_languages():
    english = fit_preparer([Example("send the new card", "a")], [], []).speller.dictionary
    assert is_plainly_english(["where is my parcel"] * 99 + ["wo ist mein paket"], english)
    assert not is_plainly_english(["where is my parcel"] * 95 + ["wo ist mein paket"] * 5, english)


def test_swappers_that_share_most_examples_make_many_of_the_same_copies():
    marked = [Marked(f"go to t{n:02}", "go", {(6, 9): SlotType("town")}) for n in range(50)]
    whole, most = ([Swapper(some, {}, 0).swapped(e, 0).text for e in marked[:40]] for some in (marked, marked[:40]))
    assert all(int(text[-2:]) < 40 for text in most) and len(set(most)) > 20
    assert all(a == b for a, b in zip(whole, most, strict=True) if int(a[-2:]) < 40)


@pytest.mark.parametrize(("hits", "tries", "chance"), [(0, 0, 0.5), (3, 3, 0.05), (7, 20, 0.2), (530, 1000, 0.5)])
def test_the_gates_binomial_tail_is_scipys(hits, tries, chance):
    assert at_least(hits, tries, chance) == pytest.approx(binom.sf(hits - 1, tries, chance))


def test_an_example_that_is_already_parsed_adds_no_tagger(slot_kind, tmp_path, monkeypatch):
    monkeypatch.setattr(slot_head, "_SURE", 0.5)  # the suite's taggers are trained in haste
    project = slot_kind.copy(tmp_path / "p")
    parsed = next(e for e in slot_kind.rows("a", 0, 20, seed=7) if spans(project.predict(e.text)) == spans(e))
    assert project.grow([parsed]).live and len(project.model().heads.slots.taggers) == 1
    project.grow([replace(parsed, input=f"{parsed.text} now", slots=())], force=True)
    assert len(project.model().heads.slots.taggers) == 2


def test_a_large_run_studies_easy_texts_less_often(slot_kind, monkeypatch):
    studied, step = [], network.Learner.step
    monkeypatch.setattr(network.Learner, "step", lambda *given: (studied.append(len(given[1].tags)), step(*given))[1])
    monkeypatch.setattr(tagger, "_MANY_WORDS", 0)
    monkeypatch.setattr(tagger, "_MOST_COPIES", 0)
    monkeypatch.setattr(tagger, "_BATCH_OF_MANY", 60)
    monkeypatch.setattr(tagger.TaggerTrainer, "train", sharing._train)
    examples, model = slot_kind.examples(100), newleaf.load(slot_kind.folder)
    aids = tagger.Aids(model.encoder, {}, lambda features: features)
    trainer = tagger.TaggerTrainer(examples, model.features(texts(examples)), list(range(300)), aids, None)
    with sharing.small():
        found = trainer.train(list(range(300)), [], tagger.Schedule(8, 8, 1e-2), 0, lambda done: None)
    assert 300 < sum(studied) < 0.7 * 8 * 300
    head = replace(model.heads.slots, taggers=[found])
    assert parsed_exactly(replace(model, heads=replace(model.heads, slots=head)), slot_kind.examples(20, seed=3)) > 0.9


def test_the_gate_has_the_old_release_read_a_new_example_with_its_own_speller():
    old = [Example(text, "a") for text in ("send the new card", "the card was lost", "please call me")]
    new = Example("send the crad", "b")
    earlier, now = fit_preparer(old, [], []), fit_preparer([*old, new], [], [])
    inputs = [example.input for example in [*old, new]]
    source = FeatureSource(SpellingEncoder(None, SPEC), now, None).holding(inputs, with_tokens=False)
    assert source.features([new.input]).texts[0].text == "send the crad"
    as_earlier = [text.text for text in source.read_by(earlier, old).features(inputs).texts]
    assert as_earlier == [*inputs[:3], "send the card"]


def test_held_features_are_taken_on_trust_only_for_the_preparer_that_learnt_their_examples():
    examples = [Example(text, "a") for text in ("send the <b>new</b> card", "the card was lost", "please call me")]
    inputs, earlier, now = texts(examples), fit_preparer(examples, [], []), fit_preparer(examples, [], [])
    source = FeatureSource(SpellingEncoder(None, SPEC), now, None).holding(inputs, with_tokens=False)
    as_typed = source.read_by(earlier, examples).read_by(AS_TYPED, [])
    assert source.features(inputs).texts[0].text == "send the new card"
    assert [text.text for text in as_typed.features(inputs).texts] == inputs
