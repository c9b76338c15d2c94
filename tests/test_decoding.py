"""Encodings, line ends and repeated keys."""

import pytest
from corpus import saved

from newleaf import NewleafError, read_examples
from newleaf.data import read_inputs

ENGLISH = "text,label\n" + "".join(f"when will my new card number {n} arrive in the mail,card\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Где моя карта?", "cp1251"),
        ("πού είναι η κάρτα μου", "cp1253"),
        ("我的卡在哪里", "gb18030"),
        ("£20 please", "cp1252"),
    ],
)
def test_one_row_in_a_code_page_among_many_in_english(tmp_path, text, encoding):
    reading = read_examples(saved(tmp_path, "d.csv", f"{ENGLISH}{text},card\n".encode(encoding)))
    assert reading.examples[-1].text == text
    assert f"row 202 has '{text},card'" in reading.notes[0] and "--encoding" in reading.notes[0]


@pytest.mark.parametrize(("in_utf8", "in_cp1252"), [(1, 1), (30, 1), (1, 30)])
def test_a_file_that_mixes_encodings_is_refused_with_the_row(tmp_path, in_utf8, in_cp1252):
    content = (ENGLISH + "the café,a\n" * in_utf8).encode() + "Grüße,b\n".encode("cp1252") * in_cp1252
    with pytest.raises(NewleafError, match=f"row {202 + in_utf8}: the file mixes encodings.*row 202 is"):
        read_examples(saved(tmp_path, "d.csv", content))


def test_a_code_page_that_is_valid_utf8_by_chance_is_no_mix(tmp_path):
    lines = ["Ні", "Де моя картка?", "Дякую за допомогу"]
    assert read_inputs(saved(tmp_path, "t.txt", "\n".join(lines).encode("cp1251"))) == lines


@pytest.mark.parametrize(
    ("encoding", "usual", "by_chance"),
    [("gbk", "请问我的订单什么时候发货", ["为什么", "没"]), ("cp949", "주문한 상품이 아직 오지 않았어요", ["치킨"])],
)
def test_short_words_of_a_double_byte_code_page_are_no_mix(tmp_path, encoding, usual, by_chance):
    lines = [usual] * 20 + by_chance
    content = "\n".join(lines).encode(encoding)
    assert read_inputs(saved(tmp_path, "t.txt", content)) == lines
    with pytest.raises(NewleafError, match="mixes encodings"):
        read_inputs(saved(tmp_path, "t.txt", content + f"\n{usual[:2]}".encode()))


def test_a_named_encoding_is_used_and_spares_unicode_files(tmp_path, run):
    hebrew = saved(tmp_path, "a.csv", "text,label\nשלום,a\n".encode("cp1255"))
    others = [saved(tmp_path, f"{name}.csv", "text,label\ncafé,a\n".encode(name)) for name in ("utf-8", "utf-16")]
    reading = read_examples(hebrew, *others, encoding="Windows-1255")
    assert ([example.text for example in reading.examples], reading.notes) == (["שלום", "café", "café"], [])
    run("convert", hebrew, tmp_path / "out.jsonl", "--encoding", "cp1255")
    assert read_inputs(tmp_path / "out.jsonl") == ["שלום"]
    for encoding, cause in [("klingon", "no encoding"), ("hex", "no encoding"), ("utf8", "row 2: this is not valid")]:
        with pytest.raises(NewleafError, match=cause):
            read_examples(hebrew, encoding=encoding)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize(("name", "form"), [("t.txt", "{}"), ("t.csv", "{},1"), ("t.tsv", "1\t{}")])
def test_a_lone_carriage_return_is_part_of_its_line(tmp_path, name, form, end):
    texts = ["my order", "a refund\rplease hurry", "hello"]
    lines = texts if name == "t.txt" else ["text", *texts]
    assert read_inputs(saved(tmp_path, name, "".join(form.format(line) + end for line in lines))) == texts


def test_a_file_with_only_carriage_returns_has_lines(tmp_path):
    assert read_inputs(saved(tmp_path, "t.txt", "one\r\rtwo\r")) == ["one", "", "two"]
    assert read_inputs(saved(tmp_path, "t.csv", 'text\r"one\nmore"\rtwo\r')) == ["one\nmore", "two"]


def test_a_repeated_key_is_read_whole_or_refused_with_its_line(tmp_path):
    examples = read_examples(saved(tmp_path, "d.json", '{"greet": ["hi"], "bye": ["bye"], "greet": ["hey"]}')).examples
    assert [(e.text, e.label) for e in examples] == [("hi", "greet"), ("hey", "greet"), ("bye", "bye")]
    first, second = '{"text": "a {\\"text\\":", "label": "a", "id": 1, "id": 1}', '"label": "b", "text": "c"}'
    for name, content in {
        "d.json": f'[{first},\n{{"text": "b",\n{second}]',
        "d.jsonl": f'{first}\n\n{{"text": "b", {second}',
    }.items():
        with pytest.raises(NewleafError, match="row 3: the key 'text' comes twice"):
            read_examples(saved(tmp_path, name, content))
