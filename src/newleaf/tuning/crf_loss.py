"""The CRF's loss in PyTorch, for tuning an encoder."""

import torch
from torch import Tensor

from newleaf.model.crf import legal_moves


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
