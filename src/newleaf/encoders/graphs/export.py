"""Export a network of text from transformers to ONNX. It never runs code that came with a checkpoint."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import CONFIG_MAPPING, MODEL_MAPPING

from newleaf.encoders.graphs import adopt
from newleaf.encoders.source import Source
from newleaf.encoders.torch_networks import encoding_part, text_config

_OPSET = 18


class _States(nn.Module):
    """A network that takes only `ids`, and gives the states of an early layer and of the last."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True)
        return outputs.hidden_states[(len(outputs.hidden_states) - 1) // 3], outputs.last_hidden_state


def config_of(source: Source) -> Any:
    family = source.config["model_type"]
    if family not in CONFIG_MAPPING:
        raise source.refusal(
            f"transformers has no network of the type {family!r}, and newleaf runs no code that comes with an encoder. "
            "It can run one that is published as onnx/model.onnx"
        )
    return text_config(source.config)


def load_network(source: Source) -> nn.Module:
    """The checkpoint's network in PyTorch. Weights that it lacks would be random, so that is an error."""
    weights = {name: torch.from_numpy(np.asarray(weight, np.float32)) for name, weight in source.weights().items()}
    with _quietly(source):
        config = text_config(source.config)
        family: Any = MODEL_MAPPING[type(config)]
        whole, report = family.from_pretrained(
            None,
            config=config,
            state_dict=weights,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
        )
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith(("pooler.", "decoder."))):
        raise source.refusal(f"its weights lack {missing[0]}")
    return encoding_part(whole).eval().requires_grad_(False)


def build_graph(source: Source, network: nn.Module, window: int) -> bytes:
    """Export the network to ONNX.

    An export can go wrong in silence for shapes other than its example's, so others are checked against PyTorch.
    """
    states, ids = _States(network).eval(), adopt.trial_ids(window)
    with _quietly(source):
        program = torch.onnx.export(
            states,
            (torch.tensor(ids[:, :7]),),
            input_names=["ids"],
            output_names=["early", "last"],
            dynamic_shapes=[dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)],
            opset_version=_OPSET,
            verbose=False,
        )
    assert program
    graph = adopt.compact(source, program.model_proto)
    for trial in (ids[:1], ids[:, :3]):
        expected = states(torch.tensor(trial))[1].numpy()
        if not np.linalg.norm(adopt.trial_states(source, graph, trial) - expected) < 0.02 * np.linalg.norm(expected):
            raise source.refusal("its export to ONNX does not compute what PyTorch does")
    return graph


@contextmanager
def _quietly(source: Source) -> Iterator[None]:
    """Silence PyTorch and transformers, which say much that a user cannot act on, and make any error a refusal."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    except Exception as error:  # each architecture fails in its own way
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise source.refusal(f"PyTorch cannot convert it as an encoder of text ({cause})") from error
    finally:
        logging.disable(level)
