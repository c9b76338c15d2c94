"""The joint network: an encoder, an intent head of two dense layers, and a slot head of two more and a CRF."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from newleaf.encoders.pooling import Pooler
from newleaf.tuning.crf_loss import crf_loss
from newleaf.tuning.pieces import PADDING, Batch, Outputs
from newleaf.tuning.vision import VisionNetwork

ENCODER = "encoder."  # how the names of its weights start
_SMOOTHING = 0.1

Weights = dict[str, Tensor]


class JointNetwork(nn.Module):
    def __init__(self, encoder: Any, pooler: Pooler, skipped: int, outputs: Outputs) -> None:
        """The pooling leaves out the first `skipped` tokens."""
        super().__init__()
        self.encoder, self.outputs = encoder, outputs
        self.pool = partial(pooler, xp=torch, skipped=skipped)
        self.width: int = encoder.width if isinstance(encoder, VisionNetwork) else encoder.config.hidden_size
        self.intents = _Head(self.pool(torch.ones(1, 1, self.width)).shape[1], len(outputs.labels))
        self.slots = _SlotHead(self.width, len(_tags(outputs))) if outputs.slot_names else None

    @property
    def device(self) -> torch.device:
        return self.intents.output.weight.device

    def forward(self, inputs: Tensor, first_tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        """Each piece's scores for the labels, and its words' for the tags."""
        if isinstance(self.encoder, VisionNetwork):
            pooled = self.pool(states := self.encoder(inputs))
        else:
            present = inputs != PADDING
            filled = inputs.where(present, getattr(self.encoder.config, "pad_token_id", 0) or 0)
            states = self.encoder(input_ids=filled, attention_mask=present).last_hidden_state * present[..., None]
            rows = zip(states.unbind(), present.sum(1).tolist(), strict=True)
            pooled = torch.cat([self.pool(row[None, : max(1, length)]) for row, length in rows])
        # The head reads what serving keeps: the pooled state, without its length.
        logits = self.intents(functional.normalize(pooled) * pooled.shape[1] ** 0.5 / 2)
        return logits, self.slots(states.take_along_dim(first_tokens[..., None], 1)) if self.slots else None

    def loss(self, batch: Batch, logits: Tensor, emissions: Tensor | None) -> Tensor:
        """The loss for the labels and the tags, summed over the batch."""
        loss = functional.cross_entropy(
            logits, batch.labels, ignore_index=PADDING, reduction="sum", label_smoothing=_SMOOTHING
        )
        if self.slots is None or emissions is None:
            return loss
        return loss + crf_loss(emissions, self.slots.transitions, batch.tags)

    @torch.no_grad()
    def start_from(self, weights: Mapping[str, Tensor], earlier: Outputs | None) -> None:
        """Take an earlier network's encoder. Given its outputs, take its heads too, widened for what is new."""
        for name, parameter in self.encoder.named_parameters():
            parameter.copy_(weights[ENCODER + name])
        if earlier:
            self.intents.widen(weights_under("intents.", weights), earlier.labels, self.outputs.labels)
        if earlier and earlier.slot_names and self.slots:
            kept, source = self.slots.widen(weights_under("slots.", weights), _tags(earlier), _tags(self.outputs))
            self.slots.transitions[kept[:, None], kept] = weights["slots.transitions"][source[:, None], source]

    def trained_weights(self) -> Weights:
        """A copy of all that training changes."""
        return {name: p.detach().to("cpu", copy=True) for name, p in self.named_parameters() if p.requires_grad}


class _Head(nn.Module):
    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden, self.output, self.dropout = nn.Linear(width, width), nn.Linear(width, outputs), nn.Dropout(0.1)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.dropout(functional.gelu(self.hidden(self.dropout(states)))))

    def widen(self, weights: Weights, before: Sequence[object], after: Sequence[object]) -> tuple[Tensor, Tensor]:
        """Copy the hidden layer, and the row of each output that stays. Returns where those rows are, and were."""
        places = [(after.index(name), row) for row, name in enumerate(before) if name in after]
        kept, source = torch.tensor(places, dtype=torch.int64).reshape(-1, 2).T
        self.hidden.load_state_dict(weights_under("hidden.", weights))
        for name, parameter in self.output.named_parameters():
            parameter[kept] = weights[f"output.{name}"][source]
        return kept, source


class _SlotHead(_Head):
    def __init__(self, width: int, tags: int) -> None:
        super().__init__(width, tags)
        self.transitions = nn.Parameter(torch.zeros(tags, tags))


def _tags(outputs: Outputs) -> list[str]:
    return ["O", *(f"{part}-{name}" for name in outputs.slot_names for part in "BI")]


def weights_under(prefix: str, weights: Mapping[str, Tensor]) -> Weights:
    return {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}
