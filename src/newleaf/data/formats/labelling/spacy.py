"""spaCy's JSON: records or pairs with cats and entities, what Doc.to_json writes, and version 2's training data."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from newleaf.data.formats import bio
from newleaf.data.formats.export import Part
from newleaf.data.formats.intake import Intake
from newleaf.data.formats.labelling import is_pair
from newleaf.data.formats.labelling.spans import spans_in
from newleaf.data.formats.labelling.tasks import Annotation, Span, Task, each_read, takes_own_label, without
from newleaf.data.text import agreeing, excerpt
from newleaf.errors import SpanError

_SPANS = "entities", "ents", "spans"
_LIKELY = 0.5  # the score from which spaCy takes a category to apply


class _Cats(Part):
    cats: dict[str, float | None] = {}


class _Category(Part):
    label: str
    value: float | None = None


class _Token(Part):
    orth: str
    space: str | bool = " "
    ner: str = "-"  # not known


class _Sentence(Part):
    tokens: list[_Token] = []


class _Paragraph(Part):
    raw: str = ""
    sentences: list[_Sentence] = []
    cats: list[_Category] = []
    entities: list[Any] = []


def tasks_in(file: str, items: Sequence[tuple[int, Any]], intake: Intake) -> Iterator[Task]:
    records = [(row, record) for row, item in items for record in _records(item)]
    if len(records) > len(items):  # a document's paragraphs are the examples
        records = list(enumerate((record for _, record in records), 1))
    read = list(each_read(file, records, partial(_read, intake), intake))
    own_label, categories = takes_own_label(["cats"], intake), {name for _, _, cats, _ in read for name in cats}
    annotations = [_annotation(cats if own_label else {}, categories, spans) for _, _, cats, spans in read]
    for count, what in [
        (sum(None in a.labels for a in annotations), "0 for every category, which is the null label"),
        (sum(not a.reviewed for a in annotations), "scores between 0 and 1, which count as a machine's"),
    ]:
        intake.notes += (
            [f"{file}: {agreeing(count, 'row has', 'rows have')} {what}."] if count and intake.labelled else []
        )
    return (Task(row, data, [annotation], row) for (row, data, _, _), annotation in zip(read, annotations, strict=True))


def _records(item: Any) -> list[Any]:
    if is_pair(item):
        return [{**item[1], "text": item[0]}]
    if isinstance(item, dict) and isinstance(item.get("paragraphs"), list):
        return item["paragraphs"]
    return [] if item is None else [item]


def _read(
    intake: Intake, row: int, record: dict[str, Any]
) -> tuple[int, dict[str, Any], dict[str, float], list[Span] | None]:
    """The row, its data, the score of each category that is known, and its spans."""
    if "sentences" in record and "text" not in record:
        record = _flattened(_Paragraph.of(record, "spaCy paragraph"))
    data = without(record, ("cats", "tokens", "sents", *_SPANS))
    if not intake.labelled:
        return row, data, {}, None
    cats = {name: score for name, score in _Cats.of(record, "spaCy record").cats.items() if score is not None}
    lists = [record[key] for key in _SPANS if record.get(key) is not None]
    groups = [group for listed in lists for group in (listed.values() if isinstance(listed, dict) else [listed])]
    return row, data, cats, [span for group in groups for span in spans_in(group) or ()] if groups else None


def _annotation(cats: dict[str, float], categories: set[str], spans: list[Span] | None) -> Annotation:
    """The annotation of a row's scores. Its label is null only if it has a 0 for all the file's `categories`.

    A category that a row leaves out is unknown.
    """
    labels = sorted((name for name in cats if cats[name] >= _LIKELY), key=lambda name: -cats[name])
    is_null = bool(cats) and cats.keys() == categories and not any(cats.values())
    return Annotation([None] if is_null else labels, spans, reviewed=set(cats.values()) <= {0, 1})


def _flattened(paragraph: _Paragraph) -> dict[str, Any]:
    tokens = [token for sentence in paragraph.sentences for token in sentence.tokens]
    text = paragraph.raw or "".join(token.orth + " " * bool(token.space) for token in tokens).rstrip()
    entities = paragraph.entities or _tagged(text, tokens)
    return {"text": text, "cats": {category.label: category.value for category in paragraph.cats}, "entities": entities}


def _tagged(text: str, tokens: Sequence[_Token]) -> list[dict[str, Any]] | None:
    if not tokens or any(token.ner in ("-", "") for token in tokens):
        return None
    words, end = [], 0
    for token in tokens:
        if (start := text.find(token.orth, end)) < 0:
            raise SpanError(f"the token {excerpt(token.orth)} is not in the raw text")
        words.append((start, end := start + len(token.orth), token.ner))
    return bio.tagged_slots(words)
