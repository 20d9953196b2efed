"""Put the hooks in, one ability at a time, so that one that fails costs only itself."""

from __future__ import annotations

from collections.abc import Callable

import torch

from tapewright.frameworks.torch.recording import (
    gradients,
    leaves,
    mode,
    modules,
    optimizers,
    pauses,
    transfers,
)
from tapewright.frameworks.torch.recording.features import (
    chores,
    compiled,
    custom_functions,
    discretion,
    lazy,
    sequences,
    threads,
    transforms,
    under_keras,
)
from tapewright.frameworks.torch.recording.lifetimes import witnesses
from tapewright.frameworks.torch.recording.measuring import judging
from tapewright.frameworks.torch.recording.recorder import Recorder

_ESSENTIAL: list[Callable[[Recorder], None]] = [
    transfers.install,
    leaves.install,
    modules.install,
    optimizers.install,
    gradients.install,
]
# The rest, each under what cannot be seen without it.
_OTHERS: dict[str, Callable[[Recorder], None]] = {
    "where gradients are switched off": pauses.install,
    "custom functions and checkpoints": custom_functions.install,
    "inside `torch.func`": transforms.install,
    "lazy modules": lazy.install,
    "a `Sequential` at a glance": sequences.install,
    "other threads": threads.install,
    "past a `DataLoader`": chores.install,
    "past `torch.compile`": compiled.install,
    "under a library's own optimizers": under_keras.install,
    "without disturbing the program": discretion.install,
    "the numbers of a step": judging.install,
    "what changes from step to step": witnesses.install,
}


def hook_torch(recorder: Recorder) -> None:
    for install in _ESSENTIAL:
        install(recorder)
    for what, install in _OTHERS.items():
        try:
            install(recorder)
        except (AttributeError, ImportError, KeyError, RuntimeError, TypeError) as error:
            reason = f"with torch {torch.__version__}, tapewright cannot see {what} ({error})"
            recorder.dispatcher.cannot_see_at_all(reason)
    mode.install(recorder)
