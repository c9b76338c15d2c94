"""An older format is migrated in order, whole or not at all, and never by a reader."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import corpus
import faults
import pytest
from make_fixture import FIXTURES, contents
from test_formats import assert_answers, assert_whole

import newleaf
from newleaf import NewleafError, Project
from newleaf.data import recordings
from newleaf.formats import Format
from newleaf.model import model
from newleaf.store.migrations import FORMAT


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURES / "format-1/sparse", tmp_path / "saved")


def query(folder, statement):
    with closing(sqlite3.connect(folder / "newleaf.db")) as db, db:
        return db.execute(statement).fetchall()


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def test_migrations_run_in_order_from_the_stored_version():
    steps = Format([lambda seen, number=number: seen.append(number) for number in (1, 2, 3)])
    for found, expected in [(1, [1, 2, 3]), (3, [3]), (4, [])]:
        steps.migrate(seen := [], found, "It")
        assert seen == expected
    for found in (5, 0, "1", None):
        with pytest.raises(NewleafError, match="reads up to version 4"):
            steps.migrate([], found, "It")


def test_reading_an_old_project_or_export_writes_nothing(saved):
    before = snapshot(saved)
    assert_whole(saved)
    assert snapshot(saved) == before


def test_a_reader_of_an_old_project_sees_what_an_older_newleaf_writes_meanwhile(saved):
    project = Project(saved / "project")
    assert project.live == 2
    query(project.path, "INSERT INTO live (release) VALUES (1)")
    os.utime(project.path / "newleaf.db", (0, 0))  # a clock may not have moved on yet
    assert project.live == 1


def test_a_migrated_project_has_the_tables_of_a_new_one(saved, project):
    Project(saved / "project").promote(2)
    for statement in ("SELECT sql FROM sqlite_master ORDER BY name", "PRAGMA user_version"):
        assert query(saved / "project", statement) == query(project.path, statement)
    assert_whole(saved)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("fault", [faults.kill, faults.fill_disk])
def test_a_migration_that_is_killed_or_runs_out_of_disk_leaves_the_old_project_whole(tmp_path, fault):
    folder = tmp_path / "saved"
    for step in range(100):
        shutil.rmtree(folder, ignore_errors=True)
        project = Project(shutil.copytree(FIXTURES / "format-1/sparse", folder) / "project")
        if isinstance(faults.suffer(lambda project=project: project.rollback(), project.path, fault, step), int):
            break
        assert query(project.path, "PRAGMA user_version") == [(1,)]
        assert_whole(folder)
        assert project.rollback() == 1
    assert step > 3 and query(project.path, "PRAGMA user_version") == [(FORMAT.version,)] and project.live == 1


def test_an_old_export_is_migrated_in_memory(saved, monkeypatch):
    monkeypatch.setattr(model, "FORMAT", Format([*model.FORMAT.migrations, lambda stored: stored.update(release=7)]))
    before = snapshot(saved)
    assert newleaf.load(saved / "export").release == 7 and snapshot(saved) == before


def test_an_old_recording_is_migrated_line_by_line(monkeypatch):
    monkeypatch.setattr(recordings, "FORMAT", Format([lambda line: line.update(count=line["count"] + 1)]))
    read = recordings.read_recording(FIXTURES / "format-1/recordings/texts.jsonl", {})
    assert [sighting.count for sighting in read] == [4, 1]


def test_an_extra_key_in_a_record_is_kept_and_harms_nothing(saved):
    project = Project(saved / "project")
    for table in ("releases", "candidates"):
        query(project.path, f"UPDATE {table} SET record = json_set(record, '$.later', 1)")
    expected = assert_whole(saved)
    project.grow(force=True)
    assert project.prune(0).pruned == [1]
    assert query(project.path, "SELECT json_extract(record, '$.later') FROM releases") == [(1,), (1,), (None,)]
    assert_answers(project.model(2), expected["answers"])


def test_an_old_project_is_gated_reported_and_served(saved, serve, tmp_path):
    project = Project(saved / "project")
    project.write_report(tmp_path / "old.html")
    assert "Gate:" in (tmp_path / "old.html").read_text()
    assert len(serve(project.path).review("releases")) == 2
    assert project.grow(corpus.classes("ba", 6)).refused
    assert contents(project)["live"] == json.loads((saved / "expected.json").read_bytes())["contents"]["live"]


def test_a_project_that_cannot_be_written_to_is_scored_without_its_cache(tmp_path, monkeypatch):
    project = Project(shutil.copytree(FIXTURES / "format-1/project", tmp_path / "project"))
    before = snapshot(project.path)
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    assert project.evaluate().examples > 0 and snapshot(project.path) == before
