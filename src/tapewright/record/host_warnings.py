"""NumPy's own warnings say where it made a NaN or an infinity, which no framework can see."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from tapewright.graph import Op
from tapewright.graph.facts.host import HostWarning
from tapewright.record.patches import Patches
from tapewright.record.positions import Stack
from tapewright.record.stacks import Stacks
from tapewright.record.witnesses import View, Witness

_MOST_KEPT = 16
_KINDS = ("divide by zero encountered", "invalid value encountered", "overflow encountered")


class HostWarnings(Witness):
    def __init__(self, patches: Patches, stacks: Stacks) -> None:
        self._stacks = stacks
        self._seen: dict[Stack, str] = {}
        patches.wrap(warnings, "_showwarnmsg", self._shown)  # `showwarning` is the program's to replace

    def _shown(self, original: Callable[..., None], warning: Any) -> None:
        if warning.category is RuntimeWarning and str(warning.message).startswith(_KINDS):
            self._seen.setdefault(self._stacks.here().stack, str(warning.message))
            if len(self._seen) > _MOST_KEPT:
                del self._seen[next(iter(self._seen))]
        original(warning)

    def facts(self, view: View) -> Iterator[HostWarning]:
        if view.call.observed and view.call.observed.not_finite:
            entries = [node for node in view.call.graph.nodes if node.op is Op.CHOICE and not node.is_literal]
            for stack, message in list(self._seen.items()):
                place = view.place(stack)
                fed = {each for each in {node.place for node in entries} if view.may_feed(place, each)}
                yield HostWarning(place, message, [node for node in entries if node.place in fed])
