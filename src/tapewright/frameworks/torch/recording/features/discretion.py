"""Undo what a program could notice of the mode and the tags."""

from __future__ import annotations

import sys
import warnings
import weakref
from collections.abc import Callable
from functools import wraps
from itertools import islice, takewhile
from types import FrameType, SimpleNamespace
from typing import Any

import torch
from torch import nn
from torch.compiler import is_dynamo_compiling
from torch.jit import _builtins

from tapewright.frameworks.torch.recording import operations
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.record.patches import HOOK_FOLDERS, hide_hooks
from tapewright.source.hook_frames import outwards, stand_in, unhooked

_HAVE_A_FAST_PATH = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)
_BEYOND_THE_STACK = 1_000_000


def install(recorder: Recorder) -> None:
    _place_warnings(recorder)
    _keep_fast_paths(recorder)
    _allow_swaps(recorder)


def _place_warnings(recorder: Recorder) -> None:
    """A `stacklevel` would count our frames, and those of a function that has handed its call over."""
    original = warnings.warn

    @wraps(original)
    def warn(*args: Any, **kwargs: Any) -> None:
        if is_dynamo_compiling():
            return original(*args, **kwargs)
        try:
            return _warn(original, *args, **kwargs)
        except BaseException as error:
            hide_hooks(error)
            raise

    warn.__module__ = warnings.__name__  # pickle finds it by that
    _builtins._register_builtin(warn, "aten::warn")  # TorchScript knows it by its identity
    recorder.patches.callback(_builtins._get_builtin_table().pop, id(warn), None)
    recorder.patches.replace(warnings, "warn", warn)  # not as a hook, since it is needed past `Bypass` too


def _warn(
    original: Callable[..., None],
    message: Any,
    category: Any = None,
    stacklevel: int = 1,
    source: Any = None,
    *,
    skip_file_prefixes: tuple[str, ...] = (),
) -> None:
    frames = takewhile(_is_the_programs, unhooked(outwards(sys._getframe()), HOOK_FOLDERS))
    frame = next(frames, None)
    if stacklevel > 1 or skip_file_prefixes:
        counted = (each for each in frames if not _is_skipped(each.f_code.co_filename, skip_file_prefixes))
        frame = next(islice(counted, max(stacklevel - 2, 0), None), None)
    if frame is None:
        original(message, category, _BEYOND_THE_STACK, source)
    else:
        stand_in(frame)(original, (message, category, 1, source), {})


def _is_the_programs(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") != "tapewright.runner"


def _is_skipped(filename: str, prefixes: tuple[str, ...]) -> bool:
    """As by Python's own `warn`."""
    return ("importlib" in filename and "_bootstrap" in filename) or filename.startswith(prefixes)


def _keep_fast_paths(recorder: Recorder) -> None:
    """Under any mode these layers give up their fused kernels, whose results differ."""

    def call(original: Callable[..., Any], layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if layer.training or recorder.thread.muted or not recorder.quietly(_is_inference, layer, args):
            return original(layer, *args, **kwargs)
        result = recorder.muting(original, layer, *args, **kwargs)
        recorder.quietly(_record_whole, recorder, layer, args, kwargs, result)
        return result

    for kind in _HAVE_A_FAST_PATH:  # not `forward`, whose source TorchScript reads
        recorder.wrap(kind, "_call_impl", call)


def _is_inference(layer: Any, args: Any) -> bool:
    """An encoder goes by its first layer."""
    first = layer.layers[0] if isinstance(layer, nn.TransformerEncoder) else layer
    tensors = operations.tensors_in([args[:1], list(first.parameters())])
    return not torch.is_grad_enabled() or not any(tensor.requires_grad for tensor in tensors)


def _record_whole(recorder: Recorder, layer: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
    """A result that requires a gradient is left to count as one whose making was not seen."""
    if not any(tensor.requires_grad for tensor in operations.tensors_in([result])):
        given = (*args, *layer.parameters())
        operations.record(recorder, Operation(type(layer).__name__, given, kwargs, result, recorder.here()))


def _allow_swaps(recorder: Recorder) -> None:
    """`swap_tensors` refuses a tensor that has weak references. Ours are right to stay with the object."""

    def others(tensor: Any) -> list[weakref.ref[Any]]:
        found = weakref.getweakrefs(tensor)
        own = getattr(recorder.tags.get(tensor), "reference", None)
        return [each for each in found if each is not own and not _calls_us(each)]

    recorder.patches.replace(
        torch.utils, "weakref", SimpleNamespace(**vars(weakref) | {"getweakrefs": others})
    )


def _calls_us(reference: weakref.ref[Any]) -> bool:
    return str(getattr(reference.__callback__, "__module__", "")).startswith("tapewright.")
