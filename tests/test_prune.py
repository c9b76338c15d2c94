import shutil

import corpus
import pytest
from corpus import inputs

from newleaf import NewleafError, Project

ASKED = inputs(corpus.classes("abcde", 1, seed=1))


@pytest.fixture(scope="module")
def five_releases(text_kind, tmp_path_factory):
    """1, 3 and 4 were live in turn, and 2 and 5 never were."""
    project = text_kind.copy(tmp_path_factory.mktemp("prune") / "project")
    project.grow(corpus.rows("d", 3, 10), promote=False)
    project.rename("a", "x")
    project.rename("b", "y")
    project.rename("c", "z", promote=False)
    return project.path


@pytest.fixture
def old(five_releases, tmp_path):
    return Project(shutil.copytree(five_releases, tmp_path / "old"))


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize(("keep", "kept"), [(0, [3, 4]), (1, [3, 4, 5]), (4, [2, 3, 4, 5]), (9, [1, 2, 3, 4, 5])])
def test_it_keeps_the_newest_the_live_one_and_the_one_before(old, run, keep, kept):
    before = old.predict(ASKED), old.examples(), old.set_aside()
    pruning = run("prune", old.path, "--keep", keep, "--json").data
    assert (pruning["kept"], pruning["pruned"]) == (kept, sorted({1, 2, 3, 4, 5} - set(kept)))
    assert names(old.path / "releases") == set(map(str, kept)) and bool(pruning["freed_bytes"]) == (keep < 5)
    assert [release.pruned for release in old.releases()] == [number not in kept for number in range(1, 6)]
    assert (Project(old.path).predict(ASKED), old.examples(), old.set_aside()) == before
    assert "Pruned 0 releases" in run("prune", old.path, "--keep", keep).stdout
    assert old.rollback() == 3


def test_every_command_says_that_a_release_was_pruned(old, run, tmp_path):
    old.model(1)
    old.prune(0)
    with pytest.raises(NewleafError, match="Release 1 was pruned"):
        old.model(1)
    old.rollback()
    others = [["predict", "hi"], ["evaluate"], ["classes"], ["export", tmp_path / "e"], ["convert", tmp_path / "e.csv"]]
    for command, *rest in [["promote", 1], ["rollback"], *([*words, "--release", 1] for words in others)]:
        assert "Release 1 was pruned" in run(command, old.path, *rest, status=1).stderr
    assert old.live == 3 and "pruned 1" in run("releases", old.path).stdout
    with pytest.raises(NewleafError, match="0 or more"):
        old.prune(-1)


def test_restoring_erasing_reports_and_the_page_go_on(old, serve, tmp_path):
    shutil.copytree(old.path / "releases/1", tmp_path / "1")
    old.prune(0)
    shutil.copytree(tmp_path / "1", old.path / "releases/1")  # as if the prune had been cut short
    assert old.erase(old.examples()[0].input).trained_on == [1, 2, 3, 4, 5]
    assert names(old.path / "releases") == {"3", "4"}
    assert set(old.restore(labels=["d"])) == set(corpus.rows("d", 3, 10))
    old.prune(0)
    assert old.grow().live and old.model().classes == ["c", "d", "x", "y"]
    old.write_report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size
    old.prune(0)
    client = serve(old.path)
    assert [own["release"] for own in client.review("releases") if not own["pruned"]] == [4, 6]
    assert client.review("state")["rollback_to"] == client.review("rollback", {"live": 6, "to": 4})["live"] == 4
    assert client.review("state")["rollback_to"] is None
    assert "was pruned" in client.post("/review/releases/1/promote", json={"live": 4}).text


def test_an_encoder_and_its_cache_go_with_the_last_release_that_needs_them(tuned_text_kind, encoder, tmp_path):
    project = tuned_text_kind.copy(tmp_path / "project")
    tuned = project.model().encoder.spec
    project.train(corpus.classes("ab", 8), encoder=encoder, force=True, promote=False)
    assert project.prune(0).encoders == 0
    assert names(project.path / "encoders") == {tuned.revision, tuned.tuned_from}  # train starts from the second
    assert names(project.path / "cache") == {f"{tuned.revision}.db"}
    project.train(corpus.classes("ab", 8), encoder=encoder, force=True)
    project.rename("a", "x", force=True)
    assert project.prune(0).encoders == 1
    assert names(project.path / "encoders") == {tuned.tuned_from}
    assert names(project.path / "cache") == {f"{tuned.tuned_from}.db"}
    assert project.erase(tuned_text_kind.examples()[0].input).examples == 1
