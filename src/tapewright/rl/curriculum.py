"""Carries out what callbacks ask of the environments."""

from __future__ import annotations

from typing import Any

from tapewright.errors import UsageError
from tapewright.rl.common import blaming
from tapewright.rl.interaction.source import Vector
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.scorer import Scorer


class Curriculum:
    """A call that takes arguments, or returns nothing, is a command. Any other is only a question."""

    def __init__(self, stepper: Stepper, scorer: Scorer) -> None:
        self._stepper, self._scorer = stepper, scorer
        self._latest: dict[str, str] = {}
        self.has_changed = False
        """The task that is scored has, so earlier scores no longer compare."""

    def call(self, method: str, *args: Any, **kwargs: Any) -> list[Any]:
        results = _call(self._stepper.env, method, args, kwargs)
        if args or kwargs or all(each is None for each in results):
            self._stepper.refresh_masks()
            if copies := self._scorer.copies_of_the_task():
                if copies is not self._stepper.env:
                    _call(copies, method, args, kwargs)
                given = repr((args, kwargs))
                self.has_changed |= not (args or kwargs) or self._latest.get(method) != given
                self._latest[method] = given
        return results


def _call(vector: Vector, method: str, args: Any, kwargs: Any) -> list[Any]:
    inner: Any = vector.unwrapped
    has_singles = hasattr(inner, "call")
    if not (all(inner.call("has_wrapper_attr", method)) if has_singles else hasattr(inner, method)):
        raise UsageError(f"a callback called {method}, which the environment does not have")
    with blaming(f"the environment's {method}"):
        if has_singles:
            return list(inner.call(method, *args, **kwargs))
        return [found(*args, **kwargs) if callable(found := getattr(inner, method)) else found]
