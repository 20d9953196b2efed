"""Hand a gradient call to the diagnosis, with what its numbers show."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from tapewright.frameworks.torch.recording import passes
from tapewright.frameworks.torch.recording.measuring import distributions, numbers
from tapewright.frameworks.torch.recording.measuring.forms import Forms
from tapewright.frameworks.torch.recording.measuring.keeping import Keeper, Kept
from tapewright.frameworks.torch.recording.measuring.readings import Readings
from tapewright.frameworks.torch.recording.measuring.scaling import Scaling
from tapewright.frameworks.torch.recording.measuring.shares import Sampler
from tapewright.frameworks.torch.recording.measuring.zeroing import Zeroing
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.events import GradientEvent, Requested
from tapewright.record.positions import Stack
from tapewright.record.schedule import ZERO_RUNS_AFTER_FLOWING
from tapewright.record.values import now
from tapewright.record.witnesses import Witness

_PATIENCE = 8
"""Other calls' turns for which the numbers are kept for a call that is due. It may never run again."""
_MOST_PASSES = 32


class Judge(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._dispatcher = recorder, recorder.dispatcher
        self.keeper, self.sampler = Keeper(recorder), Sampler(recorder)
        self._awaited: dict[Stack, int] = {}
        """The calls that are about to be searched, each with the turn at which the wait for it ends."""
        self._zero_runs: dict[Stack, int] = {}
        self._passes: deque[Pass] = deque(maxlen=_MOST_PASSES)
        self._turn = self._step_ended_at = 0
        self._postponed: GradientEvent | None = None
        self.scaling = Scaling(recorder, self._judge_skipped)

    def before_backward(self, taken: Pass, _: list[Any]) -> None:
        if self._postponed:
            self._judge_postponed()
        if self._passes and self._passes[-1].time < self._step_ended_at:
            self._passes.clear()
        self._passes.append(taken)

    def finish(self) -> None:
        self._recorder.quietly(self._judge_postponed)
        self.keeper.look(True)  # for the next session

    def _judge_postponed(self) -> None:
        event, self._postponed = self._postponed, None
        if event:
            self._dispatcher.judge(event, lambda: None)

    def judge(self, event: GradientEvent, taken: Pass) -> None:
        norms = [source.norm for source in event.sources if not source.missing]
        is_measured = norms.count(None) < len(norms)  # else it may be part of a forward pass
        if is_measured:
            self._watch(event, taken, norms)
            self.sampler.judged(event, taken)
        if event.is_finite:
            self.scaling.updates += 1
        elif self.scaling.is_used and self._readings(event).are_weights_finite():
            event.is_finite, event.all_zero = True, None  # a fused optimizer skips the step by itself
        else:
            self._trace_harm(event)
        if event.is_finite or event.sources_at or self._postponed:
            self._dispatcher.judge(event, lambda: self._read(event))
        else:  # its update is still to come, and shows whether it did harm
            self._postponed = event
        if not event.searches_to_come and event is not self._postponed:
            event.readings = None
        if is_measured:
            self._plan(event)
            if taken.time > self._step_ended_at:
                self._step_ended_at = now()
                self.keeper.next_step()

    def _judge_skipped(self, optimizer: Any, is_stuck: bool) -> None:
        """No optimizer reports such a step. Its pass was not left unused, and gets a verdict all the same."""
        held = {id(tensor) for group in optimizer.param_groups for tensor in group["params"]}
        taken = self._passes[-1] if self._passes else None
        leaves = [leaf for leaf in taken.leaves if id(leaf.tensor) in held] if taken else []
        if not taken or not leaves:
            return
        event = taken.event(self._recorder, [Requested(e, e.name, e.shape, True, True) for e in leaves])
        taken.is_read = taken.is_claimed = True
        if is_stuck:
            norms = numbers.norms([leaf.tensor.grad for leaf in leaves])
            for source, norm in zip(event.sources, norms, strict=True):
                source.norm = norm
            event.is_stuck, event.is_finite = True, math.isfinite(sum(filter(None, norms)))
            self._trace_harm(event)
        if is_stuck or taken.count == 1:
            self._dispatcher.judge(event, lambda: self._read(event))

    def _watch(self, event: GradientEvent, taken: Pass, norms: list[float | None]) -> None:
        """This is done at every step."""
        losses = numbers.singles(taken.losses)
        event.is_finite = math.isfinite(sum(filter(None, norms)) + sum(losses))
        if any(norms):
            event.all_zero = False
            if self._zero_runs:
                self._zero_runs.pop(event.stack, None)
        elif None not in norms and any(losses):  # a loss of zero has nothing left to learn
            self._zero_runs[event.stack] = self._zero_runs.get(event.stack, 0) + 1
            if self.keeper.is_looking:  # only the numbers tell a flat operation from a minimum
                readings = self._readings(event)
                event.all_zero, event.zeroed = True, set(readings.flat(taken.reached))
                event.saw_backward_pass = readings.knows_slopes(taken.reached)

    def _readings(self, event: GradientEvent, others: dict[Any, Kept] | None = None) -> Readings:
        return Readings((others or {}) | self.keeper.kept, [source.node for source in event.sources])

    def _read(self, event: GradientEvent) -> None:
        event.readings = event.readings or self._readings(event)

    def _trace_harm(self, event: GradientEvent) -> None:
        # Gradients add up, so the harm may come from an earlier pass of this step.
        sources = {source.node for source in event.sources}
        feeding = [each for each in self._passes if not sources.isdisjoint(each.leaves)]
        culprit = next((each for each in feeding if not numbers.is_finite(each.losses)), None)
        if culprit:
            event.target, event.recording, event.since = culprit.target, culprit.recording, culprit.since
        # The batch and the outputs are usually still there. The weights have moved on.
        behind = {each for each in passes.ancestors(event.target) if not isinstance(each, Leaf)}
        others = {
            value: Kept(tensor, None, 0) for value, tensor in numbers.living(self._recorder.tags, behind)
        }
        if culprit and len(culprit.losses) == 1:
            others[culprit.target] = Kept(culprit.losses[0], None, 0)
        event.readings = self._readings(event, others)
        event.is_partly_read = not self.keeper.is_looking

    def _plan(self, event: GradientEvent) -> None:
        """Whether to keep the numbers of what comes next."""
        self._turn += 1
        # With no optimizer, a call is judged only when its next forward pass is over.
        notice = 2 if event.sources_at is event.stack else 1
        is_near = event.due_in is not None and event.due_in <= notice
        if not (is_near or self._zero_runs or self._awaited or self.keeper.is_looking):
            return
        is_odd = 0 < self._zero_runs.get(event.stack, 0) <= ZERO_RUNS_AFTER_FLOWING + 1
        if is_odd or is_near:
            self._awaited[event.stack] = self._turn + _PATIENCE
        else:
            self._awaited.pop(event.stack, None)
        self._awaited = {stack: end for stack, end in self._awaited.items() if end > self._turn}
        self.keeper.look(bool(self._awaited))
        self.sampler.switch()


def install(recorder: Recorder) -> None:
    witness = Judge(recorder)
    recorder.dispatcher.witnesses.insert(0, witness)  # it is looked up at every step
    recorder.dispatcher.witnesses.append(Zeroing(recorder))
    recorder.before_backward.append(witness.before_backward)
    witness.keeper.look(True)
    witness.sampler.switch()
    Forms(recorder, witness.keeper)
    distributions.install(recorder)
    witness.scaling.install()


def judge(recorder: Recorder, event: GradientEvent, taken: Pass) -> None:
    recorder.dispatcher.witness(Judge).judge(event, taken)
