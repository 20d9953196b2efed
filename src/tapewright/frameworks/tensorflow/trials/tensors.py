"""Look at TensorFlow's objects from outside. Only types are asked: a question may wake a lazy object."""

from __future__ import annotations

import sys
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.trials.probe import Probe
from tapewright.frameworks.tensorflow.trials.steering import Steering

_LIBRARIES = {"tensorflow", "keras", "tf_keras"}

probe, steering, global_generators = Probe, Steering, internals.global_generators


def preload() -> None:
    """TensorFlow has by now imported all that every script needs."""


def seed(number: int) -> None:
    tf.random.set_seed(number)


def is_tensor(value: object) -> bool:
    """Or a variable."""
    keras_variable = getattr(sys.modules.get("keras"), "Variable", tf.Variable)
    return issubclass(type(value), (tf.Tensor, tf.Variable, keras_variable))


def iterates_a_tensor(cls: type) -> bool:
    return cls.__name__ == "_TensorIterator"


def kind_of(tensor: Any) -> str:
    kind = "tensor" if isinstance(tensor, tf.Tensor) else "variable"
    return kind if tf.as_dtype(tensor.dtype).is_floating else f"discrete {kind}"


def as_array(tensor: Any) -> Any:
    """None for what has no plain value, as a symbolic tensor has not."""
    if not hasattr(tensor, "numpy") or tensor.dtype in (tf.resource, tf.variant):
        return None
    with internals.untaped():
        return tensor.numpy()


def generator_state(value: Any) -> Any:
    """The variable of a random generator, or None for anything else."""
    if is_tensor(value):  # Keras lists the state of a layer's generator among the layer's variables
        return value if getattr(value, "path", "").endswith("seed_generator_state") else None
    is_generator = issubclass(type(value), tf.random.Generator) or type(value).__name__ == "SeedGenerator"
    return getattr(value, "state", None) if is_generator else None


def variables_of(value: Any) -> list[tuple[str, Any]]:
    """Those of a model, a layer, a metric or an optimizer, with their names."""
    if _LIBRARIES.isdisjoint(str(cls.__module__).partition(".")[0] for cls in type(value).__mro__):
        return []
    try:
        return [(getattr(variable, "path", variable.name), variable) for variable in value.variables]
    except (AttributeError, TypeError, ValueError):  # it has none, or none yet
        return []
