"""Keras on PyTorch reads each `.grad` by hand, which the other hooks see. These only spare and name."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.imports import AfterImport

_BACKEND = "keras.src.backend.torch"


def install(recorder: Recorder) -> None:
    def made(original: Callable[..., None], variable: Any, *args: Any, **kwargs: Any) -> None:
        original(variable, *args, **kwargs)
        if isinstance(leaf := recorder.tags.get(getattr(variable, "_value", None)), Leaf):
            leaf.name = str(getattr(variable, "path", ""))

    def wrap(kind: str, method: str, hook: Callable[..., Any]) -> Callable[[ModuleType], None]:
        def imported(module: ModuleType) -> None:
            if hasattr(owner := getattr(module, kind, None), method):
                recorder.wrap(owner, method, hook)

        return imported

    waiting = {
        _BACKEND: wrap("Variable", "_initialize", made),
        f"{_BACKEND}.optimizers.torch_optimizer": wrap(
            "TorchOptimizer", "_backend_apply_gradients", recorder.muting
        ),
    }
    recorder.patches.enter_context(AfterImport(waiting))
