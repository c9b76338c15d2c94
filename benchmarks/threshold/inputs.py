"""Examples as tensors."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from newleaf import Example

from .size import Size


def pixels(examples: Sequence[Example], side: int) -> Tensor:
    return torch.tensor(np.stack([example.input.picture().resize((side, side)) for example in examples]))


def sub_words(examples: Sequence[Example], size: Size, tokens: int) -> Tensor:
    tokenizer = AutoTokenizer.from_pretrained(size.bert)
    return _filled(tokenizer([e.text for e in examples], truncation=True, max_length=tokens).input_ids, tokens)


def words(examples: Sequence[Example], size: Size, file: Path) -> Tensor:
    """Words that the file lacks are left out."""
    row_of = _read_vectors(file)[0]
    texts = (re.findall(r"\w+|\S", example.text) for example in examples)
    rows = [[row_of.get(word, row_of.get(word.lower())) for word in text] for text in texts]
    return _filled([[row for row in text if row is not None] or [0] for text in rows], size.tokens)


@cache
def word_vectors(size: Size, file: Path | None) -> Tensor:
    """From a word2vec or GloVe text file, or else the encoder's own table, along their main axes."""
    table = _read_vectors(file)[1] if file else AutoModel.from_pretrained(size.bert).get_input_embeddings().weight.data
    centred = table - table.mean(0)
    projected = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -size.vector_width :]
    return projected / projected.std()


@cache
def _read_vectors(file: Path) -> tuple[dict[str, int], Tensor]:
    with file.open(encoding="utf-8") as lines:
        rows = (line.rstrip().split(" ") for line in lines)
        vectors = {row[0]: np.array(row[1:], np.float32) for row in rows if len(row) > 2}  # word2vec has a header
    return {word: row for row, word in enumerate(vectors)}, torch.tensor(np.stack(list(vectors.values())))


def _filled(texts: list[list[int]], tokens: int) -> Tensor:
    """A short text is repeated, so that no network needs a mask."""
    return torch.tensor(np.stack([np.resize(text, tokens) for text in texts]))
