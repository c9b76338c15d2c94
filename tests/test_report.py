import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from corpus import classes, rows, strays, write_jsonl
from sklearn.metrics import classification_report

import newleaf
from newleaf import Example
from newleaf.evaluation.metrics import score
from newleaf.model.prediction import Guess, Prediction

HOSTILE = '</td><script>alert(1)</script>" onmouseover="x|[a](b)'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


def noisy():
    return [replace(e, label="abc"[row % 3]) if row % 4 == 0 else e for row, e in enumerate(classes("abc", 12, seed=1))]


def test_curves_from_answers_worked_by_hand():
    def pair(label, confidence, novelty):
        return Example("x", label), Prediction("x", "a", confidence, novelty, 1, [Guess("a", confidence)], [])

    report = score(
        [
            pair("a", 1.0, 0.1),
            pair("b", 0.9, 0.4),
            pair("a", 0.35, 0.2),
            pair("a", 0.31, 0.3),
            pair("a", 0.33, 0.15),
            pair(None, 0.5, 0.35),
        ]
    )
    assert [(round(b.confidence, 2), b.accuracy, b.examples) for b in report.calibration] == [
        (0.33, 1, 3),
        (0.95, 0.5, 2),
    ]
    assert [tuple(vars(point).values()) for point in report.trade] == [(0, 0, 0), (0.2, 1, 1)]


def test_the_gates_report_shows_flips_as_text_and_fetches_nothing(project, run, tmp_path):
    twin = write_jsonl(tmp_path / "d.jsonl", rows(HOSTILE, 0, 40, seed=1))
    gate = run("grow", project.path, twin, "--report", tmp_path / "r.html", "--json", status=3).data["gate"]
    page = Page(tmp_path / "r.html")
    assert page.names.isdisjoint({"script", "onmouseover", "src", "href", "link", "img"})
    for part in (
        "Gate: refused",
        HOSTILE,
        gate["comparisons"][0]["flips"][0]["input"],
        "Calibration",
        "Rejecting and",
        "Releases",
    ):
        assert part in page.text


def test_a_report_needs_no_project_and_never_replaces_data(project, run, tmp_path):
    data = write_jsonl(tmp_path / "d.jsonl", [*noisy(), *(Example(text, None) for text in strays(5))])
    project.export(tmp_path / "export")
    run("evaluate", tmp_path / "export", data, "--report", tmp_path / "r.html")
    assert "out of scope, caught" in Page(tmp_path / "r.html").text
    run("evaluate", project.path, "--report", data, status=2)


def test_a_project_too_small_to_score_still_gets_a_report(tmp_path, encoder):
    project = newleaf.Project(tmp_path / "p")
    project.train([Example("hello", "a")], encoder=encoder)
    project.write_report(tmp_path / "r.html")
    assert "No example is held out" in Page(tmp_path / "r.html").text


def test_rasas_reports_agree_with_scikit_learn(project, run, tmp_path):
    examples = [e for e in noisy() if e.label != "c"]
    run("evaluate", project.path, write_jsonl(tmp_path / "d.jsonl", examples), "--rasa-reports", tmp_path / "out")
    report, errors = (json.loads((tmp_path / f"out/intent_{name}.json").read_text()) for name in ("report", "errors"))
    guesses = [project.predict(example.text).best_guess for example in examples]
    for name, figures in classification_report(
        [e.label for e in examples], guesses, labels=["a", "b"], output_dict=True
    ).items():
        assert {key: report[name][key] for key in figures} == pytest.approx(figures)
    wrong = {(e.text, e.label, guess) for e, guess in zip(examples, guesses, strict=True) if guess != e.label}
    assert {(e["text"], e["intent"], e["intent_prediction"]["name"]) for e in errors} == wrong
    assert sum(report["a"]["confused_with"].values()) == sum(label == "a" for _, label, _ in wrong)


def test_fail_below(project, run, tmp_path):
    data = write_jsonl(tmp_path / "d.jsonl", noisy())
    run("evaluate", project.path, data, "--fail-below", "0.7", "--fail-below", "macro_f1=.7")
    assert "accuracy is 0.8" in run("evaluate", project.path, data, "--fail-below", "0.95", "--json", status=3).stderr
    assert "could not be scored" in run("evaluate", project.path, data, "--fail-below", "slot_f1=0", status=3).stderr
    run("evaluate", project.path, data, "--fail-below", "90", status=2)


def test_cross_validation_scores_each_example_unseen(project, encoder, run):
    shuffled = [replace(example, label="xy"[row % 2]) for row, example in enumerate(rows("a", 0, 120))]
    report = newleaf.cross_validate(shuffled, encoder=encoder)
    assert report.examples == 120 and report.accuracy < 0.7
    own = run("evaluate", project.path, "--cross-validate", "--json").data
    assert (own["method"], own["examples"], len(project.releases())) == ("cross-validation", 120, 1) and own[
        "accuracy"
    ] > 0.9


def test_an_export_carries_a_card_with_no_example_in_it(project, tmp_path):
    project.grow(rows(HOSTILE, 3, 20))
    for _ in range(2):
        project.export(tmp_path / "export")
    card = (tmp_path / "export/README.md").read_text()
    assert "release 2" in card and "| a | 40 |" in card and r"\<script\>" in card and r"x\|\[a\]" in card
    assert not any(example.text in card for example in project.examples()) and str(tmp_path.parent) not in card


def test_notes_say_when_scores_cannot_be_believed(project, encoder):
    assert (
        "trained on 5 of these 35"
        in project.evaluate(project.examples()[:5] + [Example(text, None) for text in strays(30)]).notes[0]
    )
    in_teams = [replace(example, group=example.label) for example in project.examples()]
    assert "only 3 groups" in newleaf.check(in_teams, encoder=encoder).notes[0]
