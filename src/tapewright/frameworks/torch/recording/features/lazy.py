"""Record a lazy module's parameters, which refuse to tell their shape before its first call."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from torch.nn.parameter import UninitializedParameter

from tapewright.frameworks.torch.recording.recorder import GRAD_MODE, Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.values import VARIABLE


def install(recorder: Recorder) -> None:
    def made(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        parameter = recorder.muting(original, *args, **kwargs)
        recorder.quietly(_record, recorder, parameter)
        return parameter

    def filled(original: Callable[..., None], parameter: Any, *args: Any, **kwargs: Any) -> None:
        recorder.muting(original, parameter, *args, **kwargs)
        recorder.quietly(_note_shape, recorder, parameter)

    recorder.wrap(UninitializedParameter, "__new__", made)
    recorder.wrap(UninitializedParameter, "materialize", filled)


def _record(recorder: Recorder, parameter: Any) -> None:
    here = recorder.here()
    leaf = Leaf(
        VARIABLE, (), here.stack, tapes=(GRAD_MODE,), layer=here.layer, reference=weakref.ref(parameter)
    )
    leaf.trainable = leaf.is_live = parameter.requires_grad
    recorder.tags.set(parameter, leaf)


def _note_shape(recorder: Recorder, parameter: Any) -> None:
    if leaf := recorder.tags.get(parameter):
        leaf.shape = tuple(parameter.shape)
