"""Keras's losses and regularizers, which have a gradient, and its metrics, which do not."""

from __future__ import annotations

from tapewright.frameworks.tensorflow.library import effects, logits, table
from tapewright.frameworks.tensorflow.library.layers import Layer
from tapewright.frameworks.tensorflow.library.table import Effect
from tapewright.graph import Op
from tapewright.interpret import unknowns
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import NONE, Arguments, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import BASES, FAMILIES, FUNCTIONS, MEASURED, Symbol, registers
from tapewright.interpret.values import Builtin, constant

_TRUTH = ("y_true", "labels", "target", "onehot_labels")
_PREDICTION = ("y_pred", "logits", "output", "predictions")
_CROSS_ENTROPIES = (
    "softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2 "
    "sparse_softmax_cross_entropy_with_logits sigmoid_cross_entropy_with_logits "
    "binary_crossentropy categorical_crossentropy sparse_categorical_crossentropy"
)
_DISTANCES = ("mse", "mae", "meansquarederror", "meanabsoluteerror", "huber", "huberloss", "logcosh")


def built_in_loss(
    m: Machine, name: str, args: Arguments, *, is_total: bool = False, made: logits.Made | None = None
) -> Value:
    truth = args.get(0, *_TRUTH) or NONE
    prediction = args.get(1, *_PREDICTION) or NONE
    others = [value for value in args.everything if value is not truth and value is not prediction]
    if "binary" in name.lower() and isinstance(prediction, Data) and prediction.cut == "zero-gradient-op":
        # Keras looks behind the activation for the logits, so even a one-unit softmax has a gradient.
        prediction = Sequence(edge for edge in prediction.inputs if isinstance(edge, Data))
    if "sparse" in name.lower() and isinstance(truth, Data) and truth.learned:
        truth = m.operation([truth], Op.COUNT, "integer-cast")
    loss = unknowns.loss(m, truth, prediction, *others, is_total=is_total)
    loss.inputs[0].function = _kind_of_error(name)
    logits.note_loss(m, name, args, loss, made)
    return loss


def _kind_of_error(name: str) -> str:
    """As `Node.function` tells a regression from any other loss."""
    return "distance" if name.lower().replace("_", "") in _DISTANCES else "score"


@registers(MEASURED, "keras.losses keras.metrics")
@registers(MEASURED, _CROSS_ENTROPIES, "tf.")
def _function(m: Machine, symbol: Symbol, args: Arguments) -> Value | None:
    name, row = symbol.last, effects.row_of(symbol, args)
    if row and Effect.PASSES not in row.effects.values():  # an accuracy
        return m.operation(args.everything, Op.COMPARE, "no-gradient-op")
    if len(args.everything) < 2 or "serialize" in name:
        return None
    if row and "sparse" not in name and next(iter(row.effects.values())) is Effect.NONE:
        truth, prediction = args.get(0, *_TRUTH) or NONE, args.get(1, *_PREDICTION) or NONE
        others = [value for value in args.everything if value is not truth and value is not prediction]
        args = Arguments([m.operation([truth], Op.MOVE, "stop-gradient"), prediction, *others])
    return built_in_loss(m, name, args)


@registers(FUNCTIONS, "keras.losses.get")
def _loss_named(m: Machine, args: Arguments) -> Value:
    name = constant(args.first)
    return Builtin(lambda m, given: built_in_loss(m, name, given)) if isinstance(name, str) else args.first


class Regularizer(Instance):
    def call(self, m: Machine, args: Arguments) -> Value:
        return m.scalar(m.operation([m.operation([args.first], Op.MAP)], Op.SUM))

    def truth(self) -> bool:
        return True


@registers(FAMILIES, "keras.regularizers")
def _regularizer(m: Machine, dotted: str, args: Arguments) -> Value | None:
    name = Symbol(dotted).last
    if name == "get" and not isinstance(constant(args.first), str):
        return args.first
    return None if "serialize" in name else Regularizer(m, None)


class Loss(Instance):
    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls)
        self._base, self._made = base, (m.place, Arguments())

    def inherited(self, m: Machine, name: str) -> Value:
        if name == "__init__":
            return Builtin(self._initialize)
        if name == "__call__":
            return Builtin(self._reduced)
        if name == "call":
            return Builtin(lambda m, args: built_in_loss(m, self._base, args, made=self._made))
        return super().inherited(m, name)

    def _initialize(self, m: Machine, args: Arguments) -> Value:
        self._made = m.place, args
        return super().inherited(m, "__init__").call(m, args)

    def _reduced(self, m: Machine, args: Arguments) -> Value:
        pair = [args.get(0, "y_true") or NONE, args.get(1, "y_pred") or NONE]
        losses = self.method(m, "call").call(m, Arguments(pair))
        if weight := args.get(2, "sample_weight"):
            losses = m.operation([losses, weight], Op.MULTIPLY)
        return m.scalar(m.operation([losses], Op.SUM))


@registers(BASES, "keras.losses")
def _loss(m: Machine, dotted: str, cls: Class | None) -> Instance | None:
    return None if _is_function(dotted) else Loss(m, cls, Symbol(dotted).last)


def _is_function(dotted: str) -> bool:
    """Some are spelled like classes, as `MSE` is."""
    return table.find(dotted) is not None


class Metric(Layer):
    def inherited(self, m: Machine, name: str) -> Value:
        match name:
            case "__call__":
                return Builtin(self._update_and_read)
            case "update_state":
                return Builtin(self._update)
            case "result":
                return Builtin(lambda m, args: m.operation([self.notes.state.get("seen", NONE)], Op.MOVE))
            case "add_weight" | "add_variable":
                return Builtin(lambda m, args: m.node(Kind.TENSOR, Op.INPUT))
            case "reset_state" | "reset_states":
                return Builtin(lambda m, args: NONE)
        return super().inherited(m, name)

    def built(self) -> bool:
        return True

    def _update(self, m: Machine, args: Arguments) -> Value:
        if m.context.tapes:
            m.write(self.notes, "seen", m.operation(args.everything, Op.ASSIGN, "variable-copy"))
        return NONE

    def _update_and_read(self, m: Machine, args: Arguments) -> Value:
        self.method(m, "update_state").call(m, args)
        return m.scalar(m.operation([self.method(m, "result").call(m, Arguments())], Op.SUM))


@registers(BASES, "keras.metrics")
def _metric(m: Machine, dotted: str, cls: Class | None) -> Instance | None:
    return None if _is_function(dotted) else Metric(m, cls, "Metric")
