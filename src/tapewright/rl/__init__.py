"""Reinforcement-learning agents that prove their gradients flow.

The names below are the public API, with `tapewright.rl.envs` and `tapewright.rl.algorithms`. They are
imported on first use, so that the environments need no TensorFlow.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tapewright.errors import require_extra
from tapewright.rl.startup import import_tensorflow

if TYPE_CHECKING:
    from tapewright.rl.callbacks import Status
    from tapewright.rl.evaluation import Evaluation, evaluate
    from tapewright.rl.loading import load
    from tapewright.rl.playback import play
    from tapewright.rl.policy import Policy
    from tapewright.rl.training import train

__all__ = ["Evaluation", "Policy", "Status", "evaluate", "load", "play", "train"]

_MODULES = {
    "Evaluation": "evaluation",
    "Policy": "policy",
    "Status": "callbacks",
    "evaluate": "evaluation",
    "load": "loading",
    "play": "playback",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra("rl", "gymnasium", "filelock", "threadpoolctl", "PIL")
    require_extra("tensorflow", "tensorflow")
    import_tensorflow()
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
