import gc
import io
import json
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from corpus import saved, spans

from newleaf import Example, NewleafError, read_examples
from newleaf.checking.notes import oddities
from newleaf.data import archive, read_inputs
from newleaf.memory import seldom_collecting

TABLE = 'text,label\n"it costs 5 €, right?",007\nwhere is the café,NA\nNo,null\n'
EXPECTED = [("it costs 5 €, right?", "007"), ("where is the café", "NA"), ("No", "null")]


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
        "text\tlabel\nit costs 5 €, right?\t007\nwhere is the café\tNA\n\ufeffText\tLabel\nNo\tnull",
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
        ("d.jsonl", '{"text": "hello"}', "found only 'text', not columns"),
        ("d.jsonl", '{"words": "hello", "label": "a"}', "--text-column"),
        ("d.jsonl", '{"text": 5, "label": "a"}', "must be a string"),
        ("d.jsonl", '{"text": "hi", "label": ""}', "label is empty"),
        ("d.jsonl", '{"text": "hi", "label": ["a", "b"]}', "an input takes one"),
        ("d.jsonl", '{"text": "hi \\ud83d", "label": "a"}', "surrogate"),
        ("d.jsonl", '{"text": "hi", "label": "a", "slots": [{"name": "s", "start": 1, "end": 9}]}', "from 1 to 9"),
        ("d.jsonl", '{"text": "hi", "label": "a", "slots": [{"name": "s", "start": 0.5, "end": 1}]}', "whole numbers"),
        ("d.jsonl", '{"text": "hi", "label": "a", "slots": [{"start": 0, "end": 1}]}', 'no "name"'),
        ("d.csv", "hello, there,a", "3 cells under 2 columns"),
        ("d.jsonl", '{"text": "hi", "label": NaN}', "label is missing"),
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
        ("d.csv", "text,label\n,a\n ,b\n", "row 2: the text is empty, and no other row has one"),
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
    line = f'{{"text": "New York", "label": 7, "author": "x", "slots": {slots}}}'
    reading = read_examples(saved(tmp_path, "d.jsonl", line))
    (example,) = reading.examples
    assert "'author'" in reading.notes[0] and example.label == "7"
    assert [slot.name for slot in example.learnable_slots()] == ["place"]
    assert "the longest, not 'city'. See" in oddities([example])[0]


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(columns, metadata=None):
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), content := io.BytesIO())
    return content.getvalue()


def pairs(*sources, **options):
    return [(example.text, example.label) for example in read_examples(*sources, **options).examples]


TEXTS, LABELS = map(list, zip(*EXPECTED, strict=True))
RECORDS = [{"Sentence": text, "Intent": label} for text, label in EXPECTED]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "d.xlsx",
            workbook(
                notes=[["read me"]],
                data=[["Intents"], [], [None, "Category", "Text"], *([None, b, a] for a, b in EXPECTED)],
            ),
        ),
        ("d.parquet", parquet({"utterance": TEXTS, "label": LABELS, "id": [1, 2, 3]})),
        (
            "d.parquet",
            parquet(
                {"text": TEXTS, "label": [2, 0, 1]},
                {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["NA", "null", "007"]}}}})},
            ),
        ),
        ("d.json", json.dumps(RECORDS, indent=1).encode("utf-16")),
        ("d.json", json.dumps({"version": 2, "data": RECORDS})),
        ("d.json", "\n".join(map(json.dumps, RECORDS))),
        ("d.json", json.dumps({label: [text] for text, label in EXPECTED})),
        ("d.json", json.dumps({"text": dict(enumerate(TEXTS)), "label": dict(enumerate(LABELS))})),
        ("d.jsonl", "\n".join(json.dumps({"text": text, "label": 0, "label_text": label}) for text, label in EXPECTED)),
        ("d.txt", "".join(f"__label__{label} {text}\r\n\r\n" for text, label in EXPECTED).encode("cp1252")),
        ("d.train", "".join(f"{text} __label__{label}\n" for text, label in EXPECTED)),
        ("d.yml", "nlu:\n" + "".join(f"- intent: {label}\n  examples: |\n    - {text}\n" for text, label in EXPECTED)),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_every_format_gives_the_same_examples_and_inputs(tmp_path, name, content):
    file = saved(tmp_path, name, content)
    assert pairs(file) == EXPECTED
    assert [text for text in read_inputs(file) if text] == TEXTS
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as zipped:
        zipped.write(file, f"inside/{name}")
    assert name == "d.txt" or pairs(tmp_path / "d.zip") == EXPECTED


