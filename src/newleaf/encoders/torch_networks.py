"""An encoder's network of text as a PyTorch module, for exporting and for tuning."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from transformers import AutoConfig, AutoModel


def text_config(stored: Mapping[str, Any]) -> Any:
    config = AutoConfig.for_model(**stored)
    config.use_cache = False
    return config


def text_network(stored: Mapping[str, Any]) -> nn.Module:
    """The network that a stored config describes, with random weights."""
    return encoding_part(AutoModel.from_config(text_config(stored), dtype=torch.float32))  # type: ignore[no-untyped-call]


def encoding_part(whole: Any) -> Any:
    """The network without its decoder or its pooler, which newleaf never runs."""
    network = whole.get_encoder() if hasattr(whole, "decoder") and hasattr(whole, "encoder") else whole
    network.pooler = None
    return network
