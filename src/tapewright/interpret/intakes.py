"""Keep the calls that take logits or probabilities, and tell each gradient call of those that concern it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from tapewright.graph import GradientCall, Node
from tapewright.graph.facts.logits import Intake
from tapewright.interpret.core import Data, Machine, Value
from tapewright.interpret.nodes import AbstractNode, Request
from tapewright.interpret.unfolding import closure, unfold


class _Note:
    """An `Intake`, before there is a graph."""

    def __init__(self, given: Data, result: Data | None, intake: partial[Intake]) -> None:
        self.given, self.result, self.intake = given, result, intake

    @cached_property
    def behind(self) -> set[AbstractNode]:
        return set(closure([self.given], lambda node: node.inputs))


class _Notes:
    """All of one reading. They are handed out at its end, since a program may act after it has trained."""

    def __init__(self, m: Machine) -> None:
        self._m, self._has_waited = m, False
        self.notes: dict[object, _Note] = {}

    def __call__(self) -> None:
        if not self._has_waited:  # for the models that are compiled and not yet fitted
            self._has_waited = True
            self._m.at_exit.append(self)
            return
        for request in self._m.gradients:
            request.facts.append(partial(self._facts, request))

    def _facts(self, request: Request, call: GradientCall) -> Iterator[Intake]:
        nodes: dict[int, Node] = {node.time[0]: node for node in call.graph.nodes}
        trained = request.sources or [node for node in closure([request.target], _inputs) if node.is_weight]
        for note in self.notes.values():
            if note.result and note.result.serial in nodes and note.given.serial in nodes:
                yield note.intake(given=nodes[note.given.serial], result=nodes[note.result.serial])
            elif not note.result and not note.behind.isdisjoint(trained):
                given = nodes.get(note.given.serial) or unfold(replace(request, target=note.given), {}).target
                yield note.intake(given=given)


def _inputs(node: AbstractNode) -> tuple[AbstractNode, ...]:
    return node.inputs


def note_intake(m: Machine, given: Value | None, result: Data | None, intake: partial[Intake]) -> None:
    if isinstance(given, Data) and given.learned:
        notes = next((each for each in m.at_exit if isinstance(each, _Notes)), None)
        if notes is None:
            m.at_exit.append(notes := _Notes(m))
        notes.notes.setdefault(result or m.place, _Note(given, result, intake))
