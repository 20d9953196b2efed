"""What `run` and `check` both say about the use of Keras layers."""

from __future__ import annotations

import re
from enum import Enum

MODE = "training"
DRIVERS = re.compile(r"compile|fit|fit_generator|evaluate|predict|(train|test|predict)_(on_batch|step)")
"""The methods in which Keras calls a model itself."""
ADD_LOSSES = "add `sum(model.losses)` for each model that this trains, inside the tape and after its call"
DECLARE_EARLY = "give the regulariser to the layer's constructor, or add its penalty to the loss by hand"
_ATTRIBUTE = "make it in a layer's `__init__`, and keep it in an attribute of that layer"


class Gap(Enum):
    """A way to hold a weight without tracking it: why the model does not see it, and what to do."""

    TF_VARIABLE = (
        "Keras 3 does not track a `tf.Variable`",
        "make it with `self.add_weight(...)`, or pass `trainable=False` if it is meant to stay as it is",
    )
    OTHER_LIBRARY = (
        "Keras 3 does not share its tracking with `tf_keras` or `tf.Module`, and this model mixes them",
        "build the model and all of its parts on one base class, such as `keras.layers.Layer`",
    )
    CAPTURED = "a function of the model uses this, but no layer holds it", _ATTRIBUTE
    OF_CLASS = "this belongs to the class, and a model tracks only its own attributes", _ATTRIBUTE
    IN_OBJECT = (
        "the model does not see what is put into this object or container",
        "keep it in an attribute of a layer, or in a list or dictionary that is assigned there whole",
    )
    TENSOR = (
        "the model keeps the result of this, which is a constant tensor and no variable",
        "keep the variable itself: put the arithmetic into its initial value, or into `call`",
    )

    def __init__(self, reason: str, advice: str) -> None:
        self.reason, self.advice = reason, advice
