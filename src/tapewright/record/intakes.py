"""Keep the calls that take logits or probabilities, and tell each gradient call of those that concern it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tapewright.graph import Array, Node
from tapewright.graph.facts.logits import Intake, Seen, Taker
from tapewright.record.dispatcher import Dispatcher
from tapewright.record.joining import Trips
from tapewright.record.positions import Stack
from tapewright.record.unfolding import Unfolding
from tapewright.record.values import Value, Variable
from tapewright.record.witnesses import View, Witness
from tapewright.source.places import Place

_MOST_PLACES = 32
_LOOKS = (1, 2, 16, 256)
"""The runs of a call aside that are looked at. A model that starts at zero shows nothing on its first."""


@dataclass(eq=False, slots=True)
class Note:
    """An `Intake`, as it is recorded."""

    taker: Taker
    wants_logits: bool
    given: Value
    stack: Stack
    setting: Stack | None = None
    """Where the loss object was made."""
    normalises: bool = False
    labels: Value | None = None
    skipped: Stack | None = None
    seen: Seen | None = None


def seen_in(array: Array | None) -> Seen | None:
    if array is None or not array.size or array.dtype.kind != "f":
        return None
    low, high = float(array.min()), float(array.max())
    has_shares = array.ndim > 0 and 0 <= low < high <= 1
    return Seen(low, high, has_shares and bool(abs(array.sum(-1) - 1).max() < 1e-4))


@dataclass(eq=False, slots=True)
class _Aside:
    """A call that need not lead to any loss."""

    note: Note
    runs: int = 0
    unfolded: tuple[Node, set[Value]] | None = None
    """What it was given, and the variables behind that."""


class Intakes(Witness):
    def __init__(self, dispatcher: Dispatcher, is_called_by_library: Callable[[Place], bool]) -> None:
        self._dispatcher, self._is_called_by_library = dispatcher, is_called_by_library
        self._losses: weakref.WeakKeyDictionary[Value, Note] = weakref.WeakKeyDictionary()
        self._asides: dict[tuple[Stack, Taker], _Aside] = {}
        self._calls: dict[Stack, bool] = {}
        """For each gradient call that was searched: whether it has heard of every call aside."""

    def note_loss(self, result: Value, note: Note) -> None:
        self._losses[result] = note

    def note_aside(self, note: Note, look: Callable[[], Seen | None]) -> None:
        key = note.stack, note.taker
        runs = self._asides[key].runs + 1 if key in self._asides else 1
        if runs not in _LOOKS:
            self._asides[key].runs = runs
            return
        note.seen = look()
        with self._dispatcher.lock:
            self._asides[key] = _Aside(note, runs)
            self._calls = dict.fromkeys(list(self._calls)[-_MOST_PLACES:], False)
            if len(self._asides) > _MOST_PLACES:
                del self._asides[next(iter(self._asides))]

    def finish(self) -> None:
        for stack in [stack for stack, has_heard in self._calls.items() if not has_heard]:
            self._dispatcher.reconsider(stack)

    def facts(self, view: View) -> Iterator[Intake]:
        self._calls[view.event.stack] = True
        for reference in self._losses.keyrefs():
            if (result := reference()) and (results := view.nodes(result)):
                note = self._losses[result]
                labels = view.nodes(note.labels) if note.labels else []
                for index, (node, given) in enumerate(zip(results, view.nodes(note.given), strict=False)):
                    label = labels[index] if index < len(labels) else None
                    yield replace(self._intake(view, note, given), result=node, labels=label)
        trained = {source.node for source in view.event.sources}
        for aside in list(self._asides.values()):
            given, variables = aside.unfolded = aside.unfolded or self._unfold(view, aside.note.given)
            if not trained.isdisjoint(variables):
                yield self._intake(view, aside.note, given)

    def _unfold(self, view: View, given: Value) -> tuple[Node, set[Value]]:
        trips = Trips(self._dispatcher.history, self._dispatcher.syntax)
        unfolding = Unfolding(replace(view.event, target=given, recording=None), trips)
        node = unfolding.graph({}).target
        return node, {value for value in unfolding.values.values() if isinstance(value, Variable)}

    def _intake(self, view: View, note: Note, given: Node) -> Intake:
        place = view.place(note.setting or note.stack)
        is_written = not self._is_called_by_library(place)
        return Intake(
            taker=note.taker if is_written or note.taker is not Taker.SWITCHED_LOSS else Taker.LOSS,
            wants_logits=note.wants_logits,
            given=given,
            place=place,
            is_written=is_written,
            normalises=note.normalises,
            seen=note.seen,
            skipped=view.place(note.skipped) if note.skipped else None,
        )
