"""Imports TensorFlow, which is most of a short run's time."""

from __future__ import annotations

import gc
import os
from importlib import import_module

# XLA's earlier code generator compiles our updates in two thirds of the time, and they run as fast. A
# version that does not know an option of this kind ignores it, whereas an unknown flag ends the process.
XLA_FLAGS = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters"


def import_tensorflow() -> None:
    """The import makes half a million objects and no garbage, so collecting meanwhile only slows it down."""
    os.environ.setdefault("XLA_FLAGS", XLA_FLAGS)
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        import_module("tensorflow")
    finally:
        if was_enabled:
            gc.enable()
