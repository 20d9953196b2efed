"""Find an optimizer that steps after each forward pass of a program that sends no loss back."""

from __future__ import annotations

from collections.abc import Iterator

from tapewright.frameworks.torch.recording import passes
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.trainers import Trainer
from tapewright.graph.facts.lifetimes import EmptySteps
from tapewright.record.events import GradientEvent, Requested
from tapewright.record.witnesses import View, Witness

_FEWEST_STEPS = 8


class Unsent(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._steps = recorder, recorder.dispatcher.witness(Steps)
        self._suspect: tuple[Trainer, GradientEvent] | None = None
        self._steps.after_step.append(self._stepped)
        self._steps.at_end.append(self._conclude)

    def _stepped(self, trainer: Trainer, _: list[passes.Pass]) -> None:
        if self._steps.latest or not all(each.missing for each in trainer.held):
            self._suspect = None
        elif trainer.steps == _FEWEST_STEPS:
            # With no forward pass, the program may only be drawing its schedule.
            recorder, recent = self._recorder, self._recorder.thread.recent
            if recent and recent[-1].time > trainer.since:
                taken = passes.begin(recorder, recent[-1], recorder.here().stack)
                used = [each for each in trainer.held if each.node in taken.reached]
                sources = [Requested(each.node, each.name, each.shape, True, True) for each in used]
                self._suspect = (trainer, taken.event(recorder, sources)) if used else None

    def _conclude(self) -> None:
        """The step stands in for the gradient call."""
        if self._suspect and not self._steps.latest:
            self._recorder.dispatcher.judge(self._suspect[1], lambda: None)
        self._suspect = None

    def facts(self, view: View) -> Iterator[EmptySteps]:
        if self._suspect and self._suspect[1].stack is view.event.stack:
            yield EmptySteps(self._suspect[0].steps)
