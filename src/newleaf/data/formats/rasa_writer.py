"""Examples and terms as Rasa's YAML. What Rasa has no place for goes under `metadata`, which it ignores."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from newleaf.data.example import Example, Slot
from newleaf.data.formats import markup
from newleaf.data.formats.intake import PlacedError
from newleaf.data.formats.rasa import FALLBACK, SLOT_TYPES, SLOTS_ALONGSIDE, TERM_SLOTS
from newleaf.data.terms import Term
from newleaf.data.text import agreeing, excerpt, listing, normalised

_BARE = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][\w/-]*")  # a string in YAML 1.1 too
_NOT_ASCII = "# Keep this é. In a file that is all ASCII, Rasa would take a backslash above for an escape.\n"
_INTENT = re.compile(r"[^/]+(/[^/]+)?")


def write(examples: Sequence[Example], terms: Sequence[Term], notes: list[str]) -> bytes:
    content, yaml = io.StringIO(), YAML(pure=True)
    yaml.width = 2**30  # so that no line is wrapped
    types = {_string(term.slot): term.text for term in terms if term.kind == "type"}
    alongside = [_string(term.slot) for term in terms if term.kind == "type" and term.value]
    terms = [term for term in terms if term.kind != "type"]
    marked = [markup.write(example, for_rasa=True) for example in examples]
    document: dict[str, Any] = {"version": _string("3.1"), "nlu": [*_intents(examples, marked), *_terms(terms, notes)]}
    document |= {key: value for key, value in [(SLOT_TYPES, types), (SLOTS_ALONGSIDE, alongside)] if value}
    shown = [{slot.name for slot in example.slots or ()} for example in examples]
    if examples and (unmarked := sorted({term.slot for term in terms if term.slot}.difference(*shown))):
        document[TERM_SLOTS] = list(map(_string, unmarked))
        notes.append(f"Rasa finds a regex or lookup only once an example marks its entity: {listing(unmarked)}.")
    if hidden := [example for example, (_, left) in zip(examples, marked, strict=True) if left]:
        notes.append(
            f"Rasa will not see the slots that overlap a longer one or hold a bracket, "
            f"in {agreeing(len(hidden), 'example', 'examples')}. "
            f"They are under metadata. The first is {hidden[0].place}."
        )
    if suggested := sum(bool(example.suggested_slots) for example in examples):
        notes.append(
            f"Rasa will not see the slots that a model suggested for {agreeing(suggested, 'example', 'examples')}, "
            "which are under metadata. "
            "Mark them before Rasa trains on this file."
        )
    yaml.dump(document, content)
    text = content.getvalue()
    return (text + _NOT_ASCII if text.isascii() and re.search(r"\\[uU]", text) else text).encode()


def _intents(examples: Sequence[Example], marked: Sequence[tuple[str, list[Slot]]]) -> Iterator[dict[str, Any]]:
    blocks = defaultdict(list)
    for example, (text, left) in zip(examples, marked, strict=True):
        if example.label and not _INTENT.fullmatch(example.label):
            cause = f"Rasa cannot read the label {excerpt(example.label)}: it allows one slash, between two names"
            raise PlacedError(example.source, example.row, f"{cause}. Rename the class, or write .jsonl")
        key = example.label or FALLBACK, example.reviewed, example.slots is not None, example.traffic
        blocks[key].append(_example(example, text, left))
    for (label, reviewed, is_marked, traffic), block in sorted(blocks.items()):
        metadata = {key: False for key, holds in [("reviewed", reviewed), ("slots_marked", is_marked)] if not holds}
        metadata |= {"traffic": True} if traffic else {}
        item = {"intent": _string(label)} | ({"metadata": metadata} if metadata else {})
        yield item | {"examples": _block(block)}


def _example(example: Example, text: str, left: Sequence[Slot]) -> dict[str, Any]:
    metadata: dict[str, Any] = {"group": _string(example.group)} if example.group else {}
    for key, slots in [("more_slots", left), ("suggested_slots", example.suggested_slots)]:
        if slots:
            metadata[key] = [{k: _string(v) if isinstance(v, str) else v for k, v in s.record.items()} for s in slots]
    return {"text": DoubleQuotedScalarString(text)} | ({"metadata": metadata} if metadata else {})


def _terms(terms: Sequence[Term], notes: list[str]) -> Iterator[dict[str, Any]]:
    values, blocks = defaultdict(set), defaultdict[tuple[str, str], dict[str, None]](dict)
    for term in terms:
        values[normalised(term.text)].update([term.value] if term.value else [])
    for term in terms:
        text = " ".join(term.text.split())
        if term.kind == "regex":
            # A line loses the spaces at its ends, and cannot hold a line break.
            text = re.sub(
                r"^ | $|[^ -~]",
                lambda m: m[0] if m[0].isprintable() and m[0] != " " else rf"\U{ord(m[0]):08x}",
                term.text,
            )
        if term.slot:
            blocks[term.kind, term.slot][text] = None
        if term.value and len(values[normalised(term.text)]) == 1:
            blocks["synonym", term.value][text] = None
    if clashes := [text for text, text_values in values.items() if len(text_values) > 1]:
        notes.append(
            f"Rasa gives a text one value in every slot, so {len(clashes):,} with several values, such as "
            f"{excerpt(clashes[0])}, are written with none."
        )
    for (kind, name), texts in sorted(blocks.items()):
        yield {kind: _string(name), "examples": _lines(list(texts))}


def _block(items: list[dict[str, Any]]) -> Any:
    texts = [item["text"] for item in items]
    return _lines(texts) if all(map(_fits_a_line, texts)) and all(len(item) == 1 for item in items) else items


def _lines(texts: list[str]) -> str:
    """One string with a dash before each, which is the only form that Rasa takes for terms."""
    style = LiteralScalarString if all(map(_fits_a_line, texts)) else DoubleQuotedScalarString
    return style("".join(f"- {text}\n" for text in texts))


def _fits_a_line(text: str) -> bool:
    return text == text.strip() and text.replace("\u200c", "").replace("\u200d", "").isprintable()


def _string(text: str) -> str:
    return text if _BARE.fullmatch(text) else DoubleQuotedScalarString(text)
