"""Where tuning runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

import torch
from accelerate import Accelerator, PartialState
from accelerate.state import is_initialized
from accelerate.utils import parse_flag_from_env
from accelerate.utils.memory import should_reduce_batch_size
from torch.nn.attention import SDPBackend, sdpa_kernel

from newleaf.errors import NewleafError
from newleaf.parallel import cores

if torch.distributed.is_available():
    # Imported after the processes have joined, its default arguments would keep their group alive for good.
    import torch.distributed.nn

_LONGEST_WAIT = timedelta(hours=12)  # the other processes wait while the first fits the heads


def processes() -> PartialState:
    """Joins the other processes, if this one was launched with any."""
    # accelerate joins processes that have no GPU only when it is told that they have none.
    on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.accelerator.is_available()
    return PartialState(on_cpu, timeout=_LONGEST_WAIT)


@contextmanager
def accelerated(batch_size: int) -> Iterator[Accelerator]:
    """An accelerator for a repeatable run. Afterwards, PyTorch's settings and random state are as they were."""
    device = processes().device
    # accelerate has one state for each process, so a program that set it up first keeps its own precision.
    accelerator = Accelerator(mixed_precision=None if is_initialized() else _precision(device))
    gpus = [device] if device.type == "cuda" else []
    threads = torch.get_num_threads()
    torch.set_num_threads(min(threads, cores()))  # PyTorch counts the host's cores, whatever a container's quota
    try:
        with torch.random.fork_rng(gpus), torch.enable_grad(), _repeatable_kernels() if gpus else nullcontext():
            yield accelerator
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or should_reduce_batch_size(error)):
            raise
        lower = f"Lower --batch-size from {batch_size} to {batch_size // 2}, or use" if batch_size > 1 else "Use"
        raise NewleafError(
            f"Tuning ran out of memory on the {'CPU' if device.type == 'cpu' else 'GPU'}. {lower} a smaller encoder."
        ) from None
    finally:
        torch.set_num_threads(threads)
        accelerator.free_memory()


@contextmanager
def _repeatable_kernels() -> Iterator[None]:
    """Use deterministic CUDA kernels. Windows are short, so plain attention costs little."""
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.use_deterministic_algorithms(before[0], warn_only=before[1])


def _precision(device: torch.device) -> str:
    """The mixed precision for a device. Emulated bfloat16 is far slower than full precision, so it must be native."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "no"
    abilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return "bf16" if abilities.get("amx_bf16") or abilities.get("avx512_bf16") else "no"
