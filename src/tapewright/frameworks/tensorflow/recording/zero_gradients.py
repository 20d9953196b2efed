"""Notice a compiled step whose gradients are all zero.

Its gradients never leave the graph, and adding ops to look at them would change the user's program. But a
plain optimizer's state changes in a known way when they are zero, and that can be seen from outside.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.optimizers import Witness
from tapewright.frameworks.tensorflow.recording.recorder import TAG
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.schedule import ZERO_RUNS_AFTER_FLOWING
from tapewright.record.values import Body, Call, Value

_WATCH = "_tapewright_watch"
_MOST_IDLE_RUNS = 4 * ZERO_RUNS_AFTER_FLOWING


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
    witness: Witness
    losses: list[_Result]
    """Those that report the target."""
    before: list[Any] = field(default_factory=list)
    is_idle: bool = True
    """The last look showed no gradient, so the next takes in every variable."""
    has_flowed: bool = False
    has_slowed: bool = False
    """It may have converged."""
    falling: list[float] | None = field(default_factory=list)
    """The losses reported with no gradient, as long as they could be a running mean of losses of zero."""

    def look(self, outputs: Sequence[Any]) -> list[bool]:
        """For each run that is now settled, whether its gradients were all zero and its loss was not."""
        witness, was_whole = self.witness, self.is_idle
        after = witness.state(whole=was_whole)
        self.is_idle = witness.had_no_gradient(self.before, after)
        if not self.is_idle:
            self.has_flowed, self.has_slowed = True, not witness.had_clear_gradient(self.before, after)
            self.falling = []
            return [False]
        losses = [abs(float(loss.value(outputs))) for loss in self.losses]
        if not all(losses) or self.has_slowed or not witness.always_moves():
            self.is_idle = False
            return []
        if not was_whole:
            return []
        if self.falling is None or not self.has_flowed:
            return [True]
        self.falling.append(losses[0])
        if len(self.falling) == 1 or self.falling[-1] < self.falling[-2]:
            return []
        settled, self.falling = [True] * len(self.falling), None
        return settled


class Watch:
    """Looks at the early runs of one graph, then at ever fewer, and at each while nothing flows."""

    def __init__(self, graph: Any, body: Body) -> None:
        self._suspects = _suspects(graph, body)
        self._runs = self._idle_runs = 0

    def runs_to_skip(self) -> int:
        """Until the next look. To be asked once after each."""
        skipped = 0 if 0 < self._idle_runs <= _MOST_IDLE_RUNS else self._runs // 2
        self._runs += 1 + skipped
        return skipped

    def before_run(self) -> None:
        for suspect in self._suspects:
            suspect.before = suspect.witness.state(whole=suspect.is_idle)

    def after_run(self, outputs: Sequence[Any]) -> list[GradientEvent]:
        """The calls, each with `all_zero` for one run."""
        seen = [replace(each.call, all_zero=zero) for each in self._suspects for zero in each.look(outputs)]
        self._idle_runs = self._idle_runs + 1 if any(each.is_idle for each in self._suspects) else 0
        return seen


def watch(graph: Any, body: Body) -> Watch:
    if not hasattr(graph, _WATCH):
        setattr(graph, _WATCH, Watch(graph, body))
    found: Watch = getattr(graph, _WATCH)
    found.before_run()
    return found


def _suspects(graph: Any, body: Body) -> list[_Suspect]:
    updates = [event for event in body.events if isinstance(event, UpdateEvent)]
    results = [(each, getattr(each.tensor, TAG, None)) for each in _results(graph)]
    scalars = [
        (each, node) for each, node in results if node and node.shape == () and each.tensor.dtype.is_floating
    ]
    found = []
    for call in (event for event in body.events if isinstance(event, GradientEvent) and event.sources):
        sources = {source.node for source in call.sources}
        witness = next((u.witness for u in updates if sources == {v.node for v in u.variables}), None)
        losses = [each for each, node in scalars if _reports(node, call)]
        if losses and isinstance(witness, Witness):
            found.append(_Suspect(call, witness, losses))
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
