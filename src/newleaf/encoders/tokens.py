"""Texts to tokens, with the encoder's prompt before each, and long ones cut into overlapping windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer, normalizers

from newleaf.encoders.spec import TOKENIZER_FILE, EncoderSpec
from newleaf.errors import DamageError
from newleaf.parallel import cores


class Window(NamedTuple):
    ids: list[int]
    kept: slice  # the tokens whose features are taken from this window; the others are only context


@dataclass(frozen=True)
class TextReader:
    tokenizer: Tokenizer
    spec: EncoderSpec

    @classmethod
    def load(cls, folder: Path, spec: EncoderSpec) -> "TextReader":
        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        except Exception as error:  # it raises bare exceptions from native code
            raise DamageError(folder, error) from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
        if spec.lowercases:
            tokenizer.normalizer = normalizers.Sequence(
                [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
            )
        return cls(tokenizer, spec)

    def tokenised(self, texts: Sequence[str], *, with_offsets: bool = True) -> list[Encoding]:
        prompted = [self.spec.prompt + text for text in texts]
        if len(texts) == 1 or cores() == 1:  # a batch goes to the tokenizer's own threads, one for each core
            return list(map(self.tokenizer.encode, prompted))
        needs_offsets = with_offsets or self.spec.prompt
        return (self.tokenizer.encode_batch if needs_offsets else self.tokenizer.encode_batch_fast)(prompted)

    def text_part(self, encoding: Encoding) -> slice:
        """The tokens of the text itself, without the prompt's and the special ones."""
        special = encoding.special_tokens_mask
        start = special.index(0) if (count := special.count(0)) else len(special)
        stop, prompt = start + count, len(self.spec.prompt)
        return slice(start + (prompt and sum(end <= prompt for _, end in encoding.offsets[start:stop])), stop)

    def token_ends(self, encoding: Encoding) -> NDArray[np.int32]:
        """Where in the text each of its tokens ends."""
        ends = [end for _, end in encoding.offsets[self.text_part(encoding)]]
        return np.array(ends, np.int32) - len(self.spec.prompt)

    @cached_property
    def unpooled(self) -> int:
        """How many tokens at the start of a window are left out of the pooling."""
        if self.spec.pools_prompt:
            return 0
        special = self.tokenizer.encode(self.spec.prompt).special_tokens_mask
        return len(special) - special[-1]

    def windows(self, encoding: Encoding) -> Iterator[Window]:
        """Cut a text's tokens into windows that the encoder can read at once.

        Each has the prompt and the special tokens, and an eighth of a window on either side as context.
        """
        ids, text = encoding.ids, self.text_part(encoding)
        if len(ids) <= self.spec.window:
            yield Window(ids, text)
            return
        lead, count, margin = text.start, text.stop - text.start, self.spec.window // 8
        if (step := self.spec.window - (len(ids) - count) - 2 * margin) < 1:
            raise ValueError("the prompt leaves no room for a text")
        for start in range(0, count, step):
            first, last = max(0, start - margin), min(count, start + step + margin)
            yield Window(
                ids[:lead] + ids[lead + first : lead + last] + ids[text.stop :],
                slice(lead + start - first, lead + min(count, start + step) - first),
            )
