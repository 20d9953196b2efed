"""Follows every way through a branch: run one, undo its writes, run the next, then merge them all."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, TypeVar

next_serial = itertools.count().__next__


class Stateful(Protocol):
    serial: int
    state: dict[Hashable, Any]


V = TypeVar("V", bound=Stateful)


class UndoLog(Generic[V]):
    def __init__(self) -> None:
        self._log: list[tuple[V, Hashable, V | None]] = []

    @property
    def mark(self) -> int:
        return len(self._log)

    def write(self, owner: V, key: Hashable, value: V) -> None:
        self._log.append((owner, key, owner.state.get(key)))
        owner.state[key] = value

    def overwritten(self, mark: int) -> dict[tuple[V, Hashable], V | None]:
        """What each slot that has been written since the mark held at the mark."""
        return {(owner, key): old for owner, key, old in reversed(self._log[mark:])}

    def undo(self, mark: int) -> None:
        while len(self._log) > mark:
            owner, key, old = self._log.pop()
            if old is None:
                del owner.state[key]
            else:
                owner.state[key] = old


class Junction(Generic[V]):
    """A place where ways meet: the end of an `if`, of a loop or of a function."""

    def __init__(self, log: UndoLog[V], join: Callable[[list[V]], V]) -> None:
        self._log, self._join = log, join
        self._mark, self._opened = log.mark, next_serial()
        self._arrivals: list[dict[tuple[V, Hashable], V]] = []
        self.results: list[V] = []

    def arrive(self) -> None:
        written = reversed(self._log.overwritten(self._mark))
        self._arrivals.append({(owner, key): owner.state[key] for owner, key in written})

    def rewind(self) -> None:
        self._log.undo(self._mark)

    def close(self, *, falls_through: bool) -> bool:
        """Merge all the ways that arrived. False if there was none."""
        if not self._arrivals:
            return falls_through
        if falls_through:
            self.arrive()
        self.rewind()
        if len(self._arrivals) == 1:  # the usual case, with nothing to merge
            for (owner, key), value in self._arrivals[0].items():
                self._log.write(owner, key, value)
            return True
        for slot in dict.fromkeys(slot for arrival in self._arrivals for slot in arrival):
            owner, key = slot
            # An object made along one way does not exist on the others, so they have no say in it.
            before = owner.state.get(key) if owner.serial < self._opened else None
            values = [arrival.get(slot, before) for arrival in self._arrivals]
            self._log.write(owner, key, self._join([value for value in values if value]))
        return True

    def changes(self) -> list[tuple[V, Hashable, V | None, V]]:
        """Owner, key, old value and new, for what existed when this junction was opened."""
        slots = self._log.overwritten(self._mark).items()
        older = ((owner, key, old) for (owner, key), old in slots if owner.serial < self._opened)
        return [(owner, key, old, owner.state[key]) for owner, key, old in older]
