"""Texts to features, through ONNX Runtime."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Encoding, Tokenizer

from newleaf.data import Example
from newleaf.errors import NewleafError

GRAPH_FILE, TOKENIZER_FILE, SPEC_FILE = "encoder.onnx", "tokenizer.json", "encoder.json"
SERVING_FILES = GRAPH_FILE, TOKENIZER_FILE, SPEC_FILE
TUNED_ON_FILE = "tuned_on.safetensors"
_BATCH_TOKENS = 256  # small enough that a batch's activations stay in the processor's cache
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    revision: str
    window: int
    pooling: Literal["mean", "first"]
    tuned_from: str | None = None  # if newleaf tuned it, the revision that the project's settings pinned


@dataclass(frozen=True)
class Encoded:
    """One text's features. They are always rounded to half precision, so that a cache holds them exactly."""

    embedding: NDArray[np.float16]  # of unit length
    tokens: NDArray[np.float16] | None = None  # (tokens, 2 * width): an early layer beside the last
    token_ends: NDArray[np.int32] | None = None


@dataclass(frozen=True)
class Window:
    ids: list[int]
    own: slice  # the tokens that no other window answers for


class Encoder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.spec = EncoderSpec(**json.loads((folder / SPEC_FILE).read_bytes()))
        except (OSError, TypeError, ValueError) as error:
            raise self.damaged(error) from error

    def encode(self, texts: Sequence[str], *, with_tokens: bool) -> list[Encoded]:
        """Encode plain texts. A long one is read in overlapping windows, so all of it counts."""
        encodings = self.tokenizer.encode_batch(list(texts))
        windows = [list(self.windows(encoding)) for encoding in encodings]
        outputs = iter(self._run([window for group in windows for window in group], with_tokens))
        encoded = []
        for encoding, group in zip(encodings, windows, strict=True):
            pooled, tokens = zip(*(next(outputs) for _ in group), strict=True)
            total = np.sum(pooled, axis=0)
            embedding = (total / max(float(np.linalg.norm(total)), 1e-12)).astype(np.float16)
            if with_tokens:
                encoded.append(Encoded(embedding, np.concatenate(tokens), token_ends(encoding)))
            else:
                encoded.append(Encoded(embedding))
        return encoded

    def saw(self, example: Example) -> bool:
        """Whether it was tuned on this text or on its group."""
        return bool(self.tuned_on) and not self.tuned_on.isdisjoint(fingerprints(example))

    @cached_property
    def tuned_on(self) -> frozenset[int]:
        if self.spec.tuned_from is None:
            return frozenset()
        try:
            return frozenset(load_file(self.folder / TUNED_ON_FILE)["fingerprints"].tolist())
        except (KeyError, OSError, SafetensorError) as error:
            raise self.damaged(error) from error

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer.from_file(str(self.folder / TOKENIZER_FILE))
        except Exception as error:  # it raises bare exceptions from native code
            raise self.damaged(error) from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
        return tokenizer

    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        """Loaded on first use: work on cached features never needs it."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side, which scales better than splitting each
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(self.folder / GRAPH_FILE, options, ["CPUExecutionProvider"])
        except Exception as error:  # as the tokenizer does
            raise self.damaged(error) from error

    def windows(self, encoding: Encoding) -> Iterator[Window]:
        ids, special = encoding.ids, encoding.special_tokens_mask
        count = special.count(0)
        lead = special.index(0) if count else len(ids)
        if len(ids) <= self.spec.window:
            yield Window(ids, slice(lead, lead + count))
            return
        margin = self.spec.window // 8
        step = self.spec.window - (len(ids) - count) - 2 * margin
        for start in range(0, count, step):
            first, last = max(0, start - margin), min(count, start + step + margin)
            yield Window(
                ids[:lead] + ids[lead + first : lead + last] + ids[lead + count :],
                slice(lead + start - first, lead + min(count, start + step) - first),
            )

    def _run(
        self, windows: list[Window], with_tokens: bool
    ) -> list[tuple[NDArray[np.float32], NDArray[np.float16] | None]]:
        """Each window's pooled state, weighted by its length, and its own tokens' states."""
        session = self.session
        results: dict[int, tuple[NDArray[np.float32], NDArray[np.float16] | None]] = {}

        def run(batch: list[int]) -> None:
            early, last = session.run(None, {"ids": np.array([windows[i].ids for i in batch], np.int64)})
            pooled = last.sum(1) if self.spec.pooling == "mean" else last[:, 0] * last.shape[1]
            states = np.concatenate([early, last], axis=2, dtype=np.float16) if with_tokens else None
            for row, i in enumerate(batch):
                results[i] = pooled[row], None if states is None else states[row, windows[i].own]

        batches = list(equal_length_batches([len(window.ids) for window in windows], _BATCH_TOKENS))
        if len(batches) == 1:
            run(batches[0])
        else:
            with ThreadPoolExecutor(_CORES) as pool:
                list(pool.map(run, batches))
        return [results[i] for i in range(len(windows))]

    def damaged(self, error: Exception) -> NewleafError:
        return NewleafError(f"The encoder in {self.folder} is damaged ({error}). Restore it from a copy.")


def token_ends(encoding: Encoding) -> NDArray[np.int32]:
    """Where each of a text's own tokens ends."""
    spans = zip(encoding.offsets, encoding.special_tokens_mask, strict=True)
    return np.array([end for (_, end), special in spans if not special], np.int32)


def fingerprints(example: Example) -> list[int]:
    """Hashes of the normalised text and of the group. Encoders store them, so they must never change."""
    names = [f"text {example.key}", *([f"group {example.group}"] if example.group else [])]
    return [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) for name in names]


def equal_length_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in batches that need no padding, each of about `budget` items in all."""
    by_length = defaultdict(list)
    for index, length in enumerate(lengths):
        by_length[length].append(index)
    for length, indices in sorted(by_length.items(), reverse=True):
        size = max(1, budget // max(1, length))
        for start in range(0, len(indices), size):
            yield indices[start : start + size]
