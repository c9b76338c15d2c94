"""How results show at a prompt and in a notebook: a short repr, and HTML in which users' text stays text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from itertools import islice
from typing import Any, TypeVar

from newleaf.data.text import listing, shortened

T = TypeVar("T")
_ROWS, _NAMES = 20, 4  # the most that are shown of a table, and of a list in one cell
_CELL, _NAME = 400, 80  # characters
# The two classes keep MathJax from reading "$5 or $6" as a formula.
_OPENING = '<div class="tex2jax_ignore mathjax_ignore">'


def displayed(figures: str, *details: str) -> Callable[[type[T]], type[T]]:
    """Give a class a repr of its `figures`, and HTML with those and its `details`. All are paths of attributes.

    A detail is a list of sentences, as in "notes", or a table, whose columns follow it: "candidates: id name size".
    """

    def decorate(kind: Any) -> Any:
        kind.__repr__ = lambda self: _repr(self, figures.split(), details)
        kind._repr_html_ = lambda self: _html(self, figures.split(), details)
        kind._figures = figures.split()
        return kind

    return decorate


class Listing(list[T]):
    """A list of results, which a notebook shows as a table of their figures."""

    def _repr_html_(self) -> str | None:
        columns = getattr(self[0], "_figures", None) if self else None
        return columns and f"{_OPENING}{_table(self, columns)}</div>"


def _repr(result: object, figures: Sequence[str], details: Sequence[str]) -> str:
    values = {path: _at(result, path) for path in figures}
    values |= {path: items for detail in details if (items := _at(result, path := detail.partition(":")[0]))}
    parts = (f"{path}={_brief(value)}" for path, value in values.items())
    return f"<{type(result).__name__} {' '.join(parts)}>"


def _brief(value: Any) -> str:
    if isinstance(value, str):
        return repr(shortened(value, 40))
    if isinstance(value, Sequence | Mapping):
        is_short = len(value) <= _NAMES and all(isinstance(item, str | int) for item in value) and len(repr(value)) < 50
        return repr(value) if is_short else f"[{len(value):,} item{'s' * (len(value) != 1)}]"
    return f"{value:.3f}" if isinstance(value, float) else repr(value)


def _html(result: object, figures: Sequence[str], details: Sequence[str]) -> str:
    rows = (_row([_heading(path)], [_cell(_at(result, path))]) for path in figures)
    parts = [f"<b>{type(result).__name__}</b><table>{''.join(rows)}</table>"]
    for path, _, columns in (detail.partition(":") for detail in details):
        if items := _at(result, path):
            body = _table(items, columns.split()) if columns else _sentences(items)
            parts.append(f"<p><b>{_heading(path)}</b></p>{body}")
    return f"{_OPENING}{''.join(parts)}</div>"


def _table(items: Sequence[Any] | Mapping[str, Any], columns: Sequence[str]) -> str:
    """An HTML table with a row for each of the first items. A dict's keys head its rows."""
    keys = [[_cell(key)] for key in islice(items, _ROWS)] if isinstance(items, Mapping) else [[]] * _ROWS
    values = items.values() if isinstance(items, Mapping) else items
    rows = (_row(key, [_cell(_at(item, path)) for path in columns]) for key, item in zip(keys, values, strict=False))
    head = _row([""] * len(keys[0]) + list(map(_heading, columns)), [])
    return f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>{_rest(len(items))}"


def _sentences(items: Sequence[str]) -> str:
    lines = (f"<li>{_cell(item)}</li>" for item in items[:_ROWS])
    return f"<ul>{''.join(lines)}</ul>{_rest(len(items))}"


def _rest(count: int) -> str:
    return f"<p>and {count - _ROWS:,} more</p>" if count > _ROWS else ""


def _row(headings: Iterable[str], cells: Iterable[str]) -> str:
    tagged = [*(("th", heading) for heading in headings), *(("td", cell) for cell in cells)]
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{cell}</{tag}>' for tag, cell in tagged) + "</tr>"


def _heading(path: str) -> str:
    return path.replace("_", " ").replace(".", " ")


def _cell(value: Any) -> str:
    """A value as escaped HTML. Half of a surrogate pair is replaced, since a notebook cannot be saved with one."""
    return escape(_words(value, _CELL).encode(errors="replace").decode())


def _words(value: Any, width: int) -> str:
    if isinstance(value, str):
        return shortened(value, width)
    if isinstance(value, Sequence):
        return listing([_words(item, _NAME) for item in value[:_NAMES]] + [""] * (len(value) - _NAMES), _NAMES)
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)


def _at(value: Any, path: str) -> Any:
    """Follow a dotted path of attributes or keys, in each item of any list on the way. None if a step is None."""
    for name in path.split("."):
        if isinstance(value, list | tuple):
            value = [getattr(item, name) for item in value]
        elif value is not None:
            value = value[name] if isinstance(value, Mapping) else getattr(value, name)
    return value
