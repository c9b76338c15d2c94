"""Examples as the joint network reads them: in the windows that serving uses, batched by length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from newleaf.data import Example, Image
from newleaf.data.text import plain
from newleaf.encoders import Encoder
from newleaf.encoders.backends.vision import ImageEncoder
from newleaf.encoders.text import TextEncoder
from newleaf.model.classifier import label_columns
from newleaf.model.words import Span, first_tokens, split_words
from newleaf.parallel import on_all_cores
from newleaf.training.splitter import find_marks
from newleaf.training.tags import open_first, plain_slots, tag_words

PADDING = -1
_LENGTH_SPREAD = 2  # tokens; enough that an example meets other neighbours in each epoch


@dataclass(frozen=True)
class Outputs:
    """What the heads tell apart."""

    labels: list[str | None]
    slot_names: list[str]
    marks: str  # the punctuation that is a word of its own

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Outputs":
        texts = [(plain(e.text), e) for e in examples if e.slots and e.label is not None]
        marked = [(text.text, plain_slots(example, text)) for text, example in texts]
        return cls(
            label_columns(example.label for example in examples),
            sorted({kind.name for _, slots in marked for kind in slots.values()}),
            find_marks([(text, list(slots)) for text, slots in marked]),
        )


@dataclass(frozen=True)
class Piece:
    """One window of a text, or an image."""

    row: int
    ids: list[int]
    words: list[Span]  # those whose first token is the window's own
    first_tokens: NDArray[np.intp]
    label: int  # PADDING here, and no tags, where there is nothing to learn
    tags: NDArray[np.int64]
    pixels: Callable[[], NDArray[np.float32]] | None = None  # decoded batch by batch


class Batch(NamedTuple):
    inputs: Tensor
    first_tokens: Tensor
    labels: Tensor
    tags: Tensor

    @classmethod
    def of(cls, pieces: Sequence[Piece], device: torch.device) -> "Batch":
        tokens, words = max(len(piece.ids) for piece in pieces), max(1, *(len(piece.words) for piece in pieces))

        def padded(rows: Sequence[Sequence[int] | NDArray[np.integer]], width: int, filler: int) -> Tensor:
            table = np.full((len(rows), width), filler, np.int64)
            for place, row in zip(table, rows, strict=True):
                place[: len(row)] = row
            return torch.as_tensor(table, device=device)

        images = list(on_all_cores(lambda pixels: pixels(), [piece.pixels for piece in pieces if piece.pixels]))
        return cls(
            torch.as_tensor(np.stack(images), device=device)
            if images
            else padded([p.ids for p in pieces], tokens, PADDING),
            padded([piece.first_tokens for piece in pieces], words, 0),
            torch.tensor([piece.label for piece in pieces], device=device),
            padded([piece.tags for piece in pieces], words, PADDING),
        )


def cut(examples: Sequence[Example], encoder: Encoder, outputs: Outputs) -> list[Piece]:
    """The examples as pieces: one for each window of a text, or for each image."""
    column_of = {label: column for column, label in enumerate(outputs.labels)}
    labels = [column_of.get(example.label, PADDING) for example in examples]
    if isinstance(encoder, TextEncoder):
        return _windows(examples, labels, encoder, outputs)
    assert isinstance(encoder, ImageEncoder)
    images, none = [example.input for example in examples if isinstance(example.input, Image)], np.zeros(0, np.int64)
    return [Piece(row, [], [], none, labels[row], none, partial(encoder.pixels, i)) for row, i in enumerate(images)]


def _windows(examples: Sequence[Example], labels: list[int], encoder: TextEncoder, outputs: Outputs) -> list[Piece]:
    texts = [plain(example.text) for example in examples]
    pieces = []
    for row, encoding in enumerate(encoder.reader.tokenised([text.text for text in texts])):
        example, ends = examples[row], encoder.reader.token_ends(encoding)
        words = split_words(texts[row].text, outputs.marks) if outputs.slot_names and len(ends) else []
        marked = plain_slots(example, texts[row]).items()
        slots = {span: kind.name for span, kind in marked if kind.name in outputs.slot_names}
        taught = example.slots is not None and example.label is not None
        tags = tag_words(words if taught else [], slots, outputs.slot_names)
        firsts, passed = first_tokens(words, ends), 0
        for window in encoder.reader.windows(encoding):
            in_window = slice(*np.searchsorted(firsts, [passed, passed + window.kept.stop - window.kept.start]))
            places = firsts[in_window] - passed + window.kept.start
            pieces.append(Piece(row, window.ids, words[in_window], places, labels[row], open_first(tags[in_window])))
            passed += window.kept.stop - window.kept.start
    return pieces


def batches_by_length(pieces: Sequence[Piece], size: int, random: np.random.Generator) -> list[list[Piece]]:
    """Shuffled batches of at most `size`, each with little padding."""
    lengths = [len(piece.ids) for piece in pieces] + _LENGTH_SPREAD * random.random(len(pieces))
    groups = np.array_split(np.argsort(lengths), -(-len(pieces) // size))
    return [[pieces[i] for i in groups[number]] for number in random.permutation(len(groups))]
