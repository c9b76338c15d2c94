"""Commands that are killed, run out of disk, or race. docs/reference/faults.md has the method."""

import itertools
import os
import shutil
import sqlite3
from contextlib import closing

import corpus
import faults
import pytest
import sharing
from corpus import inputs

import newleaf
from newleaf import NewleafError, Project
from newleaf.errors import BusyError
from newleaf.store import database, releases

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
    pytest.mark.usefixtures("one_fold"),  # every fold's held-out heads are written in the same steps
]

OLD, NEW, OTHER = corpus.classes("ab", 8), corpus.rows("d", 3, 8), corpus.rows("e", 4, 8)
ASKED = inputs(corpus.classes("abcde", 1, seed=1))


@pytest.fixture(scope="module")
def start(encoder, tmp_path_factory):
    """Releases 1 to 3 were live in turn and 4 never was. One candidate waits for a grow, and `c2` is open."""
    with sharing.one_fold():
        project = Project(tmp_path_factory.mktemp("faults") / "project")
        project.train(OLD[:-2], encoder=encoder)
        project.grow(OLD[-2:-1], force=True)
        project.grow(OLD[-1:], force=True)
        project.grow(corpus.rows("c", 2, 8), reject_share=0.1, force=True, promote=False)
    corpus.propose(project, inputs(corpus.rows("f", 5, 6)))
    corpus.propose(project, inputs(corpus.rows("g", 6, 6)))
    project.accept("c1", "f")
    project.promote(3)  # so that promoting 4 changes the settings too
    return project.path


def state(folder):
    """All that a user can see, read afresh."""
    project = Project(folder)
    with project._database.transaction() as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        rest = [db.execute(f"SELECT * FROM {table}").fetchall() for table in ("pending", "candidates", "inbox")]
    listed = [
        (own.release, own.pruned, own.pruned or project.predict(ASKED, own.release)) for own in project.releases()
    ]
    return project.live, listed, project.examples(), project.set_aside(), rest


def files(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if not path.name.endswith("-journal"))


COMMANDS = {
    "train": lambda project: project.train(OLD, NEW, force=True),
    "grow": lambda project: project.grow(NEW, reject_share=0.2, force=True),
    "accept": lambda project: project.accept("c2", "g"),
    "promote": lambda project: project.promote(4),
    "rollback": lambda project: project.rollback(),
    "prune": lambda project: project.prune(0),
}


@pytest.mark.parametrize("fault", [faults.kill, faults.fill_disk])
@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_a_command_happens_whole_or_not_at_all_and_can_be_repeated(start, tmp_path, name, fault):
    def attempt(step):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, folder)
        return faults.suffer(lambda: COMMANDS[name](Project(folder)), folder, fault, step)

    folder, before = tmp_path / "project", state(start)
    steps = attempt(10**6)
    assert isinstance(steps, int) and steps >= 2, steps
    after, expected_files, repeated = state(folder), files(folder), set()
    assert after != before
    for step in range(steps):
        result, now = attempt(step), state(folder)
        if fault is faults.kill:
            assert result is None and now in (before, after), step
        elif isinstance(result, int):
            assert now == after, step
        else:
            assert isinstance(result, NewleafError) and "full" in str(result), (step, result)
            assert now == before or (name == "prune" and now == after), step
        # Many steps leave the same things behind, and the repeat is the slow part.
        left = now == after, len(files(folder)), (folder / "newleaf.toml").read_text()
        if (now == before or name == "prune") and left not in repeated:
            repeated.add(left)
            COMMANDS[name](Project(folder))
            assert (state(folder), files(folder)) == (after, expected_files), step


@pytest.mark.parametrize("fault", [faults.kill, faults.fill_disk])
@pytest.mark.slow
def test_the_first_train_can_be_repeated_wherever_it_stopped(encoder, tmp_path, fault):
    def train():
        return Project(folder).train(OLD, encoder=encoder)

    folder, repeated = tmp_path / "project", set()
    train()
    expected = state(folder), files(folder)
    for step in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(result := faults.suffer(train, folder, fault, step), int):
            break
        assert result is None if fault is faults.kill else isinstance(result, NewleafError), (step, result)
        with pytest.raises(NewleafError, match="newleaf train"):
            newleaf.load(folder)
        if (left := len(files(folder))) not in repeated:
            repeated.add(left)
            train()
            assert (state(folder), files(folder)) == expected, step
    assert step > 20


def test_an_export_that_runs_out_of_disk_leaves_the_earlier_one(start, tmp_path, monkeypatch):
    project, export, rename = Project(start), tmp_path / "export", os.rename
    project.export(export, 1)
    renames = itertools.count()
    monkeypatch.setattr("newleaf.files._swap", lambda *paths: False)
    monkeypatch.setattr(os, "rename", lambda *paths: faults.fill_disk("open") if next(renames) == 1 else rename(*paths))
    with pytest.raises(OSError, match="No space"):
        project.export(export)
    assert newleaf.load(export).predict(ASKED) == project.predict(ASKED, 1)


