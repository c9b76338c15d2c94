"""Take in a graph that another program wrote, with the input and the outputs that `TextEncoder` expects."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from newleaf.encoders.runtime import CPU, start_session
from newleaf.encoders.source import Source
from newleaf.encoders.spec import EncoderSpec

_LARGEST = 2**31 - 1  # bytes in one protobuf file
# The numbers in a weight, from which it is stored in half precision. Small ones, such as rotary frequencies, need full.
_FEWEST_HALVED = 4096


def published_graph(source: Source, files: Sequence[Path], spec: EncoderSpec) -> bytes:
    """Wrap a published graph so that it takes only `ids` and gives `last`, and check it on trial inputs."""
    with tempfile.TemporaryDirectory() as folder:  # onnx does not follow the links that the hub's cache is made of
        copies = [shutil.copy(source.folder / file, folder) for file in files]
        model = source.read(files[0], lambda _: onnx.load(copies[0]))
    graph, constants = model.graph, {tensor.name for tensor in model.graph.initializer}
    input_types = {value.name: value.type.tensor_type.elem_type for value in graph.input if value.name not in constants}
    derived = {
        "input_ids": "ids",
        "attention_mask": "ids_ones",
        "token_type_ids": "ids_zeros",
        "position_ids": "ids_places",
    }
    if unsupported := sorted(input_types.keys() - derived.keys()):
        raise source.refusal(
            f"its {files[0].as_posix()} takes {unsupported[0]}, and newleaf gives only {', '.join(derived)}"
        )
    preamble = [
        helper.make_node("Shape", ["ids"], ["ids_shape"]),
        helper.make_node("ConstantOfShape", ["ids_shape"], ["ids_ones"], value=_tensor([1])),
        helper.make_node("Sub", ["ids_ones", "ids_ones"], ["ids_zeros"]),
        helper.make_node("Constant", [], ["ids_axis"], value=_tensor(1)),
        helper.make_node("CumSum", ["ids_ones", "ids_axis"], ["ids_places"], exclusive=1),
        *(helper.make_node("Cast", [derived[name]], [name], to=kind) for name, kind in input_types.items()),
    ]
    last = helper.make_node("Cast", [graph.output[0].name], ["last"], to=TensorProto.FLOAT)
    graph.CopyFrom(
        helper.make_graph(
            [*preamble, *graph.node, last],
            "encoder",
            [helper.make_tensor_value_info("ids", TensorProto.INT64, ["inputs", "tokens"])],
            [helper.make_tensor_value_info("last", TensorProto.FLOAT, None)],
            graph.initializer,
        )
    )
    content = compact(source, model)
    states = trial_states(source, content, ids := trial_ids(spec.window))
    if states.shape != (*ids.shape, spec.token_width):
        raise source.refusal(f"the first output of its {files[0].as_posix()} is not a state for each token")
    if not np.allclose(states[0], trial_states(source, content, ids[:1])[0], atol=1e-4 * np.abs(states).max()):
        raise source.refusal(f"its {files[0].as_posix()} is quantized so that texts in a batch change each other")
    return content


def compact(source: Source, model: onnx.ModelProto) -> bytes:
    """Serialise a model with its large weights in half precision, which are widened as it loads.

    The exporter's notes are dropped, since they hold paths.
    """
    widening = []
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and np.prod(tensor.dims) >= _FEWEST_HALVED:
            weight, name = numpy_helper.to_array(tensor), tensor.name
            if np.abs(weight).max() < np.finfo(np.float16).max:
                tensor.CopyFrom(numpy_helper.from_array(weight.astype(np.float16), f"{name}_halved"))
                widening.append(helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    nodes = [*widening, *model.graph.node]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    for part in list[Any]([model, model.graph, *model.graph.node]):
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 0.99 * _LARGEST:
        raise source.refusal("it has over a billion weights, which is more than newleaf runs")
    return model.SerializeToString()


def trial_ids(window: int) -> NDArray[np.int64]:
    """Two full windows of tokens that any vocabulary has."""
    return np.random.default_rng(0).integers(5, 50, (2, window))


def trial_states(source: Source, graph: bytes, ids: NDArray[np.int64]) -> NDArray[np.float32]:
    """Run a graph on the CPU for its last states. The checkpoint is refused if that fails."""
    try:
        return start_session(graph, CPU).run(["last"], {"ids": ids})[0]
    except Exception as error:  # it raises bare exceptions from native code
        raise source.refusal(f"ONNX Runtime cannot run it ({error})") from error


def _tensor(value: object) -> TensorProto:
    return numpy_helper.from_array(np.array(value, np.int64))
