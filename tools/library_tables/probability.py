"""The distributions and bijectors of TensorFlow Probability: a row for each class, and for each method."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container, Iterator
from operator import methodcaller
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from tapewright.frameworks.tensorflow.library.table import OWN, Effect, Result, Row
from tools.library_tables import samples
from tools.library_tables.gradients import Call, RefusedError, effect, outputs
from tools.library_tables.probing import REQUIRED, Defaults, Probe, defaults_of
from tools.library_tables.samples import MATRIX, VECTOR, Floats

tfd, tfb = tfp.distributions, tfp.bijectors

_OF_DISTRIBUTIONS = (
    "log_prob sample entropy mean mode stddev variance prob cdf log_cdf covariance "
    "logits_parameter probs_parameter"
)
_OF_BIJECTORS = "forward inverse forward_log_det_jacobian inverse_log_det_jacobian"

# An object as an argument is measured twice, since it may pass a gradient to only some of its own parameters.
_NORMALS = [
    Floats(VECTOR.numbers, lambda tensor: tfd.Normal(tensor, [1.0, 2.0, 3.0])),
    Floats(VECTOR.numbers, lambda tensor: tfd.Normal([0.1, 0.5, 0.9], tensor)),
]
_AFFINE = [Floats(VECTOR.numbers, tfb.Shift), Floats(VECTOR.numbers, tfb.Scale)]
_CATEGORICAL = [Floats(VECTOR.numbers, lambda tensor: tfd.Categorical(logits=tensor))]
_OBJECTS = {
    "distribution": _NORMALS,
    "components_distribution": _NORMALS,
    "components": [
        each._replace(make=lambda tensor, make=each.make: [make(tensor)[index] for index in range(3)])
        for each in _NORMALS
    ],
    "mixture_distribution": _CATEGORICAL,
    "cat": _CATEGORICAL,
    "bijector": _AFFINE,
    "bijectors": [
        each._replace(make=lambda tensor, make=each.make: [tfb.Sinh(), make(tensor)]) for each in _AFFINE
    ],
}
_TENSORS = {
    "scale_tril": [MATRIX],
    "covariance_matrix": [MATRIX],
    "total_count": [Floats(np.float32(5))],
    "df": [samples.LARGE],
    "sample_shape": [[2]],
    "permutation": [samples.INDICES],
    "shift": [VECTOR],
    "scale_diag": [VECTOR],
    "peak": [samples.SCALAR],
    **dict.fromkeys(["concentration", "concentration0", "concentration1"], (Floats(VECTOR.numbers + 2.5),)),
}
_NEEDED = {tfb.Chain: "bijectors", tfb.Scale: "scale"}
"""Without these they do nothing."""


def _named(parameter: str) -> list[Any]:
    return _OBJECTS.get(parameter) or [*_TENSORS.get(parameter, ())] or samples.named(parameter)


def rows(cls: Any, only: Container[str] | None) -> Iterator[tuple[str, Row]]:
    is_bijector = issubclass(cls, tfb.Bijector)
    made = defaults_of(cls.__init__, OWN)
    if cls in _NEEDED:
        made[OWN + _NEEDED[cls]] = REQUIRED
    first, own = ("forward", {"x": REQUIRED}) if is_bijector else ("sample", {})
    arguments = Probe(_method(cls, first), {**made, **own}, _named).find_arguments()
    if arguments is None:
        return
    result = outputs(_method(cls, first), arguments)
    if tf.nest.is_nested(result):
        return
    result = Floats(np.float32(result))
    given = {name: value for name, value in arguments.items() if name.startswith(OWN)}
    yield "", _constructor(cls, made, given, methodcaller(first, *(arguments[name].numbers for name in own)))
    for method in (_OF_BIJECTORS if is_bijector else _OF_DISTRIBUTIONS).split():
        own = defaults_of(getattr(cls, method)) if hasattr(cls, method) else None
        if own is not None and (only is None or f".{method}" in only):
            value = arguments["x"] if method.startswith("forward") else result
            values = {name: value for name, default in own.items() if default is REQUIRED}
            probe = Probe(_method(cls, method), {**own, **made}, _named)
            if probe.works({**given, **values}):
                yield f".{method}", _with_objects(probe, {**given, **values}, method)


def _method(cls: Any, method: str) -> Call:
    def call(arguments: dict[str, Any]) -> Any:
        made = cls(**{name.removeprefix(OWN): v for name, v in arguments.items() if name.startswith(OWN)})
        own = {name: value for name, value in arguments.items() if not name.startswith(OWN)}
        if method == "sample":  # several, so that a discrete sample is seen to vary
            return made.sample(8, seed=(1, 2))
        return getattr(made, method)(**own)

    return call


def _constructor(cls: Any, made: Defaults, given: dict[str, Any], use: Callable[[Any], Any]) -> Row:
    """A parameter passes here if the constructor computes with it, so that a later tape does not see it."""
    effects = dict.fromkeys((name.removeprefix(OWN) for name in made), Effect.UNMEASURED)
    given = {name.removeprefix(OWN): each for name, each in given.items()}
    values = {
        n: each.make(tf.constant(each.numbers)) if isinstance(each, Floats) else each
        for n, each in given.items()
    }
    for name in [name for name, each in given.items() if isinstance(each, Floats) and name not in _OBJECTS]:
        variable = tf.Variable(given[name].numbers)
        with contextlib.suppress(Exception):  # not every class takes a variable
            with tf.GradientTape() as making:
                instance = cls(**{**values, name: variable})
            with tf.GradientTape() as using:
                use(instance)
            if making.watched_variables() and not using.watched_variables():
                effects[name] = Effect.PASSES
    return Row(Result.OBJECT, effects, {})


def _with_objects(probe: Probe, arguments: dict[str, Any], method: str) -> Row:
    row = probe.row(arguments)
    for name in arguments:
        if inner := _OBJECTS.get(name.removeprefix(OWN)):
            seen = [_effect(probe.call, {**arguments, name: each}, name) for each in inner]
            alone = [_effect(_on_object(name, method), {**arguments, name: each}, name) for each in inner]
            if seen == alone and Effect.PASSES in seen:
                row.effects[name] = Effect.DELEGATES
            else:
                row.effects[name] = seen[0] if len(set(seen)) == 1 else Effect.UNMEASURED
    # A few draws may come out the same by chance, and a bound has a gradient only where it binds.
    unsure = {Effect.UNMEASURED, Effect.ZEROS, Effect.UNUSED if method == "sample" else None}
    known = {
        name: seen for name, seen in row.effects.items() if seen not in unsure or not name.startswith(OWN)
    }
    return row._replace(effects=known)


def _on_object(parameter: str, method: str) -> Call:
    def call(arguments: dict[str, Any]) -> Any:
        own = [value for name, value in arguments.items() if not name.startswith(OWN)]
        return getattr(arguments[parameter], method)(*own)

    return call


def _effect(call: Call, arguments: dict[str, Any], name: str) -> Effect:
    with contextlib.suppress(RefusedError):
        return effect(call, arguments, name)
    return Effect.UNMEASURED