def test_at_every_step_of_a_grow_a_reader_is_answered_and_a_second_writer_turned_away(start, tmp_path, monkeypatch):
    folder = shutil.copytree(start, tmp_path / "project")
    (paused, pause), (resumed, resume) = os.pipe(), os.pipe()
    monkeypatch.setattr(database, "_WAIT_FOR_WRITER", 0)

    def grow():
        faults.before_each_write(folder, lambda kind: (os.write(pause, b"."), os.read(resumed, 1)))
        return Project(folder).grow(NEW, force=True).release

    before, turned_away = Project(folder).predict(ASKED), []
    with faults.forked(grow) as result:
        os.close(pause)
        while os.read(paused, 1):
            assert newleaf.load(folder).predict(ASKED) == before
            try:
                Project(folder).promote(3)
                turned_away.append(False)
            except BusyError:
                turned_away.append(True)
            os.write(resume, b".")
        assert result() == Project(folder).live == 5
    for descriptor in (paused, resumed, resume):
        os.close(descriptor)
    assert len(turned_away) > 15 and all(turned_away[2:])  # the first steps take the lock


def test_two_racing_writers_both_land_and_a_reader_sees_only_whole_releases(start, tmp_path, monkeypatch):
    folder = shutil.copytree(start, tmp_path / "project")
    monkeypatch.setattr(database, "_WAIT_FOR_WRITER", 60)
    (ended, running), seen = os.pipe(), []
    os.set_blocking(ended, False)

    def grow(rows):
        project = Project(folder)
        return project.grow(rows, force=True).release, project.prune(3).kept

    with faults.forked(lambda: grow(NEW)) as first, faults.forked(lambda: grow(OTHER)) as second:
        os.close(running)
        with os.fdopen(ended, "rb", buffering=0) as pipe:
            while not seen or pipe.read(1) is None:
                seen.append(newleaf.load(folder).predict(ASKED))
        assert {first()[0], second()[0]} == {5, 6}
    project = Project(folder)
    assert {*OLD, *NEW, *OTHER} <= set(project.examples())
    whole = [Project(start).predict(ASKED), project.predict(ASKED, 5), project.predict(ASKED, 6)]
    assert all(answers in whole for answers in seen)


def test_a_failing_first_train_spares_a_project_that_another_made_meanwhile(encoder, tmp_path, monkeypatch):
    project, claim = Project(tmp_path / "project"), database.Database._claim_folder

    def overtaken(self):
        monkeypatch.undo()
        Project(project.path).discover(inputs(OLD), encoder=encoder)
        claim(self)

    monkeypatch.setattr(database.Database, "_claim_folder", overtaken)
    with pytest.raises(NewleafError, match="nothing to learn"):
        project.train([newleaf.Example("no label", None)])
    assert project.discover().inbox == len(OLD)


def test_what_a_killed_erase_leaves_is_erased_by_the_next(start, tmp_path):
    project = Project(shutil.copytree(start, tmp_path / "project"))
    project.grow([newleaf.Term("synonym", word, value="x") for word in ("firstsecret", "othersecret")], force=True)

    def killed_before_a_rename(kind):
        return kind == "os.rename" and faults.kill(kind)

    assert faults.suffer(lambda: project.erase("firstsecret"), project.path, killed_before_a_rename, 0) is None
    assert project.erase("firstsecret", "othersecret").terms == 2
    assert not [path for path in project.path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]


def test_an_accept_that_cannot_suggest_slots_still_says_that_it_was_done(slot_kind, tmp_path):
    project = slot_kind.copy(tmp_path / "project")
    name = corpus.propose(project, inputs(slot_kind.rows("d", 3, 6)))
    (releases.folder(project._database, 1) / "heads.safetensors").unlink()
    assert project.accept(name, "d").size == len(project.examples(new=True)) == 6


@pytest.mark.parametrize("name", [*COMMANDS, "predict", "discover"])
def test_a_project_from_a_newer_format_is_refused_and_left_untouched(start, tmp_path, name):
    project = Project(shutil.copytree(start, tmp_path / "project"))
    with closing(sqlite3.connect(project.path / "newleaf.db")) as db:
        db.execute("PRAGMA user_version = 99")
    (project.path / "releases/.draft-1").mkdir()
    (project.path / ".gitignore").unlink()
    before = files(project.path), (project.path / "newleaf.db").read_bytes()
    with pytest.raises(NewleafError, match=r"format version 99.*Upgrade"):
        COMMANDS.get(name, lambda project: getattr(project, name)(ASKED))(project)
    assert (files(project.path), (project.path / "newleaf.db").read_bytes()) == before
