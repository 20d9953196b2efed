"""A backward pass, which waits to learn what its sources are."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from tapewright.frameworks.torch.recording.recorder import GRAD_MODE, Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.events import GradientEvent, Recording, Requested
from tapewright.record.positions import Stack
from tapewright.record.values import Value, now


@dataclass(eq=False, slots=True)
class Pass:
    stack: Stack
    target: Value
    recording: Recording
    reached: set[Value]
    """What autograd's graph leads back to from the target, going by the record."""
    leaves: list[Leaf]
    """Those among them."""
    since: int
    """When its forward pass began."""
    losses: list[Any] = field(default_factory=list)
    """The targets that are single numbers, detached."""
    is_claimed: bool = False
    """Some step has been judged on it."""
    applied_at: int = 0
    """When a step first used its gradients."""
    is_read: bool = False
    """The program has looked at them, or an optimizer has in its closure."""
    is_clipped: bool = False
    count: int = 1
    """How many there have been at its place."""
    follows_a_step: bool = False
    """There has been one since the last of those."""
    time: int = field(default_factory=now)

    @property
    def serves_an_optimizer(self) -> bool:
        return any(leaf.is_held for leaf in self.leaves)

    def event(
        self, recorder: Recorder, sources: list[Requested], stack: Stack | None = None
    ) -> GradientEvent:
        return GradientEvent(
            recorder.framework, stack or self.stack, self.target, sources, self.recording, since=self.since
        )


def begin(recorder: Recorder, target: Value, stack: Stack) -> Pass:
    pending = [target] if target.is_live else []
    reached, leaves, since = set(pending), [], now()
    for value in pending:
        if isinstance(value, Leaf):
            leaves.append(value)
            continue
        since = min(since, value.time)
        for parent in value.parents:
            if parent.is_live and parent not in reached:
                reached.add(parent)
                pending.append(parent)
    recording = Recording(GRAD_MODE, False, True, list(recorder.thread.recent))
    is_of_weights = any(leaf.is_weight for leaf in leaves)
    return Pass(
        stack, target, recording, reached, leaves, since if is_of_weights else recorder.history.spent_at
    )


def ancestors(target: Value) -> set[Value]:
    """Over every cut, but not through NumPy."""
    pending, found = [target], {target}
    for value in pending:
        earlier = set(value.parents) - found
        found |= earlier
        pending += earlier
    return found


def stepped_from(value: Value) -> Leaf | None:
    """The leaf whose place this value was meant to take, as in `w = w - rate * w.grad`."""
    first = value.parents[0] if value.op in ("add", "sub") and value.parents else None
    return first if isinstance(first, Leaf) and first.trainable and first.shape == value.shape else None
