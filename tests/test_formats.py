"""What each format version saved must always open, and answer as it did. make_fixture.py writes the fixtures."""

import json
import shutil
from unittest.mock import patch

import make_fixture
import pytest
from make_fixture import FIXTURES, contents

import newleaf
from newleaf import Project
from newleaf.store.database import FORMAT_VERSION


def roughly(value):
    """Another processor rounds the encoder's 8-bit sums a little differently."""
    if isinstance(value, dict):
        return {key: roughly(own) for key, own in value.items()}
    if isinstance(value, list):
        return list(map(roughly, value))
    return pytest.approx(value, abs=0.02) if isinstance(value, float) else value


@patch("newleaf.project.fitting.twins_wanted", lambda examples: 1)  # as it was saved, or the grow fits four more
def check(folder):
    expected, project = json.loads((folder / "expected.json").read_bytes()), Project(folder / "project")
    assert all(expected["contents"].values()) and any(answer["slots"] for answer in expected["answers"])
    assert contents(project) == expected["contents"]
    for path in (project.path, folder / "export"):
        answers = newleaf.load(path).predict([answer["input"] for answer in expected["answers"]])
        for answer, stored in zip(answers, expected["answers"], strict=True):
            assert {key: answer.to_dict()[key] for key in stored} == roughly(stored)
    assert project.grow(force=True).live and project.model().classes == ["a", "b", "d"]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_project_and_export_of_each_format_open(version, tmp_path):
    check(shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "saved"))


def test_the_script_writes_a_fixture_that_opens_elsewhere(tmp_path):
    make_fixture.write(tmp_path / "written")
    assert ".." not in (tmp_path / "written/project/newleaf.toml").read_text()
    check((tmp_path / "written").rename(tmp_path / "moved"))
