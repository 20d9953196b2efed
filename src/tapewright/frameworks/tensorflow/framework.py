"""TensorFlow and Keras, as the protocol asks for them."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

from tapewright.frameworks.protocol import Edits, Library, Tensors
from tapewright.frameworks.tensorflow import calls
from tapewright.frameworks.tensorflow.kinds import FUNCTIONS, KINDS
from tapewright.frameworks.tensorflow.phrases import PHRASES
from tapewright.graph import Op

if TYPE_CHECKING:
    from tapewright.record.dispatcher import Dispatcher, Hooks

_LAYER_FILES = {
    "layer.py",
    "operation.py",
    "base_layer.py",
    "loss.py",
    "losses.py",
    "metric.py",
    "base_metric.py",
}


class TensorFlow:
    modules: tuple[str, ...] = (calls.NAME, "keras", "tf_keras")
    phrases = PHRASES
    kinds: Mapping[str, Op] = KINDS
    functions: Mapping[str, str] = FUNCTIONS
    stop_shows_intent = True
    gradient_calls = staticmethod(calls.gradient_calls)
    arguments = staticmethod(calls.arguments)

    def hooks(self, dispatcher: Dispatcher) -> Hooks:
        from tapewright.frameworks.tensorflow import hooking

        return hooking.Hooks(dispatcher, self)

    def runs_layer(self, code: CodeType) -> bool:
        if code.co_name == "build":
            return "layers" in Path(code.co_filename).parts
        return code.co_name == "__call__" and Path(code.co_filename).name in _LAYER_FILES

    def why_it_cannot_run(self, error: BaseException) -> str | None:
        name = _tensorflow_1_name(error)
        return name and f"`{name}` is from TensorFlow 1, so this cannot run; `tapewright check` can read it"

    def library(self) -> Library:
        from tapewright.frameworks.tensorflow import library

        return library

    def edits(self) -> Edits:
        from tapewright.frameworks.tensorflow import edits

        return edits

    def tensors(self) -> Tensors:
        from tapewright.frameworks.tensorflow.trials import tensors

        return tensors

    def owns(self, value: object) -> bool:
        return any(str(cls.__module__).partition(".")[0] in self.modules for cls in type(value).__mro__)

    def differentiable(self, loss: Callable[[], Any], known: list[Any]) -> Callable[[list[Any]], list[Any]]:
        from tapewright.frameworks.tensorflow import probing

        return probing.differentiable(loss, known)


def _tensorflow_1_name(error: BaseException) -> str | None:
    """The name on which the program died, if TensorFlow 1 had it and TensorFlow 2 does not."""
    tf = sys.modules.get("tensorflow")
    if tf is None or not isinstance(error, AttributeError | ImportError):
        return None
    if gone := re.search(r"tensorflow(?:\.|' has no attribute '|' from ')(contrib|examples)\b", str(error)):
        return f"tf.{gone[1]}"
    match = re.search(r"module 'tensorflow([\w.]*)' has no attribute '(\w+)'", str(error))
    if match is None:
        return None
    parts = [*(part for part in match[1].split(".") if part not in ("", "_api", "v2", "compat")), match[2]]
    found = tf.compat.v1
    for part in parts:
        found = getattr(found, part, None)
    return None if found is None else ".".join(["tf", *parts])