def test_cells_and_json_numbers_read_as_they_were_typed(tmp_path):
    book = workbook(data=[["text", "label"], [42, 7], [0.1 + 0.2, 1.5], ["sure", True]])
    assert pairs(saved(tmp_path, "d.xlsx", book)) == [("42", "7"), ("0.3", "1.5"), ("sure", "TRUE")]
    assert pairs(saved(tmp_path, "d.jsonl", '{"text": "a", "label": 1.10}')) == [("a", "1.10")]


def test_a_merged_cell_labels_all_its_rows(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=[["intent", "text"], ["greet", "hi"], [], [None, "hey"]])))
    book.active.merge_cells("A2:A4")
    book.save(tmp_path / "d.xlsx")
    assert pairs(tmp_path / "d.xlsx") == [("hi", "greet"), ("hey", "greet")]


def test_options_name_columns_and_sheets(tmp_path):
    table = saved(tmp_path, "d.csv", "Subject;text;Team Name\nhello;long story;sales\n")
    assert pairs(table, text_column="subject", label_column="team name") == [("hello", "sales")]
    with pytest.raises(NewleafError, match="--text-column was given, but the data has no column 'subjetc'"):
        pairs(table, text_column="subjetc", label_column="team name")
    bare = saved(tmp_path, "bare.tsv", "sales\thello, you\nhelp\tit broke\n")
    assert pairs(bare, text_column="2", label_column="1") == [("hello, you", "sales"), ("it broke", "help")]
    book = saved(
        tmp_path, "d.xlsx", workbook(train=[["text", "label"], ["a", "b"]], test=[["text", "label"], ["c", "d"]])
    )
    assert pairs(book, sheet="Test") == [("c", "d")] and len(pairs(book, sheet="all")) == 2
    with pytest.raises(NewleafError, match=r"'train', 'test' each hold a table.*--sheet"):
        pairs(book)


@pytest.mark.parametrize("listed", [{"text": "qwer", "label": "other"}, Example("qwer", "other")])
def test_a_label_stands_for_out_of_scope_in_a_list_as_in_a_table(listed):
    for sources in [[listed]], [{"text": ["asdf"], "label": ["other"]}, [listed]]:
        assert {example.label for example in read_examples(*sources, out_of_scope_label="other").examples} == {None}


@pytest.mark.parametrize(("true", "false"), [("TRUE", "FALSE"), ("WAHR", "FALSCH"), ("VRAI", "FAUX")])
def test_a_spreadsheet_may_save_true_and_false_in_its_own_language(tmp_path, true, false):
    file = saved(tmp_path, "d.csv", f"text;label;traffic;reviewed\none;a;{true};{false}\ntwo;b;{false};{true}\n")
    assert [(e.traffic, e.reviewed) for e in read_examples(file).examples] == [(True, False), (False, True)]


def test_a_list_of_dicts_has_splits_and_a_label_column_as_a_table_does():
    rows = [{"text": "one", "team": "a", "split": "train"}, {"text": "two", "team": "b", "split": "test"}]
    assert pairs(rows, label_column="team") == [("one", "a")]
    assert pairs(rows, label_column="team", split="test") == [("two", "b")]
    with pytest.raises(NewleafError, match="no column 'desk'"):
        read_examples([{"text": "one", "label": "a"}], label_column="desk")


