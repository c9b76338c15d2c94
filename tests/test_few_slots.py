"""Slots from a few examples: parts of words, lists, lookups in context, and roles. The texts are model-written."""

import pytest
from corpus import marked

from newleaf import Example, Project, Slot, Term
from newleaf.training.splitter import fit_splitter

TOWNS = ["Leeds", "Turin", "Ghent", "Lyon", "Graz", "Cork", "Bonn", "Porto"]
TRIPS = ["a bus from {} to {}", "get me to {1} from {0}", "I go from {} to {} today", "tickets to {1}, leaving {0}"]


def trip(pattern, start, end):
    text = pattern.format(start, end)
    roles = [(start, "from"), (end, "to")]
    return Example(text, "trip", tuple(Slot("town", text.index(t), text.index(t) + len(t), role=r) for t, r in roles))


def words(examples, text, entries=()):
    examples = [marked(markup, "a") for markup in examples]
    splitter = fit_splitter([(e.text, [(s.start, s.end) for s in e.slots]) for e in examples], entries)
    return [text[start:end] for start, end in splitter.split(text)[0]]


def test_a_word_is_divided_only_as_the_examples_divide_one():
    assert words(["take [5](n) kg"], "18kg of A7b") == ["18kg", "of", "A7b"]
    assert words(["take [5](n)kg"], "18lb of A7") == ["18", "lb", "of", "A7"]
    assert words(["من ال[شاي](x)"], "الحليب") == ["الحليب"]
    assert words(["من ال[شاي](x)", "مع ال[سكر](x)"], "الحليب ال") == ["ال", "حليب", "ال"]
    assert words(["[Oulu](x)ssa", "[Turu](x)ssa"], "Porissa") == ["Pori", "ssa"]


def test_a_list_is_divided_unless_a_value_looks_like_one():
    assert words(["[jam](x)"], "jam/tea+rye 1/2 Ann-Marie") == ["jam", "tea", "rye", "1/2", "Ann-Marie"]
    assert words(["[jam](x)"], "jam-tea", ["tea"]) == ["jam", "tea"]
    assert words(["[and/or](x)"], "jam/tea") == ["jam/tea"]


@pytest.mark.slow
def test_twenty_examples_teach_roles_unseen_values_and_what_is_no_slot(tmp_path, run, one_fold):
    trips = [trip(TRIPS[n % 4], TOWNS[n % 8], TOWNS[(3 * n + 1 + n // 8 * 2) % 8]) for n in range(20)]
    cases = [marked(f"my case weighs [{n}](weight){' ' * (n % 2)}kg", "bag") for n in range(11, 23)]
    chat = [Example(text, "chat") for text in ("bye", "have a good day", "see you", "good night", "thanks, bye")]
    terms = [Term("lookup", town, "town") for town in [*TOWNS, "Nice", "Bath"]]
    outcome = (project := Project(tmp_path / "p")).train(
        trips, cases, chat, [marked("in [blue](colour)", "bag")], terms
    )
    assert [note for note in outcome.notes if "too few marks to be learnt well: colour (1)." in note]

    def found(text):
        return [(slot.text, slot.role or slot.name) for slot in project.predict(text).slots]

    assert found("a bus to Tallinn from Sarajevo") == [("Tallinn", "to"), ("Sarajevo", "from")]
    assert found("get me to Nice from Bath") == [("Nice", "to"), ("Bath", "from")]
    assert found("a nice bus to Cork") == [("Cork", "to")] and found("have a nice day") == []
    assert found("the case weighs 9kg") == [("9", "weight")]
    roles = project.evaluate([trip(TRIPS[0], "Cork", "Leeds")]).roles
    assert {role: scores.f1 for role, scores in roles.items()} == {"town:from": 1, "town:to": 1}
    assert "town:from" in run("evaluate", project.path).stdout


@pytest.mark.slow
def test_a_type_makes_a_number_whole_and_keeps_out_of_a_class_that_never_marks_its_slot(tmp_path, one_fold):
    parcels = [
        marked(f"send a [{n}](weight) {('kg', 'pound')[n % 2]} box to shop {n + 7}", "send") for n in range(2, 14)
    ]
    (project := Project(tmp_path / "p")).train(parcels, slot_types={"weight": "number"})
    asked = ["send a twenty five kg box to shop 3", "send a 30 pound box to shop 3", "send a box for £20"]
    before = [answer.slots for answer in project.predict(asked)]
    assert [[slot.resolved for slot in slots] for slots in before[:2]] == [[25], [30]]
    refunds = [marked(f"pay me back [{n} pounds](amount)", "refund") for n in range(10, 22)]
    assert project.grow(refunds, slot_types={"amount": "money"}).live
    after = project.predict(asked)
    assert [[slot.name for slot in a.slots if slot.name == "amount"] for a in after] == [[], [], []]
    assert [slot.text for slot in after[1].slots] == ["30"]
    assert project.predict("pay me back £7.50").slots[0].resolved == {"amount": 7.5, "currency": "GBP"}
