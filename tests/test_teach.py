"""Teach: which inputs it asks about, and how the answers come back."""

import csv
import json
import os
import re
import select
import statistics
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import corpus
import numpy as np
import pytest
from corpus import classes, inputs, rows, texts, write_jsonl
from test_docs import DOCS, code_blocks
from test_gate import pour

from newleaf import Example, NewleafError, Project, read_examples
from newleaf.data.inputs import name_of
from newleaf.discovery import questions
from newleaf.model import Model
from newleaf.project.inbox import teach

KNOWN, OTHER = classes("abc", 30, seed=1), rows(None, 3, 30, seed=1)
BLENDS = [
    f"{' '.join(a.text.split()[:3])} {' '.join(b.text.split()[:3])}"
    for a, b in zip(KNOWN[:15], KNOWN[30:], strict=False)
]
TRUTH = {example.text: example.label for example in KNOWN + OTHER} | dict.fromkeys(BLENDS, "a")


@pytest.fixture
def busy(project):
    pour(project, TRUTH)
    return project


def waiting(project):
    return {example.text: example.label for example in project.examples(new=True)}


def test_it_asks_about_uncertain_inputs_and_some_at_random_and_changes_nothing(busy, run):
    before = (busy.path / "newleaf.db").read_bytes()
    asked = run("teach", busy.path, "--count", 20, "--json").data["inputs"]
    assert (busy.path / "newleaf.db").read_bytes() == before
    assert asked == run("teach", busy.path, "--count", 20, "--json").data["inputs"]
    assert len({question["input"] for question in asked} & TRUTH.keys()) == 20
    for question, answer in zip(asked, busy.predict([question["input"] for question in asked]), strict=True):
        assert (question["guess"], question["confidence"]) == (
            answer.best_guess,
            pytest.approx(answer.confidence, abs=1e-4),
        )
    chosen = [question["input"] for question in asked if "random" not in question["why"]]
    distances = [statistics.median(abs(a.novelty - 0.5) for a in busy.predict(some)) for some in (chosen, list(TRUTH))]
    assert len(chosen) == 14 and distances[0] < 0.7 * distances[1]  # from the unknown threshold


def test_a_frequent_input_comes_first_and_its_spellings_are_one_question(busy):
    pour(busy, [BLENDS[7]] * 3000 + [BLENDS[7].upper()])
    asked = busy.teach(len(TRUTH) + 50)
    assert len(asked.inputs) == asked.unlabelled == len(set(TRUTH) - set(texts(busy.examples())))
    assert BLENDS[7] in [question.input for question in busy.teach(3).inputs]


def test_in_a_large_inbox_only_a_sample_is_scored(busy, monkeypatch):
    scored, score = [], Model.scores
    monkeypatch.setattr(teach, "_CONSIDERED", 60)
    monkeypatch.setattr(Model, "scores", lambda model, part: scored.append(len(part)) or score(model, part))
    pour(busy, [BLENDS[7]] * 3000)
    asked = busy.teach(3)
    assert scored == [60, 3] and asked.unlabelled == len(set(TRUTH) - set(texts(busy.examples()))) > 120
    assert BLENDS[7] in [question.input for question in asked.inputs]


def test_the_sample_stands_for_the_traffic_and_moves_on_with_the_labels():
    keys, counts = [f"input {n}" for n in range(20_000)], np.where(np.arange(20_000) < 500, 40.0, 1)
    rows, weights = questions.sample(keys, counts, 2000, 0)
    assert set(range(500)) < set(rows) and weights[rows < 500].sum() / weights.sum() == pytest.approx(0.5, abs=0.03)
    assert 100 < len(set(questions.sample(keys, counts, 2000, 10)[0]) - set(rows)) < 300
    assert set().union(*(questions.sample(keys, counts, 2000, n)[0] for n in range(0, 1000, 50))) == set(range(20_000))


