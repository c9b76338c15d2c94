"""Inputs of several fields, such as a ticket's subject and body."""

import csv
import json
import shutil
from pathlib import Path

import corpus
import pandas
import pyarrow
import pyarrow.parquet
import pytest

import newleaf
from newleaf import NewleafError, Prediction, Project, read_examples
from newleaf.bulk.reading import PIECE_ROWS, pieces_of
from newleaf.data import read_inputs
from newleaf.data.fields import joined
from newleaf.data.formats import excel
from newleaf.data.formats.intake import ReadOptions

TICKETS = [
    {"id": "1", "Body": "It stops\nat once", "Subject": "Crash\non start", "label": "bug"},
    {"id": "2", "Body": "", "Subject": "Add\na theme", "label": "idea"},
    {"id": "3", "Body": "Only\na body", "Subject": " ", "label": "bug"},
]
TEXTS = ["Crash on start\n\nIt stops\nat once", "Add a theme", "Only\na body"]
OWN = "headline", "details"
TICKET, TEXT = {"details": "It stops", "id": 7, "headline": "Crash"}, "Crash\n\nIt stops"


def saved(folder, records, form="csv", name="d"):
    """The records as a file, or as an object of Python's."""
    path, rows = folder / f"{name}.{form}", [list(records[0]), *(list(record.values()) for record in records)]
    if form in ("frame", "dicts"):
        return pandas.DataFrame(records) if form == "frame" else records
    if form == "jsonl":
        corpus.write_jsonl(path, records)
    elif form == "json":
        path.write_text(json.dumps(records))
    elif form == "xlsx":
        path.write_bytes(excel.write(rows))
    elif form == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t" if form == "tsv" else ",").writerows(rows)
    return path


def texts(source, **options):
    return [example.text for example in read_examples(source, **options).examples]


def own_tickets(labels="ab", seed=0):
    return [{"details": e.text, "label": e.label, "headline": "Help"} for e in corpus.classes(labels, 12, seed=seed)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fields"))
    project.train(read_examples(own_tickets(), text_column=list(OWN)), encoder="none")
    return project.path


@pytest.fixture
def desk(trained, tmp_path):
    """A project that learnt from columns that newleaf would not find by itself."""
    return Project(shutil.copytree(trained, tmp_path / "desk"))


each_form = pytest.mark.parametrize("form", ["csv", "tsv", "xlsx", "parquet", "json", "jsonl", "frame", "dicts"])


def test_the_title_becomes_one_line_of_the_same_length():
    assert joined(["a\r\nb", " ", "c\nd"]) == "a  b\n\nc\nd"
    assert joined(["", "c\nd"]) == joined(["c\nd"]) == "c\nd"


@each_form
def test_a_title_and_a_body_are_both_read(tmp_path, form):
    reading = read_examples(saved(tmp_path, TICKETS, form))
    assert [example.text for example in reading.examples] == TEXTS and reading.fields == ("Subject", "Body")
    assert sum("read 'Subject' and 'Body' as one text" in note for note in reading.notes) == 1
    assert not any("does not use" in note and "Subject" in note for note in reading.notes)


@each_form
def test_the_option_chooses_the_columns_and_their_order(tmp_path, form):
    source = saved(tmp_path, TICKETS[:1], form)
    assert texts(source, text_column="body") == ["It stops\nat once"]
    assert read_examples(source, text_column="body").fields == ()
    assert texts(source, text_column=["body", 1, "subject"]) == ["It stops at once\n\n1\n\nCrash\non start"]
    with pytest.raises(NewleafError, match="no column 'remarks'"):
        texts(source, text_column=["subject", "remarks"])
    with pytest.raises(NewleafError, match="the same column twice"):
        texts(source, text_column=["subject", 3])


@pytest.mark.parametrize(
    ("header", "options", "read"),
    [
        ("Description Summary", {}, "Summary Description"),
        ("text summary", {}, "text"),
        ("summary body title", {}, "title body"),
        ("Beschreibung Betreff", {}, "Betreff Beschreibung"),
        ("subject question", {"label_column": "subject"}, "question"),
        ("title text photo", {}, "title text"),
    ],
)
def test_which_columns_are_a_title_and_a_body(tmp_path, header, options, read):
    file = saved(tmp_path, [{name: name for name in [*header.split(), "label"]}], "jsonl")
    assert texts(file, **options) == ["\n\n".join(read.split())]


def test_columns_with_no_header_are_joined_by_number(tmp_path):
    (file := tmp_path / "d.csv").write_text("bug,It stops,Crash\n")
    reading = read_examples(file, text_column=[3, 2], label_column=1)
    assert (reading.examples[0].text, reading.fields) == (TEXT, ())


@each_form
@pytest.mark.parametrize("order", [None, ["body", "title"], ["title", "body", "product"]])
def test_slots_mark_the_same_words_of_the_body(tmp_path, form, order):
    slots = [{"name": "city", "start": 7, "end": "11"}]
    listed = json.dumps(slots) if form in ("csv", "tsv", "xlsx", "parquet") else slots
    records = [
        {"title": title, "body": "fly to Köln", "product": "x", "label": "a", "slots": listed}
        for title in ("A\r\n🙂 trip", " ")
    ]
    for example in read_examples(saved(tmp_path, records, form), text_column=order).examples:
        assert [example.text[slot.start : slot.end] for slot in example.slots] == ["Köln"]


def test_markup_is_read_in_every_field(tmp_path):
    file = saved(tmp_path, [{"title": "From [Oslo](city)", "body": "fly to [Köln](city)", "label": "a"}])
    (example,) = read_examples(file).examples
    assert example.text == "From Oslo\n\nfly to Köln"
    assert [example.text[slot.start : slot.end] for slot in example.slots] == ["Oslo", "Köln"]
    tagged = saved(tmp_path, [{"title": "Crash", "body": "[BUG](api) it stops", "label": "a"}])
    assert texts(tagged) == ["Crash\n\n[BUG](api) it stops"]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "dicts"])
