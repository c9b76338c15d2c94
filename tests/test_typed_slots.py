"""Slots with a type: in a project, from other tools' files, and over HTTP."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import corpus
import pytest

import newleaf
from newleaf import Example, NewleafError, Project, Term, read_examples, write_examples
from newleaf.server.duckling import merged

NOW = "2022-03-15T09:00"
EXAMPLES = [
    *(Example(f"book a table {end}", "book") for end in ("please", "for us", "outside", "by the window", "for dinner")),
    *(Example(f"pay the bill {end}", "pay") for end in ("please", "by card", "in cash", "for them", "with a tip")),
]
CONFIG = """\
language: en
pipeline:
  - name: WhitespaceTokenizer
  - name: DucklingEntityExtractor
    url: http://localhost:8000
    dimensions: [time, number, amount-of-money, duration, distance]
    locale: en_GB
    timezone: Europe/Berlin
policies: null
"""


def values(answer):
    return {slot.name: slot.resolved for slot in answer.slots}


def types(reading):
    return {term.slot: term.text for term in reading.terms if term.kind == "type"}


@pytest.fixture
def booking(tmp_path):
    project = Project(tmp_path / "booking")
    data = [*EXAMPLES, Term("lookup", "terrace", "area")]
    project.train(data, encoder="none", slot_types={"day": "date", "guests": "number"})
    return project


@pytest.fixture
def rasa_bot(tmp_path):
    write_examples(tmp_path / "bot/data/nlu.yml", EXAMPLES)
    (tmp_path / "bot/domain.yml").write_text("entities:\n- time\n- number\n")
    (tmp_path / "bot/config.yml").write_text(CONFIG)
    return tmp_path / "bot"


def test_a_type_alone_finds_and_resolves_its_slot(booking, run):
    text = "a table for six on the terrace tomorrow or 31 February, at 7 pm"
    (answer,) = run("predict", booking.path, text, "--now", NOW, "--json").data
    shown = [(slot["name"], slot["value"], slot.get("resolved", "absent")) for slot in answer["slots"]]
    assert shown == [
        *[("guests", "six", 6), ("area", "terrace", "absent"), ("day", "tomorrow", "2022-03-16")],
        ("day", "31 February", None),
    ]
    assert answer == booking.predict(text, now=datetime(2022, 3, 15, 9)).to_dict()
    assert "(2022-03-16)" in run("predict", booking.path, "tomorrow", "--now", NOW).output
    assert "2022-03-15T09:00" in run("predict", booking.path, "x", "--now", "soon", status=1).output


def test_the_clock_and_the_zone_say_what_today_is(booking):
    before = datetime.now().date()
    assert values(booking.predict("today"))["day"] in (str(before), str(datetime.now().date()))
    (answer,) = booking.model().stream(["today"], now="2022-03-15T23:00Z", timezone="Asia/Tokyo")
    assert values(answer) == {"day": "2022-03-16"}


def test_a_typo_is_read_past(booking):
    assert values(booking.predict("book a table for tomorow", now=NOW)) == {"day": "2022-03-16"}
    assert values(booking.predict("book a table übermorgen", now=NOW)) == {"day": "2022-03-17"}


def test_types_last_until_they_are_taken_away(booking, run, tmp_path):
    def kept():
        return booking.model().lexicon.types

    booking.train(EXAMPLES)
    booking.grow([Example("pay up now", "pay")])
    assert kept() == {"day": "date", "guests": "number"}
    run("grow", booking.path, "--slot-type", "guests=none", "--slot-type", "day=datetime", "--slot-type", "tip=money")
    assert kept() == {"day": "datetime", "tip": "money"}
    booking.rollback()
    booking.grow([Example("pay it all", "pay")])
    booking.erase("date", containing=True)
    assert kept() == {"day": "date", "guests": "number"}
    booking.export(tmp_path / "export")
    assert values(newleaf.load(tmp_path / "export").predict("2 on Friday", now=NOW)) == {
        "guests": 2,
        "day": "2022-03-18",
    }
    for name in ("all.yml", "all.jsonl"):
        run("convert", booking.path, tmp_path / name)
        assert types(read_examples(tmp_path / name)) == kept()


def test_a_locale_is_a_reason_for_a_release(booking):
    assert values(booking.predict("on 3/4/2022")) == {"day": None}
    assert booking.grow(locale="en-us").release == 2 and values(booking.predict("on 3/4/2022")) == {"day": "2022-03-04"}
    assert booking.grow(locale="en_US", slot_types={"day": "date"}).release == 2


def test_the_examples_language_is_the_usual_locale(tmp_path):
    texts = "ich möchte einen Tisch reservieren", "bitte überweise das Geld", "wie wird das Wetter", "ich brauche Hilfe"
    (project := Project(tmp_path)).train(
        [Example(text, f"c{n % 2}") for n, text in enumerate(texts)], encoder="none", slot_types={"n": "number"}
    )
    assert values(project.predict("bitte 1.000 Stück")) == {"n": 1000}


def test_wrong_options_say_what_is_right(booking, run):
    for wrong, advice in [({"slot_types": {"day": "week"}}, "date, time"), ({"timezone": "Berlin"}, "Europe/Berlin")]:
        with pytest.raises(NewleafError, match=advice):
            booking.grow(**wrong)
    run("grow", booking.path, "--slot-type", "day", status=2)
    assert any("Did you mean 'area'?" in note for note in booking.grow(slot_types={"areas": "number"}).notes)


def test_a_marked_slot_keeps_its_value_beside_what_it_resolves_to(slot_kind, tmp_path):
    project, texts = slot_kind.copy(tmp_path / "project"), corpus.texts(slot_kind.examples(3, seed=4))
    before = [slot.to_dict() for answer in project.predict(texts) for slot in answer.slots]
    project.grow(slot_types={"city": "date"})
    after = [slot.to_dict() for answer in project.predict(texts) for slot in answer.slots]
    assert before and [(s["value"], s["resolved"]) for s in after] == [(s["value"], None) for s in before]


def test_a_model_with_no_typed_slot_loads_none_of_it(text_kind):
    code = (
        "import sys, newleaf, newleaf.server.app; newleaf.load(sys.argv[1]).predict('at 5', now='2022-03-15');"
        "assert not {'newleaf.values', 'text_to_num', 'phonenumbers', 'dateparser'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, text_kind.folder], check=True)


def test_requests_that_share_a_batch_keep_their_own_times(booking, serve):
    client, days = serve(booking.path), range(1, 21)

    def ask(day):
        return client.post("/predict", json={"text": "tomorrow", "now": f"2022-03-{day:02}T09:00"}).json()

    with ThreadPoolExecutor(8) as pool:
        assert [a["slots"][0]["resolved"] for a in pool.map(ask, days)] == [f"2022-03-{day + 1:02}" for day in days]
    body = {"texts": ["today"], "now": "2022-03-15T23:00Z", "timezone": "Asia/Tokyo", "explain": True}
    assert client.post("/predict/batch", json=body).json()["predictions"][0]["slots"][0]["resolved"] == "2022-03-16"
    assert client.post("/predict", json={"text": "x", "now": "soon"}).status_code == 422
    assert client.post("/model/parse", json={"text": "x", "timezone": 5}).status_code == 400


def test_a_rasa_bot_gets_duckling_s_entities_with_no_duckling(rasa_bot, tmp_path, serve):
    notes = Project(tmp_path / "nlu").train(rasa_bot, encoder="none").notes
    assert any("Duckling's distance" in note for note in notes) and not any("never produce" in note for note in notes)
    client = serve(tmp_path / "nlu")

    def entities(text):
        return client.post("/model/parse", json={"text": text, "now": NOW}).json()["entities"]

    number, time = entities("a table for four tomorrow at 7 pm")
    instant = {"value": "2022-03-16T19:00:00.000+01:00", "grain": "hour", "type": "value"}
    assert (number["entity"], number["value"], number["text"]) == ("number", 4, "four")
    assert (time["entity"], time["value"], time["extractor"]) == ("time", instant["value"], "DucklingEntityExtractor")
    assert time["additional_info"] == {"values": [instant], **instant}
    assert [entities(text)[0]["value"] for text in ("at 4", "at 8 am", "on 3/4")] == [
        *("2022-03-15T16:00:00.000+01:00", "2022-03-16T08:00:00.000+01:00", "2022-04-03T00:00:00.000+02:00")
    ]
    money, length = (entity["additional_info"] for entity in entities("pay $20 for half an hour"))
    assert money == {"value": 20, "type": "value", "unit": "$"}
    assert (length["value"], length["unit"], length["normalized"]["value"]) == (30, "minute", 1800)
    assert entities("on 31 February") == []


def test_duckling_s_entities_are_found_whatever_the_examples_mark(rasa_bot, encoder, tmp_path):
    """A bot that had Duckling marks its entities here and there, or gives the same words another name."""
    rows = [corpus.marked(f"a table for [{count}](guests) please", "book") for count in range(2, 22)]
    rows += [corpus.marked(f"pay ${n} now" if n % 5 else f"pay $[{n}](amount-of-money) now", "pay") for n in range(20)]
    (project := Project(tmp_path / "nlu")).train(rasa_bot, rows, encoder=encoder)
    assert [(slot.name, slot.text) for slot in project.predict("pay $15 now").slots] == [("amount-of-money", "$15")]
    assert values(project.predict("a table for 7 please")) == {"guests": None, "number": 7}
    write_examples(tmp_path / "all.yml", newleaf.Reading(project.examples(), project.terms()))
    assert read_examples(tmp_path / "all.yml").terms == project.terms()


def test_an_entity_that_duckling_also_finds_comes_once():
    own = [{"entity": "number", "start": 0, "end": 3, "role": "adults"}, {"entity": "guests", "start": 0, "end": 3}]
    theirs = {"entity": "number", "start": 0, "end": 5, "value": 2}
    assert merged(own, [dict(theirs)]) == [own[1], theirs | {"role": "adults"}]


def test_a_config_gives_only_what_duckling_was_asked_for(rasa_bot):
    reading = read_examples(rasa_bot)
    assert types(reading) == {
        "time": "datetime",
        "number": "number",
        "amount-of-money": "money",
        "duration": "duration",
    }
    assert (reading.locale, reading.timezone) == ("en_GB", "Europe/Berlin")
    (rasa_bot / "config.yml").write_text("language: de\npipeline:\n- name: DucklingEntityExtractor\n  dimensions: null")
    assert len(types(reading := read_examples(rasa_bot))) == 8 and reading.locale == "de"
    (rasa_bot / "config.yml").write_text("language: de\npipeline:\n# - name: DucklingEntityExtractor\n")
    assert types(read_examples(rasa_bot)) == {}


def saved(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def test_dialogflow_s_system_entities_get_types(tmp_path):
    uses = [("when", "sys.date"), ("when", "sys.time"), ("n", "sys.number-integer"), ("city", "sys.geo-city")]
    uses += [("size", "sys.number"), ("size", "sizes")]
    saved(tmp_path / "agent.json", {"language": "en-GB", "defaultTimezone": "Europe/London"})
    saved(tmp_path / "intents/a.json", {"name": "a"})
    phrases = [{"data": [{"text": f"x{n}", "alias": name, "meta": f"@{meta}"}]} for n, (name, meta) in enumerate(uses)]
    saved(tmp_path / "intents/a_usersays_en-gb.json", phrases)
    assert types(reading := read_examples(tmp_path)) == {"when": "datetime", "n": "number"}
    assert (reading.locale, reading.timezone) == ("en_GB", "Europe/London")
    assert any("size is built on several kinds" in note for note in reading.notes)


def test_the_prebuilt_entities_of_luis_clu_and_snips_get_types(tmp_path):
    said = [{"text": "hello", "intent": "a"}]
    luis = {"luis_schema_version": "7.0.0", "utterances": said, "culture": "en-us"}
    luis["prebuiltEntities"] = [{"name": name} for name in ("number", "datetimeV2", "keyPhrase")]
    luis["entities"] = [{"name": "Order", "children": [{"name": "Count", "instanceOf": "number"}]}]
    assert types(read_examples(saved(tmp_path / "luis.json", luis))) == {"Count": "number", "datetimeV2": "datetime"}
    built_on = {"Price": "Quantity.Currency", "Phone": "Phone Number", "Who": "Person.Name"}
    entities = [{"category": name, "prebuilts": [{"category": own}]} for name, own in built_on.items()]
    clu = {"projectFileVersion": "2022-05-01", "metadata": {"projectKind": "Conversation", "language": "en-us"}}
    clu["assets"] = {"utterances": said, "entities": entities}
    assert types(read_examples(saved(tmp_path / "clu.json", clu))) == {"Price": "money", "Phone": "phone"}
    stretch = {"text": "two", "entity": "snips/number", "slot_name": "cups"}
    snips = {
        "language": "en",
        "intents": {"a": {"utterances": [{"data": [stretch]}]}},
        "entities": {"snips/number": {}},
    }
    assert types(read_examples(saved(tmp_path / "snips.json", snips))) == {"cups": "number"}
