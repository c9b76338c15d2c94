"""Roles, groups, synonyms, lookups and regexes in predictions."""

from dataclasses import replace

import pytest
from corpus import VALUES, classes, marked, rows, texts

import newleaf
from newleaf import Example, Project, Slot, Term
from newleaf.model.lexicon import Lexicon
from newleaf.model.slots import FoundSlot, SlotType
from newleaf.model.tagger import Tagging

TERMS = [
    *(Term("lookup", text, "city") for text in ("Ouagadougou", "St. John's", "again", "oslo")),
    Term("regex", r"zq\d+", "city"),
    Term("regex", r"\d{5}", "order"),
    Term("synonym", "Ouagadougou", value="OUA"),
]


def trip(origin, destination):
    example = marked(f"go from [{origin}](city) to [{destination}](city)", "go")
    first, second = example.slots
    return replace(example, slots=(replace(first, role="from", group="1"), replace(second, role="to")))


@pytest.fixture(scope="module")
def trips(encoder, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("trips"))
    examples = [trip(a, b) for a in VALUES["city"] for b in VALUES["city"] if a != b]
    project.train(examples + rows("a", 0, 30) + TERMS, encoder=encoder)
    return project


def found(model, text):
    return [(slot.name, slot.text, slot.value, slot.role) for slot in model.predict(text).slots]


def test_roles_and_groups_are_predicted_and_scored(trips):
    first, second = trips.predict("go from oslo to lima").to_dict()["slots"]
    assert (first["role"], first["group"], second["role"], "group" in second) == ("from", "1", "to", False)
    swapped = replace(trip("oslo", "lima"), slots=(Slot("city", 8, 12, role="to"), Slot("city", 16, 20, role="from")))
    assert (trips.evaluate([swapped]).slot_f1, trips.evaluate([swapped]).exact_match) == (1, 0)


def test_a_lookup_finds_an_unseen_value_and_the_tagger_gives_its_role(trips, tmp_path):
    trips.export(tmp_path / "export")
    for model in (trips, newleaf.load(tmp_path / "export")):
        assert found(model, "go from st. john's to  OUAGADOUGOU") == [
            ("city", "st. john's", "st. john's", "from"),
            ("city", "OUAGADOUGOU", "OUA", "to"),
        ]


def test_a_slot_with_a_regex_and_examples_gives_one_result_for_one_span(trips):
    assert found(trips, "go from oslo to zq12") == [("city", "oslo", "oslo", "from"), ("city", "zq12", "zq12", "to")]


def test_a_term_that_the_examples_contradict_does_not_fire(trips):
    assert not any(
        answer.slots for answer in trips.predict([t for t in texts(rows("a", 0, 20, seed=1)) if "again" in t])
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("newark, York's, new  york city", ["York", "new  york"]),
        ("123456 or ID12345, 12345.", ["12345", "12345"]),
        ("我想吃火锅啊", ["火锅"]),
        ("İstanbul STRASSE", ["STRASSE"]),
    ],
)
def test_terms_match_whole_words_in_any_case(project, text, expected):
    terms = [Term("lookup", entry, "x") for entry in ("new", "New York", "york", "火锅", "straße")]
    model = replace(project.model(), lexicon=Lexicon([*terms, Term("regex", r"\d{3}|\d{5}", "y")], {}))
    assert [slot.text for slot in model.predict(text).slots] == expected


def test_grow_adds_terms_and_train_replaces_them(project, encoder):
    given = [replace(example, input=f"{example.text} 12345") for example in rows("a", 0, 30, seed=3)]
    project.grow(given)
    outcome = project.grow([Term("regex", r"\d{5}", "order"), Term("synonym", "12345", value="first")])
    assert outcome.live and outcome.changes.new_terms == 2 and project.evaluate(given).exact_match == 1
    project.grow([Term("synonym", "12345", value="second")], rows("d", 3, 20))
    assert found(project, "order 12345") == [("order", "12345", "second", None)]
    assert project.grow(project.terms()).gate is None
    project.train(project.examples(), encoder=encoder)
    assert not found(project, "order 12345")


@pytest.mark.slow
def test_a_listed_slot_may_lie_inside_a_longer_one(tmp_path, encoder):
    def nested(example):
        return replace(example, slots=(*example.slots, Slot("whole", 0, len(example.text))))

    given = list(map(nested, classes("ab", 30, slot="colour")))
    Project(tmp_path).train(given + [Term("lookup", text, "colour") for text in VALUES["colour"]], encoder=encoder)
    assert Project(tmp_path).evaluate(given).exact_match > 0.9


def test_a_runaway_regex_costs_only_its_match(monkeypatch):
    monkeypatch.setattr("newleaf.data.matching._SECONDS", 0.01)
    terms = Lexicon([Term("regex", r"(a|aa)+\1$", "x"), Term("regex", r"\d+", "number")], {})
    assert [match.slots for match in terms.find("7 " + "a" * 200 + "!")] == [["number"]]
    assert [match.slots for match in terms.find("aa")] == [["x"]]


def test_a_value_that_examples_give_comes_before_a_synonym(tmp_path, encoder):
    given = [
        Example("to nyc", "a", (Slot("city", 3, 6, "JFK"),)),
        Term("synonym", "nyc", value="NY"),
        Term("lookup", "nyc", "city"),
    ]
    Project(tmp_path).train(given, encoder=encoder)
    assert found(Project(tmp_path), "to NYC") == [("city", "NYC", "JFK", None)]


@pytest.mark.slow
def test_the_examples_say_whether_a_regex_minds_case_and_a_note_names_what_is_off(tmp_path, encoder):
    terms = [Term("regex", "[A-Z]{3}", "code"), Term("regex", r"ORD\d+", "order"), Term("lookup", "again", "city")]
    notes = Project(tmp_path).train(classes("ab", 20, slot="city") + terms, encoder=encoder).notes
    slots = [(name, text) for name, text, _, _ in found(Project(tmp_path), "now the JFK ord12") if name != "city"]
    assert slots == [("code", "JFK"), ("order", "ord12")] and notes[-1].endswith("off: 'again' (city).")


def test_a_synonym_makes_a_slot_whole_and_finds_none_alone():
    def tagged(*spans):
        return Tagging([FoundSlot(SlotType(name), start, end, 0.9) for name, start, end in spans])

    (match,) = Lexicon([Term("synonym", "NYC", value="New York")], {}).find("to new york now")
    assert (
        tagged(("city", 3, 6), ("city", 7, 11)).type_of(match)
        == tagged(("city", 7, 11)).type_of(match)
        == SlotType("city")
    )
    for tagging in (tagged(), tagged(("city", 3, 15)), tagged(("size", 3, 6), ("city", 7, 11))):
        assert tagging.type_of(match) is None