def test_a_field_may_be_a_number_but_no_list(tmp_path, form):
    assert texts(saved(tmp_path, [{"title": 404, "body": "gone", "label": "a"}], form)) == ["404\n\ngone"]
    with pytest.raises(NewleafError, match=r"1: .* must be one string"):
        texts(saved(tmp_path, [{"title": ["a"], "body": "gone", "label": "a"}], form))


def test_a_table_that_lacks_one_of_the_models_columns_says_so(tmp_path):
    notes, options = [], ReadOptions(fields=OWN)
    assert read_inputs(saved(tmp_path, [{"id": 1, "details": "a\nb"}]), notes, options) == ["a\nb"]
    assert "there is no 'headline'" in notes[0]
    assert read_inputs(saved(tmp_path, [{"details": "b", "subject": "a"}]), None, options) == ["a\n\nb"]
    lacking = saved(tmp_path, [{"headline": "a\nb"}, TICKET, {"details": "c"}], "jsonl")
    assert read_inputs(lacking, None, options) == ["a b", TEXT, "c"]
    with pytest.raises(NewleafError, match="the model's columns 'headline' and 'details'"):
        read_inputs(saved(tmp_path, [{"id": 1, "headline": "a"}]), None, options)


def test_the_names_travel_to_every_command(tmp_path, run):
    folder, first = tmp_path / "desk", saved(tmp_path, own_tickets())
    run("train", folder, first, "--text-column", "headline", "--text-column", "details", "--encoder", "none")
    project, file = Project(folder), saved(tmp_path, tickets := own_tickets(seed=1), name="new")
    expected = [f"Help\n\n{ticket['details']}" for ticket in tickets]
    assert [answer["input"] for answer in run("predict", folder, "--file", file, "--json").data] == expected
    assert "'headline' and 'details'" in run("evaluate", folder, file).stderr
    assert run("discover", folder, file, "--json").data["inbox"] == len(set(expected))
    assert run("erase", folder, "--file", file, "--dry-run", "--json").data["inbox"] == len(set(expected))
    tests = saved(tmp_path, own_tickets(seed=2), name="tests")
    assert run("grow", folder, file, "--test", tests, "--force").stderr.count("as one text") == 2
    assert set(expected) <= {example.text for example in project.examples()}
    project.export(tmp_path / "export")
    assert newleaf.load(tmp_path / "export").fields == OWN


def test_only_a_train_or_other_named_columns_change_the_fields(desk, tmp_path):
    desk.grow(saved(tmp_path, TICKETS), force=True)
    desk.rename("a", "z")
    assert desk.fields == desk.model().fields == OWN
    desk.grow(read_examples([{"top": "a", "rest": "b", "label": "b"}], text_column=["top", "rest"]), force=True)
    assert desk.fields == ("top", "rest")
    desk.train(corpus.classes("ab", 12), force=True)
    assert desk.fields == ()


def test_a_model_of_format_1_has_no_fields():
    assert newleaf.load(Path(__file__).parent / "fixtures/format-1/export").fields == ()


