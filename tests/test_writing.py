import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import openpyxl
import pictures
import pytest
from corpus import marked
from hypothesis import given, settings
from hypothesis import strategies as st

from newleaf import Example, NewleafError, Slot, Term, read_examples, write_examples
from newleaf.data.text import is_blank

SUFFIXES = "jsonl", "csv", "tsv", "xlsx", "yml"
AWKWARD = [
    *"\t\n\r ,;|\"'=+-@#:\\{}()ã€😀\u2028\x0c\x85",
    "\r\n",
    "yes",
    "null",
    "007",
    "_x000D_",
    "<r>",
    "word",
    "text",
]
NAMES = st.sampled_from(["yes", "no", "on", "null", "007", "NA", "1.10", "=sum", "'-a", "a b", "a: b", "faq/ü", "x}]"])


def texts(*more):
    return (
        st.lists(st.sampled_from([*AWKWARD, *more]), min_size=1, max_size=8)
        .map("".join)
        .filter(lambda t: not is_blank(t))
    )


@st.composite
def examples(draw, text):
    text, optional = draw(text), st.none() | NAMES
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    slots = {
        (name := draw(NAMES), start, end): Slot(name, start, end, draw(optional), draw(optional), draw(optional))
        for start, end in draw(st.lists(edges, max_size=3))
        if not is_blank(text[start:end])
    }
    return Example(
        text, draw(optional), draw(st.sampled_from([None, (*slots.values(),)])), draw(optional), draw(st.booleans())
    )


def out_and_back(written, suffix):
    with tempfile.TemporaryDirectory() as folder:
        write_examples(Path(folder, f"d.{suffix}"), written)
        return read_examples(Path(folder, f"d.{suffix}"))


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(data=st.data())
@settings(max_examples=60)
def test_examples_come_back_from_every_writer(suffix, data):
    brackets = "[a](b)", "[", "]", '[a]{"entity"', "[[][]", "\\u00e9"
    written = [marked("to [Oslo](city)", "go"), *data.draw(st.lists(examples(texts(*brackets)), max_size=4))]
    assert sorted(e.line for e in out_and_back(written, suffix).examples) == sorted(e.line for e in written)


@pytest.mark.parametrize(
    ("suffix", "example", "cause"),
    [
        ("yml", Example("hello", "Billing/Cards/Lost"), "allows one slash"),
        ("yml", Example("hello", "faq/"), "allows one slash"),
        ("csv", Example("hello", "x "), "ends with a space"),
        ("xlsx", Example("x" * 40_000, "x"), "32,767 characters"),
    ],
)
def test_what_would_not_come_back_is_refused_by_its_row(tmp_path, suffix, example, cause):
    with pytest.raises(NewleafError, match=f"in.jsonl, row 7: .*{cause}"):
        write_examples(tmp_path / f"d.{suffix}", [Example("fine", "x"), replace(example, source="in.jsonl", row=7)])
    assert not list(tmp_path.iterdir())


def test_a_spreadsheet_shows_formulas_as_text(tmp_path):
    written = [
        Example(text, "=label", None) for text in ("=1+1", "+1", "-1", "@a", " =a", "'=a", "{=A1}", "http://a.example")
    ]
    write_examples(tmp_path / "d.csv", written)
    write_examples(tmp_path / "d.xlsx", written)
    with (tmp_path / "d.csv").open(newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.lstrip()[0] in "=+-@"]
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "d.xlsx").active for cell in row]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert read_examples(tmp_path / "d.csv", tmp_path / "d.xlsx").examples == written * 2


def test_plain_examples_make_plain_files(tmp_path):
    for name, expected in {
        "d.csv": "text,label\nto [Oslo](city),no\nhi,greet\n",
        "d.yml": 'version: "3.1"\nnlu:\n- intent: greet\n  examples: |\n    - hi\n'
        '- intent: "no"\n  examples: |\n    - to [Oslo](city)\n',
    }.items():
        write_examples(tmp_path / name, [marked("to [Oslo](city)", "no"), Example("hi", "greet")])
        assert (tmp_path / name).read_text() == expected


@pytest.mark.parametrize(
    ("given", "lines"),
    [
        (Example("[NEW][VPN] is down", "a"), ["    - [[][]NEW][[][]VPN] is down"]),
        (Example("[NEW] is [ up", "a"), ["    - [NEW] is [ up"]),
        (Example("[ Oslo", "a", (Slot("city", 2, 6),)), ["    - [[][] [Oslo](city)"]),
        (Example(r"C:\Users\u00e9", "a"), [r"    - C:\Users\u00e9", "# Keep this é."]),
        (Term("synonym", "کتاب\u200cها", value="book"), ["  examples: |", "    - کتاب\u200cها"]),
        (Term("synonym", "a\x01b", value="book"), [r'  examples: "- a\x01b\n"']),
    ],
)
def test_awkward_texts_are_written_in_the_forms_that_rasa_reads(tmp_path, given, lines):
    """Rasa 3.6.21's reader gives these texts back."""
    write_examples(tmp_path / "d.yml", [given])
    assert "\n".join(lines) in (tmp_path / "d.yml").read_text(encoding="utf-8")
    reading = read_examples(tmp_path / "d.yml")
    assert reading.examples + reading.terms == [given]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_terms_are_written_too(suffix):
    terms = [
        Term("lookup", "Oslo", "city"),
        Term("regex", r"#\d+: [a-z]", "order"),
        Term("synonym", "NYC", value="007"),
    ]
    assert out_and_back([Example("hi", "greet"), *terms], suffix).terms == terms


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_table_of_images(tmp_path, suffix):
    written = [Example(pictures.drawn(words), "a") for words in ("one", "two")]
    write_examples(tmp_path / f"d.{suffix}", written)
    assert read_examples(tmp_path / f"d.{suffix}").examples == written
