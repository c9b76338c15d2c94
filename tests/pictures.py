"""Made-up pictures, in which each word of a made-up text is a tile, and tiny vision encoders with random weights."""

import functools
import io
import itertools
import json
import re
import zlib

import numpy as np
import PIL.Image

from newleaf import Image

_TILE, _ACROSS = 8, 4
SIDE = _TILE * _ACROSS


@functools.cache
def _tile(word):
    return np.random.default_rng(zlib.crc32(word.encode())).integers(0, 256, (_TILE, _TILE, 3), np.uint8)


def picture(words):
    tiles = itertools.cycle(map(_tile, words.lower().split()))
    return PIL.Image.fromarray(np.vstack([np.hstack([next(tiles) for _ in range(_ACROSS)]) for _ in range(_ACROSS)]))


def encoded(picture, format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def drawn(words):
    return Image(encoded(picture(words)), words)


def write_folder(folder, examples, flat=False):
    """Text examples as a folder of pictures, with a subfolder for each class unless it is `flat`."""
    for example in examples:
        path = folder / ("" if flat else example.label) / f"{example.text}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(example.text).save(path)
    return folder


def make_encoder(folder, family="dinov2", bag=True, **shape):
    """A `bag` of tiles has no positions, and a class token that is only what it attends to."""
    import torch
    from transformers import AutoConfig, AutoModel

    usual = {
        "hidden_size": 96,
        "num_hidden_layers": 1 if bag else 3,
        "num_attention_heads": 4,
        "intermediate_size": 128,
    }
    if family == "resnet":
        usual = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 2]}
    config = AutoConfig.for_model(family, **{"image_size": SIDE, "patch_size": _TILE, **usual, **shape})
    torch.manual_seed(0)
    network = AutoModel.from_config(config).eval()
    with torch.no_grad():
        for name, weight in network.state_dict().items():
            if bag and name.endswith(("cls_token", "position_embeddings")):
                weight.zero_()
            elif bag and weight.dim() > 1 and "mlp" not in name:
                torch.nn.init.orthogonal_(weight, 0.01 if re.search(r"query|key|[qk]_proj", name) else 1)
            elif not bag and weight.is_floating_point():
                weight += 0.1 * (torch.rand_like(weight) if name.endswith("_var") else torch.randn_like(weight))
    network.save_pretrained(folder)
    colours = {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.25, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(colours))
    return network
