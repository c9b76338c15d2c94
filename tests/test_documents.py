import random
import shutil
from pathlib import Path

import corpus
import pytest

from newleaf import Example, NewleafError, Project, read_examples

FILLER = "\n".join(corpus.strays(60))  # several windows, alike in every document


def write(folder, examples, flat=False):
    for number, example in enumerate(examples):
        path = Path(folder, "" if flat else example.label, f"{example.label}{number}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{FILLER}\n" + f"{example.text}\n" * 20)


@pytest.mark.slow
def test_documents_go_round_the_loop_by_their_paths_and_their_ends_count(encoder, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("data", corpus.classes("abc", 30))
    write("traffic", corpus.rows("d", 3, 20), flat=True)
    write("test", corpus.classes("abcd", 3, seed=1))
    shutil.make_archive("test", "zip", "test")
    run("train", "p", "data", "--encoder", encoder)
    (candidate,) = run("discover", "p", "traffic", "--json").data["candidates"]
    assert set(candidate["members"]) <= set(map(str, Path("traffic").iterdir())) and candidate["size"] >= 15
    for folder in ("data", "traffic", "p/cache"):
        shutil.rmtree(folder)
    run("accept", "p", candidate["id"], "--as", "d")
    run("grow", "p")
    run("export", "p", "model")
    answers = run("predict", "model", "test/d/d9.txt", "--file", "test.zip", "--json").data
    assert [answer["input"] for answer in answers[:2]] == ["test/d/d9.txt", "test.zip/a/a0.txt"]
    assert [answer["ranking"][0]["label"] for answer in answers] == list("daaabbbcccddd")
    assert Project("p").predict(Path("test/d/d9.txt")).novelty == pytest.approx(answers[0]["novelty"], abs=1e-4)
    for word, cause in [("stroy.txt", "no file"), ("gone/", "no file"), ("model/model.json", "not a .txt")]:
        assert cause in run("predict", "model", word, status=1).stderr
    with pytest.raises(NewleafError, match="No such file"):
        Project("p").predict(Path("stroy.txt"))


def test_a_project_of_short_texts_does_not_open_a_file_that_an_input_names(project, tmp_path, run):
    (tmp_path / "notes.txt").write_text(corpus.rows("a", 0, 1)[0].text)
    result = run("predict", project.path, tmp_path / "notes.txt", "--json")
    assert result.data[0]["label"] is None and "--file" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_document_reads_the_same_in_any_usual_encoding(tmp_path, encoding):
    (tmp_path / "bill").mkdir()
    (tmp_path / "bill/1.TXT").write_text(text := "The café costs 5 €,\nand that is that.", encoding)
    assert [(e.text, e.label, e.slots) for e in read_examples(tmp_path).examples] == [(text, "bill", None)]


def test_an_empty_or_overlong_document_stops_nothing(tmp_path):
    for size in (0, 10**6):
        corpus.saved(tmp_path, f"a/{size}.txt", "x" * size)
    reading = read_examples(tmp_path)
    assert [(len(e.text), e.input.name) for e in reading.examples] == [(200_000, str(tmp_path / "a/1000000.txt"))]
    assert "left out: 1" in reading.notes[0] and "by their start: 1" in reading.notes[1]


@pytest.mark.parametrize("by_style", [False, True])
@pytest.mark.slow
def test_spelling_counts_for_more_only_where_held_out_documents_show_a_gain(encoder, tmp_path, by_style):
    def documents(labels, seed):
        """Each has a topic. Its style is a habit of spelling, in words that the encoder does not know."""
        for number, label in enumerate(labels * 60):
            style, noise = random.Random(f"{label}{seed}{number}"), corpus.strays(12, f"{seed}{number}")
            topic = style.randrange(4) if by_style else "abcd".index(label)
            habit = "бгджф"["abcd".index(label) if by_style else 4] * 2
            yield Example(" ".join([*corpus.texts(corpus.rows(label, topic, 6, seed=number)), *noise, habit]), label)

    project = Project(tmp_path / "p")
    project.train(documents("abc", 0), encoder=encoder)
    weight = project.model().heads.classifier.spelling
    assert (weight > 1) == by_style and project.evaluate(documents("abc", 1)).accuracy > 0.7
    assert project.model(project.grow(documents("d", 2)).release).heads.classifier.spelling == weight
