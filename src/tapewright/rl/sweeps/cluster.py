"""Connects to Ray: the user's cluster, or else an instance of our own that never reaches past this machine.

Every private name of Ray's that we use is in this file.
"""

from __future__ import annotations

import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from tapewright.errors import UsageError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
OBJECT_STORE_BYTES = 512 << 20  # Ray would set aside a third of the memory; it spills the rest to disk
OLDEST_RAY = (2, 52)  # the first with tokens
_TOKEN = secrets.token_hex(32)  # keeps other users out; Ray would leave its own in the home folder


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    import ray

    with redirect_stdout(sys.stderr), ExitStack() as stack:  # Ray prints when a worker dies
        if address is None:
            node = stack.enter_context(private_node())
            stack.callback(ray.shutdown)
            ray.init("local", **node, **QUIET)  # "local" outranks RAY_ADDRESS and any cluster found running
        else:
            if _reach(address) in LOOPBACK:
                stack.enter_context(_on_loopback())
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **QUIET)
            except Exception as error:  # a refused token and another version of Ray have no common type
                raise UsageError(f"cannot use the Ray cluster at {address}: {error}") from error
        yield


@contextmanager
def private_node() -> Iterator[dict[str, Any]]:
    """Start Ray nodes inside this, with the options that it gives, and they talk to this machine alone."""
    _require_tokens()
    from ray._private.accelerators import get_all_accelerator_resource_names
    from ray._private.node import Node

    with (
        _on_loopback(),
        _behind_token(),
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"),
        # With the dashboard and usage statistics both off, this server still asks three clouds' metadata
        # services where it runs, and no option stops that. If Ray renames it, this raises and nothing starts.
        patch.object(Node, "start_api_server"),
        patch.object(Node, "start_monitor"),  # the autoscaler, which has nothing to scale
    ):
        yield {
            "include_dashboard": False,
            "object_store_memory": OBJECT_STORE_BYTES,
            # Ray looks for each accelerator whose count it is not told, and for a TPU it asks Google's cloud.
            "num_gpus": 0,
            "resources": dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0),
        }


def _require_tokens() -> None:
    import ray

    if tuple(map(int, ray.__version__.split(".")[:2])) < OLDEST_RAY:
        raise UsageError(
            f"Ray {ray.__version__} has no tokens, so any user of this machine could run code in a sweep; "
            "upgrade it with: pip install --upgrade 'tapewright[ray]'"
        )


@contextmanager
def _behind_token() -> Iterator[None]:
    """Ray's processes read these variables as they start, but this one has already, so it must again."""
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    def read_again() -> None:
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()

    try:
        with patch.dict(os.environ, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=_TOKEN):
            read_again()
            yield
    finally:
        read_again()


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Otherwise Ray swaps 127.0.0.1 for the machine's outward address, and listens on every interface."""
    from ray._private import ray_constants

    with (
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),  # for its processes
    ):
        yield


def _reach(address: str) -> str | None:
    """The address's host, once something answers there. Ray itself would keep trying for minutes."""
    if address == "auto":
        return None
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError:
        raise UsageError(f"--address must be HOST:PORT, ray://HOST:PORT or auto, not {address!r}") from None
    except OSError as error:
        raise UsageError(f"no Ray cluster answers at {address}: {error.strerror or error}") from None
    return parts.hostname
