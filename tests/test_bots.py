"""Other tools' projects: small made-up ones, and the public samples where they are at hand."""

import contextlib
import json
from pathlib import Path

import pytest
from corpus import saved, spans
from hypothesis import given, settings
from hypothesis import strategies as st

from newleaf import Example, NewleafError, Project, Slot, Term, read_examples
from newleaf.data.formats import markup
from newleaf.data.read import read_for

SAMPLES = Path(__file__).parents[2] / "shared/formats"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public samples are not beside this checkout")
NLU = """\
version: "3.1"
nlu:
- intent: no
  examples: |
    - fly to [Paris](city) # soon

    # a comment
    - at [7](time:07:00)
- intent: faq/hours
  metadata: {mood: calm}
  examples:
  - text: |
      when do you open?
- synonym: New York
  examples: |
    - NYC
- lookup: city
  examples: |
    - Oslo
- regex: order
  examples: |
    - \\d{5}
- regex: faq/hours
  examples: |
    - open
"""


@pytest.mark.parametrize(
    ("marked", "text", "slots"),
    [
        ("to [NYC](city:New York)", "to NYC", [Slot("city", 3, 6, "New York")]),
        (
            '[NYC]{"entity": "city", "role": "from", "group": 1, "value": 1.50}',
            "NYC",
            [Slot("city", 0, 3, "1.50", "from", "1")],
        ),
        ('[a][{"entity": "x"}, {"entity": "y"}] [b](z)', "a b", [Slot("x", 0, 1), Slot("y", 0, 1), Slot("z", 2, 3)]),
        ("[x] and [x] (city) and [](a)", "[x] and [x] (city) and [](a)", []),
    ],
)
def test_rasas_markup(marked, text, slots):
    plain, records = markup.parse(marked)
    assert Example.from_record({"text": plain, "label": "a", "slots": records}) == Example(text, "a", tuple(slots))


MARKS = st.sampled_from(
    [*'[](){}:,"\\ a\n', "](b)", ']{"entity":', '"entity"', '"x"}', "][{", " : ", "null", "1e999", "😀"]
)


@given(st.lists(MARKS, max_size=25).map("".join))
@settings(max_examples=2000)
def test_no_markup_crashes_the_parser(marked):
    for parse in (markup.parse, markup.parse_massive):
        with contextlib.suppress(NewleafError):
            text, slots = parse(marked)
            assert all(0 <= slot["start"] < slot["end"] <= len(text) for slot in slots)
            assert slots or text == marked.replace("[[][]", "[") or parse is markup.parse_massive
            Example.from_record({"text": text, "label": "a", "slots": slots})


@pytest.mark.parametrize("saving", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_a_rasa_project(tmp_path, saving):
    for name, content in {
        "data/nlu/nlu.yml": NLU,
        "data/stories.yml": "stories:\n- story: one\n- story: two\n",
        "domain.yml": "intents: [no, help, nlu_fallback]\nentities:\n- city: {roles: [to]}\n- number\n",
        "data/more.csv": "text,label\nhi,a",
        "endpoints.yml": "nlu:\n  url: http://localhost\n",
        "tests/nlu.yml": "nlu:\n- intent: no\n  examples: |\n    - a test\n",
        "chart/values.yml": "{{ not YAML",
    }.items():
        saved(tmp_path, name, saving(content))
    reading = read_examples(tmp_path)
    assert [(e.text, e.label, e.row) for e in reading.examples] == [
        ("fly to Paris # soon", "no", 5),
        ("at 7", "no", 8),
        ("when do you open?", "faq/hours", 12),
    ]
    assert reading.examples[1].slots == (Slot("time", 3, 4, "07:00"),)
    assert reading.terms == [
        Term("lookup", "Oslo", "city"),
        Term("synonym", "NYC", value="New York"),
    ]
    for part in (
        "tests/nlu.yml",
        "data/more.csv",
        "comments (1), metadata (1), stories (2)",
        "never produce them: number.",
        "find no slot: order.",
        "be classes: help.",
        "no slot: faq/hours",
    ):
        assert part in " ".join(reading.notes)


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ("- intent: a\n  examples: |\n    - [x]{“entity”: “b”}", "row 4: the markup"),
        ("- intent: a\n  examples: >\n    - x\n    - y", "row 3: YAML joins"),
        ("- intent: a\n  examples: |\n    - x\n  intent: b", "row 5: intent: comes twice"),
        ('- intent: a\n  examples: "- x\n    - y"', "row 3: YAML joins"),
        ("- intnet: a", "row 2: an item under nlu: must be"),
        ("- intent: a\n\texamples: |", "row 3: this is not valid YAML"),
        ("- &a {intent: a, examples: '- x'}\n" + "- *a\n" * 200, "aliases repeat"),
    ],
)
def test_a_fault_in_rasas_yaml_names_its_row(tmp_path, item, cause):
    with pytest.raises(NewleafError, match=f"d.yml.*{cause}"):
        read_examples(saved(tmp_path, "d.yml", f"nlu:\n{item}\n"))


