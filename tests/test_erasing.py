import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import corpus
import pytest
from corpus import rows, texts

import newleaf
from newleaf import Example, NewleafError, Project, Term, files, progress
from newleaf.cli.commands import upkeep
from newleaf.data.masking import Masker
from newleaf.data.masking.traces import Phrase, Trace, masks_in
from newleaf.data.recordings import Sighting, timestamp
from newleaf.settings import Settings
from newleaf.store import inbox

SIGNATURE = " kind regards from the customer desk of Example Ltd"


def record(project, given, days_ago=0):
    seen = timestamp(datetime.now(UTC) - timedelta(days_ago))
    project.record([Sighting(text, 1, seen) for text in given], Settings())


def held(project):
    with project._database.transaction() as db:
        return set(inbox.counts(db))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def holders(project, word):
    return [path.name for path, content in contents(project.path).items() if word.encode() in content.lower()]


def cached(project):
    (file,) = (project.path / "cache").glob("*.db")
    with closing(sqlite3.connect(file)) as db:
        return dict(db.execute("SELECT key, embedding FROM features"))


@pytest.mark.parametrize(
    ("words", "stored", "trace"),
    [
        ("order number 999999", "my order number 999999 is late", Trace.WORDS),
        ("order number 999999", "my order number 000000 is late", Trace.MASKED),
        ("order number 999999", "my order number 9999991 is late", Trace.INSIDE),
        ("order number 999999", "my order number 123456 is late", Trace.NONE),
        ("order number 000000", "my order number 000000 is late", Trace.MASKED),
        ("Ann", "planning a trip", Trace.INSIDE),
        ("Ann", "ann's trip", Trace.WORDS),
        ("山田", "私は山田です", Trace.WORDS),
        *(("bo@x.org", f"mail {other}", Trace.INSIDE) for other in ("al.bo@x.org", "al_bo@x.org", "bo@x.org.uk")),
        *(("4711", f"pay {other}", Trace.INSIDE) for other in ("0.4711", "4711.50", "4711,50", "b-4711", "b4711")),
        *(("Bo Day", other, Trace.INSIDE) for other in ("al-bo day", "bo day-lewis")),
        ("Hara", "for o’hara", Trace.INSIDE),
        *(("Bo Day", text, Trace.WORDS) for text in ("bo day. hi", "'bo day', hi", "bo day’s", "in/bo day.txt")),
        *(("Bo Day", text, Trace.INSIDE) for text in ("bo.day@x.org", "day, bo", "boday", "?q=bo%20day")),
        ("Bo Day", "limbo, daytime", Trace.NONE),
        *(("Jürg Søn", text, Trace.INSIDE) for text in ("jurg son", "juerg son")),
        *(("555 0142", text, Trace.INSIDE) for text in ("ring 555-0142", "5550142 or user@example.com")),
        ("555 0142", "mail user@example.com", Trace.NONE),
        ("李娜", "李娜娜的卡", Trace.INSIDE),
        ("1,000", "send 1,000 at 10:00", Trace.WORDS),
        ("1,500", "send 1,000 at 10:00", Trace.NONE),
        ("jo@x.org", "mail user@example.com", Trace.MASK),
        ("example.com", "mail user@example.com", Trace.MASK),
        ("password is Hunter2!x", "my password is ***", Trace.MASKED),
        ("name is Jo", "my name is *** and", Trace.MASKED),
        ("Bloggs", "my password is ***", Trace.NONE),
        # As the first version masked them
        ("cvv 737 card 4111 1111 1111 1111", "cvv 737 card 0000 0000 0000 0000", Trace.MASKED),
        ("password is Hunter2!x for jo@x.org", "password is hunter2!x for user@example.com", Trace.MASKED),
        ("with react@17.0.2", "it fails with user@example.com", Trace.MASKED),
    ],
)
def test_what_a_stored_text_proves(words, stored, trace):
    assert Phrase(words, Masker()).within(stored, masks_in(stored)) == trace


def test_only_what_holds_the_words_goes_and_the_rest_is_confirmed(project, run):
    others = ["where is order number 000000", "cancel order number 9999991"]
    project.accept(corpus.propose(project, ["refund order number 000000"]), "a")
    record(project, [*others, "my order number 999999 is late"])
    result = run("erase", project.path, "--containing", "order number 999999", "--json")
    assert "inbox input: my order number 999999 is late" in result.stderr
    assert (result.data["examples"], result.data["inbox"], result.data["still_containing"]) == (0, 1, 1)
    possible = {found["text"]: found for found in result.data["possible"]}
    assert held(project) == possible.keys() == {*others, "refund order number 000000"}
    assert possible[others[0]]["id"] in run("erase", project.path, "--containing", "number 999999", status=1).stdout
    run("erase", project.path, "--confirm", possible["refund order number 000000"]["id"])
    assert held(project) == set(others) and not project.examples(new=True)
    with pytest.raises(NewleafError, match="Nothing in the project has the id"):
        project.erase(confirm="0123456789")


def test_a_short_chinese_name_and_a_regex_are_found(project):
    project.grow([Term("regex", r"Bo\s+Day", slot="who")])
    record(project, ["客户：李娜", "李娜娜的卡"])
    erasure = project.erase("李娜", "Bo Day", containing=True)
    assert [found.text for found in erasure.erased] == ["客户：李娜"]
    assert [found.text for found in erasure.possible] == ["李娜娜的卡", r"Bo\s+Day"] and erasure.still_containing == 2