def test_what_is_labelled_is_not_asked_again_and_an_empty_inbox_says_so(project):
    assert "discover" in project.teach().notes[0]
    pour(project, BLENDS[:3])
    project.label(BLENDS[0], "a")
    project.grow([Example(BLENDS[1], None)])
    assert [question.input for question in project.teach().inputs] == [BLENDS[2]]
    with pytest.raises(NewleafError, match="count"):
        project.teach(0)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_at_a_terminal_each_answer_is_one_key_and_quitting_loses_nothing(busy):
    asked, (ours, theirs) = busy.teach(9).inputs, os.openpty()
    command = [sys.executable, "-m", "newleaf", "teach", busy.path, "--count", "9"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        keys = [
            "\r",
            "2",
            "o",
            "s",
            "o",
            "u",
            "n",
            "Fresh\r",
            "n",
            "Freshh\r",
            "no\r",
            "FRESH\r",
            "c",
            "fre\r",
            "?",
            "\x03",
        ]
        for key in keys:
            seen = b""
            while not re.search(rb"quit|lass: |N]: ", seen):
                assert select.select([ours], [], [], 60)[0], seen
                seen += os.read(ours, 4096)
            wait_until_it_reads(theirs, whole_line=b"quit" not in seen)
            os.write(ours, key.encode())
        assert process.wait(60) == 0
    for descriptor in (ours, theirs):
        os.close(descriptor)
    labels = [asked[0].guess, asked[1].others[0], None, "skipped", "Fresh", "Fresh", "Fresh"]
    assert waiting(busy) == {q.input: label for q, label in zip(asked, labels, strict=False) if label != "skipped"}
    assert busy.grow(force=True).changes.added == 6 and sum(example.traffic for example in busy.examples()) == 6


def wait_until_it_reads(terminal, whole_line):
    """A program drops what was typed before it turns to single keys."""
    import termios

    while bool(termios.tcgetattr(terminal)[3] & termios.ICANON) != whole_line:
        os.sched_yield()


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_sheet_reads_back_with_its_empty_rows_passed_over(busy, run, tmp_path, ending):
    pour(busy, ["=1+1, or [so](it) seems"] * 500)
    run("teach", busy.path, "--count", 12, "--write", sheet := tmp_path / f"sheet.{ending}")
    assert "already exists" in run("teach", busy.path, "--write", sheet, status=1).stderr
    asked = [question.input for question in busy.teach(12).inputs]
    labels = [TRUTH.get(text) or "Out of scope" for text in asked[:10]]
    fill_in(sheet, labels)
    grown = run("grow", busy.path, sheet, "--json").data
    assert grown["changes"]["added"] == 10 and "no label (2)" in grown["notes"][0]
    assert {(e.text, e.label) for e in busy.examples() if e.traffic} == {(text, TRUTH.get(text)) for text in asked[:10]}
    assert "=1+1, or [so](it) seems" in asked[:10]


def fill_in(sheet, labels):
    if sheet.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.load_workbook(sheet)
        for row, label in enumerate(labels, 2):
            book.active.cell(row, 2, label)
        return book.save(sheet)
    table = list(csv.reader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    for cells, label in zip(table[1:], labels, strict=False):
        cells[1] = label
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)


def test_pictures_go_round_by_a_sheet_too(image_kind, tmp_path):
    project, traffic = image_kind.copy(tmp_path / "p"), image_kind.examples(6, seed=1)
    pour(project, inputs(traffic))
    questions, truth = project.teach(12), {name_of(example.input): example.label for example in traffic}
    questions.write(sheet := tmp_path / "sheet.csv")
    fill_in(sheet, [truth[question.input] for question in questions.inputs])
    assert project.grow(sheet).gate.on_traffic.labels == 12 and project.teach().unlabelled == 6


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"text": "x y", "label": "A", "traffic": true}', "row 2: there is no class 'A'. Did you mean 'a'?"),
        ('{"text": "x y", "label": "a", "traffic": "perhaps"}', 'row 2: "traffic" must be true or false'),
        ('{"text": "x y", "traffic": true}', "row 2"),
        (
            '{"text": "x y", "label": "Out-of-scope", "traffic": true}',
            "row 2: there is no class 'Out-of-scope'. For no class",
        ),
        ('{"text": "x y", "label": "?", "traffic": true}', "row 2: there is no class '?'. Leave"),
        (
            '{"text": "x y", "label": "a, b", "traffic": true}',
            "row 2: there is no class 'a, b'. An input has one label",
        ),
    ],
)
def test_a_bad_answer_file_names_the_row_and_changes_nothing(busy, run, tmp_path, row, cause):
    before = (busy.path / "newleaf.db").read_bytes()
    answers = corpus.saved(tmp_path, "answers.jsonl", f"{KNOWN[0].line}\n{row}\n")
    assert cause in run("grow", busy.path, answers, status=1).stderr
    assert (busy.path / "newleaf.db").read_bytes() == before


