"""What has happened to each variable and each optimizer since it was made."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from tapewright.record.positions import Stack
from tapewright.record.values import Copy, Value, Variable


def next_look(steps: int) -> int:
    """Every one of the first 16, and then ever fewer."""
    return steps + 1 + steps // 16


@dataclass(eq=False)
class Career:
    """Of an optimizer."""

    made: Stack
    rate: Callable[[], float | None] = lambda: None
    """None for a schedule."""
    rate_at: Callable[[int], float] | None = None
    """At any step, for one of the library's own schedules."""
    rate_variable: Variable | None = None
    scheduled_at: Stack | None = None
    """The user's function from which a library sets the rate."""
    first_rate: float | None = None
    highest_rate: float = 0
    has_state: bool = False
    is_used: bool = False
    steps: int = 0
    epochs: int = 0


@dataclass(eq=False)
class Life:
    """Of a variable. The functions give None once it is gone."""

    digest: Callable[[], int | None]
    finest_step: Callable[[], float | None]
    """The least change that any one of its numbers can show."""
    is_frozen: bool = False
    updated_at: set[Stack] = field(default_factory=set)
    optimizer: Career | None = None


Lives = weakref.WeakKeyDictionary[Variable, Life]


def has_first_value(variable: Variable) -> bool:
    """As far as assignments go. An optimizer's own are not recorded."""
    return variable.content is not None and variable.content.initial


def assignment_since(variable: Variable, time: int) -> Copy | None:
    """The last one, if it surely ran after that time. One in a traced function may never have."""
    copy = variable.content
    return copy if copy and not copy.initial and copy.body is None and copy.time > time else None


def is_from_itself(copy: Copy, variable: Variable) -> bool:
    """Whether it adjusts the variable's own value, as a clip or a decay does."""
    values: list[Value] = [copy]
    for _ in range(4):
        values = [parent for value in values for parent in value.parents if not isinstance(parent, Copy)]
        if variable in values:
            return True
    return False


def version(variable: Value) -> int | None:
    """It changes with each assignment."""
    return variable.content.time if isinstance(variable, Variable) and variable.content else None
