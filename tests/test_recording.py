import json
import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import corpus
import pytest
from serving import body, wait_for

from newleaf import NewleafError, Project
from newleaf.data.recordings import Sighting, timestamp
from newleaf.project.inbox import record as recording
from newleaf.settings import Settings
from newleaf.store import inbox
from newleaf.store.database import Database

PRIVATE = "qzxv jo.doe+x@mail.example.org wkp 4111 1111 1111 1111 zzkt ACME-77"
MASKED = "qzxv user@example.com wkp 0000 0000 0000 0000 zzkt ***"


def held(project):
    with Database(project.path).transaction() as db:
        return dict(inbox.counts(db))


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def set_pattern(project, pattern=r"ACME-\d+"):
    settings = project.path / "newleaf.toml"
    settings.write_text(settings.read_text().replace("redact = []", f"redact = ['{pattern}']"))


def seen(inputs, days_ago=0):
    return [Sighting(given, 1, timestamp(datetime.now(UTC) - timedelta(days_ago))) for given in inputs]


def test_only_doubtful_traffic_is_recorded_once_and_masked(project, serve):
    set_pattern(project)
    easy = min(project.predict(corpus.texts(project.examples())), key=lambda answer: answer.novelty).input
    client = serve(project.path, record=True)
    client.ask_all([PRIVATE, easy, PRIVATE.replace("jo.doe", "al")])
    client.ask(PRIVATE, "/model/parse"), client.ask("/qzxv", "/model/parse"), client.ask("wkp", "/review/try")
    wait_for(lambda: held(project) == {MASKED: 3})
    assert not any(secret in everything_in(project.path) for secret in (b"jo.doe", b"4111 ", b"ACME-77"))
    assert project.erase(confirm=project.erase(PRIVATE).possible[0].id).inbox == 1 and held(project) == {}


def test_nothing_is_recorded_unasked(project, serve):
    client = serve(project.path)
    client.ask(PRIVATE)
    client.service.recorder.flush()
    assert held(project) == {}


def test_discover_masks_files_when_told_to(project, run, tmp_path):
    set_pattern(project)
    run("discover", project.path, corpus.saved(tmp_path, "log.txt", f"{PRIVATE}\n{PRIVATE}\n"), "--redact")
    assert held(project) == {MASKED: 2} and b"jo.doe" not in everything_in(project.path)
    (project.path / "newleaf.toml").write_text("redact = ['(']")
    assert "redact is wrong" in run("discover", project.path, status=1).stderr


