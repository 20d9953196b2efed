"""What stays the same from one step of `fit` to the next, and what each `compile` starts afresh."""

from __future__ import annotations

from functools import partial

from tapewright.analysis.reading_traces import CompiledStep, frozen_in
from tapewright.frameworks.tensorflow.library.layers import Layer
from tapewright.frameworks.tensorflow.library.remaking import remade_optimizer
from tapewright.frameworks.tensorflow.library.training import METHODS_OF_MODELS
from tapewright.interpret.core import NONE, Arguments, Const, Data, Machine, Value
from tapewright.interpret.values import FALSE, constant
from tapewright.source.places import callee_name

_COMPILED = "compiled as"
_plain_compile, _plain_fit = METHODS_OF_MODELS["compile"], METHODS_OF_MODELS["fit"]


class _Compilation(Value):
    def __init__(self, m: Machine, args: Arguments) -> None:
        super().__init__()
        optimizer = args.get(0, "optimizer")
        self.place = m.place
        self.is_traced = (args.get(None, "run_eagerly") or FALSE).truth() is False and not args.spread
        self.made = optimizer.place if isinstance(optimizer, Data) else m.place
        self.kind = callee_name(self.made.node) if isinstance(optimizer, Data) else constant(optimizer)


def _compile(m: Machine, model: Layer, args: Arguments) -> Value:
    m.write(model.notes, _COMPILED, _Compilation(m, args))
    return _plain_compile(m, model, args)


def _fit(m: Machine, model: Layer, args: Arguments) -> Value:
    earlier, compiled = len(m.gradients), model.notes.state.get(_COMPILED, NONE)
    result = _plain_fit(m, model, args)
    if isinstance(compiled, _Compilation):
        is_short = constant(args.get(3, "epochs") or Const(1)) == 1 and not args.spread
        step = CompiledStep(m.place, compiled.place, is_driven=callee_name(m.at) != "train_on_batch")
        for request in m.gradients[earlier:]:
            if compiled.is_traced:
                request.facts.append(partial(frozen_in, step))
            if is_short:
                request.facts.append(partial(remade_optimizer, compiled.made, str(compiled.kind), m.place))
    return result


METHODS_OF_MODELS.update(compile=_compile, fit=_fit, fit_generator=_fit, train_on_batch=_fit)
