"""What has been done to each variable so far."""

from __future__ import annotations

import weakref

from tapewright.record.events import GradientEvent, Requested, UpdateEvent
from tapewright.record.positions import Stack
from tapewright.record.values import Body, Copy, Value, Variable
from tapewright.record.witnesses import View, Witness


class Training(Witness):
    """Which gradient call was the first for each variable, and which variables have been updated."""

    def __init__(self) -> None:
        self._first_call: weakref.WeakKeyDictionary[Value, Stack] = weakref.WeakKeyDictionary()
        self._updated: weakref.WeakSet[Value] = weakref.WeakSet()
        self._last: dict[Stack, list[int]] = {}

    def gradient(self, event: GradientEvent) -> None:
        if self._is_news(event.stack, event.sources):
            for source in event.sources:
                self._first_call.setdefault(source.node, event.stack)

    def update(self, update: UpdateEvent) -> None:
        if self._is_news(update.stack, update.variables):
            self._updated.update(variable.node for variable in update.variables)

    def before_run(self, body: Body) -> None:
        for event in body.events:
            if isinstance(event, GradientEvent):
                self.gradient(event)
            elif isinstance(event, UpdateEvent):
                self.update(event)

    def is_left_alone(self, variable: Value) -> bool:
        return variable not in self._first_call and variable not in self._updated and is_as_made(variable)

    def trains(self, view: View, variable: Value) -> bool:
        """Whether the call's gradient for it is applied, and is not only looked at."""
        if view.call.update:
            return True
        # By hand, or after several calls. One that comes after other training is more likely a measurement.
        is_changed = variable in self._updated or _is_changed_since(variable, view.event)
        return is_changed and self.is_first(view, variable)

    def is_first(self, view: View, variable: Value) -> bool:
        """Whether no other call took a gradient for it before this one did."""
        return self._first_call.get(variable) is view.event.stack

    def _is_news(self, stack: Stack, variables: list[Requested]) -> bool:
        """Most steps repeat the one before, and a list of numbers is cheaper than weak references."""
        times = [variable.node.time for variable in variables]
        is_news, self._last[stack] = self._last.get(stack) != times, times
        return is_news


def _is_changed_since(variable: Value, event: GradientEvent) -> bool:
    """A step by hand leaves no content, or one that is computed from a gradient."""
    content = variable.content if isinstance(variable, Variable) else None
    return content is None or content.time > event.target.time


def is_as_made(variable: Value) -> bool:
    """Whether nothing but an optimizer has written to it."""
    content = variable.content if isinstance(variable, Variable) else None
    if not isinstance(content, Copy):
        return False
    # One that is made in a graph is filled afterwards, by the call that traced the graph.
    filled, made = content.stack.frames, variable.stack.frames
    return content.initial or (len(filled) < len(made) and filled == made[: len(filled)])