@pytest.mark.parametrize("others", [0, 12])
def test_out_of_scope_means_no_class_for_traffic_in_a_plain_table(busy, tmp_path, others):
    lines = ["text,label", f"{OTHER[0].text},Out of scope", *(f"{e.text},{e.label}" for e in KNOWN[: 7 * others : 7])]
    outcome = busy.grow(file := corpus.saved(tmp_path, "answers.csv", "\n".join(lines)))
    assert outcome.live and not outcome.changes.new_classes and not busy.grow(file).changes.new_classes
    assert [example.label for example in busy.examples() if example.text == OTHER[0].text] == [None]


def test_a_new_class_that_is_named_out_of_scope_is_pointed_out(project):
    outcome = project.grow(rows("out_of_scope", 3, 10))
    assert outcome.changes.new_classes == ["out_of_scope"] and "--out-of-scope-label" in outcome.notes[-1]


def test_a_name_near_a_classs_is_a_slip_in_one_row_and_meant_in_three(project):
    project.rename("a", "play_music")
    answers = [replace(example, traffic=True) for example in rows("play_musci", 3, 3)]
    with pytest.raises(NewleafError, match="Did you mean 'play_music'"):
        project.grow(answers[:1])
    assert project.grow(answers).changes.new_classes == ["play_musci"]


def test_answers_that_were_set_aside_are_not_asked_for_again(busy):
    asked = {question.input for question in busy.teach(5).inputs}
    for text in asked:
        busy.label(text, TRUTH[text])
    busy.grow(promote=False)
    again = busy.teach(5)
    assert asked.isdisjoint(question.input for question in again.inputs) and "5 labels" in again.notes[0]


def test_a_label_in_a_file_can_stand_for_out_of_scope(project, run, tmp_path):
    data = write_jsonl(tmp_path / "d.jsonl", rows("oos", 3, 10))
    assert run("grow", project.path, data, "--out-of-scope-label", "oos", "--json").data["classes"] == 3
    assert {example.label for example in read_examples(data, out_of_scope_label="oos").examples} == {None}
    assert "no label 'osos'" in run("grow", project.path, data, "--out-of-scope-label", "osos", status=1).stderr


def test_a_labeller_that_fails_keeps_what_it_gave_and_a_person_can_overrule_it(busy):
    replies = iter([" A.", None, "", "other"])
    asked = busy.teach(6).inputs
    with pytest.raises(StopIteration):
        busy.teach(6, labeller=lambda text: next(replies))
    assert waiting(busy) == {asked[0].input: "a", asked[1].input: None, asked[3].input: "other"}
    assert not any(example.reviewed for example in busy.examples(new=True))
    busy.label(asked[3].input, "b")
    busy.unlabel(asked[1].input)
    assert [(e.label, e.reviewed) for e in busy.examples(new=True) if e.label != "a"] == [("b", True)]


def test_the_documented_language_model_labeller_works_against_a_mock(busy, monkeypatch):
    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert self.path == "/v1/chat/completions" and "a, b, c" in sent["messages"][0]["content"]
            text = sent["messages"][-1]["content"]
            reply = "I am not sure" if text in BLENDS else TRUTH[text] or "none"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"role": "assistant", "content": reply}}]}).encode())

    (code,) = [code for _, code in code_blocks(DOCS / "how-to/learn-from-traffic.md") if "labeller" in code]
    monkeypatch.chdir(Project(busy.path.rename(busy.path.with_name("support"))).path.parent)
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, value in [
            ("BASE_URL", f"http://127.0.0.1:{server.server_port}/v1"),
            ("API_KEY", "x"),
            ("MODEL", "m"),
        ]:
            monkeypatch.setenv(f"OPENAI_{name}", value)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        exec(code, {})
        server.shutdown()
    learnt = [example for example in Project("support").examples() if example.traffic]
    assert len(learnt) > 50 and all(
        e.label == TRUTH[e.text] and not e.reviewed and e.text not in BLENDS for e in learnt
    )
