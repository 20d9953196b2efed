"""How Keras hands `training` down from layer to layer, and the layers that act on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tapewright.frameworks.tensorflow.guarded_dropout import guarded_dropout
from tapewright.frameworks.tensorflow.layer_advice import DRIVERS, MODE
from tapewright.frameworks.tensorflow.library import journal
from tapewright.frameworks.tensorflow.library.stock_layers import StockLayer
from tapewright.graph import GradientCall
from tapewright.graph.facts.layers import Effect, ModalLayer, Pass, Purpose
from tapewright.interpret.core import Arguments, Data, Machine, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.nodes import Request
from tapewright.interpret.values import TRUE, constant, is_none
from tapewright.source.places import Place, callee_name

_RECURRENT = ("LSTM", "GRU", "SimpleRNN", "ConvLSTM")


@dataclass
class _Call:
    layer: StockLayer
    place: Place | None
    mode: Value | None
    """None where neither it nor a layer around it was given one."""


class Modes(journal.Journal):
    def __init__(self, m: Machine) -> None:
        super().__init__(m)
        self.purpose = Purpose.OTHER
        self.pinned: Place | None = None
        """Where the call that a functional model is about to repeat was written, if that gives a mode."""
        self._running: list[_Call] = []
        self._start = m.place
        self._passes: dict[StockLayer, list[tuple[Pass, list[Data]]]] = {}
        self._networks: dict[StockLayer, list[StockLayer]] = {}

    @property
    def is_any_on(self) -> bool:
        return any(run.is_on for runs in self._passes.values() for run, _ in runs)

    @contextmanager
    def serving(self, purpose: Purpose) -> Iterator[None]:
        outer, self.purpose = self.purpose, purpose
        try:
            yield
        finally:
            self.purpose = outer

    @contextmanager
    def running(self, layer: StockLayer, args: Arguments) -> Iterator[Value | None]:
        """Gives the mode that the layer gets."""
        m, running = self.m, self._running
        mode = m.plain() if args.spread else args.get(_position(m, layer), MODE)
        if is_none(mode):
            mode = running[-1].mode if running else None
        is_by_library = m.context.layer is not None or DRIVERS.fullmatch(callee_name(m.at) or "")
        running.append(_Call(layer, self.pinned if is_by_library else m.place, mode))
        self.pinned, self._start = None, self._start if running[1:] else m.place
        try:
            yield mode
        finally:
            running.pop()

    def note(self, layer: StockLayer, result: Value) -> None:
        """The innermost of the running layers has given this."""
        if (
            _effect(layer)
            and layer.state.get("trainable", TRUE).truth()
            and not layer.overrides(self.m, "call")
        ):
            running = self._running
            is_on = running[-1].mode is not None and running[-1].mode.truth()
            calls, is_told = [call.place for call in running], running[0].mode is not None
            run = Pass(self._start, is_on, self.purpose, calls, is_told)
            self._passes.setdefault(layer, []).append((run, self.m.leaves([result])[0]))
            self._networks.setdefault(layer, [call.layer for call in reversed(running)])

    def facts(self, request: Request, call: GradientCall) -> Iterator[ModalLayer]:
        yield from guarded_dropout(call)
        if not self._passes or not (sources := journal.trained_by_serial(request, call)):
            return
        nodes = journal.nodes_by_serial(call)
        for layer, runs in self._passes.items():
            if not any(output.serial in nodes for _, outputs in runs for output in outputs):
                continue
            weights = next(filter(None, (each.all_weights() for each in self._networks[layer])), [])
            trained = [sources[each.serial] for each in weights if each.serial in sources]
            if weights and not trained:
                continue
            passes = [
                replace(
                    run,
                    purpose=Purpose.GRADIENT if any(o in self.in_some_loss for o in outputs) else run.purpose,
                    outputs=[nodes[output.serial] for output in outputs if output.serial in nodes],
                )
                for run, outputs in runs
            ]
            is_whole = request.whole_program and not self.m.unseen_code_ran
            is_first = next((r for r in self.m.gradients if r.update or r.repeated_at), request) is request
            is_fresh = is_whole and is_first and not journal.may_write_weights(request, *weights)
            effect = _effect(layer)
            assert effect
            yield ModalLayer(effect, layer.place, trained, passes, is_whole, is_fresh, MODE)


def _position(m: Machine, layer: StockLayer) -> int | None:
    """Keras 2 also takes the mode by position."""
    call = layer.cls and layer.cls.member(m, "call")
    if isinstance(call, Function):
        return call.parameters.index(MODE) - 1 if MODE in call.parameters else None
    return 2 if layer.base.startswith(_RECURRENT) else None if "Attention" in layer.base else 1


def takes_mode(m: Machine, layer: StockLayer) -> bool:
    call = layer.cls and layer.cls.member(m, "call")
    if not isinstance(call, Function):
        return True
    return MODE in (*call.parameters, *(each.arg for each in call.node.args.kwonlyargs))


def _effect(layer: StockLayer) -> Effect | None:
    """None also where its rate is zero, or is not known."""
    base, options = layer.base, layer.options
    if "BatchNormalization" in base:
        return Effect.STATISTICS
    if "Dropout" in base or base == "GaussianNoise":
        rates = [options.get(0, "rate", "stddev")]
    elif base.startswith(_RECURRENT) or "Attention" in base:
        rates = [options.get(None, "dropout"), options.get(None, "recurrent_dropout")]
    else:
        return None
    if not any(isinstance(rate := constant(each), float) and rate > 0 for each in rates):
        return None
    return Effect.NOISE if base == "GaussianNoise" else Effect.DROPOUT
