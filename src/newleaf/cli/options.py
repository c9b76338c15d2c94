"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

Command = Callable[..., None]
ReadWith = dict[str, Any]  # keyword arguments of ReadOptions

DATA_HELP = "Examples: a table, JSON, a bot's files, or a folder or zip with a subfolder for each class."
Folder = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Source = Annotated[Path, Argument(metavar="PROJECT", help="A project, or an exported model.")]
Files = Annotated[list[Path], Argument(metavar="DATA...", help=DATA_HELP)]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be deleted, and change nothing.")]
ReleaseNumber = Annotated[int | None, Option("--release", metavar="N", help="Use this release, not the live one.")]
EncoderName = Annotated[str | None, Option(metavar="NAME", help="A Hugging Face model, a folder, auto, or none.")]
OutOfScope = Annotated[bool, Option("--out-of-scope", help="Give the label that means no class.")]
Label = Annotated[str | None, Option("--as", metavar="LABEL", help="A new class, or an existing one.")]
TextColumns = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="The column of texts, by name or by number. Repeat it to join several."),
]
Now = Annotated[
    str | None,
    Option(metavar="TIME", help='What "tomorrow" counts from, such as 2022-03-15T09:00. By default, the clock.'),
]
TimeZone = Annotated[str | None, Option(metavar="ZONE", help="The time zone of typed slots, such as Europe/Berlin.")]
_Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of files that are not UTF-8, such as cp1251.")
]


def _html_file(path: Path | None) -> Path | None:
    """Require an HTML name. A report overwrites its file, which must not be a data file named by mistake."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("the name must end in .html.")
    return path


ReportFile = Annotated[
    Path | None,
    Option("--report", metavar="FILE.html", callback=_html_file, help="Write a report to read in a browser."),
]


def grouped(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Let commands share groups of options.

    With `@grouped(gate=GateOptions)`, Typer sees the parameters of `GateOptions` in place of the command's parameter
    `gate`. The command is then called with `gate=GateOptions(...)`, made from their values.
    """

    def decorate(command: Command) -> Command:
        group_parameters = {name: inspect.signature(build).parameters for name, build in groups.items()}

        @wraps(command)
        def run(**arguments: Any) -> None:
            built = {
                name: build(**{key: arguments.pop(key) for key in group_parameters[name]})
                for name, build in groups.items()
            }
            command(**arguments, **built)

        declared = inspect.signature(command).parameters
        parameters = [
            p.replace(kind=p.KEYWORD_ONLY)
            for name in declared
            for p in group_parameters.get(name, {name: declared[name]}).values()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def traffic_options(text_column: TextColumns = None, sheet: _Sheet = None, encoding: Encoding = None) -> ReadWith:
    return {"text_column": text_column, "sheet": sheet, "encoding": encoding}


def example_options(
    text_column: TextColumns = None,
    label_column: Annotated[str | None, Option(metavar="NAME", help="The column of labels.")] = None,
    sheet: _Sheet = None,
    language: Annotated[str | None, Option(metavar="CODE", help="Which of a bot's languages to read, or all.")] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Which split of the data to read: train, dev, test or all.")
    ] = None,
    encoding: Encoding = None,
    out_of_scope_label: Annotated[
        str | None, Option(metavar="LABEL", help="A label in the files that means no class, such as oos.")
    ] = None,
) -> ReadWith:
    shared = traffic_options(text_column, sheet, encoding) | {"out_of_scope_label": out_of_scope_label}
    return shared | {"label_column": label_column, "language": language, "split": split}


@dataclass(frozen=True)
class GateOptions:
    allow: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Excuse damage to this class, or to unknown. May be repeated.")
    ] = None
    force: Annotated[bool, Option("--force", help="Excuse all damage.")] = False
    no_promote: Annotated[bool, Option("--no-promote", help="Make the release, but leave the live one live.")] = False
    report: ReportFile = None

    @property
    def arguments(self) -> dict[str, Any]:
        return {"allow": self.allow or (), "force": self.force, "promote": not self.no_promote}


def one_label(label: str | None, out_of_scope: bool) -> str | None:
    """Return the label that --as gives, or None for --out-of-scope. Exactly one of them must be given."""
    if (label is not None) == out_of_scope:
        raise BadParameter("give either --as LABEL or --out-of-scope.")
    return label
