"""Sides of a program that the record of values does not show, such as its layers' modes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tapewright.graph import GradientCall, Node
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.positions import Stack
from tapewright.record.values import Body, Value
from tapewright.source.places import Place


class View(NamedTuple):
    """One gradient call, as it was recorded and as the analysis will see it."""

    event: GradientEvent
    call: GradientCall
    place: Callable[[Stack], Place]
    nodes: Callable[[Value], list[Node]]
    """One for each time that the value takes part, since a compiled function may be called twice."""
    values: Mapping[Node, Value]
    may_feed: Callable[[Place, Place], bool]
    """Going by the source: whether the first expression's result may go into the second."""


class Witness:
    """Watches one such side. It lasts as long as the hooks do, and so may serve several sessions.

    A call is searched only now and then. A witness that learns something in between, or at the end, asks for
    `Dispatcher.reconsider`.
    """

    def gradient(self, event: GradientEvent) -> None:
        """On every eager call, so it must be cheap."""

    def update(self, update: UpdateEvent) -> None:
        """Likewise, before the optimizer has acted."""

    def before_run(self, body: Body) -> None:
        """Of a compiled step, whose `events` hold its gradients and updates: at first, then ever less."""

    def finish(self) -> None:
        """A session is about to end."""

    def facts(self, view: View) -> Iterable[object]:
        return ()