@pytest.mark.slow
def test_a_failing_disk_fails_no_prediction(project, serve, monkeypatch, caplog):
    def full(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    client = serve(project.path, record=True)
    with monkeypatch.context() as patch:
        patch.setattr(inbox, "add", full)
        assert client.ask(PRIVATE)["label"] is None
        wait_for(lambda: client.metric("newleaf_unrecorded_total") == 1)
        assert client.post("/feedback", json={"text": "x", "label": "a"}).status_code == 503
    assert "disk is full" in caplog.text and "jo.doe" not in caplog.text
    client.ask("qzxv wkp")
    wait_for(lambda: held(project) == {"qzxv wkp": 1})


def test_recording_goes_on_while_a_command_writes_and_predicting_while_it_commits(project, serve):
    client = serve(project.path, record=True)
    with Database(project.path).writing():
        with closing(sqlite3.connect(project.path / "newleaf.db", timeout=60)) as db:
            db.execute("BEGIN EXCLUSIVE")
            client.ask("qzxv wkp")
        wait_for(lambda: held(project) == {"qzxv wkp": 1})


def test_the_cap_drops_the_oldest_and_spares_candidates_and_files(project):
    database, settings = Database(project.path), Settings(inbox_limit=50)
    group, strays = corpus.texts(corpus.rows(None, 3, 20)), corpus.strays(100)
    recording.record(database, seen(group, 9), settings)
    (candidate,) = project.discover(["from a file"]).candidates
    recording.record(database, seen(strays[:90], 5) + seen(strays[90:]), settings)
    assert len(held(project)) <= 51 and {*candidate.members, *strays[90:], "from a file"} <= held(project).keys()


def test_what_expires_leaves_no_trace_unless_it_was_accepted(kind, tmp_path):
    project = kind.copy(tmp_path / "project")
    database, files = Database(project.path), set(project.path.glob("image-store/*"))
    recording.record(database, seen(corpus.inputs(kind.rows(None, 3, 20) + kind.rows(None, 4, 20)), 30), Settings())
    whole = project.discover().candidates[0]
    second, first = (
        project.split(whole.id, whole.members[:5]),
        replace(whole, members=whole.members[5:], size=whole.size - 5),
    )
    project.accept(first.id, "d", members=first.members[1:])
    recording.tidy(database, Settings(inbox_days=7))
    assert held(project) == {} and project.discover().candidates == []
    stored = (project.path / "newleaf.db").read_bytes()
    assert not any(member.encode() in stored for member in [first.members[0], *second.members])
    assert len(set(project.path.glob("image-store/*")) - files) == kind.images * (first.size - 1)
    assert project.grow().changes.added == first.size - 1


def test_feedback_waits_for_a_person(slot_kind, serve, tmp_path):
    project = slot_kind.copy(tmp_path / "project")
    client, slots = serve(project.path), [{"name": "city", "start": 10, "end": 14}]
    for label in ("b", "a"):
        assert client.post("/feedback", json={"text": "a@b.de to oslo", "label": label, "slots": slots}).is_success
    assert client.post("/feedback", json={"text": "short", "label": "a", "slots": slots}).status_code == 400
    assert client.post("/feedback", json={"text": "no label"}).status_code == 422
    (correction,) = project.discover(accept_all=True).corrections
    assert (correction.label, correction.members) == ("a", ["user@example.com to oslo"])
    assert project.grow().gate is None
    project.accept(correction.id, correction.label)
    (example,) = project.examples(new=True)
    assert (example.label, corpus.spans(example)) == ("a", [("city", 20, 24)])


def test_corrections_are_capped(project, serve, monkeypatch):
    monkeypatch.setattr(recording, "MAX_CORRECTIONS", 2)
    client = serve(project.path)
    replies = [client.post("/feedback", json={"text": text, "label": None}) for text in "xyzx"]
    assert [reply.status_code for reply in replies] == [202, 202, 429, 202] and len(held(project)) == 2


@pytest.mark.parametrize("name", ["text", "image"])
@pytest.mark.slow
def test_discover_reads_what_replicas_record_and_counts_it_once(request, serve, tmp_path, name):
    kind = request.getfixturevalue(f"{name}_kind")
    project, folder = kind.copy(tmp_path / "project"), tmp_path / "traffic"
    project.export(tmp_path / "export")
    replicas = [serve(tmp_path / "export", record_to=folder) for _ in range(2)]
    new = corpus.inputs(kind.rows(None, 3, 20))

    def send(replica):
        before = replica.metric("newleaf_recorded_total")
        replica.ask_all(new)
        return wait_for(lambda: replica.metric("newleaf_recorded_total") - before)

    total = sum(map(send, replicas))
    assert project.discover(folder).candidates[0].is_new and sum(held(project).values()) == total
    total += send(replicas[0])
    replicas[1].post("/feedback", json=body(new[0]) | {"label": "d"}).raise_for_status()
    joined = corpus.saved(tmp_path, "joined.log", everything_in(folder) + b'{"recording": "cut sho')
    assert [own.label for own in project.discover(folder, joined).corrections] == ["d"]
    assert sum(held(project).values()) == total


@pytest.mark.slow
def test_a_replica_masks_with_the_projects_patterns_and_drops_old_files(project, serve, tmp_path):
    set_pattern(project)
    project.export(tmp_path / "export")
    old, other = (
        corpus.saved(tmp_path / "t", n, "") for n in ("traffic-20200101T000000-0123456789ab.jsonl", "x.jsonl")
    )
    os.utime(old, (0, 0)), os.utime(other, (0, 0))
    serve(tmp_path / "export", record_to=tmp_path / "t").ask(PRIVATE)
    assert json.loads(wait_for(lambda: everything_in(tmp_path / "t")))["text"] == MASKED
    assert other.exists() and not old.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 2}, "version 2"), ({"count": "x"}, '"count" is wrong'), ({"text": None}, "must be a string")],
)
def test_a_damaged_recording_names_its_row(project, tmp_path, change, cause):
    lines = [json.loads(own.line("r", number)) for number, own in enumerate(seen(["x", "y"]), 1)]
    with pytest.raises(NewleafError, match=f"row 2: .*{cause}"):
        Project(project.path).discover(corpus.write_jsonl(tmp_path / "t.jsonl", [lines[0], lines[1] | change]))
    assert held(project) == {}


def test_corrections_that_nobody_has_seen_go_on_waiting(project, serve):
    client = serve(project.path)

    def correct(text):
        client.post("/feedback", json={"text": text, "label": "d"}).raise_for_status()

    correct("one")
    shown = [member["id"] for member in client.review("candidates/c1")["members"]]
    correct("two")
    client.review("candidates/c1/dismiss", {"shown": shown})
    (second,) = project.discover().corrections
    correct("three")
    assert project.accept(second.id, None).members == ["two"]
    assert project.undo(second.id).label == "d"
    assert [own.members for own in project.discover().corrections] == [["two"], ["three"]]


def test_undo_restores_evicted_members_and_the_decision_before(project, serve):
    client = serve(project.path)
    client.review("teach", {"texts": ["one", "two"], "label": "a"})
    (
        client.post("/feedback", json={"text": "one", "label": None}),
        client.post("/feedback", json={"text": "x", "label": None}),
    )
    project.accept(project.discover().corrections[0].id, None)
    recording.record(Database(project.path), seen(corpus.strays(30)), Settings(inbox_limit=20))
    project.undo("c2")
    assert [own.members for own in project.discover(accept_all=True).corrections] == [["one", "x"]]
    assert [(e.text, e.label) for e in project.examples(new=True) if e.reviewed] == [("one", "a"), ("two", "a")]


@pytest.mark.slow
def test_a_replica_keeps_masking_while_its_export_is_away(project, serve, tmp_path):
    set_pattern(project)
    project.export(tmp_path / "export")
    client = serve(tmp_path / "export", record_to=tmp_path / "t")
    (tmp_path / "export").rename(tmp_path / "away")
    client.ask(PRIVATE)
    assert json.loads(wait_for(lambda: everything_in(tmp_path / "t")))["text"] == MASKED


def test_a_recording_is_known_by_its_keys_in_any_order(project, tmp_path):
    line = json.loads(Sighting("x", 3, timestamp()).line("r", 1))
    project.discover(corpus.saved(tmp_path, "sorted.jsonl", json.dumps(line, sort_keys=True)))
    project.discover(corpus.write_jsonl(tmp_path / "calls.jsonl", [{"recording": "call.wav", "text": "y"}]))
    assert held(project) == {"x": 3, "y": 1}
