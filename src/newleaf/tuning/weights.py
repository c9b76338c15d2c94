"""From an encoder's folder to the weights that tuning starts with, and from tuned weights to a new encoder."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from safetensors.torch import load_file, save

from newleaf.encoders import Encoder
from newleaf.encoders.spec import CONFIG_FILE, GRAPH_FILE, TUNED_ON_FILE, TUNING_HEADS_FILE, WEIGHTS_FILE, check_files
from newleaf.encoders.text import TextEncoder
from newleaf.encoders.torch_networks import text_network
from newleaf.errors import DamageError
from newleaf.tuning.network import ENCODER, JointNetwork, Weights, weights_under
from newleaf.tuning.pieces import Outputs
from newleaf.tuning.vision import VisionNetwork


@dataclass(frozen=True)
class Start:
    encoder: Encoder
    config: dict[str, Any]
    weights: Weights
    outputs: Outputs | None  # of the heads among the weights, if the encoder was tuned before

    @classmethod
    def of(cls, encoder: Encoder) -> "Start":
        folder, outputs = encoder.folder, None
        check_files(folder)
        try:
            config = json.loads((folder / CONFIG_FILE).read_bytes())
            weights = {ENCODER + name: weight for name, weight in load_file(folder / WEIGHTS_FILE).items()}
            if encoder.spec.tuned_from:
                weights.update(load_file(folder / TUNING_HEADS_FILE))
                with safetensors.safe_open(folder / TUNING_HEADS_FILE, "pt") as file:
                    outputs = Outputs(**json.loads(file.metadata()["outputs"]))
        except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise DamageError(folder, error) from error
        return cls(encoder, config, weights, outputs)

    def network(self, outputs: Outputs) -> JointNetwork:
        """A network with these outputs. Its `start_from` then gives it its weights."""
        if not isinstance(encoder := self.encoder, TextEncoder):
            return JointNetwork(
                VisionNetwork(self.config, weights_under(ENCODER, self.weights)), encoder.pooler, 0, outputs
            )
        body: Any = text_network(self.config)
        # Most of a vocabulary never occurs in one project, and moving the rest would pull its words apart.
        body.get_input_embeddings().requires_grad_(False)
        return JointNetwork(body, encoder.pooler, encoder.reader.unpooled, outputs)


def write_checkpoint(
    folder: Path, start: Encoder, network: JointNetwork, blend: float, tuned_on: Iterable[int]
) -> None:
    """Write the encoder that lies `blend` of the way from `start` to the network's, with the network's heads."""
    weights, heads = load_file(start.folder / WEIGHTS_FILE), {}
    for name, trained in network.trained_weights().items():
        if name.startswith(ENCODER):
            bare = name.removeprefix(ENCODER)
            weights[bare] = weights[bare].float().lerp(trained, blend).half()
        else:
            heads[name] = trained
    (folder / WEIGHTS_FILE).write_bytes(save(weights))
    (folder / TUNING_HEADS_FILE).write_bytes(save(heads, {"outputs": json.dumps(asdict(network.outputs))}))
    fingerprints = np.array(sorted(tuned_on), np.uint64)
    (folder / TUNED_ON_FILE).write_bytes(safetensors.numpy.save({"fingerprints": fingerprints}))
    for name in {CONFIG_FILE, *start.files} - {GRAPH_FILE}:
        shutil.copyfile(start.folder / name, folder / name)
