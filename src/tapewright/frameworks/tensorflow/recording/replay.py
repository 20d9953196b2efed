"""Run a traced graph again, one operation at a time, to see the values that never leave it.

Adding outputs to the graph would change how TensorFlow fuses it, and so the program's numbers. A replay works
on copies of the variables, draws from seeds of its own, and leaves out whatever else has an effect: Python
functions, iterators, printing, summaries. What depends on those has no value.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import batches, internals
from tapewright.frameworks.tensorflow.recording.readings import MOST_NUMBERS_KEPT, Run, Taken

OPERATIONS_FOR_A_LOOK = 20_000
_TAKEN = "_tapewright_taken"
"""On a graph: its gradient calls, by the number of operations that complete each."""
_PLAN = "_tapewright_plan"
_OWN_SEEDS = {"seed": 0x7A9E, "seed2": 0x3167}  # kernels with equal seeds would share their state
_HANDS_ON = {"Identity", "IdentityN", "CheckNumerics", "CheckNumericsV2"}
_ONLY_READS = {"LookupTableFindV2", "LookupTableSizeV2"}
_CALLS = {"PartitionedCall", "StatefulPartitionedCall"}

Running = Generator[Taken, None, list[Any]]
"""Yields each gradient call as it is completed, and returns the results."""


class TooLongError(Exception):
    """The replay has used up its operations or its memory."""


class _Step(NamedTuple):
    op: Any
    kind: str
    inputs: list[int]
    outputs: list[int]
    attributes: tuple[Any, ...]
    has_effect: bool


class Replay:
    def __init__(self, contents: Mapping[int, Any], most_operations: int) -> None:
        """`contents` has what each variable held at the start, by the `id` of its handle."""
        self._contents, self._operations_left = contents, most_operations
        self._copies: dict[int, Any] = {}
        self._ours: set[int] = set()
        """The copies whose content is known."""
        self._results: dict[int, Any] = {}
        self._graphs: set[Any] = set()
        self._size = 0

    def resolve(self, tensor: Any) -> Any:
        return tensor if type(tensor) is internals.EagerTensor else self._results.get(id(tensor))

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        """Each symbolic tensor, with its latest value."""
        return (
            (tensor, self.resolve(tensor))
            for g in self._graphs
            for op in g.get_operations()
            for tensor in op.outputs
        )

    def call(self, graph: Any, arguments: Sequence[Any]) -> Running:
        """Variables keep what earlier calls have written."""
        self._results, self._graphs, self._size = {}, set(), 0
        return self._run(
            graph, [self._copy(each) if id(each) in self._contents else each for each in arguments]
        )

    def _copy(self, handle: Any) -> Any:
        if id(handle) not in self._copies:
            copy = self._copies[id(handle)] = internals.new_variable(self._contents[id(handle)])
            self._ours.add(id(copy))
        return self._copies[id(handle)]

    def _run(self, graph: Any, arguments: Sequence[Any]) -> Running:
        results, taken = self._results, getattr(graph, _TAKEN, {})
        self._graphs.add(graph)
        results.update(zip(map(id, [*graph.inputs, *batches.tapped(graph)]), arguments, strict=False))
        for count, steps in enumerate(_plan(graph), 1):
            for step in steps:
                outputs = yield from self._operate(step, [results.get(each) for each in step.inputs])
                results.update(zip(step.outputs, outputs or [None] * len(step.outputs), strict=False))
            yield from taken.get(count, ())
        return [results.get(id(each)) for each in graph.outputs]

    def _operate(self, step: _Step, inputs: list[Any]) -> Running:
        kind, op = step.kind, step.op
        self._operations_left -= 1
        if self._operations_left < 0 or self._size > 4 * MOST_NUMBERS_KEPT:
            raise TooLongError
        if kind in _HANDS_ON:
            return inputs
        if kind == "Const":
            return [step.attributes[1]]
        if kind in _CALLS:
            return (yield from self._run(internals.graph_named(op, op.get_attr("f")), inputs))
        if kind.removeprefix("Stateless") == "While":
            return (yield from self._loop(op, inputs))
        if kind.removeprefix("Stateless") in ("If", "Case"):
            return (yield from self._branch(op, inputs))
        if "PyFunc" in kind or kind.startswith(("Placeholder", "Inplace")):
            return []
        if any(each is None for each in inputs) or (step.has_effect and not self._touches_only_ours(inputs)):
            return self._unknown(inputs)
        try:
            outputs = internals.run_op(kind, inputs, step.attributes, len(step.outputs))
        except (tf.errors.OpError, TypeError, ValueError):  # one that exists only in graphs, or under XLA
            return self._unknown(inputs)
        self._size += sum(math.prod(internals.eager_shape(each) or ()) for each in outputs)
        return outputs

    def _branch(self, op: Any, inputs: list[Any]) -> Running:
        if inputs[0] is None:
            return self._unknown(inputs)
        if op.type.endswith("If"):
            branch = op.get_attr("then_branch" if internals.read(inputs[0]).all() else "else_branch")
        else:
            branches, index = op.get_attr("branches"), int(internals.read(inputs[0]))
            branch = branches[index if 0 <= index < len(branches) else -1]
        return (yield from self._run(internals.graph_named(op, branch), inputs[1:]))

    def _loop(self, op: Any, state: list[Any]) -> Running:
        test, body = (internals.graph_named(op, op.get_attr(name)) for name in ("cond", "body"))
        while True:
            size = self._size
            (goes_on,) = yield from self._run(test, state)
            if goes_on is None:
                return self._unknown(state)
            if not internals.read(goes_on).all():
                return state
            state = yield from self._run(body, state)
            self._size = size  # the next turn's results replace these

    def _touches_only_ours(self, inputs: list[Any]) -> bool:
        handles = [each for each in inputs if each.dtype is tf.resource]
        return bool(handles) and all(id(each) in self._ours for each in handles)

    def _unknown(self, inputs: list[Any]) -> list[Any]:
        """It may have written to the variables that it was given."""
        self._ours.difference_update(map(id, inputs))
        return []


def note_taken(graph: Any, taken: Taken) -> None:
    """Its last operation has just been added."""
    if not hasattr(graph, _TAKEN):
        setattr(graph, _TAKEN, defaultdict(list))
    getattr(graph, _TAKEN)[internals.operation_count(graph)].append(taken)


def inside(run: Run) -> Iterator[tuple[Any, Any]]:
    """The values within a call that an eager tape has just recorded, as in `Replay.pairs`."""
    arguments = [*run[1], *run[2]]
    contents = {id(each): value for each in arguments if (value := internals.read_variable(each)) is not None}
    replay = Replay(contents, OPERATIONS_FOR_A_LOOK)
    with suppress(TooLongError):
        list(replay.call(run[0].graph, arguments))
    return replay.pairs()


def _plan(graph: Any) -> list[list[_Step]]:
    """For each operation in the order of their making: itself, after any later ones that it needs.

    Differentiating a call or a loop adds to it, and to its graph.
    """
    plan: list[list[_Step]] = getattr(graph, _PLAN, [])
    if len(plan) != internals.operation_count(graph):
        done = {id(tensor.op) for tensor in (*graph.inputs, *batches.tapped(graph))}
        plan = [list(_steps_up_to(op, done)) for op in graph.get_operations()]
        setattr(graph, _PLAN, plan)
    return plan


def _steps_up_to(op: Any, done: set[int]) -> Iterator[_Step]:
    if id(op) in done:
        return
    done.add(id(op))
    for tensor in op.inputs:
        yield from _steps_up_to(tensor.op, done)
    attributes = {"value": internals.constant_of(op)} if op.type == "Const" else internals.attributes(op)
    is_random = "seed2" in attributes and "Dataset" not in op.type
    if is_random:
        attributes |= _OWN_SEEDS
    has_effect = internals.is_stateful(op) and not is_random and op.type not in _ONLY_READS
    flat = tuple(part for pair in attributes.items() for part in pair)
    yield _Step(op, op.type, list(map(id, op.inputs)), list(map(id, op.outputs)), flat, has_effect)
