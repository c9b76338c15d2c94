"""The commands. Each imports its work late, so that --help is instant."""

from typing import Annotated

import typer

from newleaf.cli.commands import answering, bulk, data, encoders, history, releasing, review, serving, teaching, upkeep

app = typer.Typer(
    help="A classifier that grows: it answers unknown, finds new classes in that traffic, and learns them in seconds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _say_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"newleaf {version('newleaf')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_say_version, help="Show the version.")] = False,
) -> None:
    """Those that come before a command."""


for module in (releasing, answering, bulk, review, teaching, serving, history, upkeep, data, encoders):
    for command in module.COMMANDS:
        app.command()(command)
