"""Record inside `torch.func`, whose transforms give a function wrappers in the place of its tensors.

A batch of `vmap` is followed in and out. The arguments of `grad` are new leaves, and what it returns is not
followed back inside, since a gradient that passes through there belongs to another level.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch._C._functorch import get_unwrapped, is_batchedtensor
from torch._functorch import eager_transforms, vmap

from tapewright.frameworks.torch.recording.operations import tensors_in
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.record.values import Value


def install(recorder: Recorder) -> None:
    def batching(original: Callable[..., Any], tensor: Any, *args: Any) -> Any:
        result = original(tensor, *args)
        if not recorder.thread.muted:
            recorder.quietly(_record_view, recorder, tensor, result)
        return result

    def wrapping(original: Callable[..., Any], *args: Any) -> Any:
        wrapped = original(*args)
        if not recorder.thread.muted:
            recorder.quietly(_name_weights, recorder, wrapped)
        return wrapped

    recorder.wrap(vmap, "_add_batch_dim", batching)
    recorder.wrap(vmap, "_remove_batch_dim", batching)
    recorder.wrap(eager_transforms, "_wrap_all_tensors", wrapping)


def correct(recorder: Recorder, operation: Operation) -> None:
    """A batch never says that it requires a gradient, so each of its operations has looked like a cut."""
    for tensor in tensors_in([operation.args[:1] if operation.is_in_place else operation.result]):
        if (value := recorder.tags.get(tensor)) and not value.is_live and _is_live(tensor):
            value.is_live, value.cut = True, None if value.cut == "no-gradient-op" else value.cut


def _is_live(tensor: Any) -> bool:
    return _is_live(get_unwrapped(tensor)) if is_batchedtensor(tensor) else bool(tensor.requires_grad)


def _record_view(recorder: Recorder, tensor: Any, result: Any) -> None:
    if result is tensor or (is_batchedtensor(tensor) and recorder.tags.get(tensor) is None):
        return
    here = recorder.here()
    view = recorder.add(Value("view", (recorder.value_of(tensor, here),), here.stack), here, result)
    view.is_live = _is_live(result)


def _name_weights(recorder: Recorder, arguments: Any) -> None:
    """`functional_call` takes them in a dictionary."""
    for weights in arguments if isinstance(arguments, tuple) else ():
        for name, tensor in weights.items() if isinstance(weights, dict) else ():
            if isinstance(tensor, Tensor) and recorder.tags.get(tensor) is None:
                leaf = recorder.leaf(tensor, recorder.here())
                leaf.name, leaf.is_weight = str(name), True
