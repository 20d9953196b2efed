"""Record the tensors at which autograd's graph begins: how they are made, frozen and written to."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tapewright.frameworks.torch.kinds import STOPS
from tapewright.frameworks.torch.recording import operations
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.frameworks.torch.recording.transfers import first_value
from tapewright.record.values import Value


def install(recorder: Recorder) -> None:
    def made(original: Callable[..., Any], kind: type, *args: Any, **kwargs: Any) -> Any:
        tensor = recorder.muting(original, kind, *args, **kwargs)
        if not recorder.thread.muted:
            data = args[0] if args else kwargs.get("data")
            recorder.quietly(lambda: _wrapped(recorder, Operation("", (data,), {}, tensor, recorder.here())))
        return tensor

    def copied(original: Callable[..., Any], parameter: Any, memo: Any) -> Any:
        """A copy of a network is a new network, and cuts nothing."""
        copy = recorder.muting(original, parameter, memo)
        recorder.quietly(lambda: recorder.tags.get(copy) or recorder.leaf(copy, recorder.here()))
        return copy

    # No mode sees either way to wrap a tensor.
    recorder.wrap(torch.nn.Parameter, "__new__", made)
    recorder.wrap(type(torch.autograd.Variable), "__call__", made)
    recorder.wrap(torch.nn.Parameter, "__deepcopy__", copied)
    recorder.records |= dict.fromkeys(["requires_grad", "set requires_grad"], partial(_switched, recorder))
    recorder.records["deepcopy"] = lambda _: None
    for name in ("copy", "set data"):
        recorder.watchers[name].append(partial(_written, recorder))


def _wrapped(recorder: Recorder, made: Operation) -> None:
    tensor, data = made.result, made.args[0]
    given = recorder.value_of(data, made.here) if isinstance(data, Tensor) else None
    copied = (operations.before_its_stop(given),) if given else ()
    if tensor.requires_grad or isinstance(tensor, torch.nn.Parameter):
        recorder.leaf(tensor, made.here, *[first_value(recorder, copied, made)] if copied else ())
    elif copied:
        recorder.add(Value("clone", copied, made.here.stack, cut="variable-copy"), made.here, tensor)


def _switched(recorder: Recorder, operation: Operation) -> None:
    tensor, here = operation.args[0], operation.here
    value = recorder.tags.get(tensor)
    if not tensor.is_leaf:
        return
    if value is None and isinstance(tensor, torch.nn.Parameter):
        value = recorder.value_of(tensor, here)
    if isinstance(value, Leaf):
        value.trainable = value.is_live = tensor.requires_grad
        value.cut_stack = None if tensor.requires_grad else here.stack
    elif tensor.requires_grad:
        if value is None:  # no mode saw it come in, as from `from_numpy`
            recorder.entry(None, here, tensor).is_live = False
        _wrapped(recorder, operation._replace(result=tensor))


def _written(recorder: Recorder, operation: Operation) -> None:
    """Weights that a network has computed are a cut. Another network's own weights are only a new start."""
    if len(operation.args) < 2 or (given := recorder.tags.get(operation.args[1])) is None:
        return
    leaf, given = leaf_behind(recorder, operation.args[0]), operations.before_its_stop(given)
    if leaf and leaf.is_weight:
        is_computed = given.is_live and not isinstance(given, Leaf)
        made = operation._replace(result=operation.args[0])
        leaf.parents = (first_value(recorder, (given,), made),) if is_computed else ()


def leaf_behind(recorder: Recorder, tensor: Any) -> Leaf | None:
    """The leaf that a write to this tensor changes: itself, or the one whose `.data` it is."""
    value = recorder.tags.get(tensor)
    while value and not isinstance(value, Leaf) and value.op in (*STOPS, "copy") and value.parents:
        value = value.parents[0]
    return value if isinstance(value, Leaf) else None
