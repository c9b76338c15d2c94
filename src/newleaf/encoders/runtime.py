"""Encoders that run an ONNX graph: on an NVIDIA GPU where that works, and otherwise on the CPU."""

import logging
import os
import sys
from abc import abstractmethod
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders.base import Encoder
from newleaf.encoders.spec import GRAPH_FILE
from newleaf.errors import DamageError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}  # full precision, and no choice by timing
Feed = dict[str, NDArray[Any]]


class GraphEncoder(Encoder):
    is_8_bit = False  # whether newleaf's own builder wrote the graph

    @abstractmethod
    def trial_batch(self) -> Feed:
        """Made-up inputs for the graph."""

    @cached_property
    def session(self) -> "InferenceSession":
        """The running graph. It is loaded on first use, since work on cached features never needs it."""
        if _CUDA in _runtime().get_available_providers() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
            try:
                return self._session_on_gpu()
            except Exception as error:  # a CUDA build lists the provider even with no GPU, driver or cuDNN
                logging.getLogger("newleaf").warning(
                    "The encoder runs on the CPU, since the GPU cannot be used: %s. "
                    "To choose the CPU, set CUDA_VISIBLE_DEVICES to -1.",
                    str(error).strip().rstrip("."),
                )
        try:
            return start_session(self.folder / GRAPH_FILE, CPU)
        except Exception as error:  # it raises bare exceptions from native code
            raise DamageError(self.folder, error) from error

    @cached_property
    def is_on_gpu(self) -> bool:
        return _CUDA in self.session.get_providers()

    def _session_on_gpu(self) -> "InferenceSession":
        """Start the graph on the GPU, and check that an input's features do not depend on its batch."""
        from newleaf.encoders.graphs.for_gpu import in_floats

        with redirect_stdout(sys.stderr):  # it prints what it cannot find
            _runtime().preload_dlls()  # the CUDA libraries that pip installed are on no search path
        graph = (self.folder / GRAPH_FILE).read_bytes()
        session = start_session(in_floats(graph) if self.is_8_bit else graph, (_CUDA, _CUDA_OPTIONS), CPU)
        if _CUDA not in session.get_providers():
            raise RuntimeError("ONNX Runtime could not load its CUDA provider, which needs a driver, CUDA and cuDNN")
        batch = self.trial_batch()
        alone = {name: inputs[:1] for name, inputs in batch.items()}
        (among_others,), (by_itself,) = (session.run(["last"], feed) for feed in (batch, alone))
        if not np.allclose(among_others[0], by_itself[0], rtol=1e-5, atol=1e-5):
            raise RuntimeError("it gives an input other features alone than in a batch")
        return session


def start_session(graph: Path | bytes, *providers: Any) -> "InferenceSession":
    options = _runtime().SessionOptions()
    options.intra_op_num_threads = 1  # batches run side by side, which scales better than splitting each
    options.log_severity_level = 4  # only fatal errors
    return _runtime().InferenceSession(
        graph,
        options,
        list(providers),
        disabled_optimizers=["SkipLayerNormFusion", "BiasGeluFusion"],  # slower than the nodes that they replace
        enable_fallback=False,  # ONNX Runtime's fallback prints to standard output, and keeps the GPU's graph
    )


def _runtime() -> Any:
    """Import ONNX Runtime with its telemetry off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its maker as it is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the program imported it first
    return onnxruntime