def test_test_rows_in_the_same_file_are_not_learnt_from(tmp_path, project, run):
    file = saved(
        tmp_path, "d.csv", "text,label,split\none,a,train\ntwo,a,Test\nthree,a,\nfour,a,validation\nfive,a,other\n"
    )
    assert [text for text, _ in pairs(file)] == ["one", "three"]
    assert "dev (1), other (1), test (1), train (2)" in read_examples(file).notes[0]
    assert pairs(file, split="dev") == [("four", "a")] and len(pairs(file, split="all")) == 5
    assert project.evaluate(file).examples == 1
    assert "--split" in run("convert", file, tmp_path / "out.jsonl", status=1).stderr


def test_a_tsv_that_quotes_nothing_keeps_its_quotation_marks(tmp_path):
    file = saved(tmp_path, "d.tsv", 'text\tlabel\n"hi there\ta\n"so" what\tb\nsay no"\tc\n')
    assert pairs(file) == [('"hi there', "a"), ('"so" what', "b"), ('say no"', "c")]


def test_a_table_marks_slots_inline_and_a_link_is_no_slot(tmp_path):
    rows = ["fly to [Köln](city)", "see [this](https://a.example/b) or [that](doc.md), a[0][1]"]
    marked, linked = read_examples(
        saved(tmp_path, "d.tsv", "text\tlabel\n" + "".join(f"{r}\ta\n" for r in rows))
    ).examples
    assert (marked.text, spans(marked), linked.text, linked.slots) == ("fly to Köln", [("city", 7, 11)], rows[1], ())
    assert read_examples(saved(tmp_path, "e.tsv", f"text\tlabel\n{rows[1]}\ta")).examples[0].slots is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.jsonl", '{"utt": "to New York now", "annot_utt": "to [city : New York] now", "intent": "go"}'),
        ("d.jsonl", '{"text": "to New York now", "intent": "go", "entities": [[3, 11, "city"]]}'),
        (
            "d.json",
            '[{"text": "to New York now", "intent": "go", '
            '"entities": [{"entity": "city", "start": 3, "end": 11, "value": "New York"}]}]',
        ),
        (
            "d.conll",
            "# text = to New York now\n# intent = go\n1\tto\tO\n2\tNew\tB-city\n3\tYork\tI-city\n4\tnow\tO\n\n",
        ),
        ("d.conll", "# intent = go\nto\tO\nNew York\tB-city\nnow\tO"),
        ("d.jsonl", '{"text": "to New York now", "label": "go", "slots": [[3, 11, "city"]], "group": NaN}'),
        ("d.bio", "# label: go\nto O\nNew I-city\nYork E-city\nnow O"),
    ],
)
def test_other_ways_to_mark_a_slot(tmp_path, name, content):
    (example,) = read_examples(saved(tmp_path, name, content)).examples
    assert json.loads(example.line) == {
        "text": "to New York now",
        "label": "go",
        "slots": [{"name": "city", "start": 3, "end": 11}],
    }


def test_bio_files_have_splits_only_in_subfolders(tmp_path):
    for split in ("train", "test"):
        for name, content in [("seq.in", f"{split} text"), ("seq.out", "O O"), ("label", "a")]:
            saved(tmp_path, f"{split}/{name}", content)
    assert pairs(tmp_path) == [("train text", "a")]
    assert read_examples(tmp_path / "train").notes == []


def test_bio_files_that_do_not_line_up_say_so(tmp_path):
    for name, content in [("seq.in", "a b\n\nc d\n"), ("seq.out", "B-x B-x\nO\n"), ("label", "p\nq\n")]:
        saved(tmp_path, name, content)
    with pytest.raises(NewleafError, match=r"seq\.in, row 3: there are 2 words and 1 tags"):
        read_examples(tmp_path)
    saved(tmp_path, "label", "p\n")
    with pytest.raises(NewleafError, match="label has 1"):
        read_examples(tmp_path / "seq.in")


