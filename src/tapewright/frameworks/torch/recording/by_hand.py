"""With no optimizer, the sources of a backward pass are the tensors whose `.grad` the program reads."""

from __future__ import annotations

from typing import Any

import torch

from tapewright.frameworks.torch.recording import passes
from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.optimizers import Optimizers
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.frameworks.torch.recording.steps import Steps, Trainer
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.events import Requested
from tapewright.record.positions import Stack
from tapewright.record.values import Value, now


class ByHand:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._steps = recorder, recorder.dispatcher.witness(Steps)
        self._optimizers = recorder.dispatcher.witness(Optimizers)
        self._trainers: dict[Stack, Trainer] = {}
        self._read: dict[Value, Requested] = {}
        self._norms: dict[Value, float | None] = {}
        """Those of the latest pass, from before the program could clear any."""
        recorder.records["grad"], recorder.records["set grad"] = self._reads, self._sets
        recorder.records["set _grad"] = self._sets
        self._steps.before_finish.append(self.settle)

    def settle(self) -> None:
        """The next pass is about to begin."""
        read, self._read, self._norms = list(self._read.values()), {}, {}
        latest = self._steps.latest
        if read and latest and not latest.is_claimed:
            self._steps.step(self._trainers.setdefault(latest.stack, Trainer(latest.stack, True)), read)

    def _reads(self, operation: Operation) -> None:
        tensor, latest = operation.args[0], self._steps.latest
        value, callee = self._recorder.tags.get(tensor), operation.here.callee
        if latest and callee and callee.f_globals.get("__name__") == "torch.nn.utils.clip_grad":
            latest.is_clipped = True
        elif latest and operation.result is not None:
            latest.is_read = True
        if latest is None or value is None or value in self._read:
            return
        is_rebound = operation.result is None and passes.stepped_from(value) in latest.reached
        if value.time > latest.time and not is_rebound:
            return
        if isinstance(value, Leaf) and (
            value.is_held or not value.trainable or value.cleared_at > latest.time
        ):
            return
        if not self._norms:
            self._norms = _norms(latest)
        source = self._steps.source(
            value, tensor, missing=operation.result is None and value not in self._norms
        )
        source.norm = self._norms.get(value)
        source.is_derived = source.missing and (is_rebound or not tensor.is_leaf)
        self._read[value] = source

    def _sets(self, operation: Operation) -> None:
        tensor, *given = operation.args
        if isinstance(leaf := self._recorder.tags.get(tensor), Leaf):
            if given and isinstance(given[0], torch.Tensor):
                leaf.fed_at = now()
            elif leaf not in self._read:
                self._optimizers.note_cleared([leaf], operation.here.stack)


def _norms(taken: Pass) -> dict[Value, float | None]:
    gradients: dict[Value, Any] = {}
    for leaf in taken.leaves:
        tensor = leaf.tensor
        if tensor is not None and tensor.grad is not None:
            gradients[leaf] = tensor.grad
    return dict(zip(gradients, numbers.norms(list(gradients.values())), strict=True))
