"""Keeps the record from growing with the number of steps."""

from __future__ import annotations

import threading
import weakref
from collections import deque

from tapewright.record.positions import Stack
from tapewright.record.values import Call, Gradient, Transfer, Value, Variable, now

RECENT_NODES = 20_000
ESCAPES_PER_STACK = 32
_FEWEST_SWEPT = 256
"""References to the dead are dropped this soon, before they set off Python's collector of cycles."""
_MAX_ORIGINS = 1_024


class History:
    """The latest escapes at each stack, and a horizon beyond which values keep only a summary.

    Most nodes die with their tensors. A recurrence such as `state = cell(state)` would keep all of its past
    alive, so a node that outlives the horizon forgets its parents and keeps the variables behind them.
    """

    def __init__(self) -> None:
        self.gives_tensor: dict[Stack, bool] = {}
        """For every stack seen: whether the last thing done there gave a tensor or took a value out."""
        self.spent_at = 0
        """The framework itself still holds the history of every live value that is newer than this."""
        self._escapes: dict[Stack, deque[Transfer]] = {}
        self._first_escape: dict[Stack, int] = {}
        self._nodes: deque[weakref.ref[Value]] = deque()
        self._limit = _FEWEST_SWEPT
        self._sweeping = threading.Lock()

    @property
    def escape_stacks(self) -> list[Stack]:
        return list(self._escapes)

    @property
    def escapes(self) -> list[Transfer]:
        return [escape for kept in list(self._escapes.values()) for escape in list(kept)]

    def add(self, node: Value) -> None:
        self._nodes.append(weakref.ref(node))
        if len(self._nodes) > self._limit and self._sweeping.acquire(blocking=False):
            try:
                self._sweep()
            finally:
                self._sweeping.release()

    def add_escape(self, escape: Transfer) -> None:
        if escape.stack not in self._escapes:
            self._first_escape[escape.stack] = escape.time
            self._escapes[escape.stack] = deque(maxlen=ESCAPES_PER_STACK)
        self._escapes[escape.stack].append(escape)
        self.add(escape)

    def escapes_before(self, entry: Value, stack: Stack) -> list[Transfer]:
        if self._first_escape.get(stack, entry.time) >= entry.time:
            return []
        escapes = list(self._escapes[stack])
        # In a long loop the true one is gone, and a later turn's stands in for it.
        return [escape for escape in escapes if escape.time < entry.time] or escapes[:1]

    def _sweep(self) -> None:
        needed, horizon = [], now() - RECENT_NODES
        for _ in range(len(self._nodes)):
            reference = self._nodes.popleft()
            if (node := reference()) is None:
                continue
            is_held = node.is_live and node.time > self.spent_at
            if node.time > horizon or is_held or any(tape.owner() is not None for tape in node.tapes):
                needed.append(reference)
            else:
                _summarise(node)
        self._nodes.extendleft(reversed(needed))
        # So that one huge tape is swept a logarithmic number of times.
        self._limit = 2 * len(self._nodes) + _FEWEST_SWEPT


def _summarise(node: Value) -> None:
    """Parents are older, so they hold summaries already."""
    if isinstance(node, Variable):  # or each would hold the one that it was copied from, without end
        node.parents = ()
        return
    origins: dict[Value, None] = {}
    for parent in node.parents:
        for origin in (parent,) if isinstance(parent, Variable) else parent.parents:
            if isinstance(origin, Variable) and len(origins) < _MAX_ORIGINS:
                origins[origin] = None
    node.parents, node.tapes, node.is_summary = tuple(origins), node.tapes if node.is_live else (), True
    if node.cut_inputs is not None:
        node.cut = node.cut_inputs = None
    if isinstance(node, Call):
        node.bodies = node.arguments = ()
    elif isinstance(node, Gradient):
        node.sources = ()
