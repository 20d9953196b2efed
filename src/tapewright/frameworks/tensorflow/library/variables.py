"""Variables and `TensorArray`: the places where a value is kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tapewright.frameworks.tensorflow.library.idiom import METHODS
from tapewright.frameworks.tensorflow.library.operations import holds_integers
from tapewright.graph import Op
from tapewright.interpret.classes import Instance
from tapewright.interpret.core import NONE, Arguments, Const, Data, Machine, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.nodes import Kind
from tapewright.interpret.statements import DISCARDED
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.values import TRUE


class Variable(Data):
    tracked_by_keras = True
    regularizers: Sequence[Value] = ()

    def penalties(self, m: Machine) -> Iterator[Value]:
        """Keras computes these afresh whenever a model's `losses` are read."""
        for regularizer in self.regularizers:
            if isinstance(regularizer, Function | Instance):
                yield m.scalar(m.operation([regularizer.call(m, Arguments([self]))], Op.SUM))
            else:
                yield m.scalar(m.operation([self], Op.SUM)) if regularizer.truth() else m.unknown(self)


def variable(m: Machine, trainable: Value | None, *initial: Data) -> Variable:
    made = Variable(m, Kind.VARIABLE, Op.VARIABLE, initial)
    m.learned_nodes += 1
    made.trainable = (trainable or TRUE).truth()
    made.learned, made.symbolic = made.trainable is not False, False
    return made


@registers(FUNCTIONS, "keras.Variable keras.backend.variable")
def _keras_variable(m: Machine, args: Arguments) -> Value:
    return _initialized(m, args)


def _initialized(m: Machine, args: Arguments) -> Variable:
    initial = args.get(0, "initial_value", "initializer", "value") or NONE
    copy = m.scalar(m.operation([initial], Op.COPY, "variable-copy"), only_if=isinstance(initial, Const))
    made = variable(m, m.plain() if args.spread else args.get(None, "trainable"), copy)
    made.integer = holds_integers(initial, args.get(None, "dtype"))
    return made


@registers(FUNCTIONS, "tf.Variable")
def _variable(m: Machine, args: Arguments) -> Value:
    made = _initialized(m, args)
    made.tracked_by_keras = False
    if trainable := args.get(1):
        made.trainable = trainable.truth()
    return made


def copy_into(m: Machine, destination: Data, value: Value) -> None:
    # An assignment while no tape is open is an update or a target network's copy, not a step to a loss.
    if m.context.tapes:
        destination.store(m, m.operation([value], Op.ASSIGN, "variable-copy"))


@registers(
    METHODS, "assign assign_add assign_sub scatter_update scatter_nd_update scatter_add scatter_nd_add"
)
def _assign(m: Machine, destination: Data, args: Arguments) -> Value:
    for value in args.everything:
        copy_into(m, destination, value)
    return m.alias(destination.whole or destination)


@registers(FUNCTIONS, "tf.assign tf.assign_add tf.assign_sub keras.backend.set_value keras.backend.update")
def _assign_function(m: Machine, args: Arguments) -> Value:
    return (_assign(m, args.first, args.without_first()) or NONE) if isinstance(args.first, Data) else NONE


class TensorArray(Data):
    pass


class Scattered(Data):
    """A changed copy of its first input."""


@registers(FUNCTIONS, "tf.TensorArray")
def _tensor_array(m: Machine, args: Arguments) -> Value:
    return TensorArray(m, Kind.UNKNOWN, Op.INPUT)


@registers(METHODS, "write scatter unstack")
def _write(m: Machine, array: Data, args: Arguments) -> Value | None:
    if not isinstance(array, TensorArray):
        return None
    written, _ = m.leaves([array, args.get(1, "value") or args.first])
    result = TensorArray(m, Kind.UNKNOWN, Op.IDENTITY, tuple(written))
    if not m.context.compiled:  # run eagerly, a write also changes the array that it was called on
        array.store(m, result)
    return result


@registers(METHODS, "stack concat read gather")
def _read(m: Machine, array: Data, args: Arguments) -> Value | None:
    return m.operation([array], Op.STACK) if isinstance(array, TensorArray) else None


@registers(FUNCTIONS, "tensor_scatter_nd_update tensor_scatter_nd_add scatter_update", "tf.")
def _scatter(m: Machine, args: Arguments) -> Value:
    inputs, _ = m.leaves(args.everything)
    return Scattered(m, Kind.TENSOR, Op.SCATTER, tuple(inputs))


@registers(FUNCTIONS, DISCARDED)
def _discarded(m: Machine, args: Arguments) -> Value:
    result = args.first
    lost = isinstance(result, Scattered) or (isinstance(result, TensorArray) and m.context.compiled)
    if lost and isinstance(result, Data) and result.inputs and isinstance(result.inputs[0], Data):
        result.cut = "discarded-result"
        result.inputs[0].store(m, result)
    return NONE