def test_an_exact_erase_asks_before_it_takes_a_masked_text(project, run, monkeypatch):
    record(project, ["mail user@example.com", "mail user@example.com now"])
    run("erase", project.path, "mail jo@x.org", status=1)
    run("erase", project.path, "--containing", "jo@x.org")
    monkeypatch.setattr(upkeep, "is_interactive", lambda: True)
    run("erase", project.path, "mail jo@x.org", stdin="\n")
    assert len(held(project)) == 2
    run("erase", project.path, "mail jo@x.org", stdin="7\n1\n")
    assert held(project) == {"mail user@example.com now"}


@pytest.mark.parametrize("name", ["slot", "tuned_text"])
def test_a_name_leaves_the_names_of_classes_everywhere(name, request, tmp_path):
    kind = request.getfixturevalue(f"{name}_kind")
    project, label = kind.copy(tmp_path / "p"), "zorblax_quux_refund"
    project.rename("a", label)
    project.accept(corpus.propose(project, texts(kind.rows(label, 0, 6, seed=2))), label)
    if kind.tune:
        project.grow(tune=newleaf.Tuning(epochs=1), force=True)
        assert label in project.grow(kind.rows("twin", 0, 200, seed=3)).gate.damage[0].message
    before = project.predict(texts(kind.rows(label, 0, 5, seed=1)))
    erasure = project.erase("Zorblax Quux", containing=True)
    assert erasure.still_containing == 1 and [found.text for found in erasure.possible] == [label]
    assert project.erase(confirm=erasure.possible[0].id).renamed == {label: "erased_1"}
    assert holders(project, "zorblax") == [] and project.model().classes == ["b", "c", "erased_1"]
    after = project.predict(texts(kind.rows(label, 0, 5, seed=1)))
    assert [(a.ranking[0].label, a.slots) for a in after] == [("erased_1", a.slots) for a in before]
    assert project.grow(rows("e", 5, 20) if kind.tune else []).gate.verdict == "passed"


def test_a_name_that_accept_all_made_goes_or_is_reported(project):
    traffic = [f"{text} zorblax quux" for text in texts(rows("d", 3, 30))]
    project.discover(traffic)
    project.grow([Example(text, "zorblax_quux", reviewed=False) for text in traffic], force=True)
    project.grow([Example(e.text, "quux_order", reviewed=False) for e in rows("e", 4, 10)], force=True)
    assert project.erase(traffic[0]).still_containing == 0
    erasure = project.erase("Zorblax Quux", containing=True)
    assert (erasure.renamed, erasure.still_containing) == ({"zorblax_quux": "erased_1"}, 1)
    assert [found.text for found in erasure.possible] == ["quux_order"] and holders(project, "zorblax") == []


@pytest.mark.parametrize("how", ["erase", "expire"])
def test_nothing_derived_from_a_text_stays_in_the_cache(project, how):
    signed = [f"{text}{SIGNATURE}" for text in corpus.texts(corpus.classes("abc", 10, seed=7))]
    before = cached(project)
    record(project, signed, days_ago=5)
    assert "Looked past" in project.discover().notes[0]
    derived = [embedding for key, embedding in cached(project).items() if key not in before]
    assert len(derived) >= 30
    project.erase(*signed) if how == "erase" else project.tidy_inbox(Settings(inbox_days=1))
    left = b"".join(contents(project.path / "cache").values())
    assert not any(embedding in left for embedding in derived) and cached(project).keys() <= before.keys()


def test_a_dry_run_says_what_goes_and_changes_nothing(project, run, tmp_path):
    project.grow([Term("synonym", "zorblax", value="x")])
    project.rename("a", "x")
    project.export(tmp_path / "export", 1)
    record(project, ["too old", "old but seen again"], days_ago=100)
    traffic = tmp_path / "traffic.txt"
    traffic.write_text("old but seen again\n")
    for words, named in [
        (["erase", "zorblax"], "term: zorblax"),
        (["prune", "--keep", 0], os.path.join("releases", "1")),  # noqa: PTH118
        (["export", tmp_path / "export"], "heads.safetensors"),
    ]:
        before = contents(tmp_path)
        assert named in run(words[0], project.path, *words[1:], "--dry-run").stdout and contents(tmp_path) == before
        assert named in run(words[0], project.path, *words[1:]).stdout and contents(tmp_path) != before
    assert run("discover", project.path, traffic, "--dry-run", "--json").data["expired"] == ["too old"]
    assert len(held(project)) == 2
    said = []
    with progress.watch(lambda step, *_: said.append(step)):
        assert project.discover(traffic).expired == ["too old"]
    assert held(project) == {"old but seen again"} and any(step.startswith("Deleting 1 recorded") for step in said)


def test_an_export_spares_a_file_that_was_put_beside_its_encoder(project, tmp_path):
    project.export(tmp_path / "export")
    (tmp_path / "export/encoder/LICENSE").write_text("mine")
    with pytest.raises(NewleafError, match="not an exported model"):
        project.export(tmp_path / "export")


def test_a_killed_export_leaves_a_model_in_its_place(project, tmp_path, monkeypatch):
    export, rename = tmp_path / "export", os.rename
    project.export(export)
    project.rename("a", "x")
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", lambda *paths: (rename(*paths), newleaf.load(export)))
        project.export(export)
    assert newleaf.load(export).release == 2
    # Where folders cannot be swapped, the next writer puts back what a kill left aside.
    monkeypatch.setattr(files, "_swap", lambda *paths: False)
    (project.path / "releases/2").rename(project.path / "releases/.replaced-2")
    export.rename(tmp_path / ".replaced-export")
    Project(project.path).prune()
    assert project.export(export, 1) == 1 and project.model().release == 2 and not list(tmp_path.rglob(".replaced*"))
