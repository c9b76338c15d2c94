"""The tagger of format 1, which has fewer features of each word. Releases in that format still answer with it."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders import Encoded
from newleaf.model import lstm
from newleaf.model.tagger_network import Floats, Weights, times
from newleaf.model.word_features import Words
from newleaf.model.words import Splitter, first_tokens, split_words

# The flags of a word's shape; the rows of the table of spellings; and the factor on each row of a table.
_SHAPES, _SPELLINGS, _TABLE_GAIN = 5, 2**13, 4.0


def is_of_format_1(weights: Weights) -> bool:
    return "lstm.weight_ih_l0" in weights


def describe_words(text: str, encoded: Encoded, splitter: Splitter) -> Words:
    """A vector is the state of the word's first token and then its shape, and its one trait is its spelling."""
    assert encoded.tokens is not None and encoded.token_ends is not None
    spans = split_words(text, splitter.marks) if len(encoded.tokens) else []
    shapes, previous_end = [], 0
    for start, end in spans:
        word, gap = text[start:end], text[previous_end:start]
        shapes.append((start > 0 and word[0].isupper(), word.isupper(), word[0].isdigit(), not gap, bool(gap.strip())))
        previous_end = end
    states = encoded.tokens[first_tokens(spans, encoded.token_ends)]
    vectors = np.hstack([states, np.array(shapes, np.float16).reshape(-1, _SHAPES)])
    spellings = [zlib.crc32(text[start:end].casefold().encode()) % _SPELLINGS for start, end in spans]
    return Words(spans, [], vectors, np.array(spellings, np.intp))


def emissions(weights: Weights, texts: Sequence[Words], label_rows: NDArray[np.intp]) -> Floats:
    """Each word's score for each tag, for texts with the same number of words."""

    def linear(name: str, inputs: Floats) -> Floats:
        return times(inputs, weights[f"{name}.weight"].T) + weights[f"{name}.bias"]

    vectors, spellings = np.array([t.vectors for t in texts], np.float32), np.array([t.traits for t in texts])
    states = linear("tokens", vectors[..., :-_SHAPES]) + linear("shape", vectors[..., -_SHAPES:])
    states += linear("spelling", _TABLE_GAIN * weights["spellings.weight"][spellings])
    states += _TABLE_GAIN * weights["labels.weight"][label_rows][:, None]

    def both_directions(name: str) -> list[Floats]:
        return [weights[f"lstm.{name}_{direction}"].T for direction in ("l0", "l0_reverse")]

    fed = (
        times(states, np.hstack(both_directions("weight_ih")))
        + np.hstack(both_directions("bias_ih"))
        + np.hstack(both_directions("bias_hh"))
    )
    return linear("output", lstm.run(fed, np.array(both_directions("weight_hh"))).outputs)
