"""Record where a weight was filled with one number, which is seldom where its layer was built."""

from __future__ import annotations

import weakref
from collections.abc import Iterator

from tapewright.frameworks.torch.recording.leaves import leaf_behind
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.graph.facts.weights import Filled
from tapewright.record.positions import Stack
from tapewright.record.values import Value
from tapewright.record.witnesses import View, Witness

_FILLS = ("zero", "fill", "constant")


class Zeroing(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._filled: weakref.WeakKeyDictionary[Value, Stack] = weakref.WeakKeyDictionary()
        for name in _FILLS:
            recorder.watchers[name].append(self._note)

    def _note(self, operation: Operation) -> None:
        if operation.args and (leaf := leaf_behind(self._recorder, operation.args[0])):
            self._filled[leaf] = operation.here.stack

    def facts(self, view: View) -> Iterator[Filled]:
        for source in view.event.sources:
            if (stack := self._filled.get(source.node)) and stack.frames:
                yield from (Filled(node, view.place(stack)) for node in view.nodes(source.node))
