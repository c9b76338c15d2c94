"""Write the reference pages that come from the code: python scripts/write_reference.py, or make reference."""

import inspect
import re
import textwrap
from collections import Counter
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin, get_type_hints

import typer

import newleaf
import newleaf.cct
import newleaf.sklearn
from newleaf.cli.commands import app

REFERENCE = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by scripts/write_reference.py. Change the code or that script, and run make reference. -->"

COMMANDS_OPENING = """\
# Commands

Every command takes `--help`, and `--json` to print [JSON](json.md). `newleaf --version` shows the version. Results go
to standard output. Progress, notes and errors go to standard error.

| Exit status | Meaning |
|---|---|
| 0 | The command is done. |
| 1 | There was an error. |
| 2 | The command was used wrongly. |
| 3 | The gate refused a release, or a score was below `--fail-below`. |

`erase`, `prune`, `export` and `discover` can delete things for good. Each says first what will go, and with `--dry-run`
does no more than that."""

PYTHON_OPENING = """\
# Python API

This page holds the docstrings of the public names, which `help()` shows too.
[Use newleaf from Python](../how-to/use-from-python.md) is the place to start.

A result has the [JSON keys](json.md) of its command as attributes, and a method `to_dict()`. A refusal by the gate is a
result, and a fault raises `NewleafError`. The examples of a class's methods continue the example of the class.

To follow long work, run it inside `with newleaf.progress.watch(listener):`. That calls `listener(step, done, total)`
as the work advances."""

# Options that several commands share are listed once, under these headings.
SHARED = {
    "Options for reading files": (
        "[Data formats](data-formats.md#reading-options) explains these.",
        "--text-column --label-column --sheet --language --split --encoding --out-of-scope-label",
    ),
    "Options that are saved as settings": (
        "[Settings](settings.md) has their defaults.",
        "--seed --reject-share --follow-traffic --min-precision --min-confidence --unknown-rule --self-train "
        "--as-typed --slot-type --locale --timezone",
    ),
    "Options for tuning": (
        "[Tuning](tuning.md) explains these.",
        "--tune --stages --mask --order --rate --heads --epochs --patience --batch-size --learning-rate --blend",
    ),
}
FEWEST_SHARED = 6  # a command with fewer options of a group lists them itself


def escaped(text):
    """Keep Markdown from reading plain text as a tag or as emphasis. Code spans stay as they are."""
    parts = re.split(r"(`[^`]*`)", text)
    return "".join(part if part.startswith("`") else re.sub(r"\*", r"\\*", part).replace("<", "&lt;") for part in parts)


