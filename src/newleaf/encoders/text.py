"""Texts to features, by a graph that maps `ids` (texts, tokens) to the states of an `early` layer and the `last`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders.base import Encoded
from newleaf.encoders.runtime import Feed, GraphEncoder
from newleaf.encoders.spec import GRAPH_FILE, TOKENIZER_FILE
from newleaf.encoders.tokens import TextReader, Window
from newleaf.parallel import on_all_cores
from newleaf.vectors import unit

_BATCH_TOKENS = 256  # small enough that a batch's activations stay in the processor's cache
_GPU_BATCH_TOKENS = 8192


class TextEncoder(GraphEncoder):
    serving_files = GRAPH_FILE, TOKENIZER_FILE
    token_layers: Sequence[str] = "early", "last"  # the outputs that make a token's features

    def encode(self, inputs: Sequence[str], *, with_tokens: bool) -> list[Encoded]:
        """Encode texts. A long one is read in overlapping windows, so all of it counts."""
        if not (encodings := self.reader.tokenised(inputs, with_offsets=with_tokens)):
            return []
        by_text = [list(self.reader.windows(encoding)) for encoding in encodings]
        pooled, tokens = self._run(list(chain.from_iterable(by_text)), with_tokens)
        starts = [0, *accumulate(map(len, by_text))]
        sums = np.add.reduceat(pooled, starts[:-1]) if len(pooled) > len(by_text) else pooled
        embeddings = unit(sums).astype(np.float16)
        if not with_tokens:
            return list(map(Encoded, embeddings))
        joined = (np.concatenate(tokens[start:stop]) for start, stop in pairwise(starts))
        return list(map(Encoded, embeddings, joined, map(self.reader.token_ends, encodings)))

    @cached_property
    def reader(self) -> TextReader:
        return TextReader.load(self.folder, self.spec)

    def trial_batch(self) -> Feed:
        shape = 64, min(12, self.spec.window)
        return {"ids": np.random.default_rng(0).integers(self.reader.tokenizer.get_vocab_size(), size=shape)}

    def token_features(self, states: NDArray[np.float32]) -> NDArray[np.float32]:
        """One layer's states, normalised to the scale that a tagger expects.

        Some architectures' raw states would overflow half precision.
        """
        centred = states - states.mean(-1, keepdims=True)
        return centred / np.maximum(2 * centred.std(-1, keepdims=True), 1e-12)

    def _run(self, windows: list[Window], with_tokens: bool) -> tuple[NDArray[np.float32], list[NDArray[np.float16]]]:
        """Each window's pooled state, weighted by its length, and the features of its `kept` tokens."""
        session, pooler, skipped = self.session, self.pooler, self.reader.unpooled
        wanted, results = list(self.token_layers) if with_tokens else ["last"], {}

        def run(batch: list[int]) -> None:
            ids = np.array([windows[i].ids or [0] for i in batch], np.int64)  # a text may have no token at all
            layers = session.run(wanted, {"ids": ids})
            pooled = pooler(layers[-1], skipped=skipped) * ids.shape[1]
            states = (
                np.concatenate(list(map(self.token_features, layers)), 2, dtype=np.float16) if with_tokens else None
            )
            for row, i in enumerate(batch):
                results[i] = pooled[row], None if states is None else states[row, windows[i].kept]

        lengths = [len(window.ids) for window in windows]
        if self.is_on_gpu:
            list(map(run, equal_length_batches(lengths, _GPU_BATCH_TOKENS)))
        else:
            list(on_all_cores(run, list(equal_length_batches(lengths, _BATCH_TOKENS))))
        pooled, tokens = zip(*(results[i] for i in range(len(windows))), strict=True)
        return np.array(pooled), list(tokens)


def equal_length_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in batches that need no padding, each of about `budget` items in all."""
    by_length = defaultdict(list)
    for index, length in enumerate(lengths):
        by_length[length].append(index)
    for length, indices in sorted(by_length.items(), reverse=True):
        size = max(1, budget // max(1, length))
        for start in range(0, len(indices), size):
            yield indices[start : start + size]
