"""What a sentence-transformers checkpoint declares beside its network: pooling, later layers, a prompt and a length."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from newleaf.encoders.pooling import ACTIVATIONS
from newleaf.encoders.source import MODULES_FILE, Source
from newleaf.encoders.spec import CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE

_MODEL_FILE = "config_sentence_transformers.json"
_LONGEST_WINDOW = 512  # tokens; attention costs the square of the length
_NETWORKS = "Transformer", "StaticEmbedding"
# Each pooling's name in newleaf, by its two names in a checkpoint. Several flags are joined in this order.
_POOLINGS = {
    ("cls", "cls_token"): "first",
    ("max", "max_tokens"): "max",
    ("mean", "mean_tokens"): "mean",
    ("mean_sqrt_len_tokens",) * 2: "root",
    ("weightedmean", "weightedmean_tokens"): "weighted",
    ("lasttoken",) * 2: "last",
}


def declared(source: Source) -> dict[str, Any]:
    """The fields of the spec that the checkpoint declares. Call it once the tokenizer has been fetched."""
    model, layers = source.json(_MODEL_FILE), [name for name, _ in _layers(source)]
    prompts, chosen = model.get("prompts") or {}, model.get("default_prompt_name")
    if chosen and chosen not in prompts:
        raise source.refusal(f"its default_prompt_name is {chosen!r}, which is not among its prompts")
    prompt = prompts.get(chosen) or ""
    config = _pooling_config(source)
    pooling = _pooling(source, config)
    return {
        "pooling": "mean" if pooling == "root" and not layers else pooling,  # they differ only in length
        "layers": layers,
        "dimensions": model.get("truncate_dim"),
        "prompt": prompt,
        "pools_prompt": not prompt or config.get("include_prompt", True),
        "lowercases": bool(_network_settings(source).get("do_lower_case")) and not _tokenizer_lowercases(source),
    }


def window_of(source: Source, longest: int | None = None) -> int:
    """How many tokens to read at once: `longest` or what its positions allow, unless the checkpoint declares fewer."""
    positions = source.config.get("max_position_embeddings") or source.config.get("n_positions") or 0
    longest = longest or (min(_LONGEST_WINDOW, positions - 2) if positions > 2 else _LONGEST_WINDOW)  # some reserve two
    length = _network_settings(source).get("max_seq_length")
    length = length or source.json(source.network / "tokenizer_config.json").get("model_max_length")
    return int(min(length or longest, longest))


def layer_weights(source: Source) -> dict[str, NDArray[np.float32]]:
    """The weights of the layers that follow the pooling, under the names that `Pooler` looks up."""
    weights = {}
    for number, (layer, folder) in enumerate(_layers(source)):
        if layer == "Normalize":
            continue
        for name, array in source.read(folder / WEIGHTS_FILE, load_file).items():
            part = "residual" if name.startswith("residual") else name.rpartition(".")[2]
            weights[f"{number}.{part}"] = np.asarray(array, np.float32)
        if source.json(folder / CONFIG_FILE).get("use_residual"):
            weights.setdefault(f"{number}.residual", np.eye(len(weights[f"{number}.weight"]), dtype=np.float32))
    return weights


def _layers(source: Source) -> list[tuple[str, Path]]:
    """The layers that follow the pooling, each with its folder. A dense layer is named by its activation."""
    layers = []
    for place, (kind, folder) in enumerate(source.modules):
        if kind in ("Pooling", "Dropout") or (kind in _NETWORKS and not place):
            continue
        if kind not in ("Dense", "LayerNorm", "Normalize"):
            raise source.refusal(f"its {MODULES_FILE} lists a {kind} module, which newleaf does not run")
        if kind != "Normalize" and folder / WEIGHTS_FILE not in source.used:
            source.require(folder / CONFIG_FILE, folder / WEIGHTS_FILE)
        config = source.json(folder / CONFIG_FILE)
        if {config.get("module_input_name"), config.get("module_output_name")} - {None, "sentence_embedding"}:
            raise source.refusal(f"its {kind} module works on something other than the embedding of a whole text")
        if kind == "Dense":
            kind = config.get("activation_function", "Tanh").rpartition(".")[2]
            if kind not in ACTIVATIONS:
                raise source.refusal(f"its Dense module uses {kind}, and newleaf runs {', '.join(ACTIVATIONS)}")
        layers.append((kind, folder))
    while layers and layers[-1][0] == "Normalize":  # newleaf ends with one anyway
        layers.pop()
    return layers


def _pooling_config(source: Source) -> dict[str, Any]:
    listed = next((folder for kind, folder in source.modules if kind == "Pooling"), None)
    if listed and not (source.folder / listed / CONFIG_FILE).is_file():
        raise source.refusal(f"its {MODULES_FILE} lists a Pooling module, and {listed}/{CONFIG_FILE} is missing")
    return source.json((listed or Path("1_Pooling")) / CONFIG_FILE)


def _pooling(source: Source, config: dict[str, Any]) -> str:
    """The checkpoint's pooling, as `EncoderSpec.pooling` names it."""
    if not config and any(name.endswith("ForCausalLM") for name in source.config.get("architectures") or ()):
        return "last"  # the only token that has seen the whole text
    modes = config.get("pooling_mode") or [mode for mode, flag in _POOLINGS if config.get(f"pooling_mode_{flag}")]
    modes, names = [modes] if isinstance(modes, str) else modes, {mode: name for (mode, _), name in _POOLINGS.items()}
    if unsupported := [mode for mode in modes if mode not in names]:
        raise source.refusal(f"its pooling is {unsupported[0]}, and newleaf runs {', '.join(names)}")
    return "+".join(names[mode] for mode in modes) or "mean"


def _network_settings(source: Source) -> dict[str, Any]:
    """The contents of sentence_bert_config.json, which old checkpoints name after their own architecture."""
    file = min((source.folder / source.network).glob("sentence_*_config.json"), default=None)
    return source.json(file.relative_to(source.folder)) if file else {}


def _tokenizer_lowercases(source: Source) -> bool:
    steps = json.dumps(source.json(source.network / TOKENIZER_FILE).get("normalizer"))
    return '"lowercase": true' in steps or '"Lowercase"' in steps
