"""Examples and terms as Rasa's YAML. What Rasa has no place for goes under `metadata`, which it ignores."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from newleaf.data.example import Example
from newleaf.data.formats import markup
from newleaf.data.formats.rasa import FALLBACK
from newleaf.data.terms import Term
from newleaf.data.text import excerpt, normalised

_BARE = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][\w/-]*")  # a string in YAML 1.1 too


def write(examples: Sequence[Example], terms: Sequence[Term], notes: list[str]) -> bytes:
    content, yaml = io.StringIO(), YAML(pure=True)
    yaml.width = 2**30
    yaml.dump({"version": _string("3.1"), "nlu": [*_intents(examples), *_terms(terms, notes)]}, content)
    return content.getvalue().encode()


def _intents(examples: Sequence[Example]) -> Iterator[dict[str, Any]]:
    blocks = defaultdict(list)
    for example in examples:
        blocks[example.label or FALLBACK, example.reviewed, example.slots is not None].append(example)
    for (label, reviewed, marked), own in sorted(blocks.items()):
        metadata = {key: False for key, holds in [("reviewed", reviewed), ("slots_marked", marked)] if not holds}
        item = {"intent": _string(label)} | ({"metadata": metadata} if metadata else {})
        yield item | {"examples": _block(list(map(_example, own)))}


def _example(example: Example) -> dict[str, Any]:
    text, left = markup.write(example)
    metadata: dict[str, Any] = {"group": _string(example.group)} if example.group else {}
    if left:
        metadata["more_slots"] = [
            {k: _string(v) if isinstance(v, str) else v for k, v in s.record.items()} for s in left
        ]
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
    if clashes := [text for text, own in values.items() if len(own) > 1]:
        notes.append(
            f"Rasa gives a text one value in every slot, so {len(clashes):,} with several values, such as "
            f"{excerpt(clashes[0])}, are written with none."
        )
    for (kind, name), texts in sorted(blocks.items()):
        yield {kind: _string(name), "examples": _block([{"text": DoubleQuotedScalarString(text)} for text in texts])}


def _block(items: list[dict[str, Any]]) -> Any:
    texts = [item["text"] for item in items]
    fits = all(text == text.strip() and text.replace("\u200d", "").isprintable() for text in texts)
    if fits and all(len(item) == 1 for item in items):
        return LiteralScalarString("".join(f"- {text}\n" for text in texts))
    return items


def _string(text: str) -> str:
    return text if _BARE.fullmatch(text) else DoubleQuotedScalarString(text)
