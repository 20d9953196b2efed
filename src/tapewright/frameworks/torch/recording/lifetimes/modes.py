"""Watch dropout and batch normalisation, and the calls that switch their mode."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

from torch import nn

from tapewright.frameworks.torch.recording.modules import Names, own_parameters, parts_of
from tapewright.frameworks.torch.recording.passes import Pass, ancestors
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.frameworks.torch.recording.trainers import Trainer
from tapewright.frameworks.torch.switches import DROPOUTS, Run, wrong_switches
from tapewright.graph.facts.layers import Effect
from tapewright.record.noticeboard import Noticeboard
from tapewright.record.positions import Stack
from tapewright.record.values import Value, now

_MOST_RUNS = 2_048
_TRIES = 6
"""Steps at which a run's result is looked for behind the loss."""


@dataclass(eq=False)
class _Switch:
    module: weakref.ref[Any]
    stack: Stack
    time: int
    parts: set[int] | None = None
    """The ids of the modules that it reached. These and their weights are looked up once, when needed."""
    weights: weakref.WeakSet[Value] | None = None


class _Watched:
    def __init__(self, run: Run) -> None:
        self.run, self.tries, self.time = run, 0, 0
        self.own: weakref.WeakSet[Value] = weakref.WeakSet()
        """The weights of the layer."""
        self.switched: weakref.WeakSet[Value] = weakref.WeakSet()
        """Those of the module that was switched."""
        self.call: Stack | None = None
        """The gradient call that it trains through."""


class Modes(Noticeboard):
    def __init__(self, recorder: Recorder) -> None:
        dispatcher = recorder.dispatcher
        super().__init__(dispatcher.reconsider)
        self._recorder, self._place = recorder, dispatcher.syntax.place
        self._steps, self._names = dispatcher.witness(Steps), dispatcher.witness(Names)
        self._switches: dict[int, _Switch] = {}
        """The latest call on each module."""
        self._latest: Stack | None = None
        self._is_switching = False
        self._watched: dict[tuple[object, ...], _Watched] = {}
        self._results: dict[_Watched, weakref.ref[Value]] = {}
        recorder.wrap(nn.Module, "train", self._switching)
        for name in DROPOUTS:
            recorder.watchers[name].append(partial(self._ran, Effect.DROPOUT))
        recorder.watchers["batch_norm"].append(partial(self._ran, Effect.STATISTICS))
        recorder.after_backward.append(self._sent_back)
        self._steps.after_step.append(self._stepped)
        self._steps.at_end.append(self._conclude)

    def _switching(self, original: Callable[..., Any], module: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_switching:  # a module hands the call down to its parts
            return original(module, *args, **kwargs)
        self._is_switching = True
        try:
            return original(module, *args, **kwargs)
        finally:
            self._is_switching = False
            self._recorder.quietly(self._note_switch, module)

    def _note_switch(self, module: Any) -> None:
        switches, key = self._switches, id(module)
        self._latest = self._recorder.here().stack
        switches[key] = _Switch(weakref.ref(module, lambda _: switches.pop(key, None)), self._latest, now())

    def _ran(self, effect: Effect, operation: Operation) -> None:
        here, is_on = operation.here, operation.kwargs.get("training")
        key = here.stack, here.layer, is_on is True, self._latest
        watched = self._watched.get(key)
        if watched is None:
            has_modes = operation.kwargs.get("p", 1) and all(each is not None for each in operation.args)
            if not has_modes or not isinstance(is_on, bool) or len(self._watched) >= _MOST_RUNS:
                return
            watched = self._watched[key] = self._describe(effect, operation, is_on=is_on)
        watched.time = now()
        if watched.tries < _TRIES and (value := self._recorder.tags.get(operation.result)):
            self._results[watched] = weakref.ref(value)

    def _describe(self, effect: Effect, operation: Operation, *, is_on: bool) -> _Watched:
        here, modules = operation.here, list(_running_modules())
        layer = modules[0] if here.layer and modules else None
        made = (here.layer and here.layer.built) or here.stack
        is_registered = layer is not None and self._names.holder_of(layer)[0] is not None
        # A function, and a layer that is made as the model runs, are told apart by their lines.
        identity = id(layer) if is_registered else made.frames[-1:] and made.frames[-1][:2]
        run = Run(effect, identity, self._place(made), self._place(here.stack), is_on, layer is None)
        run.is_in_idle_model = any(vars(each).get("training") is False for each in modules)
        watched = _Watched(run)
        watched.own.update(self._leaves(layer))
        if modules and (switch := self._switch_of(modules[0])):
            run.switch, run.is_switched_alone = self._place(switch.stack), switch.module() is layer
            watched.switched = switch.weights = switch.weights or weakref.WeakSet(
                self._leaves(switch.module())
            )
        return watched

    def _switch_of(self, module: Any) -> _Switch | None:
        for switch in sorted(self._switches.values(), key=lambda each: -each.time):
            if switch.parts is None and (outer := switch.module()) is not None:
                switch.parts = set(map(id, parts_of(outer)))
            if id(module) in (switch.parts or ()):
                return switch
        return None

    def _leaves(self, module: Any) -> list[Value]:
        return [] if module is None else [*filter(None, map(self._recorder.tags.get, own_parameters(module)))]

    def _sent_back(self, taken: Pass) -> None:
        """That is no evaluation, even if no step follows."""
        for watched, reference in self._results.items():
            watched.run.is_behind_loss |= reference() in taken.reached

    def _stepped(self, trainer: Trainer, used: list[Pass]) -> None:
        if not self._results or not used:
            return
        behind: set[Value] | None = None
        for watched, reference in list(self._results.items()):
            value, run = reference(), watched.run
            if value and (taken := next((each for each in used if value in each.reached), None)):
                run.gets_gradient = run.is_behind_loss = True
                self._note_training(watched, trainer, taken)
            elif value and not run.is_behind_loss:
                behind = behind or set().union(*(ancestors(each.target) for each in used))
                run.is_behind_loss = value in behind
            watched.tries += value is not None
            if value is None or watched.tries >= _TRIES:
                del self._results[watched]

    def _note_training(self, watched: _Watched, trainer: Trainer, taken: Pass) -> None:
        run, held = watched.run, {each.node for each in trainer.held if each.node in taken.reached}
        weights = watched.own or watched.switched
        if weights and held.isdisjoint(weights):  # the gradient only passes through its network
            return
        watched.call, watched.tries = self._steps.stack_of(taken, trainer), _TRIES
        run.training = self._place(taken.stack)
        run.is_switched_whole = held.issubset(watched.switched)
        run.is_judged_by_another = any(leaf.is_weight and leaf not in held for leaf in taken.leaves)
        run.is_fresh = trainer.steps == 1 and all(map(_is_as_made, held))
        run.is_beside_an_active_pass = any(
            other.run.layer == run.layer and other.run.is_on and other.time > trainer.since > 0
            for other in self._watched.values()
            if other.run.gets_gradient
        )

    def _conclude(self) -> None:
        calls = {watched.run: watched.call for watched in self._watched.values()}
        for trained, fact in wrong_switches(list(calls)):
            self.post(fact.place.node, fact, calls[trained])
        self._watched, self._results = {}, {}


def _running_modules() -> Iterator[Any]:
    """Innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_name == "forward" and isinstance(module := frame.f_locals.get("self"), nn.Module):
            yield module
        frame = frame.f_back


def _is_as_made(leaf: Value) -> bool:
    return isinstance(leaf, Leaf) and leaf.content is not None and leaf.content.initial
