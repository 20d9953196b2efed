"""Which layer made each weight, and with which regulariser."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.record.positions import Stack
from tapewright.record.witnesses import Witness


class Weight(NamedTuple):
    layer: weakref.ref[Any]
    variable: weakref.ref[Any]
    made: Stack
    """Its own record may not say, since Keras 3 often fills a variable once the whole model is built."""
    setting: str
    """The layer's attribute that names its regulariser."""
    is_regularised: bool | None
    """False for a regulariser with no strength, and None for none."""


class LayerWeights(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.by_id: dict[int, Weight] = {}

    def install_keras(self, keras: ModuleType) -> None:
        def add_weight(original: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
            variable = original(layer, *args, **kwargs)
            self._recorder.quietly(self._note, layer, variable, kwargs)
            return variable

        self._recorder.patches.wrap(keras.layers.Layer, "add_weight", add_weight)

    def _note(self, layer: Any, variable: Any, options: dict[str, Any]) -> None:
        key, weights, here = id(variable), self.by_id, self._recorder.here()
        regularizer = options.get("regularizer")
        weights[key] = Weight(
            weakref.ref(layer),
            weakref.ref(variable, lambda _: weights.pop(key, None)),
            (here.layer and here.layer.built) or here.stack,
            f"{options.get('name')}_regularizer".replace("recurrent_kernel", "recurrent"),
            None if regularizer is None else has_strength(regularizer),
        )


def has_strength(regularizer: object) -> bool:
    given = getattr(regularizer, "__dict__", {}).values()
    settings = (internals.read(each) if type(each) is internals.EagerTensor else each for each in given)
    numbers = [each for each in settings if isinstance(each, float | int | np.ndarray | np.generic)]
    return not numbers or any(map(np.any, numbers))
