import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pictures
import pytest
import torch
from corpus import classes, make_encoder, strays

from newleaf import NewleafError, Project
from newleaf.model.encoder import open_encoder
from newleaf.model.encoder.bert import LAYOUTS
from newleaf.model.encoder.pretrained import fetch
from newleaf.tuning.pieces import Outputs
from newleaf.tuning.weights import Start


def converted(source, destination):
    destination.mkdir()
    fetch(str(source)).convert(destination)
    return open_encoder(destination)


@pytest.mark.parametrize("family", LAYOUTS)
def test_the_graph_computes_what_transformers_does(family, tmp_path):
    network = make_encoder(tmp_path / "source", family, spread=0.1)
    if family == "mpnet":
        network.encoder.relative_attention_bias.weight.data *= 20
        network.save_pretrained(tmp_path / "source")
    encoder, text = converted(tmp_path / "source", tmp_path / "onnx"), " ".join(strays(15))
    (encoded,) = encoder.encode([text], with_tokens=True)
    with torch.no_grad():
        states = network(torch.tensor([encoder.tokenizer.encode(text).ids]), output_hidden_states=True).hidden_states
    expected = torch.cat([states[1], states[3]], dim=2)[0, 1:-1].numpy()
    assert np.abs(encoded.tokens - expected).mean() < 0.02
    assert encoded.embedding @ torch.nn.functional.normalize(states[3].mean(1))[0].numpy() > 0.999


def test_every_token_of_a_long_text_has_its_own_state(encoder, tmp_path):
    words = " ".join(strays(100)).split()
    long, *single = converted(encoder, tmp_path / "onnx").encode([" ".join(words), *words], with_tokens=True)
    assert len(long.tokens) == len(long.token_ends) == len(words)
    nearest = (long.tokens.astype(float) @ np.concatenate([item.tokens for item in single]).T).argmax(1)
    assert [words[index] for index in nearest] == words


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", json.dumps({"model_type": "gpt2"}), "'gpt2', and newleaf runs bert"),
        ("model.safetensors", "cut short", "cannot be read"),
        ("tokenizer.json", "{", "cannot be read"),
        ("tokenizer.json", None, "has no tokenizer.json"),
    ],
)
def test_an_unusable_encoder_is_named_and_leaves_no_project(encoder, tmp_path, file, content, cause):
    broken = shutil.copytree(encoder, tmp_path / "broken")
    (broken / file).unlink()
    if content:
        (broken / file).write_text(content)
    with pytest.raises(NewleafError, match=cause):
        Project(tmp_path / "p").train(classes("ab", 5), encoder=broken)
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize(
    ("family", "shape"),
    [
        ("dinov2", {}),
        ("dinov2", {"image_size": 518, "patch_size": 14}),
        ("vit", {}),
        ("resnet", {"layer_type": "basic", "hidden_sizes": [8, 16]}),
        ("resnet", {"layer_type": "bottleneck"}),
    ],
)
def test_vision_graphs_and_their_tuning_compute_what_transformers_does(family, shape, tmp_path):
    network = pictures.make_encoder(tmp_path / "source", family, bag=False, **shape)
    encoder, image = converted(tmp_path / "source", tmp_path / "onnx"), pictures.drawn("one two three")
    pixels = torch.tensor(encoder.pixels(image))[None]
    assert pixels.shape[-1] == min(224, network.config.image_size)
    with torch.no_grad():
        states = network(pixels).last_hidden_state
        expected = states.flatten(2).transpose(1, 2) if family == "resnet" else states
        tuned = Start.of(encoder).network(Outputs(["a"], [], "")).encoder(pixels)
    assert (tuned - expected).abs().max() < 0.01 * expected.abs().mean()
    pooled = expected[0].mean(0) if family == "resnet" else expected[0, 0]
    assert encoder.encode([image], with_tokens=False)[0].embedding @ (pooled / pooled.norm()).numpy() > 0.999


def test_no_two_adjacent_products_can_overflow_16_bits(encoder, tmp_path):
    fetch(str(encoder)).convert(tmp_path)
    graph = onnx.load(tmp_path / "encoder.onnx").graph
    constants = {own.name: onnx.numpy_helper.to_array(own) for own in graph.initializer}
    weights = [constants[node.input[1]].astype(int) for node in graph.node if node.op_type == "MatMulIntegerToFloat"]
    assert weights and all(255 * np.abs(own[::2] + own[1::2]).max() < 2**15 for own in weights)


def test_onnx_runtime_is_told_not_to_report_before_it_is_imported(text_kind):
    code = """
import os, sys, newleaf
model = newleaf.load(sys.argv[1])
assert "onnxruntime" not in sys.modules
model.predict("x")
print(os.environ["ORT_DISABLE_TELEMETRY"])"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code, text_kind.folder], env=environment).strip() == b"1"
