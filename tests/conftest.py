import json
import shutil
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import corpus
import pytest
from hypothesis import settings
from typer.testing import CliRunner

from newleaf import Project, read_examples
from newleaf.cli.commands import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-encoder")
    corpus.make_encoder(folder)
    return folder


@dataclass(frozen=True)
class Kind:
    """One kind of model, and a project of that kind with the classes a, b and c."""

    slot: str | None
    folder: Path

    def rows(self, label, topic, count=40, seed=0):
        return corpus.rows(label, topic, count, slot=self.slot, seed=seed)

    def examples(self, count=40, seed=0):
        return corpus.classes("abc", count, slot=self.slot, seed=seed)

    def copy(self, destination):
        return Project(shutil.copytree(self.folder, destination))


def _trained(slot, encoder, factory):
    kind = Kind(slot, factory.mktemp("project"))
    Project(kind.folder).train(kind.examples(), encoder=encoder)
    return kind


@pytest.fixture(scope="session")
def text_kind(encoder, tmp_path_factory):
    return _trained(None, encoder, tmp_path_factory)


@pytest.fixture(scope="session")
def slot_kind(encoder, tmp_path_factory):
    return _trained("city", encoder, tmp_path_factory)


@pytest.fixture(scope="session", params=["text_kind", "slot_kind"])
def kind(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(text_kind, tmp_path):
    return text_kind.copy(tmp_path / "project")


@pytest.fixture(scope="session")
def travel_examples():
    return read_examples(Path(str(resources.files("newleaf.cli"))) / "demo_data/examples.jsonl").examples


@pytest.fixture
def run():
    """Run a command. With --json, `data` is what it printed."""

    def invoke(*words, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, words)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        if "--json" in words and result.stdout:
            lines = [json.loads(line) for line in result.stdout.splitlines()]
            result.data = lines if words[0] == "predict" else lines[0]
        return result

    return invoke
