"""The user's functions that are called at every row of metrics."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl import user_code
from tapewright.rl.interaction.spaces import shown
from tapewright.rl.policy import Policy
from tapewright.rl.runs.table import Row, require_column_name


@dataclass(frozen=True)
class Status:
    """What a callback is given."""

    step: int
    metrics: dict[str, Any]
    """The row that is about to be written. A number that is added to it becomes a column."""
    policy: Policy
    call: Callable[..., list[Any]]
    """`call(name, *args)` calls a method of each environment, also in workers. An attribute is just read."""


Callback = Callable[[Status], object]


def find_callbacks(given: Iterable[Callback | str] | None) -> list[Callback]:
    if isinstance(given, str) or not isinstance(given, Iterable | None):
        raise UsageError(f"callbacks must be a list of functions, not {shown(given)}")
    found = [user_code.find(each, "callback") if isinstance(each, str) else each for each in given or ()]
    if wrong := [each for each in found if not callable(each)]:
        raise UsageError(f"a callback must be a function, not {shown(wrong[0])}")
    return found


def call_all(
    callbacks: list[Callback], step: int, row: Row, policy: Policy, call: Callable[..., list[Any]]
) -> bool:
    """Adds their metrics to the row. Returns whether the run is to go on."""
    status = Status(step, dict(row), policy, call)
    answers = [callback(status) for callback in callbacks]
    added = {name: value for name, value in status.metrics.items() if value is not row.get(name, ...)}
    row |= {require_column_name(name): _number(name, value) for name, value in added.items()}
    return not any(isinstance(answer, bool | np.bool_) and not answer for answer in answers)


def _number(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if (array := np.asarray(value)).size != 1 or array.dtype.kind not in "biuf":
        raise UsageError(f"the metric {name} must be one number or None, not {shown(value)}")
    return number if math.isfinite(number := float(array.item())) else None
