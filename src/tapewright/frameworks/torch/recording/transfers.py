"""Record values that leave PyTorch, and tensors that are made from data or as copies of others."""

from __future__ import annotations

from functools import partial
from typing import Any

from torch import Tensor

from tapewright.frameworks.torch.recording import operations
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder, sample
from tapewright.record.values import COPY, ENTRY, ESCAPE, Copy, Transfer, Value

_ESCAPES = (
    "item",
    "tolist",
    "numpy",
    "__array__",
    "__float__",
    "__complex__",
    "__int__",
    "__index__",
    "__bool__",
)
_ENTRIES = {"tensor": 0, "as_tensor": 0, "asarray": 0, "scalar_tensor": 0, "new_tensor": 1, "full": 1}
"""Each with the position of its data."""
_LONGEST_MIXED_LIST = 64


def install(recorder: Recorder) -> None:
    recorder.records |= dict.fromkeys(_ESCAPES, partial(_escape, recorder))
    recorder.records |= dict.fromkeys(_ENTRIES, partial(_entry, recorder))


def _escape(recorder: Recorder, operation: Operation) -> None:
    here, left = operation.here, recorder.tags.get(operation.args[0])
    if left is not None:
        escape = Transfer(ESCAPE, (operations.before_its_stop(left),), here.stack, left.shape, left.smooth)
        escape.cut, escape.sample, escape.tapes = "host-escape", sample(operation.result), left.tapes
        escape.layer = here.layer
        recorder.history.add_escape(escape)
        recorder.history.gives_tensor[here.stack] = False


def _entry(recorder: Recorder, operation: Operation) -> None:
    name, args, kwargs, tensor, here, _ = operation
    position = _ENTRIES[name]
    data = args[position] if position < len(args) else next(iter(kwargs.values()), None)
    if isinstance(data, Tensor) and name in ("as_tensor", "asarray"):
        return operations.record(recorder, operation)
    copied = tuple(operations.before_its_stop(recorder.value_of(each, here)) for each in _tensors(data))
    if tensor.requires_grad:
        recorder.leaf(tensor, here, first_value(recorder, copied or (recorder.entry(data, here),), operation))
    elif copied:
        kind = "stack" if len(copied) > 1 else "clone"
        recorder.add(Value(kind, copied, here.stack, cut="variable-copy"), here, tensor)
    else:
        recorder.entry(data, here, tensor)
    return None


def first_value(recorder: Recorder, copied: tuple[Value, ...], made: Operation) -> Copy:
    """Of a leaf that starts as a copy of these. Data that comes from outside was cut when it left."""
    cut = None if all(each.op == ENTRY for each in copied) else "variable-copy"
    copy = Copy(COPY, copied, made.here.stack, tuple(made.result.shape), cut=cut, initial=True)
    return recorder.add(copy, made.here)


def _tensors(data: Any) -> list[Any]:
    """A long list of numbers is not searched."""
    if not isinstance(data, list | tuple):
        return [data] if isinstance(data, Tensor) else []
    is_plain = len(data) > _LONGEST_MIXED_LIST and not _tensors(data[0]) and not _tensors(data[-1])
    return [] if is_plain else [tensor for item in data for tensor in _tensors(item)]
