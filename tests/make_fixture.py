"""Save tiny projects, exports and recordings in today's format, with what they hold: python tests/make_fixture.py

Run it once when a format is released, and never again for that format. test_formats.py opens them all.
"""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import corpus
import pictures

from newleaf import Example, Project, Slot, Term, Tuning
from newleaf.data.inputs import name_of
from newleaf.data.recordings import Sighting, uploaded
from newleaf.project.encoders import setting_for
from newleaf.project.inbox.review import Candidate
from newleaf.settings import read_settings
from newleaf.store import candidates, examples, inbox
from newleaf.store.migrations import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
SEEN = "2027-01-01T12:00:00+00:00"


def contents(project):
    """As plain JSON."""
    with project._database.transaction() as db:
        stored = [Candidate.of(project._database, *item) for item in candidates.listed(db).items()]
        counts, pending, tests = inbox.counts(db), examples.pending(db), examples.tests(db)
    return {
        "releases": [[r.release, r.command, r.gate["verdict"], r.pruned] for r in project.releases()],
        "records": [release.to_dict() for release in project.releases()],
        "live": project.live,
        "examples": [example.line for example in project.examples()],
        "pending": [entry.example.line for entry in pending],
        "tests": [example.line for example in tests],
        "set_aside": [entry.example.line for entry in project.set_aside()],
        "terms": [[term.kind, term.text, term.slot, term.value] for term in project.terms()],
        "inbox": {name_of(given): count for given, count in counts.items()},
        "candidates": [[c.id, c.state, c.label, c.members] for c in stored],
    }


def history(project, encoder):
    """Slots and terms, a test set, recorded traffic, and releases that were renamed, refused, rolled back or pruned."""
    rows = [*corpus.classes("abx", 14, slot="city"), Example("what is that", None)]
    grown, copies, later = corpus.rows("c", 3, 8), corpus.rows("copy", 0, 4, seed=1), corpus.rows("e", 5, 6)
    traffic = corpus.texts(corpus.rows("d", 4, 9))
    words = {word for text in [*corpus.texts(rows + grown + later), *traffic] for word in text.split()}
    corpus.make_encoder(encoder, words=words, width=16)
    terms = [Term("lookup", "nyc", "city"), Term("synonym", "nyc", value="new york"), Term("regex", r"\d{5}", "zip")]
    tests = [*corpus.classes("abx", 3, slot="city", seed=2), Example("that again", None)]
    project.train(rows[1:], terms, encoder=encoder, test=tests)
    project.grow([replace(rows[0], group="g1")], force=True)
    project.rename("x", "y", force=True)
    project.prune(0)
    project.accept(corpus.propose(project, corpus.texts(grown)), "c")
    project.grow(force=True)
    assert project.grow(copies, [replace(e, label="copy") for e in rows if e.label == "a"]).refused
    project.grow(later, corpus.rows("b", 1, 2, seed=3), force=True)
    project.rollback()
    project.accept(corpus.propose(project, traffic[:3]), "d")
    project.dismiss(corpus.propose(project, traffic[3:5]))
    corpus.propose(project, traffic[5:7])
    settings = project.path / "newleaf.toml"
    settings.write_text(settings.read_text().replace("inbox_days = 90", "inbox_days = 36500"))
    sightings = [Sighting(traffic[7], 3, SEEN), Sighting(traffic[8], 0, SEEN, Example(traffic[8], "a", None))]
    project.record(sightings, read_settings(project.path))
    return [
        *corpus.texts(corpus.classes("abx", 1, slot="city", seed=1)),
        *corpus.strays(1),
        f"{rows[0].text} nyc 12345",
    ]


def images(project, encoder):
    """A tuned encoder, with pictures in the examples and in the inbox."""
    pictures.make_encoder(encoder, hidden_size=16, intermediate_size=16, mlp_ratio=1)
    drawn = [replace(e, input=pictures.drawn(e.text)) for e in corpus.classes("ab", 7) + corpus.rows("c", 2, 3)]
    project.train(drawn[:14], encoder=encoder, tune=Tuning(epochs=1))
    project.grow(drawn[14:], force=True)
    project.accept(corpus.propose(project, list(map(pictures.drawn, corpus.texts(corpus.rows("d", 3, 3))))), "d")
    return [*corpus.texts(corpus.classes("ab", 1, seed=1)), *corpus.strays(1)]


@patch("newleaf.training.class_head._MOST_DENSE", 0)
def sparse(project, encoder):
    """No neural encoder, a sparse head, and the confidence-threshold rule."""
    project.train(corpus.classes("ab", 6), encoder="none", unknown_rule="cct")
    project.grow(corpus.rows("c", 2, 6), force=True)
    project.accept(corpus.propose(project, corpus.texts(corpus.rows("d", 3, 4))), "d")
    return [*corpus.texts(corpus.classes("abc", 1, seed=1)), *corpus.strays(2)]


def write_recordings(folder):
    marked = Example("fly to Köln", "a", (Slot("city", 7, 11),))
    picture = uploaded(pictures.encoded(pictures.picture("kazo")))
    folder.mkdir()
    for name, sightings in {
        "texts": [Sighting("where is it 🙂", 3, SEEN), Sighting(marked.text, 0, SEEN, marked)],
        "pictures": [Sighting(picture, 2, SEEN), Sighting(picture, 0, SEEN, Example(picture, None))],
    }.items():
        lines = (sighting.line(name, number) for number, sighting in enumerate(sightings, 1))
        (folder / f"{name}.jsonl").write_bytes(b"".join(lines))


def asked_of(model, words):
    return list(map(pictures.drawn, words)) if model.takes_images else words


@patch.multiple("newleaf.training.network", _WIDTH=16, _STATE=8, _SPELLING_WIDTH=1)  # a tagger is 2 MB otherwise
@patch("newleaf.project.release.build.folds_wanted", lambda examples: 1)
def write_project(folder, build):
    folder.mkdir(parents=True)
    project = Project(folder / "project")
    with tempfile.TemporaryDirectory() as name:
        words = build(project, encoder := Path(name, "tiny"))
        temporary = setting_for(str(encoder), project.path)
    project.export(folder / "export")
    asked, kept = asked_of(project.model(), words), [r.release for r in project.releases() if not r.pruned]
    answers = {number: [answer.to_dict() for answer in project.predict(asked, number)] for number in kept}
    expected = {"contents": contents(project), "answers": answers[project.live], "answers_by_release": answers}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
    # Git must take the whole project, and the settings must not name the temporary folder.
    shutil.rmtree(project.path / "cache", ignore_errors=True)
    for name in (".gitignore", "newleaf.lock", "newleaf.db.lock"):
        (project.path / name).unlink(missing_ok=True)
    settings = project.path / "newleaf.toml"
    settings.write_text(settings.read_text(encoding="utf-8").replace(temporary, "tiny"), encoding="utf-8")


def write(folder):
    for build in (history, images, sparse):
        write_project(folder / build.__name__, build)
    write_recordings(folder / "recordings")


if __name__ == "__main__":
    write(FIXTURES / f"format-{FORMAT.version}")
