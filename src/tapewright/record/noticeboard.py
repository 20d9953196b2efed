"""Facts that come to light between searches, kept for the gradient calls that they bear on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from tapewright.record.positions import Stack
from tapewright.record.witnesses import View, Witness

_MOST_FOR_A_CALL = 16


class Noticeboard(Witness):
    def __init__(self, reconsider: Callable[[Stack], None]) -> None:
        self._reconsider = reconsider
        self._facts: dict[Stack | None, dict[object, object]] = defaultdict(dict)
        self._training: Stack | None = None

    def post(self, key: object, fact: object, stack: Stack | None = None) -> None:
        """One fact for each key. Without a stack it goes to the latest call that trains, or else the next."""
        stack = stack or self._training
        posted = self._facts[stack]
        if key not in posted and len(posted) < _MOST_FOR_A_CALL:
            posted[key] = fact
            if stack:
                self._reconsider(stack)

    def facts(self, view: View) -> Iterable[object]:
        stack = view.event.stack
        if any(source.is_variable for source in view.event.sources):
            self._training = stack
            self._facts[stack].update(self._facts.pop(None, {}))
        return list(self._facts.get(stack, {}).values())

    def finish(self) -> None:
        self._training = None
        self._facts.pop(None, None)