def test_a_dict_is_one_input(desk):
    model = desk.model()
    assert isinstance(answer := desk.predict(TICKET), Prediction) and answer.input == TEXT
    given = [TICKET | {"tags": ["x"]}, {"subject": "Crash", "body": "It stops"}, {"text": TEXT}, TEXT]
    assert [answer.input for answer in model.predict(given)] == [TEXT] * 4
    assert [answer.input for answer in model.predict({key: [value] for key, value in TICKET.items()})] == [TEXT]
    for lacking in ({"headline": "a\nb", "by": "Jo Doe"}, {"headline": "a b", "details": float("nan")}):
        assert model.predict(lacking).input == "a b"
    assert model.predict({"headline": None, "details": " "}).label is None


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"id": 1}, "under 'text', or under 'headline' and 'details'"),
        ({}, "found no key"),
        ({"headline": "Crash", "detials": "It stops"}, "Did you mean 'details'"),
        ({"subjet": "Crash", "body": "It stops"}, "Did you mean 'subject'"),
        ({"subject": "Crash", "remarks": "It stops"}, "found only 'subject, remarks'"),
    ],
)
def test_a_dict_with_the_wrong_keys_is_refused(trained, given, cause):
    with pytest.raises(NewleafError, match=cause):
        Project(trained).predict(given)


def test_a_project_takes_a_dict_wherever_it_takes_an_input(desk):
    assert desk.discover(TICKET, [TICKET | {"headline": "Other"}]).inbox == 2
    desk.label(TICKET, "a")
    desk.unlabel(TICKET)
    desk.label(TICKET, "a")
    desk.grow(force=True)
    desk.relabel(TICKET, "b", force=True)
    assert {example.text: example.label for example in desk.examples()}[TEXT] == "b"
    desk.delete(TICKET, force=True)
    assert TEXT not in {example.text for example in desk.examples()}
    assert [found.text for found in desk.erase(TICKET).erased] == [TEXT]


def test_the_server_takes_the_same_fields(desk, serve):
    client = serve(desk.path)
    for sent in (TICKET, {"fields": TICKET}, {"subject": "Crash", "text": "It stops"}, {"text": TEXT}):
        assert client.post("/predict", json=sent).json()["input"] == TEXT
        assert client.post("/feedback", json=sent | {"label": "a"}).status_code == 202
    answers = client.post("/predict/batch", json={"texts": [TICKET, "hi"]}).json()["predictions"]
    assert [answer["input"] for answer in answers] == [TEXT, "hi"]
    for path, sent, status, cause in [
        ("/predict", {"txt": "hi"}, 422, "Did you mean 'text'?"),
        ("/predict", {"text": "hi", "lang": "en"}, 422, "'lang' is not read"),
        ("/predict", {"texts": ["hi"]}, 422, "is for /predict/batch"),
        ("/predict", {"headline": "Crash", "detail": "It stops"}, 422, "Did you mean 'details'?"),
        ("/predict", {"feilds": TICKET}, 422, "Did you mean 'fields'?"),
        ("/predict", {"fields": TICKET, "text": "hi"}, 422, "give either"),
        ("/predict", {"fields": {"image": "photo.png"}}, 422, "'headline' and 'details'"),
        ("/predict", {"headline": {}, "details": "x"}, 422, "'headline' must be one string"),
        ("/predict", {"headline": "x", "details": "x" * 200_000}, 413, "200,000"),
        ("/predict", dict.fromkeys(map(str, range(1001)), "x"), 422, "at most 1000 keys"),
        ("/feedback", TICKET | {"label": "a", "slot": []}, 422, "Did you mean 'slots'?"),
        ("/predict/batch", {"texts": ["hi", {"id": 1}]}, 422, "exts.1: found only 'id'"),
        ("/predict/batch", {"texts": [5]}, 422, "valid string"),
    ]:
        reply = client.post(path, json=sent)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_a_batch_job_joins_the_same_texts(tmp_path, form):
    assert next(pieces_of(saved(tmp_path, TICKETS, form), ReadOptions(), ())).texts == TEXTS
    assert next(pieces_of(saved(tmp_path, [TICKET], form), ReadOptions(fields=OWN), ())).texts == [TEXT]


def test_a_batch_job_reads_a_title_that_comes_late(tmp_path):
    records = [*[{"body": "x"}] * PIECE_ROWS, {"title": "Crash", "body": "It stops"}, {"title": "Hi"}, {"id": 1}]
    _, last = pieces_of(saved(tmp_path, records, "jsonl"), ReadOptions(), ())
    assert (last.texts, last.errors) == ([TEXT, "Hi", ""], {2: "there is no 'title' or 'body'"})
