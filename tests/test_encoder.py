import json
import shutil

import numpy as np
import pytest
import torch
from corpus import classes, make_encoder, strays

from newleaf import NewleafError, Project
from newleaf.model.encoder import Encoder
from newleaf.model.graph import LAYOUTS
from newleaf.model.pretrained import fetch


def converted(source, destination):
    destination.mkdir()
    fetch(str(source)).convert(destination)
    return Encoder(destination)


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


@pytest.mark.parametrize("pattern", ["releases/1/heads.safetensors", "releases/1/model.json", "encoders/*/*.onnx"])
def test_a_truncated_file_is_named(project, pattern):
    (path,) = project.path.glob(pattern)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(NewleafError, match="damaged"):
        project.predict("hello")
