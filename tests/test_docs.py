import ast
import doctest
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

import corpus
import httpx2
import joblib
import pictures
import pytest
import write_reference

from newleaf.project import encoders

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def code_blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def check_installing(program, *words):
    """CI is itself made by these commands, so it is enough that what they name exists."""
    if program == "make":
        assert re.search(rf"^{words[0]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
        return
    assert (program, words[0]) == ("pip", "install"), f"Teach this test to run {program} {words[0]}"
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"\w+", words[1])) <= extras.keys()


@contextmanager
def serving(*words, **options):
    """Run `newleaf serve` on a free port, and give its URL."""
    command = [sys.executable, "-m", "newleaf", *words, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
    assert server.returncode == 0


def check_serving(*words):
    with serving(*words) as url:
        assert httpx2.get(f"{url}/review", timeout=60, trust_env=False).status_code == 200


def answer_to_curl(url, line):
    """Send what the line would send, to the test's own server."""
    _, address, _, _, _, body = shlex.split(line)
    path = address.removeprefix("localhost:5005")
    return httpx2.post(url + path, json=json.loads(body), timeout=60, trust_env=False).raise_for_status().json()


@pytest.mark.slow
def test_the_readme_runs_as_written(encoder, vision_encoder, run, tmp_path, monkeypatch, capsys):
    """On made-up data, with tiny encoders in place of the usual ones."""
    for name, tiny in [("ENGLISH", encoder), ("MULTILINGUAL", encoder), ("VISION", vision_encoder)]:
        monkeypatch.setattr(encoders, name, str(tiny))
    monkeypatch.chdir(tmp_path)
    rows = [f"{example.text},{example.label}" for example in corpus.classes("abc", 30)]
    Path("intents.csv").write_text("\n".join(["text,label", *rows]))
    Path("traffic.txt").write_text("\n".join(corpus.texts(corpus.rows("new", 3, 30))))
    pictures.write_folder(Path("photos"), corpus.classes("ab", 8))
    for language, code in code_blocks(ROOT / "README.md"):
        if language == "python":
            exec(code, {})
            continue
        for program, *words in filter(None, (shlex.split(line, comments=True) for line in code.splitlines())):
            if program != "newleaf":
                check_installing(program, *words)
            elif words[0] == "serve":
                check_serving(*words)
            elif words[0] != "demo":  # it needs the real encoder, and the tutorial runs it
                run(*words)
    assert capsys.readouterr().out.endswith(" []\n")  # the answer's slots


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path, cheap_environment):
    environment = {**cheap_environment, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output, blocks, served = "", iter(code_blocks(DOCS / "tutorial.md")), {}
    for language, code in blocks:
        if code.startswith("newleaf serve"):  # the next block asks it from a second terminal
            with serving(*shlex.split(code)[1:], cwd=tmp_path, env=environment) as url:
                served = answer_to_curl(url, next(blocks)[1])
            continue
        shell = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
        result = subprocess.run([*shell, code], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        output += result.stdout
    assert re.search(r"Gate: refused\n.*'weather'", output) and "exit status 3" in output
    assert "On traffic" in output and (served["label"], served["release"]) == ("rent_car", 4)
    assert output.endswith("rent_car [('city', 'Valencia'), ('date', 'tomorrow')]\n")


@pytest.mark.slow
def test_the_python_page_runs_as_a_notebook(tmp_path, monkeypatch):
    """A cell's last expression is displayed, and must match any text block that follows it."""
    monkeypatch.chdir(tmp_path)
    page, names = (DOCS / "how-to/use-from-python.md").read_text(encoding="utf-8"), {}
    cells = re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)\n```)?", page, re.DOTALL)
    assert sum(bool(output) for _, output in cells) == page.count("```text") > 0
    for code, output in cells:
        *statements, last = ast.parse(code).body
        with joblib.parallel_config(backend="threading"):  # test_sklearn.py has worker processes
            exec("\n".join(map(ast.unparse, statements)), names)
            value = eval(ast.unparse(last), names)
        assert not hasattr(value, "_repr_html_") or "<table" in value._repr_html_()
        assert not output or doctest.OutputChecker().check_output(output, repr(value), doctest.ELLIPSIS), value


def test_the_generated_reference_is_up_to_date():
    stale = [path.name for path, text in write_reference.pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, f"{stale} are out of date. Rewrite them with: make reference"


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    return {write_reference.anchor(heading) for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def test_links_work_on_a_git_host():
    """This covers the README and the changelog too, which are not part of the site."""
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
            path, mark, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (mark and mark + anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken, "\n".join(broken)


@pytest.mark.slow
def test_the_site_builds_and_loads_nothing_from_other_hosts(tmp_path):
    """Strict mode fails on a broken link or anchor, and on a page that the navigation lacks."""
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    remote = r"""(?:\bsrc=|<link[^>]*\bhref=|url\(|@import )["']?(?:https?:)?//[^"')>]*"""
    for file in [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]:
        assert not re.findall(remote, file.read_text(encoding="utf-8")), file
