"""How every command talks: results on standard output, progress and messages on standard error."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from newleaf import progress
from newleaf.errors import NewleafError
from newleaf.files import shell_word

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
GATE_REFUSED = 3  # an exit status
_PIPED_WIDTH = 200  # columns, when the output is not a terminal
_LOG_EVERY = 30  # seconds between lines of progress, when there is no terminal for a bar


def inert(text: object) -> str:
    """Escape control characters, so that a user's text cannot move the cursor or recolour the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], str(text))


def say(text: str = "", style: str = "", *, error: bool = False) -> None:
    _console(error).print(inert(text), style=style or None, soft_wrap=True)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}", "yellow", error=True)


def say_json(data: object) -> None:
    print(json.dumps(data))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def say_next(purpose: str, *words: object) -> None:
    """Suggest a newleaf command to run next, quoted for the shell."""
    say(f"{purpose}: newleaf {' '.join(map(shell_word, words))}", "cyan")


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. A heading that starts with ">" aligns its column to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in header:
        numeric = heading.startswith(">")
        table.add_column(heading.lstrip(">"), justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
    for row in rows:
        table.add_row(*map(inert, row))
    say()
    _console(False).print(table)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{seconds:.0f} s" if seconds < 90 else f"{minutes} min" if minutes < 90 else f"{seconds / 3600:.1f} h"


@contextmanager
def working() -> Iterator[None]:
    """Show progress while the block runs, and turn an error that the user can act on into a message and status 1."""
    try:
        with _progress_display():
            yield
    except BrokenPipeError:
        raise
    except NewleafError as error:
        say(f"Error: {error}", "red", error=True)
        raise typer.Exit(1) from None
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"Error: {place}{error.strerror or error}.", "red", error=True)
        raise typer.Exit(1) from None


@contextmanager
def _progress_display() -> Iterator[None]:
    console = _console(True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, speed_estimate_period=300)
    task, current, logged_at = bar.add_task(""), "", 0.0

    def listen(step: str, done: int, total: int) -> None:
        nonlocal current, logged_at
        if step != current:
            current, logged_at = step, time.monotonic()
            bar.reset(task, description=inert(step), total=total)
            if console.is_terminal:
                bar.start()
            else:
                say(f"{step}...", error=True)
        bar.update(task, completed=done, total=total)
        if not console.is_terminal and time.monotonic() - logged_at >= _LOG_EVERY:
            logged_at, left = time.monotonic(), bar.tasks[0].time_remaining
            say(f"{step}: {done / total:.0%}" + (f", about {duration(left)} left" if left else ""), error=True)

    try:
        with progress.watch(listen):
            yield
    finally:
        if bar.live.is_started:
            bar.stop()


def _console(error: bool) -> Console:
    width = None if (sys.stderr if error else sys.stdout).isatty() else _PIPED_WIDTH
    return Console(stderr=error, markup=False, highlight=False, emoji=False, width=width)
