import os
import re
import subprocess
import sys
from pathlib import Path

from newleaf.cli.commands import app

DOCS = Path(__file__).parents[1] / "docs"


def test_the_tutorial_runs_as_written(tmp_path):
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / "tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = ""
    for language, code in blocks:
        shell = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
        result = subprocess.run([*shell, code], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        output += result.stdout
    assert re.search(r"Gate: refused\n.*'weather'", output) and "exit status 3" in output
    assert output.endswith("rent_car [('city', 'Valencia'), ('date', 'tomorrow')]\n")


def test_every_command_is_in_the_reference():
    documented = re.findall(r"^\| `(\w+) [\[A-Z]", (DOCS / "commands.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(documented) == sorted(command.callback.__name__ for command in app.registered_commands)
