from dataclasses import replace

import corpus
import pytest
from corpus import classes, rows, spans, texts

from newleaf import Example, Project, Slot, read_examples, write_examples
from newleaf.training import fit

TABLE = [replace(example, slots=None) for example in classes("abc", 20)]
ASKED = texts(classes("abc", 10, slot="city", seed=1) + classes("abc", 10, slot="animal", seed=1))


def test_classes_from_a_table_never_get_the_slots_of_others(encoder, tmp_path):
    def check(*slotted):
        model = Project(project.path).model()
        old = [answer for answer in model.predict(ASKED) if answer.ranking[0].label in ("a", "b", "c")]
        assert len(old) > 50 and not any(answer.slots for answer in old)
        for label, topic, slot in slotted:
            later = rows(label, topic, 10, slot=slot, seed=1)
            assert sum(spans(a) == spans(e) for a, e in zip(model.predict(texts(later)), later, strict=True)) >= 8

    project, cities, animals = Project(tmp_path), rows("d", 3, 20, slot="city"), rows("e", 4, 20, slot="animal")
    project.train(TABLE, encoder=encoder)
    project.grow(cities)
    check(("d", 3, "city"))
    project.accept(corpus.propose(project, texts(rows("d", 3, 2, slot="city", seed=2))), "a")
    assert [example.suggested_slots for example in project.examples(new=True)] == [(), ()]
    project.grow(animals, force=True)
    check(("d", 3, "city"), ("e", 4, "animal"))
    project.train(TABLE, cities, animals, force=True)
    check(("d", 3, "city"), ("e", 4, "animal"))


def test_one_marked_example_puts_no_slots_on_ordinary_words(encoder, tmp_path):
    project, first = Project(tmp_path), rows("a", 0, 1, slot="city", seed=3)
    project.train(TABLE, rows("d", 3, 20, slot="city"), encoder=encoder)
    project.grow(first, force=True)
    project.rename("a", "x")
    model = Project(project.path).model()
    assert not any(answer.slots for answer in model.predict(texts(rows("a", 0, 30, seed=4))))
    assert spans(model.predict(first[0].text)) == spans(first[0])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".yml", ".jsonl"])
@pytest.mark.parametrize("marked", [[], [corpus.marked("go to [Rome](city)", "fly")]])
def test_suggested_slots_are_written_as_suggestions(tmp_path, suffix, marked):
    examples = [Example("fly to Oslo", "fly", None, suggested_slots=(Slot("city", 7, 11),)), Example("hi", "hi", None)]
    write_examples(tmp_path / f"out{suffix}", examples + marked)
    assert set(read_examples(tmp_path / f"out{suffix}").examples) == {*examples, *marked}


@pytest.mark.parametrize("has_release", [True, False])
def test_a_grow_takes_a_rasa_lookup_for_a_slot_that_the_project_marks(
    slot_kind, encoder, tmp_path, has_release, monkeypatch
):
    monkeypatch.setattr(fit, "fit_slot_head", lambda *given, **options: None)  # no tagger is needed
    if has_release:
        project = slot_kind.copy(tmp_path / "p")
    else:
        project = Project(tmp_path / "p")
        project.discover(corpus.strays(3), encoder=encoder)
        project.add_examples(rows("a", 0, 5, slot="city"))
    lookups = "".join(f"- lookup: {name}\n  examples: |\n    - quito\n" for name in ("city", "town"))
    file = corpus.saved(tmp_path, "nlu.yml", f"nlu:\n- intent: greet\n  examples: |\n    - hello\n{lookups}")
    project.grow(file, force=True)
    assert [(term.slot, term.text) for term in project.terms()] == [("city", "quito")]
