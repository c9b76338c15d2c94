import importlib.metadata
import shlex

import pytest
from corpus import classes, rows, strays, texts, write_jsonl
from test_guarantees import python


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_the_loop_in_json(run, encoder, tmp_path):
    folder, export = tmp_path / "p", tmp_path / "export"
    data = write_jsonl(tmp_path / "data.jsonl", classes("abc", 30))
    (traffic := tmp_path / "traffic.txt").write_text("\n".join(texts(rows("x", 3, 30)) + strays(10)))
    new = rows("d", 3, 1, seed=1)[0].text

    trained = run("train", folder, data, "--encoder", encoder, "--json").data
    assert (trained["release"], trained["live"], trained["gate"]["verdict"]) == (1, True, "no baseline")
    (answer,) = run("predict", folder, new, "--json").data
    assert list(answer) == ["input", "label", "confidence", "novelty", "release", "ranking", "slots"]
    assert answer["label"] is None and len(answer["ranking"]) == 3
    (candidate,) = run("discover", folder, traffic, "--json").data["candidates"]
    assert {"id", "name", "size", "members", "keywords", "nearest_label", "is_new"} <= set(candidate)
    assert run("dismiss", folder, "c1", "--json").data == run("undo", folder, "c1", "--json").data
    assert run("accept", folder, candidate["id"], "--as", "d", "--json").data["size"] == candidate["size"]
    assert run("grow", folder, "--json").data["gate"]["verdict"] == "passed"
    assert run("convert", folder, tmp_path / "new.jsonl", "--new", "--json").data["examples"] == candidate["size"]
    assert run("evaluate", folder, data, tmp_path / "new.jsonl", "--json").data["accuracy"] == 1
    assert run("export", folder, export, "--json").data["release"] == 2
    assert run("rollback", folder, "--json").data == {"live": 1}
    assert run("restore", folder, "--json").data["set_aside"][0]["candidate"] == "c1"
    assert run("predict", export, new, "--json").data == run("predict", folder, new, "--release", 2, "--json").data
    assert run("predict", export, new, "--json").data[0]["label"] == "d"
    assert run("promote", folder, 2, "--json").data == {"live": 2}
    listed = run("releases", folder, "--json").data
    assert (listed["live"], [release["parent"] for release in listed["releases"]]) == (2, [None, 1])


def test_a_refusal_exits_3_and_its_suggested_commands_work(run, project, tmp_path):
    data = write_jsonl(tmp_path / "copy.jsonl", rows("it's a copy", 0, 40, seed=1))
    assert run("grow", project.path, data, "--json", status=3).data["live"] is False
    output = run("grow", project.path, data, status=3).stdout
    assert "Gate: refused" in output and 'mostly to "it\'s a copy"' in output and "Was right" in output
    listing = run(*shlex.split(output.splitlines()[-1].split(": newleaf ")[1])).stdout
    assert "Took back 40" in run(*shlex.split(listing.splitlines()[-1].split(": newleaf ")[1])).stdout
    assert "Gate: passed" in run("grow", project.path, "--allow", "a").stdout
    assert "live 4" in run("releases", project.path).stdout


def test_predict_answers_each_line_in_order(run, project, tmp_path):
    lines = ["one", "", "two\u2028halves", *texts(classes("abc", 1))]
    (path := tmp_path / "inputs.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    answers = run("predict", project.path, "--file", path, "--json").data
    assert [answer["input"] for answer in answers] == lines
    assert [answer["label"] for answer in answers] == [None, None, None, "a", "b", "c"]
    assert run("predict", project.path, "--json", stdin=path.read_bytes()).data == answers


def test_users_text_stays_text_in_the_terminal(run, project):
    output = run("predict", project.path, "[/bold] :smile: \x1b[2J").stdout
    assert "[/bold] :smile: \\x1b[2J" in output and "\x1b" not in output


def test_evaluate_shows_scores_for_people(run, slot_kind, tmp_path):
    data = write_jsonl(tmp_path / "d.jsonl", [*slot_kind.examples(5), *rows("z", 9, 2), *rows(None, 8, 2)])
    result = run("evaluate", slot_kind.folder, data)
    for shown in ("macro F1", "slot F1", "exact match", "ICER", "SEMER", "AUROC", "most confused", "city"):
        assert shown in result.stdout
    assert "no class 'z'" in result.stderr


@pytest.mark.parametrize("command", ["train", "grow", "evaluate", "discover"])
def test_bad_input_gets_one_message_and_changes_nothing(run, project, tmp_path, command):
    (bad := tmp_path / "bad.jsonl").write_text('{"text": "fine", "label": "a"}\n{"label": "a"}\n')
    before = snapshot(project.path)
    result = run(command, project.path, bad, "--json", status=1)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert result.stderr.startswith(f"Error: {bad}, row 2: found only 'label', not columns such as text")
    assert snapshot(project.path) == before


@pytest.mark.parametrize("command", ["predict x", "grow", "discover", "releases", "rollback", "dismiss c1"])
def test_a_mistyped_project_is_named_and_not_created(run, tmp_path, command):
    name, *rest = command.split()
    assert "no such project" in run(name, tmp_path / "typo", *rest, status=1).stderr
    assert not (tmp_path / "typo").exists()


def test_train_leaves_a_strangers_folder_alone(run, tmp_path):
    (tmp_path / "releases" / "1").mkdir(parents=True)
    data = write_jsonl(tmp_path / "d.jsonl", classes("ab", 3))
    assert "is not a project" in run("train", tmp_path, data, status=1).stderr
    assert "is a file" in run("train", data, data, status=1).stderr


def test_wrong_usage_exits_2(run, project):
    assert "--as LABEL" in run("accept", project.path, "c1", status=2).stderr
    assert "DATA" in run("train", project.path, status=2).stderr


def test_help_imports_nothing_heavy():
    assert python("import sys, newleaf.cli; assert 'numpy' not in sys.modules").returncode == 0


@pytest.mark.slow
def test_the_demo_tells_its_story(run):
    story = run("demo", "--json").data
    assert [answer["label"] for answer in story["before"]] == ["book_flight", None, None, None]
    assert [answer["label"] for answer in story["after"]] == ["book_flight", "rent_car", "rent_car", None]
    assert [slot["text"] for slot in story["after"][1]["slots"]] == ["Valencia", "tomorrow"]
    assert story["grow"]["gate"]["verdict"] == story["taught"]["gate"]["verdict"] == "passed"
    assert story["taught"]["gate"]["on_traffic"]["labels"] == len(story["teach"]["inputs"]) == 20


def test_unused_fields_of_a_test_file_are_reported(run, project, tmp_path):
    tests = write_jsonl(tmp_path / "tests.jsonl", [{"text": "hello", "label": "a", "author": "x"}])
    assert "does not use 'author'" in run("grow", project.path, "--test", tests).stderr


def test_it_says_its_version(run):
    assert run("--version").stdout == f"newleaf {importlib.metadata.version('newleaf')}\n"
