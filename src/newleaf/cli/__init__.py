"""The command line: parse, call, render."""

import io
import sys

from newleaf.cli.commands import app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a letter should not stop a command
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="newleaf")
