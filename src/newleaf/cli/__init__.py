"""The command line: parse, call, render."""

from newleaf.cli.commands import app


def main() -> None:
    app(prog_name="newleaf")