def test_input_past_a_limit_is_refused_before_it_is_loaded(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(tmp_path / "corner.xlsx")
    for name, cause in [
        ("corner.xlsx", "limit is 100,000,000 cells"),
        ("deep.json", "too deeply"),
        ("deep.yml", "too deeply"),
    ]:
        with pytest.raises(NewleafError, match=cause):
            read_examples(saved(tmp_path, name, "[" * 100_000) if "deep" in name else tmp_path / name)
    monkeypatch.setattr(archive, "MAX_DATA_BYTES", 50_000)
    with zipfile.ZipFile(tmp_path / "d.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("a.yml", "#" * 30_000)
        zipped.writestr("b.yml", "#" * 30_000)
    saved(tmp_path, "d.xlsx", workbook(data=[["text", "label"], *([letter * 30_000, "a"] for letter in "xy")]))
    saved(tmp_path, "d.parquet", parquet({"text": ["x" * 1000] * 100, "label": ["a"] * 100}))
    for file in ("d.zip", "d.xlsx", "d.parquet", saved(tmp_path, "d.csv", "x" * 50_001)):
        with pytest.raises(NewleafError, match="the limit is 50,000"):
            read_examples(tmp_path / file)


def test_reading_a_zip_writes_nothing(tmp_path):
    (inside := tmp_path / "a/b").mkdir(parents=True)
    with zipfile.ZipFile(inside / "d.zip", "w") as zipped:
        for name in ("nlu.yml", "../out.yml", "../../out.yml"):
            zipped.writestr(name, "nlu:\n- intent: a\n  examples: |\n    - hi\n")
    assert pairs(inside / "d.zip") == [("hi", "a")]
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["d.zip"]


@pytest.mark.parametrize("odd", [None, '"x": NaN', '"x": "a\tb"', '"x": 1, "x": 2', '"x": "\\u003a", "x": "\\u003a"'])
def test_lines_read_the_same_beside_one_that_is_not_standard_json(tmp_path, odd):
    lines = [f'{{"text": "at 9\\u003a{n}", "label": 1.10, "group": {10**30}}}' for n in range(1200)]
    lines[700] = lines[700].replace("}", f", {odd}}}") if odd else lines[700]
    (file := tmp_path / "d.jsonl").write_text("\n\n".join(lines))
    found = [(e.text, e.label, e.group, e.row) for e in read_examples(file).examples]
    assert found == [(f"at 9:{n}", "1.10", str(10**30), 2 * n + 1) for n in range(1200)]


def test_an_escaped_colon_does_not_hide_a_repeated_key(tmp_path):
    (file := tmp_path / "d.jsonl").write_text('{"text": "9\\u003a30", "label": "a", "label": "b"}')
    with pytest.raises(NewleafError, match="row 1: the key 'label' comes twice"):
        read_examples(file)


@pytest.mark.parametrize("enabled", [True, False])
def test_reading_leaves_the_garbage_collector_as_it_was_even_when_it_fails(tmp_path, enabled):
    (file := tmp_path / "d.jsonl").write_text("{oops")
    usual = gc.get_threshold()
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(NewleafError):
            read_examples(file)
        assert gc.isenabled() == enabled and gc.get_threshold() == usual
    finally:
        gc.enable()


def test_two_threads_that_end_in_the_order_they_began_leave_the_garbage_collector_as_it_was():
    usual, first, second = gc.get_threshold(), seldom_collecting(), seldom_collecting()
    first.__enter__(), second.__enter__()
    assert gc.get_threshold() > usual
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    assert gc.get_threshold() == usual


def test_an_example_of_a_broken_image_is_refused_when_it_is_made():
    with pytest.raises(NewleafError, match="not an image"):
        Example(b"\x89PNG", "a")
