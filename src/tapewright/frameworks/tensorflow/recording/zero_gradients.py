"""Notice a compiled step whose gradients are all zero.

Its gradients never leave the graph, and adding ops to look at them would change the user's program. But a
plain optimizer moves its variables whenever a gradient is not zero, and that can be seen from outside.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.recorder import TAG
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.schedule import ZERO_RUNS
from tapewright.record.values import Body, Call, Value

_WATCHES = "_tapewright_stalls"


class _Result(NamedTuple):
    """A tensor that a graph returns, by itself or inside an optional, as Keras 3.12 returns its logs."""

    tensor: Any
    output: int
    packed_with: Sequence[Any] = ()
    position: int = 0

    def value(self, outputs: Sequence[Any]) -> Any:
        if not self.packed_with:
            return internals.read(outputs[self.output])
        types, shapes = [t.dtype for t in self.packed_with], [t.shape for t in self.packed_with]
        parts = tf.raw_ops.OptionalGetValue(
            optional=outputs[self.output], output_types=types, output_shapes=shapes
        )
        return internals.read(parts[self.position])


@dataclass
class _Suspect:
    call: GradientEvent
    variables: list[Any]
    losses: list[_Result]
    """Those that report the target."""
    state: int = 0
    runs: int = 0


@dataclass
class Watch:
    suspects: list[_Suspect]

    def stalled(self, outputs: Sequence[Any]) -> list[GradientEvent]:
        found = []
        for suspect in list(self.suspects):
            suspect.runs += 1
            has_loss = all(np.any(loss.value(outputs)) for loss in suspect.losses)
            is_still = has_loss and _state(suspect.variables) == suspect.state
            if is_still and suspect.runs == ZERO_RUNS:
                found.append(suspect.call)
            if not is_still or suspect.runs == ZERO_RUNS:
                self.suspects.remove(suspect)
        return found


def watch(graph: Any, body: Body) -> Watch | None:
    """To be called before each run. After the first few it has nothing left to do."""
    if not hasattr(graph, _WATCHES):
        setattr(graph, _WATCHES, Watch(_suspects(graph, body)))
    found: Watch = getattr(graph, _WATCHES)
    for suspect in found.suspects:
        suspect.state = _state(suspect.variables)
    return found if found.suspects else None


def _suspects(graph: Any, body: Body) -> list[_Suspect]:
    variables = {getattr(internals.handles(v)[0], TAG, None): v for v in graph.variables}
    updated = {v.node for e in body.events if isinstance(e, UpdateEvent) and e.plain for v in e.variables}
    results = [(each, getattr(each.tensor, TAG, None)) for each in _results(graph)]
    scalars = [
        (each, node) for each, node in results if node and node.shape == () and each.tensor.dtype.is_floating
    ]
    found = []
    for call in body.events:
        if isinstance(call, GradientEvent) and call.sources:
            nodes = [source.node for source in call.sources]
            losses = [each for each, node in scalars if _reports(node, call)]
            if losses and all(node in updated and node in variables for node in nodes):
                found.append(_Suspect(call, [variables[node] for node in nodes], losses))
    return found


def _results(graph: Any) -> Iterator[_Result]:
    for index, tensor in enumerate(graph.outputs):
        maker = tensor.op.inputs[0].op if tensor.op.type == "Identity" else tensor.op
        if maker.type == "OptionalFromValue":
            parts = list(maker.inputs)
            yield from (_Result(part, index, parts, position) for position, part in enumerate(parts))
        else:
            yield _Result(tensor, index)


def _reports(output: Value, call: GradientEvent) -> bool:
    pending, seen = [output], {output}
    while pending:
        node = pending.pop()
        if node is call.target:
            return True
        inner = [body.outputs[node.index] for body in node.bodies] if isinstance(node, Call) else []
        parents = {parent for parent in inner or node.parents if parent.time >= call.target.time} - seen
        seen |= parents
        pending += parents
    return False


def _state(variables: list[Any]) -> int:
    with internals.untaped():
        return hash(tuple(zlib.crc32(internals.read(variable.value()).tobytes()) for variable in variables))
