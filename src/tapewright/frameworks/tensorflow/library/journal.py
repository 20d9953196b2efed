"""Notes on one reading of a program, which become facts about its gradient calls once it has ended."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial
from typing import TypeVar

from tapewright.graph import GradientCall, Node, Source
from tapewright.interpret.core import Machine
from tapewright.interpret.nodes import AbstractNode, Request
from tapewright.interpret.unfolding import closure
from tapewright.source.mentions import calls_named

J = TypeVar("J", bound="Journal")
_WRITES = ["assign", "assign_add", "assign_sub", "set_value", "set_weights", "load_weights", "restore"]


class Journal:
    def __init__(self, m: Machine) -> None:
        self.m = m

    @classmethod
    def of(cls: type[J], m: Machine) -> J:
        found = next((each for each in m.at_exit if isinstance(each, cls)), None)
        if found is None:
            m.at_exit.append(found := cls(m))
        return found

    def __call__(self) -> None:
        m = self.m
        later = m.at_exit[len(m.at_exit) - m.at_exit[::-1].index(self) :]
        if not all(isinstance(each, Journal) for each in later):  # those may still ask for gradients
            m.at_exit.append(self)
            return
        for request in m.gradients:
            request.facts.append(partial(self.facts, request))

    def facts(self, request: Request, call: GradientCall) -> Iterable[object]:
        raise NotImplementedError

    @cached_property
    def in_some_loss(self) -> dict[AbstractNode, None]:
        return closure((request.target for request in self.m.gradients), lambda node: node.edges)


def nodes_by_serial(call: GradientCall) -> dict[int, Node]:
    return {node.time[0]: node for node in call.graph.nodes}


def trained_by_serial(request: Request, call: GradientCall) -> dict[int, Source]:
    """The sources, if their gradients are seen to be applied."""
    is_applied = request.update is not None or request.is_supposed or request.repeated_at
    return {call.graph.sources[s].time[0]: s for s in call.sources if is_applied and s.is_variable}


def may_write_weights(*nodes: AbstractNode | Request) -> bool:
    """Whether the files that lead to any of these set a variable other than by an optimizer."""
    documents = {place.document for node in nodes for place in node.place.stack}
    return any(calls_named(document, _WRITES) for document in documents)
