"""Stand aside while `torch.compile` runs a function, so that it compiles just what it would have."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch.nn.modules import module as modules
from torch.optim import optimizer as optimizers

from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.recording.features.compiled_effects import Effects
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.record.imports import AfterImport
from tapewright.record.patches import Bypass, hide_hooks

set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame  # older versions cannot import it by name
_AROUND_A_CALL = "enter_exit_hooks"
"""An attribute of Dynamo's contexts: functions that it calls first, whose results it calls last."""
_MAY_RUN_INSIDE = ("tapewright.record", "tapewright.source.hook_frames", str(__package__).rpartition(".")[0])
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
        self._recorder, self._effects = recorder, Effects(recorder)
        self._engine = torch.autograd._engine_run_backward
        self._contexts: weakref.WeakSet[Any] = weakref.WeakSet()
        self._threads: set[int] = set()
        """Those that are in a compiled function."""
        self._lock = threading.Lock()
        self._skip_code: Callable[[CodeType], None] | None = None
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
        self._skip_code = dynamo.skip_code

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
        if was_listening:
            recorder.quietly(self._effects.await_steps)
        return partial(self._leave, thread, was_listening)

    def _leave(self, thread: int, was_listening: bool) -> None:
        with self._lock:
            self._threads.discard(thread)
            if not self._threads:
                self._come_back()
        if was_listening:
            call = sys._getframe(1).f_locals  # Dynamo gives its hooks neither the arguments nor the result
            self._recorder.quietly(self._effects.returned, call.get("args"), call.get("result"))
            self._recorder.listen()

    def _run_engine(self, *args: Any, **kwargs: Any) -> Any:
        """A backward pass breaks the graph, and so runs as it is written."""
        compiler, recorder = set_eval_frame(None), self._recorder

        def run(*_: Any, **__: Any) -> Any:
            set_eval_frame(compiler)
            try:
                return self._engine(*args, **kwargs)
            finally:
                set_eval_frame(None)

        try:
            if not self._is_the_programs():
                return run()
            targets, _, _, is_in_graph, inputs, *rest = args
            if not kwargs.get("accumulate_grad"):
                options = {"create_graph": is_in_graph, "allow_unused": any(rest)}
                return recorder.runs["autograd.grad"](run, recorder.here(), targets, inputs, **options)
            recorder.runs["backward"](run, recorder.here(), targets)
            return recorder.quietly(self._effects.await_steps)
        except BaseException as error:
            hide_hooks(error)
            raise
        finally:
            set_eval_frame(compiler)

    def _is_the_programs(self) -> bool:
        """The compiler runs passes of its own, and so does a checkpoint inside the program's."""
        is_nested = torch._C._current_graph_task_id() != -1
        is_own = torch.compiler.is_compiling() or internals.is_faking() or internals.is_in_transform()
        return threading.get_ident() in self._threads and not (is_nested or is_own)

    def _stand_aside(self) -> None:
        if self._skip_code:  # after a break in the graph, Dynamo would compile each of our frames too
            for code in _our_code():
                self._skip_code(code)
            self._skip_code = None
        Bypass.is_on, torch.autograd._engine_run_backward = True, self._run_engine
        self._set_aside = [
            (registry, key, registry.pop(key))
            for registry in _REGISTRIES
            for key, hook in list(registry.items())
            if str(getattr(hook, "__module__", "")).startswith("tapewright.")
        ]

    def _come_back(self) -> None:
        Bypass.is_on, torch.autograd._engine_run_backward = False, self._engine
        for registry, key, hook in self._set_aside:
            registry[key] = hook


def _stay() -> None:
    pass


def _our_code() -> list[CodeType]:
    """Wrappers still run inside a compiled function, and so does whatever hears of a tensor's end."""
    ours = [module for name, module in list(sys.modules.items()) if name.startswith(_MAY_RUN_INSIDE)]
    members = [
        member
        for module in ours
        for each in vars(module).values()
        if isinstance(each, type | FunctionType) and each.__module__ == module.__name__
        for member in (vars(each).values() if isinstance(each, type) else [each])
    ]
    found = [member.__code__ for member in members if isinstance(member, FunctionType)]
    for code in found:
        found += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return found