def test_rasas_regex_finds_only_an_entity_that_examples_mark(tmp_path):
    regex, term = "- regex: zip\n  examples: |\n    - [0-9]{5}\n", Term("regex", "[0-9]{5}", "zip")
    pay = "nlu:\n- intent: pay\n  examples: |\n    - send 25000 euros\n"
    bot, apart = saved(tmp_path, "nlu.yml", pay), saved(tmp_path, "regexes.yml", f"nlu:\n{regex}")
    legacy = {
        "common_examples": [{"text": "hi", "intent": "a"}],
        "regex_features": [{"name": "zip", "pattern": "[0-9]{5}"}],
    }
    for sources, terms in [
        ([saved(tmp_path, "a.yml", pay + regex)], []),
        ([saved(tmp_path, "b.yml", f"{pay}{regex}entities: [zip]")], []),
        ([saved(tmp_path, "c.json", json.dumps({"rasa_nlu_data": legacy}))], []),
        ([bot, apart], []),
        ([saved(tmp_path, "d.yml", f"{pay}    - to [10115](zip)\n{regex}")], [term]),
        ([saved(tmp_path, "e.yml", f"{pay}{regex}slots_from_terms: [zip]")], [term]),
        ([bot, saved(tmp_path, "terms.yml", f"nlu:\n{regex}")], [term]),
        ([bot, [term]], [term]),
        ([[Example("hi", "a")], apart], [term]),
    ]:
        assert read_examples(*sources).terms == terms, sources
    earlier = [Example("10115", "a", (Slot("zip", 0, 5),))]
    assert read_for("train", [bot, apart], earlier=lambda: earlier).terms == [term]


@pytest.mark.parametrize(
    ("typed", "text", "slots"),
    [
        (r"caf\u00e9 \U0001f600\ud83d\ude00 [K\u00f6ln](city)", "café 😀😀 Köln", [("city", 8, 12)]),
        (r"é or \u00e9", r"é or \u00e9", []),
        (r"C:\Users", r"C:\Users", []),
    ],
)
def test_escapes_count_where_they_do_in_rasa(tmp_path, typed, text, slots):
    (example,) = read_examples(saved(tmp_path, "d.yml", f"nlu:\n- intent: a\n  examples: |\n    - {typed}\n")).examples
    assert (example.text, spans(example)) == (text, slots)


def test_the_first_schema_of_luis_counts_tokens(tmp_path):
    def marked(text, first, last):
        utterance = {"text": text, "intent": "a", "entities": [{"entity": "x", "startPos": first, "endPos": last}]}
        app = {"luis_schema_version": "1.3.0", "utterances": [utterance]}
        (slot,) = read_examples(saved(tmp_path, "luis.json", json.dumps(app))).examples[0].slots
        return text[slot.start : slot.end]

    assert marked("inns near boston", 2, 2) == "boston"
    assert marked("hola, 2 días en nueva york? it's far", 5, 6) == "nueva york"
    with pytest.raises(NewleafError, match=r"row 1: .* counting tokens"):
        marked("what's on in boston", 3, 3)


def test_a_dialogflow_agent(tmp_path):
    def says(*stretches, **more):
        return {
            "data": [
                {"text": s} if isinstance(s, str) else dict(zip(("text", "alias", "meta"), s, strict=True))
                for s in stretches
            ],
            **more,
        }

    for name, content in {
        "agent": {"language": "en", "supportedLanguages": ["pt-br"]},
        "intents/go_": {"name": "go?"},
        "intents/go__usersays_en": [
            says(("please", "", "@sys.ignore"), " to ", ("NYC", "to", "@city")),
            says("@city", isTemplate=True),
        ],
        "intents/go__usersays_pt-br": [says("vá")],
        "intents/other": {"name": "other", "fallbackIntent": True, "userSays": [says("blah")]},
        "intents/old": {"name": "old", "priority": -1, "userSays": [says("summer deal")]},
        "entities/city": {"name": "city"},
        "entities/city_entries_en": [{"value": "New York", "synonyms": ["NYC"]}, {"value": "@sys.geo-city:c"}],
    }.items():
        saved(tmp_path, f"{name}.json", json.dumps(content))
    reading = read_examples(tmp_path)
    assert reading.examples == [Example("please to NYC", "go?", (Slot("to", 10, 13),)), Example("blah", None)]
    assert reading.terms == [Term("lookup", "NYC", "to", "New York")]
    assert "read en. For pt-br" in reading.notes[0] and "templates (1)" in reading.notes[1]
    assert "intents whose priority is Ignore (1)" in reading.notes[1]
    assert read_examples(tmp_path, language="PT").examples == [Example("vá", "go?")]
    with pytest.raises(NewleafError, match="no language 'de', only en, pt-br"):
        read_examples(tmp_path, language="de")


