"""Keras's layers and regularizers: a row for each class, and one for calling an instance."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from tapewright.frameworks.tensorflow.library.table import OWN, Result, Row
from tools.library_tables import samples
from tools.library_tables.gradients import RefusedError, outputs
from tools.library_tables.probing import REQUIRED, Probe, defaults_of

_SETTINGS = {
    r"rate|stddev|scale|\w*factor|rate_\w+|l[12]": [0.3],
    r"units|filters|\w+_dim|num_\w*heads": [3],
    r"groups": [1],
    r"kernel_size": [1],
    r"activation": ["tanh"],
    r"value_range": [(0, 1)],
    r"target_shape": [(-1,)],
    r"dims": [(1,)],
    r"axes": [1],
    r"output_shape": [(3, 3)],
    r"equation": ["ab,bc->ac"],
    r"padding|cropping": [1],
    r"size": [(2, 2), 2],
    r"\w*bits": [3],
    r"num_tokens": [9],
}
_NEEDED = {f"{OWN}{name}" for name in ("groups", "bin_boundaries", "num_tokens")}
"""Their defaults do not do for these samples."""


def rows(cls: Any, library: Any) -> Iterator[tuple[str, Row]]:
    """`library` is the Keras that the class belongs to."""
    method = getattr(cls, "call", cls.__call__)
    own = {name: default for name, default in defaults_of(method).items() if default is REQUIRED}
    if "training" in inspect.signature(method).parameters:
        own["training"] = True
    made = defaults_of(cls.__init__, OWN)
    needed = {name: REQUIRED for name, default in made.items() if default is REQUIRED and "*" not in name}
    needed |= dict.fromkeys(made.keys() & _NEEDED, REQUIRED)
    inner = {"layer": [library.layers.GRU, library.layers.Dense], "cell": [library.layers.GRUCell]}
    instances = []

    def named(parameter: str) -> list[Any]:
        makers = [functools.partial(each, 3) for each in inner.get(parameter, ())]
        return makers or samples.named(parameter, _SETTINGS) or samples.named(parameter)

    def call(arguments: dict[str, Any]) -> Any:
        fresh = {
            name: each() if isinstance(each, functools.partial) else each for name, each in arguments.items()
        }
        instances.append(cls(**{n.removeprefix(OWN): each for n, each in fresh.items() if n.startswith(OWN)}))
        inputs = [each for name, each in fresh.items() if name in own and name != "training"]
        return instances[-1](*inputs, **{name: fresh[name] for name in fresh.keys() & {"training"}})

    probe = Probe(call, {**own, **needed}, named)
    if (arguments := probe.find_arguments()) is None:
        return
    weighted = [bool(getattr(instances[-1], "trainable_weights", ()))]
    for flag in [name for name, default in made.items() if default is False and not weighted[0]]:
        with contextlib.suppress(RefusedError):
            outputs(call, {**arguments, flag: True})
            weighted.append(bool(instances[-1].trainable_weights))
    if len(set(weighted)) == 1:
        yield "", Row(Result.WEIGHTED if weighted[0] else Result.OBJECT, {}, {})
    row = probe.row(arguments | ({"training": True} if "training" in own else {}))
    yield ".__call__", row._replace(effects={name: row.effects[name] for name in own})
