"""Diagnose a backward pass that PyTorch refuses, after which no step will say what its sources were."""

from __future__ import annotations

import re
from dataclasses import replace

from tapewright.frameworks.torch.recording import passes
from tapewright.frameworks.torch.recording.measuring.judging import judge
from tapewright.frameworks.torch.recording.optimizers import Optimizers
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.events import Requested
from tapewright.record.values import Value

_NO_DERIVATIVE = re.compile(r"derivative for '?(?:aten::)?_?(\w+?)\d?\b.* is not implemented")


class Refusals:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._steps = recorder, recorder.dispatcher.witness(Steps)
        self._optimizers = recorder.dispatcher.witness(Optimizers)

    def explain(self, taken: Pass, error: RuntimeError) -> None:
        with self._recorder.dispatcher.lock:
            if not taken.target.is_live:
                self._lifeless(taken)
            elif undefined := _NO_DERIVATIVE.search(str(error)):
                self._undefined(taken, undefined[1])

    def _lifeless(self, taken: Pass) -> None:
        """The loss does not require a gradient. Its optimizer has to be inferred."""
        optimizers, behind = self._optimizers, passes.ancestors(taken.target)
        held = {trainer: optimizers.sources(each) for each, trainer in list(optimizers.trainers.items())}
        ready = [trainer for trainer in held if trainer.cleared_at > self._recorder.history.spent_at]
        used = [trainer for trainer in ready or held if any(each.node in behind for each in held[trainer])]
        likely = used or ready or list(held)
        sources = [each for trainer in likely for each in held[trainer]]
        if not held or (not used and not ready and any(isinstance(each, Leaf) for each in behind)):
            likely, sources = [], self._sources_by_hand(taken, behind)
        sources = [each for each in sources if each.trainable] or sources
        event = taken.event(self._recorder, [replace(each, missing=True) for each in sources])
        event.sources_at = likely[0].made if len(likely) == 1 else taken.stack
        judge(self._recorder, event, taken)

    def _undefined(self, taken: Pass, name: str) -> None:
        """Autograd follows an operation that has no derivative, and fails only when it gets there."""
        for value in taken.reached:
            if value.op == name:
                value.cut = "no-gradient-op"
        sources = [self._steps.source(leaf, leaf.tensor, missing=True) for leaf in taken.leaves]
        event = taken.event(self._recorder, sources)
        event.raised = True
        judge(self._recorder, event, taken)

    def _sources_by_hand(self, taken: Pass, behind: set[Value]) -> list[Requested]:
        in_order = sorted(behind, key=lambda value: value.time)
        stepped = [
            v for v in in_order if (leaf := passes.stepped_from(v)) and leaf.reached_at and not v.tapes
        ]
        if stepped:
            return [Requested(each, "", each.shape, False, False, is_derived=True) for each in stepped]
        known = self._recorder.tags.leaves()
        recent = {parent for value in taken.recording.nodes for parent in value.parents}
        leaves = [e for e in in_order if isinstance(e, Leaf)] or [e for e in known if e in recent] or known
        return [self._steps.source(leaf, leaf.tensor) for leaf in leaves]
