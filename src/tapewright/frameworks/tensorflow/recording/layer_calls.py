"""Read from the call stack which layers are running, and who called each."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from tapewright.frameworks.tensorflow.layer_advice import MODE
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.graph.facts.layers import Purpose
from tapewright.record.positions import Stack

_SYMBOLIC_CALLS = ("symbolic_call", "_functional_construction_call")
_REHEARSAL = "scratch_graph"
_LAYER_MODULES = ("keras.src.layers.layer", "tf_keras.src.engine.base_layer")
_TRAINER_MODULES = ("keras.src.backend.tensorflow.trainer", "tf_keras.src.engine.training")
_PURPOSES = {
    **dict.fromkeys(["evaluate", "test_on_batch"], Purpose.EVALUATION),
    **dict.fromkeys(["predict", "predict_on_batch"], Purpose.PREDICTION),
}


class Way(NamedTuple):
    """From the program down to one layer. The lists have the outermost layer first."""

    start: Stack
    layers: list[weakref.ref[Any]]
    calls: list[Stack | None]
    is_told: bool
    purpose: Purpose


class LayerCalls:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._pinned: dict[int, Stack] = {}
        """Where a layer was given its mode once and for all, as a functional model was put together."""
        self._starts: dict[tuple[Stack, int], Stack] = {}

    def install_keras(self, keras: ModuleType) -> None:
        def symbolic(original: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
            given = kwargs or (args[2] if original.__name__ != "symbolic_call" else {})
            if isinstance(given.get(MODE), bool):
                self._recorder.quietly(self._pin, layer)
            return original(layer, *args, **kwargs)

        name = next(name for name in _SYMBOLIC_CALLS if hasattr(keras.layers.Layer, name))
        self._recorder.patches.wrap(keras.layers.Layer, name, symbolic)

    def _pin(self, layer: Any) -> None:
        here = self._recorder.here()
        if here.stack.frames and not (here.layer and here.layer.replayed):
            self._pinned[id(layer)] = here.stack
            weakref.finalize(layer, self._pinned.pop, id(layer), None).atexit = False

    def way(self, stack: Stack, *, is_function: bool) -> Way:
        """`stack` is the present one."""
        layers: list[weakref.ref[Any]] = []
        calls: list[Stack | None] = [stack] if is_function else []
        start, is_told, purpose = stack, False, Purpose.OTHER
        depth, awaits_caller, is_direct = len(stack.frames), False, False
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and depth:
            name, module = frame.f_code.co_name, str(frame.f_globals.get("__name__"))
            if frame.f_code is stack.frames[depth - 1].code:
                if awaits_caller:
                    start = self._outer(stack, depth)
                    calls[0] = start if is_direct else calls[0]
                depth, awaits_caller = depth - 1, False
            elif name == "__call__" and module in _LAYER_MODULES:
                layer = frame.f_locals["self"]
                layers.insert(0, weakref.ref(layer))
                calls.insert(0, self._pinned.get(id(layer)))
                is_told = frame.f_locals["kwargs"].get(MODE) is not None
                awaits_caller = is_direct = True
            elif module.endswith(_TRAINER_MODULES) and name != "__call__":
                is_direct = False
                if name in _PURPOSES and purpose is Purpose.OTHER:
                    purpose = _PURPOSES[name]
            frame = frame.f_back
        return Way(start, layers, calls, is_told, purpose)

    def _outer(self, stack: Stack, depth: int) -> Stack:
        return self._starts.setdefault((stack, depth), Stack(stack.frames[:depth]))


def is_rehearsal(graph: Any) -> bool:
    """Keras runs layers on placeholders to learn their shapes."""
    while graph is not None and _REHEARSAL not in getattr(graph, "name", ""):
        graph = getattr(graph, "outer_graph", None)
    return graph is not None
