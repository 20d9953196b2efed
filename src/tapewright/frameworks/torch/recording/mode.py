"""The mode through which PyTorch reports every call of one of its functions. Microseconds count here."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any, NamedTuple

import torch
from torch.compiler import is_dynamo_compiling
from torch.overrides import TorchFunctionMode, handle_torch_function

from tapewright.frameworks.torch.recording import internals, operations
from tapewright.frameworks.torch.recording.features import transforms
from tapewright.frameworks.torch.recording.internals import (
    dispatch_mode_count,
    is_in_transform,
    is_tracing,
    mode_count,
)
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.record.patches import hide_hooks
from tapewright.source.hook_frames import RELAYS, stand_in

_ASKS_ONLY = """shape size dim ndim ndimension numel nelement dtype device layout len hash repr format dir
    stride requires_grad grad_fn is_leaf is_cuda is_cpu is_mps is_meta is_sparse is_nested is_contiguous
    is_complex is_floating_point data_ptr element_size storage untyped_storage storage_offset _version _base
    get_device reduce_ex setstate register_hook retain_grad retains_grad"""
_IGNORED = frozenset(_ASKS_ONLY.split())
_OPERATORS = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder"}
_BINARY = {"add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"}
_CONVERSIONS = {"__float__", "__int__", "__bool__", "__index__", "__complex__", "__array__"}
_RELAY, _SWITCH = handle_torch_function.__code__, torch._C._set_grad_enabled
_new = tuple.__new__


class _Function(NamedTuple):
    name: str
    is_in_place: bool = False
    is_reflected: bool = False
    is_in_python: bool = False
    """Then it was called already, and has handed the call over to the mode."""


class Mode(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_dynamo_compiling():
            return function(*args, **kwargs)
        recorder, known = self._recorder, _describe(function)
        try:
            if known is None or not recorder.is_open:
                return function(*args, **kwargs)
            caller = sys._getframe(1)
            if run := recorder.runs.get(known.name):
                if function is _SWITCH and args[0]:  # only where gradients go off is there anything to note
                    return function(*args)
                return run(function, recorder.here(_origin(caller)), *args, **kwargs)
            if known.is_in_python:
                result = function(*args, **kwargs)
            else:
                result = stand_in(caller)(function, args, kwargs)
        except BaseException as error:
            hide_hooks(error)
            raise
        if recorder.dispatcher.has_failed or is_tracing():
            return result
        try:  # as `Recorder.quietly`, but there is seldom anyone else who could hear
            if not (types or mode_count() or dispatch_mode_count()):
                _record(recorder, known, caller, args, kwargs, result)
            elif not internals.is_faking():
                with internals.unseen():
                    _record(recorder, known, caller, args, kwargs, result)
        except Exception as error:
            recorder.dispatcher.fail(error)
        return result


def install(recorder: Recorder) -> None:
    RELAYS.add(_RELAY)
    recorder.mode = Mode(recorder)
    recorder.listen()


def _origin(caller: Any) -> Any:
    """The frame that made the call, which a function in Python has handed over."""
    return (caller.f_back.f_back or caller) if caller.f_code is _RELAY else caller


def _record(
    recorder: Recorder, known: _Function, caller: Any, args: Any, kwargs: dict[str, Any], result: Any
) -> None:
    name, is_in_place, is_reflected, is_in_python = known
    if is_in_python:
        caller = _origin(caller)
    if is_reflected:
        args = args[1], args[0]
    if kwargs:
        is_in_place = is_in_place or kwargs.get("inplace", False)
        if not args and "tensor" in kwargs:  # as `nn.init` hands it over
            kwargs = dict(kwargs)
            args = (kwargs.pop("tensor"),)
    operation = _new(Operation, (name, args, kwargs, result, recorder.here(caller), is_in_place))
    if record := recorder.records.get(name):
        record(operation)
    else:
        operations.record(recorder, operation)
    if is_in_transform():
        transforms.correct(recorder, operation)
        return
    for watch in recorder.watchers.get(name, ()):
        watch(operation)
    for watch in recorder.watching_all:
        watch(operation)


@lru_cache(maxsize=4_096)
def _describe(function: Callable[..., Any]) -> _Function | None:
    """None for one that tells the record nothing."""
    written: str = getattr(function, "__name__", "")
    if written in ("__get__", "__set__", "__delete__"):
        attribute = function.__self__  # type: ignore[attr-defined]
        name = getattr(attribute, "__name__", None) or attribute.fget.__name__
        if written != "__get__":
            return _Function(f"set {name}")
        return None if name in _IGNORED else _Function(name)
    if function is torch.autograd.grad:
        return _Function("autograd.grad", is_in_python=True)
    if written in _CONVERSIONS:
        return _Function(written, is_in_python=isinstance(function, FunctionType))
    is_operator = written.startswith("__")
    name = written.strip("_") if is_operator else written.removesuffix("_")
    prefix = name[0] if name[1:] in _BINARY and name[0] in "ir" else ""
    is_in_place = prefix == "i" or name == "setitem" or (not is_operator and written.endswith("_"))
    if name.startswith("_record_function") or (name in _IGNORED and not is_in_place):
        return None
    name = name.removeprefix(prefix)
    is_reflected = prefix == "r" and is_operator
    return _Function(
        _OPERATORS.get(name, name), is_in_place, is_reflected, isinstance(function, FunctionType)
    )
