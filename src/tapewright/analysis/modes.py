"""Find the passes that run a layer in the wrong one of its two modes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from tapewright.analysis import held_out
from tapewright.analysis.flow import Flow
from tapewright.analysis.mode_settings import How, Setting, setting_of
from tapewright.graph import upstream
from tapewright.graph.facts.layers import Effect, ModalLayer, Pass, Purpose


class WrongMode(NamedTuple):
    layer: ModalLayer
    run: Pass
    setting: Setting
    is_shared: bool = False
    """The same setting serves the training pass."""


def wrong_modes(flow: Flow) -> Iterator[WrongMode]:
    layers = flow.call.facts_of(ModalLayer)
    judge = _HeldOut(flow, has_dropout=any(layer.effect is Effect.DROPOUT for layer in layers))
    for layer in layers:
        training = [run for run in layer.passes if not flow.gets_gradient.keys().isdisjoint(run.outputs)]
        if layer.trained or not flow.other_weights:  # one that stands alone may belong to any of the weights
            yield from _off_in_training(flow, layer, training)
        # Noise often stands for a channel or a corruption, which is there at test time too.
        if training and layer.is_complete and layer.effect is not Effect.NOISE:
            yield from judge.wrong_modes(layer, training)


def _off_in_training(flow: Flow, layer: ModalLayer, training: list[Pass]) -> Iterator[WrongMode]:
    if any(run.is_on is not False for run in layer.passes if run.outputs):
        return  # the other passes compute targets, or the like
    is_useless = layer.is_complete and layer.is_fresh and all(run.is_on is False for run in layer.passes)
    for run in training:
        if (setting := setting_of(run, layer.keyword)) is None:
            continue
        # To turn off a part of what is trained, such as a backbone, is the way of fine-tuning.
        is_unmeant = is_useless and (setting.is_own or _is_for_all(flow, run, setting))
        if is_unmeant or setting.how in (How.LEFT_OUT, How.NOT_TAKEN):
            yield WrongMode(layer, run, setting)


def _is_for_all(flow: Flow, run: Pass, setting: Setting) -> bool:
    call = run.place
    return setting.call.node in (place.node for place in call.stack) and all(
        any(place.node is call.node for use in node.uses for place in use.head.place.stack)
        for node in flow.nodes(flow.connected)
    )


class _HeldOut:
    """A network's layers share their passes, so what the source does with each is worked out once."""

    def __init__(self, flow: Flow, *, has_dropout: bool) -> None:
        self._flow, self._has_dropout = flow, has_dropout
        self._is_sampled = cache(partial(held_out.is_sampled, training=flow.call.place))
        self._is_scored = cache(held_out.is_scored)
        self._is_used = cache(held_out.is_used)

    def wrong_modes(self, layer: ModalLayer, training: list[Pass]) -> Iterator[WrongMode]:
        runs = [run for run in layer.passes if run.is_on and run.purpose is not Purpose.GRADIENT]
        if not runs or self._is_generator(training):
            return
        found = [(run, setting) for run in runs if (setting := setting_of(run, layer.keyword))]
        sampled = {
            setting.place.node
            for run, setting in found
            if run.purpose is not Purpose.EVALUATION and self._is_sampled(run.place)
        }
        shared = {each.place.node for run in training if (each := setting_of(run, layer.keyword))}
        is_ever_off = any(run.is_on is False for run in layer.passes)
        for run, setting in found:
            if setting.place.node not in sampled:
                is_wrong = run.purpose is not Purpose.OTHER or self._is_validation(layer, run, setting)
            else:  # Monte Carlo dropout, which should leave the statistics alone
                is_wrong = layer.effect is Effect.STATISTICS and self._has_dropout
                is_wrong &= self._is_used(run.place)
            if is_wrong and not (setting.how is How.COMPUTED and is_ever_off):
                yield WrongMode(layer, run, setting, setting.place.node in shared)

    def _is_validation(self, layer: ModalLayer, run: Pass, setting: Setting) -> bool:
        """Dropout may be left on to explore or to sample, but no result gains from a batch's statistics."""
        matters = self._is_used if layer.effect is Effect.STATISTICS else self._is_scored
        if not matters(run.place) or (setting.argument and held_out.has_counterpart(setting.call)):
            return False
        # A helper that takes no data gives the training loss, wherever it is called.
        callers = (each.place.caller for each in layer.passes if each.outputs)
        caller = run.place.caller
        return not (
            caller and caller.code.endswith("()") and any(c and c.code == caller.code for c in callers)
        )

    def _is_generator(self, training: list[Pass]) -> bool:
        """Its output is judged by another network. Such models are sampled in training mode by custom."""
        if not self._flow.other_weights:
            return False
        before = upstream(output for run in training for output in run.outputs)
        return any(weight not in before for weight in self._flow.other_weights)
