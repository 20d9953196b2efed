"""The tensors of one step, and what their numbers show. They may be eager, or symbolic and then replayed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tapewright.findings.shares import Layer, Term
from tapewright.frameworks.tensorflow.recording import internals, numbers
from tapewright.graph import Array
from tapewright.record.events import GradientEvent
from tapewright.record.values import Value

TAG = "_tapewright"
"""The attribute under which a tensor, tape or graph holds our record of it."""
MOST_NUMBERS_KEPT = 64_000_000

Run = tuple[Any, Sequence[Any], Sequence[Any]]
"""A compiled function, its arguments, and its captures followed by any batch that it read."""
Resolve = Callable[[Any], Any]
"""Gives the eager tensor that a kept one stands for, or None."""


def as_it_is(tensor: Any) -> Any:
    """Resolves the tensors of an eager step."""
    return tensor


@dataclass(eq=False, slots=True)
class Kept:
    """What went into and came out of each operation on one tape. The tape itself keeps most of it anyway."""

    tensors: list[Sequence[Any]] = field(default_factory=list)
    calls: list[Run] = field(default_factory=list)
    """The first few, on an eager tape. Their insides can be replayed."""
    size: int = 0
    allows_many_passes: bool = False

    @property
    def is_whole(self) -> bool:
        return self.size <= MOST_NUMBERS_KEPT


class BackwardStep(NamedTuple):
    """The gradient of one operation. TensorFlow hands over only the inputs and outputs that it needs."""

    op: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    arriving: Sequence[Any]
    passed: Sequence[Any]
    skipped: Sequence[int]


@dataclass(eq=False, slots=True)
class Taken:
    """One gradient call, with its tensors."""

    event: GradientEvent
    targets: list[Any]
    variables: list[Any]
    """The handles of the sources that are variables."""
    gradients: list[Any]
    forward: Kept
    backward: Iterable[BackwardStep]
    is_nested: bool = False
    """It is part of a forward pass, which may yet mask what is not finite, and has use for zeros."""
    layers: list[Layer] = field(default_factory=list)
    """Where it is measured what trains what: that of each variable."""
    shares: dict[Term, list[Any]] = field(default_factory=dict)
    """Likewise, the gradients of each term of the loss."""

    def watch(self, resolve: Resolve) -> None:
        """The cheap look, which is taken at every eager step."""
        event = self.event
        for source, gradient in zip(event.sources, self.gradients, strict=True):
            source.norm = numbers.norm(resolve(gradient))
        if self.is_nested:
            return
        norms = [source.norm for source in event.sources if not source.missing]
        losses = [numbers.norm(resolve(target)) for target in self.targets]
        event.is_finite = math.isfinite(sum(filter(None, norms + losses)))
        if any(norms):
            event.all_zero = False
        else:  # a loss of zero has nothing left to learn
            event.all_zero = True if norms and None not in norms and any(losses) else None
        if event.all_zero:
            event.zeroed, event.saw_backward_pass = set(self._zeroed(resolve)), self.forward.is_whole

    def read(self, resolve: Resolve, others: Mapping[Value, Array]) -> Readings:
        """The full look, for a search. It leaves arrays and no tensors, which may be on a device."""
        event = self.event
        readings = event.readings = Readings(dict(others), self.variables)
        readings.add((tensor, resolve(tensor)) for group in self.forward.tensors for tensor in group)
        if not event.is_finite:
            for value, step in self._steps_with_values():
                readings.backward[value] = _arrays(step.arriving, resolve), _arrays(step.passed, resolve)
        return readings

    def _zeroed(self, resolve: Resolve) -> Iterator[tuple[str, int, Value]]:
        for step in self.backward:
            if not any(numbers.norm(resolve(numbers.dense_part(each))) for each in step.arriving):
                continue
            marks = [node for tensor in step.outputs or step.inputs if (node := getattr(tensor, TAG, None))]
            for slot, gradient in enumerate(step.passed):
                if slot not in step.skipped and numbers.norm(resolve(numbers.dense_part(gradient))) == 0:
                    yield from ((step.op, slot, node) for node in marks)

    def _steps_with_values(self) -> Iterator[tuple[Value, BackwardStep]]:
        users = defaultdict(list)
        for node in self.event.recording.nodes if self.event.recording else ():
            for slot, parent in enumerate(node.parents):
                users[node.op, slot, parent].append(node)
        found: set[Value] = set()
        for step in self.backward:
            known = [getattr(tensor, TAG) for tensor in step.outputs if hasattr(tensor, TAG)]
            tags = enumerate(getattr(tensor, TAG, None) for tensor in step.inputs)
            each = [set(users[step.op, slot, tag]) for slot, tag in tags if tag]
            if nodes := known or (set.intersection(*each) - found if each else None):
                found.add(latest := max(nodes, key=lambda node: node.time))
                yield latest, step


class Readings:
    def __init__(self, values: dict[Value, Array], variables: list[Any]) -> None:
        self._values, self._variables = values, variables
        self.backward: dict[Value, tuple[list[Array | None], list[Array | None]]] = {}

    def add(self, pairs: Iterator[tuple[Any, Any]]) -> None:
        """Each tensor of the record, with the eager one that it stands for."""
        for tensor, eager in pairs:
            value = getattr(tensor, TAG, None)
            if value is not None and value not in self._values and numbers.is_numeric(eager):
                self._values[value] = numbers.array(eager)

    def value(self, value: Value) -> Array | None:
        return self._values.get(value)

    def arriving(self, value: Value) -> list[Array]:
        return [each for each in self.backward.get(value, ([], []))[0] if each is not None]

    def passed(self, value: Value, slot: int) -> Array | None:
        passed = self.backward.get(value, ([], []))[1]
        return passed[slot] if slot < len(passed) else None

    def are_weights_finite(self) -> bool:
        return all(numbers.is_finite(internals.read_variable(handle)) for handle in self._variables)


def _arrays(gradients: Sequence[Any], resolve: Resolve) -> list[Array | None]:
    return [numbers.array(resolve(numbers.dense_part(each))) for each in gradients]