def anchor(heading):
    return "#" + re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def choices(annotation):
    """The values of the Literal or Enum in a parameter's annotation, if it has one."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if inspect.isclass(annotation) and issubclass(annotation, Enum):
        return [member.value for member in annotation]
    inner = get_args(annotation)[:1] if get_origin(annotation) is Annotated else get_args(annotation)
    return [value for part in inner for value in choices(part)]


def row(parameter, annotation):
    values = ", ".join(f"`{value}`" for value in choices(annotation))
    names = ", ".join(f"`{name}`" for name in [*parameter.opts, *parameter.secondary_opts])
    if parameter.param_type_name == "argument":
        names = f"`{parameter.metavar}`"
    elif not parameter.is_flag:
        names = f"`{parameter.opts[0]} {parameter.metavar or ('CHOICE' if values else 'VALUE')}`"
    sentences = [escaped(parameter.help or ""), values and f"The choices are {values}."]
    if parameter.default:
        sentences.append(f"The default is `{getattr(parameter.default, 'value', parameter.default)}`.")
    if parameter.envvar:
        sentences.append(f"`{parameter.envvar}` sets it too.")
    return f"| {names} | {' '.join(filter(None, sentences))} |"


def table(rows):
    return "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows])


def commands_page():
    commands = typer.main.get_command(app).commands
    callbacks = {command.callback.__name__.replace("_", "-"): command.callback for command in app.registered_commands}
    index = [f"| [`{name}`](#{name}) | {escaped(command.help)} |" for name, command in commands.items()]
    blocks = [NOTICE, COMMANDS_OPENING, "\n".join(["| Command | What it does |", "|---|---|", *index])]
    group_of = {option: heading for heading, (_, options) in SHARED.items() for option in options.split()}
    shared = {heading: {} for heading in SHARED}
    for name, command in commands.items():
        hints = get_type_hints(callbacks[name], include_extras=True)
        parameters = [parameter for parameter in command.params if parameter.opts != ["--json"]]
        counts = Counter(group_of.get(parameter.opts[0]) for parameter in parameters)
        groups = [heading for heading in SHARED if counts[heading] >= FEWEST_SHARED]
        rows, lacking = [], {heading: SHARED[heading][1].split() for heading in groups}
        for parameter in parameters:
            option, line = parameter.opts[0], row(parameter, hints.get(parameter.name))
            if (heading := group_of.get(option)) in groups:
                shared[heading].setdefault(option, line)
                lacking[heading].remove(option)
            else:
                rows.append(line)
        arguments = [parameter.metavar for parameter in parameters if parameter.param_type_name == "argument"]
        usage = " ".join(["newleaf", name, *arguments, "[OPTIONS]"])
        blocks += [f"## {name}", escaped(command.help), f"```text\n{usage}\n```", table(rows)]
        for heading, options in lacking.items():
            but = f", except {' and '.join(f'`{option}`' for option in options)}" if options else ""
            blocks[-1] += "\n" * (1 + (heading == groups[0]))
            blocks[-1] += f"It also takes the [{heading.lower()}]({anchor(heading)}){but}."
    for heading, (opening, _) in SHARED.items():
        blocks += [f"## {heading}", opening, table(shared[heading].values())]
    return "\n\n".join(blocks) + "\n"


def docstring(value):
    """A docstring in Google's style, as Markdown."""
    sections = re.split(r"^(Args|Attributes|Returns|Yields|Raises|Examples):\n", inspect.getdoc(value), flags=re.M)
    blocks = [escaped(sections[0].strip())]
    for heading, indented in zip(sections[1::2], sections[2::2], strict=True):
        inside, after = re.match(r"((?:(?: +.*)?\n)*)((?s:.*))", indented + "\n").groups()
        body = textwrap.dedent(inside).strip()
        if heading == "Examples":
            blocks.append(f"```pycon\n{body}\n```")
        elif heading in ("Returns", "Yields"):
            blocks.append(f"**{heading}:** {escaped(body)}")
        else:
            items = re.sub(r"^(\S[^:\n]*): ", r"- `\1`: ", body, flags=re.M)
            blocks += [f"**{heading.replace('Args', 'Parameters')}:**", escaped(re.sub(r"\n +", "\n  ", items))]
        blocks.append(escaped(after.strip()))
    return "\n\n".join(filter(None, blocks))


def signature(name, value):
    """Without annotations, which name internal aliases. The docstring says what each parameter takes."""
    if not callable(value) or value in (newleaf.NewleafError, newleaf.Model):  # users make neither
        return []
    shown = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    call = re.sub(r"<(?:function|class) '?([\w.]+)[^>]*>", r"\1", f"{name}{inspect.Signature(shown)}")
    return ["```text\n" + textwrap.fill(call, 100, subsequent_indent="    ", break_long_words=False) + "\n```"]


def members(owner):
    kinds = property, cached_property, staticmethod, classmethod
    defined = vars(owner).items() if inspect.isclass(owner) else ()
    return {
        name: getattr(owner, name)
        for name, value in defined
        if not name.startswith("_") and (inspect.isfunction(value) or isinstance(value, kinds))
    }


def python_page():
    names = {
        f"{module.__name__}.{name}": value
        for module in (newleaf, newleaf.sklearn, newleaf.cct)
        for name in module.__all__
        if callable(value := getattr(module, name))
    }
    blocks = [NOTICE, PYTHON_OPENING, ",\n".join(f"[`{name}`]({anchor(name)})" for name in names)]
    for name, value in names.items():
        blocks += [f"## {name}", *signature(name, value), docstring(value)]
        for member, method in members(value).items():
            title = f"{value.__name__}.{member}"
            blocks += [f"### {title}", *signature(title, method), docstring(method)]
    return "\n\n".join(blocks) + "\n"


def pages():
    return {REFERENCE / "commands.md": commands_page(), REFERENCE / "python.md": python_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
