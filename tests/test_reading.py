from pathlib import Path

import pytest

from newleaf import NewleafError, read_examples
from newleaf.data import read_inputs
from newleaf.data.checks import find_oddities

TABLE = 'text,label\n"it costs 5 €, right?",007\nwhere is the café,NA\nNo,null\n'
EXPECTED = [("it costs 5 €, right?", "007"), ("where is the café", "NA"), ("No", "null")]
SHARED = Path(__file__).parents[2] / "shared"


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.encode("cp1252"),
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        "Our intents, March\n\n" + TABLE + ",\n\n",
        "sep=;\n Intent ;Utterance;\n007;it costs 5 €, right?;\n;;\nNA;where is the café;\nnull ;No;\n",
        "text\tlabel\nit costs 5 €, right?\t007\nwhere is the café\tNA\ntext\tlabel\nNo\tnull",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert [(e.text, e.label) for e in read_examples(saved(tmp_path, "d.CSV", content)).examples] == EXPECTED


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("d.jsonl", "{oops", "not a line of JSON"),
        ("d.jsonl", "[" * 100_000, "nested too deeply"),
        ("d.jsonl", '["hello"]', "one object"),
        ("d.jsonl", '{"text": "hello"}', 'no "label"'),
        ("d.jsonl", '{"sentence": "hello", "label": "a"}', 'no "text"'),
        ("d.jsonl", '{"text": 5, "label": "a"}', "must be a string"),
        ("d.jsonl", '{"text": " ", "label": "a"}', "text is empty"),
        ("d.jsonl", '{"text": "hi", "label": ""}', "label is empty"),
        ("d.jsonl", '{"text": "hi", "label": ["a", "b"]}', "one string"),
        ("d.jsonl", '{"text": "hi \\ud83d", "label": "a"}', "surrogate"),
        ("d.jsonl", '{"text": "hi", "label": "a", "slots": [{"name": "s", "start": 1, "end": 9}]}', "from 1 to 9"),
        ("d.jsonl", '{"text": "hi", "label": "a", "slots": [{"name": "s", "start": 0.5, "end": 1}]}', "whole numbers"),
        ("d.jsonl", '{"text": "hi", "label": "a", "slots": [{"start": 0, "end": 1}]}', 'no "name"'),
        ("d.jsonl", '{"text": "' + "x" * 200_001 + '", "label": "a"}', "limit is 200,000"),
        ("d.csv", "hello, there,a", "3 cells under 2 columns"),
        ("d.csv", "hello", "label is empty"),
        ("d.csv", '"hello,a\nmore,a', "quotation mark"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_names_its_file_row_and_cause(tmp_path, name, line, cause):
    start = '{"text": "fine", "label": "a"}\n\n' if name == "d.jsonl" else "text,label\nfine,a\n"
    with pytest.raises(NewleafError, match=f"{name}, row 3: .*{cause}"):
        read_examples(saved(tmp_path, name, start + line))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.csv", "hello,greet\n", "not a header"),
        ("d.csv", "text,intent,category\nhi,a,b\n", "'intent' and 'category'"),
        ("d.csv", "text,label\n", "holds no examples"),
        ("d.jsonl", "", "holds no examples"),
        ("d.txt", "hello\n", "holds no labels"),
        ("d.csv", b"PK\x03\x04" + bytes(range(256)), "not a text file"),
        ("d.pdf", "hello", "ends? in .jsonl"),
    ],
)
def test_a_file_that_cannot_be_examples_says_why(tmp_path, name, content, cause):
    with pytest.raises(NewleafError, match=f"{name}.*{cause}"):
        read_examples(saved(tmp_path, name, content))


def test_only_a_line_end_ends_a_line(tmp_path):
    lines = ["one", "", "form\ffeed", "line\u2028separator", " last "]
    assert read_inputs(saved(tmp_path, "t.txt", "\r\n".join(lines) + "\r\n")) == lines
    assert read_inputs(saved(tmp_path, "t.csv", "text\nyes, please; now\n")) == ["yes, please; now"]
    assert read_inputs(saved(tmp_path, "t.jsonl", '{"text": "a\u2028b", "label": [1]}')) == ["a\u2028b"]


def test_what_is_not_used_is_reported(tmp_path):
    slots = '[{"name": "city", "start": 0, "end": 3}, {"name": "place", "start": "0", "end": 8.0}]'
    line = f'{{"text": "New York", "label": 7, "entities": [], "slots": {slots}}}'
    reading = read_examples(saved(tmp_path, "d.jsonl", line))
    (example,) = reading.examples
    assert "'entities'" in reading.notes[0] and example.label == "7"
    assert [slot.name for slot in example.learnable_slots()] == ["place"]
    assert "row 1: slots overlap. The tagger learns the longest, not 'city'" in find_oddities([example])[0]


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public samples are not beside this checkout")
@pytest.mark.parametrize(("name", "rows", "labels"), [("banking77-test", 3080, 77), ("sofmattress-train", 328, 21)])
def test_real_tables(name, rows, labels):
    examples = read_examples(SHARED / f"formats/csv/{name}.csv").examples
    assert (len(examples), len({example.label for example in examples})) == (rows, labels)
