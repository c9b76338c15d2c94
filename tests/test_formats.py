"""What each released format saved must always open, and answer as it did. make_fixture.py writes the fixtures."""

import json
import shutil
from unittest.mock import patch

import make_fixture
import pytest
from make_fixture import FIXTURES, asked_of, contents

import newleaf
from newleaf import Project

SAVED = sorted(path.parent for path in FIXTURES.glob("format-*/**/expected.json"))


def roughly(value):
    """Another processor rounds the encoder's 8-bit sums a little differently."""
    if isinstance(value, dict):
        return {key: roughly(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(roughly, value))
    return pytest.approx(value, abs=0.02) if isinstance(value, float) else value


def like(found, stored):
    """`found`, without the keys that were added after `stored` was saved."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {key: like(found[key], item) for key, item in stored.items()}
    if isinstance(stored, list) and len(found) == len(stored):
        return list(map(like, found, stored))
    return found


def assert_answers(model, stored):
    answers = model.predict(asked_of(model, [answer["input"] for answer in stored]))
    assert like([answer.to_dict() for answer in answers], stored) == roughly(stored)


def assert_whole(folder):
    expected, project = json.loads((folder / "expected.json").read_bytes()), Project(folder / "project")
    assert like(contents(project), expected["contents"]) == expected["contents"]
    for path in (project.path, folder / "export"):
        assert_answers(newleaf.load(path), expected["answers"])
    for number, stored in expected.get("answers_by_release", {}).items():
        assert_answers(project.model(int(number)), stored)
    return expected


@patch("newleaf.project.release.build.folds_wanted", lambda examples: 1)  # as it was saved, or the grow fits four more
def check(folder):
    expected, project = assert_whole(folder), Project(folder / "project")
    before = project.model()
    assert project.grow(force=True).live and project.model().classes == sorted([*before.classes, "d"])
    assert project.rollback() == before.release
    assert_answers(project.model(), expected["answers"])


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: str(path.relative_to(FIXTURES)))
def test_a_saved_project_and_export_open_answer_as_before_grow_and_roll_back(saved, tmp_path):
    check(shutil.copytree(saved, tmp_path / "saved"))


def test_the_fixtures_hold_everything_that_a_project_can():
    expected = json.loads((FIXTURES / "format-1/history/expected.json").read_bytes())
    assert all(expected["contents"].values()) and any(answer["slots"] for answer in expected["answers"])
    assert not hasattr(newleaf.load(FIXTURES / "format-1/sparse/export").heads.classifier.ngram_weights, "strides")


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*/recordings")), ids=lambda path: path.parent.name)
def test_saved_recordings_are_read(folder, project, image_kind, tmp_path):
    for name, target, label in [("texts", project, "a"), ("pictures", image_kind.copy(tmp_path / "images"), None)]:
        settings = target.path / "newleaf.toml"
        settings.write_text(settings.read_text().replace("inbox_days = 90", "inbox_days = 36500"))
        found = target.discover(folder / f"{name}.jsonl")
        assert [(correction.label, correction.size) for correction in found.corrections] == [(label, 1)]
    assert contents(project)["inbox"] == {"where is it 🙂": 3, "fly to Köln": 0}


@pytest.mark.slow
def test_the_script_writes_a_fixture_that_opens_elsewhere(tmp_path):
    make_fixture.write_project(tmp_path / "written", make_fixture.history)
    assert ".." not in (tmp_path / "written/project/newleaf.toml").read_text()
    check((tmp_path / "written").rename(tmp_path / "moved"))
