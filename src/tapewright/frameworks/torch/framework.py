"""PyTorch, as the protocol asks for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

from tapewright.frameworks.protocol import Edits, Library, Tensors
from tapewright.frameworks.torch import calls
from tapewright.frameworks.torch.kinds import FUNCTIONS, KINDS
from tapewright.frameworks.torch.phrases import PHRASES
from tapewright.graph import Op

if TYPE_CHECKING:
    from tapewright.record.dispatcher import Dispatcher, Hooks


class PyTorch:
    modules: tuple[str, ...] = (calls.NAME,)
    phrases = PHRASES
    kinds: Mapping[str, Op] = KINDS
    functions: Mapping[str, str] = FUNCTIONS
    stop_shows_intent = False  # `detach` also frees memory, and is the way to NumPy
    gradient_calls = staticmethod(calls.gradient_calls)
    arguments = staticmethod(calls.arguments)

    def hooks(self, dispatcher: Dispatcher) -> Hooks:
        from tapewright.frameworks.torch import hooking

        return hooking.Hooks(dispatcher, self)

    def runs_layer(self, code: CodeType) -> bool:
        is_of_a_layer = Path(code.co_filename).parts[-3:-1] == ("nn", "modules")
        return is_of_a_layer and code.co_name in ("forward", "__init__")

    def why_it_cannot_run(self, error: BaseException) -> str | None:
        return None

    def library(self) -> Library:
        from tapewright.frameworks.torch import library

        return library

    def edits(self) -> Edits:
        from tapewright.frameworks.torch import edits

        return edits

    def tensors(self) -> Tensors:
        from tapewright.frameworks.torch.trials import tensors

        return tensors

    def owns(self, value: object) -> bool:
        return any(str(cls.__module__).partition(".")[0] in self.modules for cls in type(value).__mro__)

    def differentiable(self, loss: Callable[[], Any], known: list[Any]) -> Callable[[list[Any]], list[Any]]:
        from tapewright.frameworks.torch import probing

        return probing.differentiable(loss, known)
