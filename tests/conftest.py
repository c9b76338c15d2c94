import json
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import corpus
import pictures
import pytest
import serving
from hypothesis import settings
from typer.testing import CliRunner

from newleaf import Project, Tuning, read_examples
from newleaf.cli.commands import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-encoder")
    corpus.make_encoder(folder)
    return folder


@pytest.fixture(scope="session")
def vision_encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-vision-encoder")
    pictures.make_encoder(folder)
    return folder


@dataclass(frozen=True)
class Kind:
    """One kind of model, and a project of that kind with the classes a, b and c."""

    slot: str | None
    tune: Tuning | bool
    images: bool
    encoder: Path
    folder: Path

    @property
    def size(self):
        """Only a fifth of the examples judge a tuned encoder, so it takes more to show the same things."""
        return 160 if self.tune else 40

    def rows(self, label, topic, count=None, seed=0):
        return list(map(self.example, corpus.rows(label, topic, count or self.size, slot=self.slot, seed=seed)))

    def examples(self, count=None, seed=0):
        return list(map(self.example, corpus.classes("abc", count or self.size, slot=self.slot, seed=seed)))

    def strays(self, count, seed=0):
        return list(map(self.input, corpus.strays(count, seed)))

    def input(self, words):
        """The words, or a picture of them that has them as its name."""
        return pictures.drawn(words) if self.images else words

    def example(self, like, words=None, **changes):
        return replace(like, input=self.input(words or like.text), **changes)

    def copy(self, destination):
        return Project(shutil.copytree(self.folder, destination))


def _trained(slot, encoder, factory, tune=False, images=False):
    kind = Kind(slot, tune, images, encoder, factory.mktemp("project"))
    Project(kind.folder).train(kind.examples(), encoder=encoder, tune=tune)
    return kind


@pytest.fixture(scope="session")
def text_kind(encoder, tmp_path_factory):
    return _trained(None, encoder, tmp_path_factory)


@pytest.fixture(scope="session")
def slot_kind(encoder, tmp_path_factory):
    return _trained("city", encoder, tmp_path_factory)


@pytest.fixture(scope="session")
def tuned_text_kind(encoder, tmp_path_factory):
    return _trained(None, encoder, tmp_path_factory, Tuning(epochs=2))


@pytest.fixture(scope="session")
def tuned_slot_kind(encoder, tmp_path_factory):
    return _trained("city", encoder, tmp_path_factory, Tuning(epochs=2))


@pytest.fixture(scope="session")
def image_kind(vision_encoder, tmp_path_factory):
    return _trained(None, vision_encoder, tmp_path_factory, images=True)


@pytest.fixture(scope="session")
def tuned_image_kind(vision_encoder, tmp_path_factory):
    return _trained(None, vision_encoder, tmp_path_factory, Tuning(epochs=2), images=True)


@pytest.fixture(scope="session", params=["text", "slot", "image", "tuned_text", "tuned_slot", "tuned_image"])
def kind(request):
    return request.getfixturevalue(f"{request.param}_kind")


@pytest.fixture
def project(text_kind, tmp_path):
    return text_kind.copy(tmp_path / "project")


@pytest.fixture(scope="session")
def travel_examples():
    return read_examples(Path(str(resources.files("newleaf.cli"))) / "demo_data/examples.jsonl").examples


@pytest.fixture
def serve():
    """Start a server on a free loopback port, and get a client for it."""
    with ExitStack() as stack:
        yield lambda folder, **options: stack.enter_context(serving.running(folder, **options))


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
