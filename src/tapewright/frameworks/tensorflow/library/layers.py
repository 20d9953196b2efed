"""The life of a Keras layer: it is made, built once, and called, on tensors or on a `keras.Input`."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass

from tapewright.frameworks.tensorflow.layer_advice import MODE
from tapewright.frameworks.tensorflow.library import stock_layers
from tapewright.frameworks.tensorflow.library.modes import Modes
from tapewright.frameworks.tensorflow.library.penalties import ACTIVITY, Penalties
from tapewright.frameworks.tensorflow.library.tracking import Tracking
from tapewright.frameworks.tensorflow.library.variables import Variable, variable
from tapewright.graph import LayerUse, Op
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Sequence, map_structure
from tapewright.interpret.core import NONE, Arguments, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind, Request
from tapewright.interpret.symbols import BASES, FAMILIES, FUNCTIONS, Symbol, registers
from tapewright.interpret.undo import next_serial
from tapewright.interpret.values import FALSE, TRUE, Builtin, is_none
from tapewright.source.places import Place

_INERT_METHODS = ("build", "summary", "save", "save_weights", "add_metric", "count_params", "get_config")
_MAY_BUILD = ("load_", "compute_output", "stateless", "build_from", "symbolic_call", "export", "_")


@dataclass(eq=False)
class LayerCall:
    """A layer called on a `keras.Input` or on what came from one. A functional model repeats it."""

    layer: Layer
    args: Arguments
    place: Place


class LayerOutput(Data):
    made_by: LayerCall
    position: int


@registers(FUNCTIONS, "keras.Input")
def symbolic_input(m: Machine, args: Arguments) -> Data:
    placeholder = m.node(Kind.TENSOR, Op.INPUT)
    placeholder.symbolic = True
    return placeholder


class Layer(stock_layers.StockLayer):
    is_keras = True
    step: Collection[Request] = ()
    """The gradients of a model's training step, as last traced."""

    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls)
        self.base, self.place, self.options = base, m.place, Arguments()
        self.symbolic_calls: list[tuple[Value, Value]] = []
        """The input and the output of each."""
        self._added_weights = Sequence(())
        self._pass_losses, self._lasting_losses = Sequence(()), Sequence(())
        self.state.update({"trainable": TRUE, "<weights>": self._added_weights})

    def built(self) -> bool:
        return "built" in self.notes.state

    def get(self, m: Machine, name: str) -> Value:
        return Builtin(self.build_by_hand) if name == "build" else super().get(m, name)

    def inherited(self, m: Machine, name: str) -> Value:
        match name:
            case "__init__":
                return Builtin(self.initialize)
            case "__call__":
                return Builtin(self._invoke)
            case "call":
                return Builtin(self.forward)
            case "add_weight" | "add_variable":
                return Builtin(self._add_weight)
            case "add_loss":
                return Builtin(self._add_loss)
            case "losses":
                return Sequence(Items(self.extra_losses(m), exact=False))
            case "activation" if self.kernel:
                given = self.options.get(1 if self.base == "Dense" else None, "activation")
                return Symbol("keras.activations.get").call(m, Arguments([given or NONE]))
            case "name":
                return self.options.get(None, "name") or m.plain()
            case "input" | "output" if self.symbolic_calls:
                return self.symbolic_calls[0][name == "output"]
        if name in _INERT_METHODS:
            return Builtin(lambda m, args: m.plain())
        if name in stock_layers.WEIGHT_NAMES and self.kernel:
            return self.kernel
        if name.startswith(_MAY_BUILD):
            self.expose(m)
        return super().inherited(m, name)

    def initialize(self, m: Machine, args: Arguments) -> Value:
        self.options = args
        self.kernel = stock_layers.kernel_of(m, self)
        if self.kernel:
            Penalties.of(m).note_weight(self.kernel, args)
        if "BatchNormalization" in self.base:
            self.statistics = statistics = variable(m, FALSE)
            statistics.is_statistic, statistics.name = True, "moving statistics"
            statistics.layer = LayerUse(self.base, self.place, replayed=True)
        if self.base == "TimeDistributed":
            m.write(self, "layer", args.first)
        else:
            for inner in filter(lambda value: isinstance(value, Layer), args.everything):
                inner.expose(m)
        if trainable := args.get(None, "trainable"):
            self.set(m, "trainable", trainable)
        return NONE

    def _add_weight(self, m: Machine, args: Arguments) -> Value:
        unclear = args.spread or len(args.positional) > 3  # Keras 2 and 3 order these differently
        weight = variable(m, m.plain() if unclear else args.get(None, "trainable"))
        weight.regularizers = stock_layers.regularizers(m, args)
        Penalties.of(m).note_weight(weight, args)
        self._added_weights.append(m, weight)
        return weight

    def _add_loss(self, m: Machine, args: Arguments) -> Value:
        if m.context.in_forward_pass:
            Penalties.of(m).note_added(self, args.first)
            return self._pass_losses.append(m, args.first)
        return self._lasting_losses.append(m, m.foreign(wild=True))  # Keras 2 computes it anew each step

    def _layers(self) -> list[Layer]:
        return [module for module in self.modules() if isinstance(module, Layer)]

    def extra_losses(self, m: Machine) -> list[Value]:
        """What `add_loss` and the regularizers add to the loss."""
        losses: list[Value] = []
        note = Penalties.of(m).note_terms
        for layer in self._layers():
            losses += (layer._pass_losses.items + layer._lasting_losses.items).values
            for weight in (layer.kernel, *layer._added_weights.items.values):
                if isinstance(weight, Variable) and weight.regularizers:
                    losses += note(weight, list(weight.penalties(m)))
            if not is_none(layer.options.get(None, ACTIVITY)):
                losses += note(layer, [m.foreign(wild=True)])
        return losses

    def build_by_hand(self, m: Machine, args: Arguments) -> Value:
        self._build(m)
        if not all(module.built() for module in self.modules()):
            self.may_be_built(m)  # Keras 2 goes on to build the layers inside
        return NONE

    def _build(self, m: Machine) -> None:
        if not self.built():
            m.write(self.notes, "built", TRUE)
            # No tape: even if the first one sees what `build` computes, the later ones will not.
            with m.within(m.context._replace(tapes=frozenset(), compiled=False)):
                self.method(m, "build").call(m, Arguments([m.plain()]))

    def _invoke(self, m: Machine, args: Arguments) -> Value:
        self._build(m)
        if not m.context.in_forward_pass:
            for layer in self._layers():
                layer._pass_losses.replace(m, Items(()))
        if self.kernel:
            self.kernel.name = self.name or self.base
        use = LayerUse(self.name or self.base, self.place, replayed=m.context.layer is not None)
        symbolic = any(given.symbolic for given in m.leaves(args.everything)[0])
        modes, start = Modes.of(m), next_serial()
        with modes.running(self, args) as mode, m.within(m.context._replace(layer=use, in_forward_pass=True)):
            result = self.method(m, "call").call(m, self._handed_down(m, args, mode))
            if not symbolic:
                modes.note(self, result)
        if symbolic:
            return self._remember(m, args, result)
        if activity := self.options.get(None, ACTIVITY):
            Penalties.of(m).note_activity(self, self.place, activity, result)
        if not m.context.in_forward_pass:
            Tracking.of(m).passes.setdefault(self, []).append(range(start, next_serial()))
        return result

    def _handed_down(self, m: Machine, args: Arguments, mode: Value | None) -> Arguments:
        """Keras gives `call` the mask and the mode of the layer above, whatever their defaults."""
        if not self.overrides(m, "call"):
            return args
        keywords = {"mask": m.plain(), **args.keywords, **({MODE: mode} if mode else {})}
        return Arguments(args.positional, keywords, args.spread)

    def _remember(self, m: Machine, args: Arguments, result: Value) -> Value:
        made_by, positions = LayerCall(self, args, m.place), itertools.count()

        def output(value: Value) -> Value:
            kind = Kind.TENSOR if isinstance(value, Data) and value.kind is Kind.TENSOR else Kind.UNKNOWN
            wrapped = LayerOutput(m, kind, Op.IDENTITY, tuple(m.leaves([value])[0]))
            wrapped.made_by, wrapped.position, wrapped.symbolic = made_by, next(positions), True
            wrapped.units = getattr(value, "units", None)
            return wrapped

        outputs = map_structure(result, output)
        self.symbolic_calls.append((args.first, outputs))
        return outputs

    def forward(self, m: Machine, args: Arguments) -> Value:
        return stock_layers.compute(m, self, args)


@registers(BASES, "keras.layers")
def _layer(m: Machine, dotted: str, cls: Class | None) -> Instance:
    return Layer(m, cls, Symbol(dotted).last)


@registers(FUNCTIONS, "InstanceNormalization GroupNormalization", "tensorflow_addons.layers.")
def _normalization_of_addons(m: Machine, args: Arguments) -> Value:
    return Symbol("keras.layers.GroupNormalization").call(m, args)


@registers(FAMILIES, "keras.layers")
def _merging_function(m: Machine, dotted: str, args: Arguments) -> Value | None:
    """`add([a, b])` is `Add()([a, b])`."""
    name = Symbol(dotted).last
    if name not in ("add", "subtract", "multiply", "average", "maximum", "minimum", "concatenate", "dot"):
        return None
    layer = Symbol(f"keras.layers.{name.title()}").call(m, Arguments())
    return layer.call(m, Arguments([args.first]))
