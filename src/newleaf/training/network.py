"""The slot tagger in PyTorch, and its training loop."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from newleaf.model.crf import legal_moves
from newleaf.model.tagger import TABLE_GAIN
from newleaf.model.words import SHAPES, SPELLINGS

_WIDTH, _STATE, _SPELLING_WIDTH = 192, 128, 32
_UNLIKELY = -4.0  # where a new tag's bias starts, so that a widened tagger first answers as it did


class Batch(NamedTuple):
    """Texts with the same number of words."""

    vectors: NDArray[np.float16]
    spellings: NDArray[np.int64]
    label_rows: NDArray[np.int64]
    tags: NDArray[np.int64]
    replayed: NDArray[np.bool_]


class TaggerNetwork(nn.Module):
    def __init__(self, token_width: int, labels: int, tags: int) -> None:
        super().__init__()
        self.tokens = nn.Linear(token_width, _WIDTH)
        self.shape = nn.Linear(SHAPES, _WIDTH)
        self.spellings = nn.Embedding(SPELLINGS, _SPELLING_WIDTH)
        self.spelling = nn.Linear(_SPELLING_WIDTH, _WIDTH)
        self.labels = nn.Embedding(labels + 1, _WIDTH, padding_idx=0)
        self.lstm = nn.LSTM(_WIDTH, _STATE, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * _STATE, tags)
        self.transitions = nn.Parameter(torch.zeros(tags, tags))
        for unseen_means_nothing in (self.shape, self.spellings, self.labels):
            nn.init.zeros_(unseen_means_nothing.weight)

    def forward(self, vectors: Tensor, spellings: Tensor, label_rows: Tensor) -> Tensor:
        texts, words, width = vectors.shape
        if self.training:  # so that a class with no marked examples still gets the slots that others have
            label_rows = label_rows * (torch.rand(texts) > 0.15)
        states = self.tokens(self._drop(vectors[..., :-SHAPES], 0.15, texts, 1, width - SHAPES))
        states = states + self.shape(self._drop(vectors[..., -SHAPES:], 0.5, texts, 1, SHAPES))
        states = states + self.spelling(self._drop(TABLE_GAIN * self.spellings(spellings), 0.3, texts, words, 1))
        states = states + TABLE_GAIN * self.labels(label_rows)[:, None]
        states, _ = self.lstm(self._drop(states, 0.2, texts, 1, _WIDTH))
        return self.output(self._drop(states, 0.2, texts, 1, 2 * _STATE))

    @torch.no_grad()
    def start_from(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        """Take an earlier tagger's weights. It may have fewer labels and tags, which come first."""
        self.output.weight.zero_()
        self.output.bias.fill_(_UNLIKELY)
        for name, parameter in self.named_parameters():
            parameter[tuple(map(slice, weights[name].shape))] = torch.tensor(weights[name])

    def _drop(self, values: Tensor, share: float, *shape: int) -> Tensor:
        return values * ((torch.rand(shape) > share) / (1 - share)) if self.training else values


def crf_loss(emissions: Tensor, transitions: Tensor, tags: Tensor) -> Tensor:
    """Minus the log probability of `tags` among the legal paths, summed over the batch. Rows are padded with -1."""
    opens, follows = (torch.as_tensor(moves, device=tags.device) for moves in legal_moves(len(transitions)))
    present, tags = tags >= 0, tags.clamp(min=0)
    weights = transitions.exp() * follows
    first, *rest = emissions.unbind(1)
    paths = first.masked_fill(~opens, -1e4)
    for word, scores in enumerate(rest, 1):
        peak = paths.detach().amax(1, keepdim=True)
        longer = ((paths - peak).exp() @ weights).clamp_min(1e-30).log() + peak + scores
        paths = longer.where(present[:, word, None], paths)
    emitted, moved = emissions.gather(2, tags[..., None])[..., 0], transitions[tags[:, :-1], tags[:, 1:]]
    return (paths.logsumexp(1) * present[:, 0]).sum() - ((emitted * present).sum() + (moved * present[:, 1:]).sum())


def train_network(
    sizes: tuple[int, int, int],
    start: Mapping[str, NDArray[np.float32]] | None,
    batches: Sequence[Callable[[], Batch]],
    *,
    rate: float,
    hold: float,
    seed: int,
    tick: Callable[[float], None],
) -> dict[str, NDArray[np.float32]]:
    """`sizes` are those of `TaggerNetwork`. `hold` weighs distillation from `start` on the replayed texts."""
    with _repeatable(seed):
        network, teacher = TaggerNetwork(*sizes), TaggerNetwork(*sizes).eval()
        if start is not None:
            network.start_from(start)
            teacher.start_from(start)
        optimiser = torch.optim.AdamW(network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
        for step, make_batch in enumerate(batches):
            tick(done := step / len(batches))
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / len(batches) / 0.1, (1 - done) / 0.9)
            vectors, spellings, label_rows, tags, replayed = map(torch.from_numpy, make_batch())
            inputs = vectors.float(), spellings, label_rows
            emissions = network(*inputs)
            loss = crf_loss(emissions, network.transitions, tags)
            if hold and replayed.any():
                with torch.no_grad():
                    before = teacher(*(part[replayed] for part in inputs))
                loss = loss - hold * ((before / 2).softmax(2) * (emissions[replayed] / 2).log_softmax(2)).sum()
            optimiser.zero_grad()
            (loss / 32).backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
    return {name: parameter.detach().numpy() for name, parameter in network.named_parameters()}


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seeded and on one thread, leaving the caller's PyTorch as it was.

    At this size a second thread gains little on an idle machine, and costs several times over on a busy one.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
