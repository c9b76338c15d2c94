"""Save a tiny project and export in today's format, with what they hold: python tests/make_fixture.py

Run it once for each new format version, and never again for one that was released. test_formats.py opens them all.
"""

import json
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import corpus

from newleaf import Example, Project, Term
from newleaf.project.encoders import setting_for
from newleaf.project.review import Candidate
from newleaf.store import candidates, examples, inbox
from newleaf.store.database import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


def contents(project):
    """As plain JSON."""
    with project._database.transaction() as db:
        stored = [Candidate.of(project._database, *item) for item in candidates.listed(db).items()]
        counts, pending = inbox.counts(db), examples.pending(db)
    return {
        "releases": [[own.release, own.command, own.gate["verdict"], own.pruned] for own in project.releases()],
        "live": project.live,
        "examples": [example.line for example in project.examples()],
        "pending": [entry.example.line for entry in pending],
        "set_aside": [entry.example.line for entry in project.set_aside()],
        "terms": [[term.kind, term.text, term.slot, term.value] for term in project.terms()],
        "inbox": dict(counts),
        "candidates": [[own.id, own.state, own.label, own.members] for own in stored],
    }


@patch.multiple("newleaf.training.network", _WIDTH=16, _STATE=8, _SPELLING_WIDTH=1)  # a tagger is 2 MB otherwise
@patch("newleaf.project.fitting.twins_wanted", lambda examples: 1)
def write(folder):
    rows = [*corpus.classes("ab", 20, slot="city"), Example("what is that", None)]
    later, traffic = corpus.rows("c", 2, 4), corpus.texts(corpus.rows("d", 3, 6))
    asked = [*corpus.texts(corpus.classes("ab", 3, slot="city", seed=1)), *corpus.strays(2), f"{rows[0].text} nyc"]
    words = {word for text in [*corpus.texts(rows + later), *traffic] for word in text.split()}
    folder.mkdir(parents=True)
    project = Project(folder / "project")
    with tempfile.TemporaryDirectory() as name:
        corpus.make_encoder(encoder := Path(name, "tiny"), words=words, width=16)
        terms = [Term("lookup", "nyc", "city"), Term("synonym", "nyc", value="new york")]
        project.train(rows, terms, encoder=encoder)
        temporary = setting_for(str(encoder), project.path)
    project.grow(later, promote=False, force=True)
    project.prune(0)
    project.accept(corpus.propose(project, traffic[:2]), "d")
    project.dismiss(corpus.propose(project, traffic[2:4]))
    corpus.propose(project, traffic[4:])
    project.export(folder / "export")
    expected = {"contents": contents(project), "answers": [answer.to_dict() for answer in project.predict(asked)]}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")
    # Git must take the whole project, and the settings must not name the temporary folder.
    shutil.rmtree(project.path / "cache")
    for name in (".gitignore", "newleaf.lock"):
        (project.path / name).unlink(missing_ok=True)
    settings = project.path / "newleaf.toml"
    settings.write_text(settings.read_text(encoding="utf-8").replace(temporary, "tiny"), encoding="utf-8")


if __name__ == "__main__":
    write(FIXTURES / f"format-{FORMAT_VERSION}")