def test_azure_counts_an_emoji_as_two(tmp_path):
    luis = {
        "luis_schema_version": "7.0.0",
        "utterances": [
            {
                "text": "😀 to Rome",
                "intent": "go",
                "entities": [
                    {
                        "entity": "trip",
                        "startPos": 3,
                        "endPos": 9,
                        "children": [{"entity": "city", "role": "to", "startPos": 6, "endPos": 9}],
                    }
                ],
            }
        ],
        "entities": [{"name": "trip", "children": [{"name": "city", "features": [{"modelName": "Cities"}]}]}],
        "closedLists": [{"name": "Cities", "subLists": [{"canonicalForm": "Rome", "list": None}]}],
    }
    reading = read_examples(saved(tmp_path, "luis.json", json.dumps(luis)))
    assert reading.examples[0].slots == (Slot("trip", 2, 9), Slot("city", 5, 9, role="to"))
    assert reading.terms == [Term("lookup", "Rome", "city", "Rome")]
    assets = {
        "utterances": [
            {"text": "😀 to Rome", "intent": "None", "entities": [{"category": "city", "offset": 6, "length": 4}]}
        ],
        "entities": [
            {
                "category": "city",
                "list": {"sublists": [{"listKey": "FCO", "synonyms": [{"language": "en-us", "values": ["Rome"]}]}]},
                "regex": {"expressions": [{"regexPattern": "[A-Z]{3}"}, {"regexPattern": "("}]},
            }
        ],
    }
    reading = read_examples(
        saved(tmp_path, "clu.json", json.dumps({"metadata": {"language": "en-US"}, "assets": assets}))
    )
    assert reading.examples == [Example("😀 to Rome", None, (Slot("city", 5, 9),))]
    assert reading.terms == [Term("lookup", "Rome", "city", "FCO"), Term("regex", "[A-Z]{3}", "city")]
    assert "the regex '(' is not valid" in reading.notes[0]
    del luis["utterances"][0]["text"]
    with pytest.raises(NewleafError, match="at utterances > 1 > text, field required"):
        read_examples(saved(tmp_path, "luis.json", json.dumps(luis)))


@needs_samples
@pytest.mark.parametrize(
    ("name", "counts", "marked"),
    [
        ("bio/snips-dev", (700, 7, 1794), ("playlist", "flow español")),
        ("clu/EmailAppDemo.json", (606, 15, 525), ("Attachment", "file")),
        ("csv/banking77-test.csv", (3080, 77, 0), None),
        ("csv/sofmattress-train.csv", (328, 21, 0), None),
        ("dialogflow/corona-de.zip", (1946, 87, 30), ("geo-state", "schweden")),
        ("dialogflow/restaurants-en-es", (24, 4, 6), ("cuisine", "chinese")),
        ("luis/HumanResources.json", (26, 5, 29), ("Location", "los colinas")),
        ("luis/pizza-app-for-luis-v6.json", (168, 5, 1286), ("Size", "party size")),
        ("massive/de-DE.jsonl", (200, 31, 196), ("house_place", "eingangsbereich")),
        ("rasa/financial-demo", (578, 17, 258), ("PERSON", "Paula Handy")),
        ("rasa/legacy.json", (42, 4, 14), ("cuisine", "asian fusion")),
        ("rasa/legacy-chinese.json", (42, 5, 9), ("food", "麻辣烫")),
        ("snips/beverage_dataset.json", (7, 1, 10), ("number_of_cups", "two")),
        ("snips/flights_dataset.json", (8, 2, 16), ("flight_time", "next tuesday")),
    ],
)
def test_a_public_sample_reads_to_its_counts_and_spans(name, counts, marked):
    examples = read_examples(SAMPLES / name).examples
    found = [(slot, e.text[start:end]) for e in examples if e.slots for slot, start, end in spans(e)]
    assert (len(examples), len({example.label for example in examples}), len(found)) == counts
    assert marked is None or marked in found


@needs_samples
@pytest.mark.parametrize(
    ("name", "text", "label", "slot"),
    [
        ("rasa/legacy.json", "show me chines restaurants", "restaurant_search", ("cuisine", "chinese")),
        ("dialogflow/restaurants-en-es", "show me mexico restaurants", "inform", ("cuisine", "mexican")),
        (
            "luis/HumanResources.json",
            "move bob jones from seattle to dept123456",
            "MoveAssetsOrPeople",
            ("DepartmentNumber", "dept123456"),
        ),
        ("clu/EmailAppDemo.json", "send an email to lily", "SendEmail", ("ContactName", "lily")),
    ],
)
def test_a_public_sample_trains_as_it_is(tmp_path, encoder, full_size_taggers, one_fold, name, text, label, slot):
    Project(tmp_path).train(SAMPLES / name, encoder=encoder)
    answer = Project(tmp_path).predict(text)
    assert answer.best_guess == label and slot in [(own.name, own.value) for own in answer.slots]
