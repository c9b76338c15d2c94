"""Reach a Ray: the caller's own, a cluster's, or a private one that lasts as long as the job."""

import importlib.util
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

from newleaf.errors import NewleafError
from newleaf.parallel import cores

_NO_REPORTING = {"RAY_USAGE_STATS_ENABLED": "0"}
_CONNECT_SECONDS = 10


def require_ray() -> None:
    if not all(map(importlib.util.find_spec, ("ray", "pyarrow", "pandas"))):
        raise NewleafError(
            "Batch jobs need Ray Data, which comes with newleaf's ray extra: run pip install '.[ray]' in newleaf's "
            "folder, or pip install 'ray[data]'."
        )


@contextmanager
def connected(address: str | None = None) -> Iterator[None]:
    """Be connected to Ray while the block runs. A connection that the caller made is used, and left as it is."""
    import ray

    if ray.is_initialized():
        if address:
            raise NewleafError("This process is already connected to Ray. Give no address, or call ray.shutdown().")
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _NO_REPORTING))
        stack.callback(ray.shutdown)  # from a cluster, this only disconnects
        if address:
            _join(address)
        else:
            _start_local(stack)
        yield


def _start_local(stack: ExitStack) -> None:
    """Start a private Ray that listens only on loopback, and contacts no other host."""
    import ray
    from ray._private import node, ray_constants

    # Despite its name, this applies to Linux too. Without it, Ray swaps the address 127.0.0.1 for the public one.
    stack.enter_context(patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))
    stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))  # read when Ray was imported
    # With the dashboard and reporting off, Ray still starts this process, whose usage module then asks three clouds'
    # metadata addresses. No setting stops that. Should Ray rename the method, this fails before anything starts.
    with patch.object(node.Node, "start_api_server", lambda *_, **__: None):
        ray.init(
            "local",  # whatever RAY_ADDRESS says, and whatever else runs on this machine
            include_dashboard=False,
            num_cpus=cores(),
            num_gpus=0,
            resources={"TPU": 0},  # a TPU that Ray finds is looked up at a metadata address too
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


def _join(address: str) -> None:
    import ray

    try:
        if address != "auto":  # Ray itself would retry a wrong address for minutes
            socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
        ray.init(address, runtime_env={"env_vars": _NO_REPORTING}, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise NewleafError(f"Could not join a Ray cluster at {address}: {str(error).rstrip('.')}.") from error


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        if (parts := urlsplit(f"//{address}")).hostname and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise NewleafError(f"The address must be the head's HOST:PORT, or auto, not {address!r}. Run this on a node of it.")
