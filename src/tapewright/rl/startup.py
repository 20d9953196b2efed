"""Imports TensorFlow, which is most of a short run's time."""

from __future__ import annotations

import gc
from importlib import import_module


def import_tensorflow(*, freeze: bool = False) -> None:
    """The import makes half a million objects and no garbage, so collecting meanwhile only slows it down.

    With `freeze`, no later collection visits them either, nor anything else that the process has made so far.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        import_module("tensorflow")
        if freeze:
            gc.freeze()
    finally:
        if was_enabled:
            gc.enable()
