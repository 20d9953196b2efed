"""Stand aside while `torch.compile` runs a function, so that it compiles just what it would have."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from torch.nn.modules import module as modules
from torch.optim import optimizer as optimizers

from tapewright.frameworks.torch.recording import custom_functions, internals
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.record.imports import AfterImport
from tapewright.record.patches import Bypass, hooked

_AROUND_A_CALL = "enter_exit_hooks"
"""An attribute of Dynamo's contexts: functions that it calls first, whose results it calls last."""
_REGISTRIES = (
    optimizers._global_optimizer_pre_hooks,
    optimizers._global_optimizer_post_hooks,
    modules._global_module_registration_hooks,
    modules._global_parameter_registration_hooks,
    modules._global_buffer_registration_hooks,
    modules._global_forward_pre_hooks,
    modules._global_forward_hooks,
)


def install(recorder: Recorder) -> None:
    hook = partial(recorder.dispatcher.guarded, _Compiled(recorder).hook)
    recorder.patches.enter_context(AfterImport({"torch._dynamo.eval_frame": hook}))


class _Compiled:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._contexts: weakref.WeakSet[Any] = weakref.WeakSet()
        self._threads: set[int] = set()
        """Those that are in a compiled function."""
        self._lock = threading.Lock()
        self._set_aside: list[tuple[dict[int, Any], int, Any]] = []

    def hook(self, dynamo: ModuleType) -> None:
        """By a property, since a function may have been compiled before the recording began."""

        def read(context: Any) -> Any:
            hooks = vars(context)[_AROUND_A_CALL]
            if context not in self._contexts and getattr(context, "callback", None) is not None:
                self._contexts.add(context)
                hooks.append(self._enter)
            return hooks

        def write(context: Any, hooks: Any) -> None:
            vars(context)[_AROUND_A_CALL] = hooks

        self._recorder.patches.callback(self._leave_contexts)
        self._recorder.patches.replace(dynamo._TorchDynamoContext, _AROUND_A_CALL, property(read, write))
        # After a break in the graph, Dynamo would take each of these frames for one to compile.
        for function in (hooked(len, len), custom_functions.apply_unseen, read, write, self._enter):
            dynamo.skip_code(function.__code__)

    def _leave_contexts(self) -> None:
        for context in list(self._contexts):
            vars(context)[_AROUND_A_CALL].remove(self._enter)

    def _enter(self) -> Callable[[], None]:
        recorder, thread = self._recorder, threading.get_ident()
        if thread in self._threads:
            return _stay
        was_listening = internals.remove_mode(recorder.mode)
        with self._lock:
            if not self._threads:
                self._stand_aside()
            self._threads.add(thread)
        return partial(self._leave, thread, was_listening)

    def _leave(self, thread: int, was_listening: bool) -> None:
        with self._lock:
            self._threads.discard(thread)
            if not self._threads:
                self._come_back()
        if was_listening:
            self._recorder.listen()

    def _stand_aside(self) -> None:
        Bypass.is_on = True
        self._set_aside = [
            (registry, key, registry.pop(key))
            for registry in _REGISTRIES
            for key, hook in list(registry.items())
            if str(getattr(hook, "__module__", "")).startswith("tapewright.")
        ]

    def _come_back(self) -> None:
        Bypass.is_on = False
        for registry, key, hook in self._set_aside:
            registry[key] = hook


def _stay() -> None:
    pass
