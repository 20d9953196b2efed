"""Record an ordinary operation: what it was computed from, and whether it lets a gradient through."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from tapewright.frameworks.torch.kinds import FLAT, KINDS, STOPS
from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.graph import Op
from tapewright.record.values import Value

_ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.SQUARE, Op.CLIP, Op.SELECT, Op.COMPARE)
_TAKES_NUMBERS = frozenset(name for name, op in KINDS.items() if op in _ARITHMETIC)
_TAKES_A_PATTERN = frozenset({"to", "type_as", "view_as", "expand_as", "reshape_as"})
"""Their second tensor gives only a type or a shape."""
_EACH_BY_ITSELF = frozenset({"broadcast_tensors", "meshgrid", "atleast_1d", "atleast_2d", "atleast_3d"})
"""They give one result for each tensor."""
_FILLS = frozenset({"zero", "fill", "uniform", "random", "exponential", "new"})
_DRAWS_WHOLE_NUMBERS = frozenset({"bernoulli", "poisson"})
_SOFTMAXES = frozenset(name for name, op in KINDS.items() if op in (Op.SOFTMAX, Op.LOG_SOFTMAX))


def record(recorder: Recorder, operation: Operation) -> None:
    name, args, _, result, here, is_in_place = operation
    if is_in_place and args and isinstance(args[0], Tensor):
        return _record_write(recorder, operation)
    results = (result,) if isinstance(result, Tensor) else tuple(tensors_in([result]))
    if not results or (args and result is args[0]):  # as `.float()` of a float
        return None
    parents = parents_of(recorder, operation)
    is_one_to_one = name in _EACH_BY_ITSELF and len(parents) == len(results)
    for index, tensor in enumerate(results):
        if recorder.tags.get(tensor) is not None and operation.kwargs.get("out") is not tensor:
            continue  # it is handed back as it was
        if tensor.requires_grad and tensor.is_leaf and not any(each.is_live for each in parents):
            recorder.leaf(tensor, here)
        elif not parents:
            recorder.entry(None, here, tensor)
        else:
            _add(
                recorder,
                Value(name, (parents[index],) if is_one_to_one else parents, here.stack),
                operation,
                tensor,
            )
    return None


def parents_of(recorder: Recorder, operation: Operation) -> tuple[Value, ...]:
    name, args, kwargs, _, here, _ = operation
    if name.endswith("_like") or name.startswith("new_") or name in _FILLS:
        return ()
    given = args[:1] if name in _TAKES_A_PATTERN else (*args, *kwargs.values()) if kwargs else args
    value_of, parents = recorder.value_of, []
    for index, each in enumerate(given):
        if isinstance(each, Tensor):
            parents.append(value_of(each, here))
        elif isinstance(each, list | tuple):
            parents += [value_of(tensor, here) for tensor in tensors_in(each)]
        elif _is_data(each) and (index == 2 if name == "setitem" else name in _TAKES_NUMBERS and index < 3):
            parents.append(recorder.entry(each, here))
    return tuple(parents)


def tensors_in(items: Any) -> Iterator[Any]:
    for item in items:
        if isinstance(item, Tensor):
            yield item
        elif isinstance(item, list | tuple):
            yield from tensors_in(item)


def before_its_stop(value: Value) -> Value:
    """`.detach().cpu()` only makes a tensor ready to be copied or to leave, which is the real cut."""
    earlier = value
    while KINDS.get(earlier.op) in (Op.MOVE, Op.CAST) and earlier.parents and not earlier.is_summary:
        if earlier.op in STOPS:
            value = earlier.parents[0]
        elif earlier.cut or earlier.is_live:
            break
        earlier = earlier.parents[0]
    return value


def _is_data(given: Any) -> bool:
    return isinstance(given, int | float) or hasattr(given, "__array_interface__")


def _record_write(recorder: Recorder, operation: Operation) -> None:
    tensor, here = operation.args[0], operation.here
    earlier = recorder.tags.get(tensor)
    if isinstance(earlier, Leaf) or (tensor.requires_grad and not torch.is_grad_enabled()):
        return  # autograd does not hear of it, and the tensor keeps its place in the graph
    base = internals.base_of(tensor)
    whole = None if base is None else recorder.tags.get(base)
    value = Value(operation.name, parents_of(recorder, operation), here.stack)
    _add(recorder, value, operation, tensor)
    if base is not None and not isinstance(whole, Leaf) and operation.name not in STOPS:
        recorder.add(Value("setitem", (whole, value) if whole else (value,), here.stack), here, base)


def _add(recorder: Recorder, value: Value, operation: Operation, tensor: Any) -> None:
    name, dtype = value.op, tensor.dtype
    if name in STOPS:
        value.cut = "stop-gradient"
    elif not (dtype.is_floating_point or dtype.is_complex):
        value.cut = "integer-cast" if KINDS.get(name) is Op.CAST else "no-gradient-op"
    elif (
        name in FLAT
        or operation.kwargs.get("rounding_mode")
        or (name in _SOFTMAXES and _has_one_entry(operation))
    ):
        value.cut = "zero-gradient-op"
    elif not tensor.requires_grad and _loses_its_gradient(value):
        value.cut = "no-gradient-op"
    recorder.add(value, operation.here, tensor)
    value.smooth &= name not in _DRAWS_WHOLE_NUMBERS


def _loses_its_gradient(value: Value) -> bool:
    return torch.is_grad_enabled() and any(each.is_live for each in value.parents)


def _has_one_entry(softmax: Operation) -> bool:
    dim = softmax.args[1] if len(softmax.args) > 1 else softmax.kwargs.get("dim")
    return isinstance(dim, int) and softmax.result.dim() > 0 and softmax.result.size(dim) == 1
