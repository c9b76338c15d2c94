"""Offsets, word boundaries and languages, on the real encoders."""

import itertools
import shutil
import tracemalloc
import unicodedata
from dataclasses import replace

import pytest
import sharing
from corpus import marked, spans

from newleaf import Example, NewleafError, Project, Slot
from newleaf.model.words import split_words
from newleaf.project.encoders import ENGLISH, MULTILINGUAL
from newleaf.training.splitter import find_marks


def filled(templates, values, label):
    return [marked(template.format(value), label) for template, value in itertools.product(templates, values)]


GERMAN = filled(
    ["ich möchte ein Auto in [{}](city) mieten", "wo bekomme ich in [{}](city) einen Mietwagen"],
    ["Köln", "München", "Bremen", "Zürich", "Graz", "Bad Homburg"],
    "rent_car",
)
CHINESE = filled(
    ["我想订去[{}](city)的机票", "明天飞往[{}](city)的航班", "帮我买到[{}](city)的飞机票"],
    ["北京", "上海", "哈尔滨", "广州", "西安", "石家庄", "成都"],
    "book_flight",
)


@pytest.fixture(scope="module", autouse=True)
def one_fold():
    with sharing.one_fold():
        yield


@pytest.fixture(scope="module")
def travel(travel_examples, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("travel"))
    project.train(
        travel_examples,
        filled(["wake me at [{}](time)", "set an alarm for [{}](time) please"], ["7", "6:45", "9", "10:15"], "alarm"),
        filled(
            ["where is order [{}](code)", "track parcel [{}](code) for me"],
            ["X12", "B-9/c", "K-44", "D-302/f", "M7", "E-5/a"],
            "track",
        ),
        [Example("fly to NYC", "book_flight", (Slot("city", 7, 10, value="New York"),))],
    )
    return project


@pytest.fixture(scope="module")
def multilingual(travel, tmp_path_factory):
    project = Project(shutil.copytree(travel.path, tmp_path_factory.mktemp("multilingual") / "p"))
    return project, project.grow(GERMAN, CHINESE, force=True)


def found(model, text):
    answer = model.predict(text)
    assert all(slot.text == text[slot.start : slot.end] for slot in answer.slots)
    return [slot.text for slot in answer.slots]


@pytest.mark.parametrize("lead", ["😀", "👩‍👩‍👧", unicodedata.normalize("NFD", "olé"), "İİ", "\u200b\ufeff", "ﬁne"])
def test_offsets_survive_what_comes_before_a_slot(travel, multilingual, lead):
    for project in (travel, multilingual[0]):
        assert found(project, f"{lead} book a flight to Paris")[-1] == "Paris"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("book a flight to Aarhus", "Aarhus"),
        ("book a flight to Buenos Aires", "Buenos Aires"),
        ("book a flight to Paris, please", "Paris"),
        ("book a flight to Paris,please", "Paris"),
        ("book a flight to St. John's", "St. John's"),
        (unicodedata.normalize("NFD", "book a flight to Bogotá"), unicodedata.normalize("NFD", "Bogotá")),
        ("book a flight to Paris ❤️", "Paris"),
        ("book a flight to 😀Paris😀", "Paris"),
        ("wake me at 12:30", "12:30"),
        ("where is order A-17/b?", "A-17/b"),
    ],
)
def test_a_value_is_one_whole_span(travel, text, value):
    assert found(travel, text) == [value]


def test_chinese_needs_no_spaces(multilingual):
    assert found(multilingual[0], "我想订去南京的机票") == ["南京"]


def test_a_slot_takes_the_value_that_examples_gave_it(travel):
    assert [(slot.text, slot.value) for slot in travel.predict("book a flight to nyc").slots] == [("nyc", "New York")]


def test_spaces_and_line_breaks_change_only_the_offsets(travel):
    clean, messy = travel.predict(["book a flight to Oslo", "\n  book a\r\nflight  to\u00a0Oslo \n"])
    assert (clean.label, clean.novelty) == (messy.label, pytest.approx(messy.novelty, abs=1e-4))
    assert (spans(clean), spans(messy)) == ([("city", 17, 21)], [("city", 22, 26)])


def test_blank_input_is_unknown_and_stays_out_of_the_inbox(travel):
    blanks = ["", "   ", "\u200b", "\n"]
    assert [(a.input, a.label, a.slots) for a in travel.predict(blanks)] == [(text, None, []) for text in blanks]
    assert travel.predict([]) == [] and travel.predict("?!").slots == []
    assert travel.discover(blanks).inbox == 0


def test_the_end_of_a_long_text_counts(travel):
    filler = "I have been thinking about this for quite a while. " * 500
    tracemalloc.start()
    slots = found(travel, filler + "Book a flight to Paris")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert slots[-1] == "Paris" and peak < 300e6
    with pytest.raises(NewleafError, match="limit is 200,000"):
        travel.predict(filler * 10)


def test_a_short_text_is_the_same_beside_a_long_one_with_an_xlm_r_tokenizer(multilingual):
    project, text = multilingual[0], "ein Auto in Bonn mieten"
    alone, beside = project.predict(text), project.predict([text, f"{text} " * 100])[0]
    assert (alone.label, spans(alone)) == (beside.label, spans(beside))
    assert (alone.confidence, alone.novelty) == pytest.approx((beside.confidence, beside.novelty), abs=1e-4)


def test_foreign_examples_bring_the_multilingual_encoder_and_say_so(travel, multilingual, tmp_path):
    project, outcome = multilingual
    assert [model.encoder.spec.name for model in (travel.model(), project.model())] == [ENGLISH, MULTILINGUAL]
    assert "not English" in outcome.notes[0]
    assert MULTILINGUAL in Project(tmp_path / "p").train([replace(e, slots=()) for e in GERMAN]).notes[0]


def test_foreign_traffic_and_a_few_foreign_examples_are_pointed_out(travel, tmp_path):
    project = Project(shutil.copytree(travel.path, tmp_path / "p"))
    assert "not English" in project.discover([example.text for example in GERMAN]).notes[0]
    assert "not English" in project.grow([replace(example, slots=None) for example in GERMAN[:3]]).notes[0]
    assert project.model().encoder.spec.name == ENGLISH


@pytest.mark.parametrize(
    ("markup", "words"),
    [
        ("no slots: 1,000 e-mails...ok?", ["no", "slots", "1,000", "e-mails", "ok"]),
        ("rate it [❤️](mood) not 🙁", ["rate", "it", "❤️", "not", "🙁"]),
        ("pay [$5](amount) now!", ["pay", "$", "5", "now"]),
        ("call [Ann](name)'s phone", ["call", "Ann", "'", "s", "phone"]),
        ("[Oslo](from)-[Rome](to) at 9:30", ["Oslo", "-", "Rome", "at", "9:30"]),
    ],
)
def test_punctuation_is_a_word_only_where_slots_need_it(markup, words):
    example = marked(markup, "x")
    marks = find_marks([(example.text, [(slot.start, slot.end) for slot in example.slots])])
    assert [example.text[start:end] for start, end in split_words(example.text, marks)] == words
