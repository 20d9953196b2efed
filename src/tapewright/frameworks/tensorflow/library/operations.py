"""TensorFlow's operations. The tables say where a gradient goes, and this what kind of step each one is."""

from __future__ import annotations

import re

from tapewright.frameworks.tensorflow.library import effects, operation_shapes  # noqa: F401
from tapewright.frameworks.tensorflow.library.idiom import ATTRIBUTES, IDIOM, METHODS
from tapewright.frameworks.tensorflow.library.table import Effect, Result
from tapewright.graph import DISCRETE, Op
from tapewright.interpret import shapes
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import NONE, Arguments, Const, Data, Handler, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.operators import arithmetic
from tapewright.interpret.symbols import FUNCTIONS, MEASURED, Symbol, registers
from tapewright.interpret.values import Builtin, constant, is_none

_NAMESPACES = ("tf", "tf.random", "tf.image", "tf.sparse")
_NOT_OPERATIONS = re.compile(
    r"tf\.(random\.)?((get|make|set|is|enable|disable|executing|inside|import|load|add_to)_|placeholder|assign"
    r"|\w*(scope|variable|rnn|dependencies)|device|floatx|grad_pass_through)"
)
_NAMES = {
    Op.ADD: "add",
    Op.SUBTRACT: "subtract",
    Op.MULTIPLY: "multiply scalar_mul multiply_no_nan",
    Op.DIVIDE: "divide truediv true_divide divide_no_nan div",
    Op.NEGATE: "negative",
    Op.STACK: "stack concat concatenate",
    Op.MOVE: "identity reshape squeeze expand_dims transpose ravel flatten",
    Op.MATMUL: "matmul dot einsum tensordot conv2d",
    Op.LOG: "log log1p",
    Op.SQUARE: "square pow power",
    Op.CLIP: "clip clip_by_value maximum minimum",
    Op.SQUASH: "relu relu6 sigmoid tanh",
    Op.MAP: "sign abs exp sqrt softplus",
    Op.ERROR: "squared_difference",
    Op.ROUND: "round rint around floor ceil floordiv floor_div floor_divide",
    Op.HISTOGRAM: "histogram_fixed_width",
    Op.COMPARE: "equal not_equal greater greater_equal less less_equal count_nonzero",
    Op.ARGMAX: "argmax argmin",
    Op.SAMPLE: "random.categorical random.stateless_categorical multinomial",
}
_OPS = {name: op for op, names in _NAMES.items() for name in names.split()}
_ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE)
_TOTALS = ("l2_loss", "global_norm")
_INTEGER_TYPES = ("int", "uint", "bool", "qint", "quint")


def _operand(args: Arguments) -> Value:
    names = ("x", "input", "input_tensor", "tensor", "value", "params", "image", "images")
    return args.get(0, *names) or Sequence(args.everything)


@registers(MEASURED, "tf tfp.math tfp.stats")
def _operation(m: Machine, symbol: Symbol, args: Arguments) -> Value | None:
    row = effects.row_of(symbol, args)
    if row is None:
        return _unmeasured(m, symbol.dotted, args)
    name = symbol.dotted.removeprefix("tf.")
    op, pair = _OPS.get(name, Op.OTHER), [args.get(0, "x", "x1", "scalar"), args.get(1, "y", "x2")]
    if op in _ARITHMETIC and pair[0] and pair[1]:
        result = arithmetic(m, op, [pair[0], pair[1]])
        result.kind = Kind.TENSOR
        return result
    if row.result is Result.HOST:
        return m.to_host(op, args.everything)
    given = effects.bind(row, Arguments([_operand(args)]) if op is Op.MOVE else args)
    result = effects.operation(
        m, effects.effects_of(row, given), Op.OTHER if op in _ARITHMETIC else op, row.result
    )
    result.function = name
    return m.scalar(result, only_if=name in _TOTALS)


def _unmeasured(m: Machine, dotted: str, args: Arguments) -> Value | None:
    namespace, _, name = dotted.rpartition(".")
    if namespace not in _NAMESPACES or not name[:1].islower():
        return None
    if _NOT_OPERATIONS.match(dotted):
        return m.unknown(m.foreign(), *args.everything)
    result = m.operation(args.everything)
    result.doubt = "is an operation whose gradient was not measured"
    return result


@registers(MEASURED, "keras.backend")
def _backend(m: Machine, symbol: Symbol, args: Arguments) -> Value | None:
    name = symbol.dotted.removeprefix("keras.backend.")
    makes_no_plain_tensor = name in ("zeros", "ones", "eye", "function", "rnn") or "variable" in name
    if makes_no_plain_tensor:
        return m.unknown(m.foreign(), *args.everything)
    return Symbol(f"tf.{name}", symbol.written).call(m, args)


@registers(MEASURED, "np math")
def _host_function(m: Machine, symbol: Symbol, args: Arguments) -> Value | None:
    """The few that only index their argument, or do arithmetic on it, keep a tensor a tensor."""
    row = effects.row_of(symbol, args) if m.context.idiom is IDIOM else None
    found = effects.effects_of(row, effects.bind(row, args)) if row else []
    kept = [value for effect, value in found if effect is Effect.PASSES]
    if all(each.kind is Kind.HOST for each in m.leaves(kept)[0]):
        return None
    lost = m.to_host(Op.IDENTITY, [value for effect, value in found if effect is not Effect.PASSES])
    return m.compute(Op.OTHER, [*kept, lost])


@registers(FUNCTIONS, "keras.utils.to_categorical")
def _to_categorical(m: Machine, args: Arguments) -> Value:
    return effects.cut(m, args.everything, Op.OTHER, Effect.NONE)


def _discrete(m: Machine, args: Arguments) -> Value:
    return effects.cut(m, args.everything, Op.COUNT, Effect.NONE)


@registers(FUNCTIONS, "tf.get")
def _activation_named(m: Machine, args: Arguments) -> Value:
    """`keras.activations.get`."""
    if not isinstance(args.first, Const):
        return args.first
    return (
        Builtin(lambda m, given: given.first)
        if is_none(args.first)
        else Symbol.named(f"keras.activations.{args.first.value}")
    )


@registers(FUNCTIONS, "tf.log_softmax")
def _log_softmax(m: Machine, args: Arguments) -> Value:
    return softmax(m, args, Op.LOG_SOFTMAX)


def softmax(m: Machine, args: Arguments, op: Op = Op.SOFTMAX) -> Value:
    last_axis = is_none(axis := args.get(1, "axis")) or constant(axis) == -1
    one_unit = isinstance(args.first, Data) and args.first.units == 1
    result = m.operation(args.everything, op, "zero-gradient-op" if last_axis and one_unit else None)
    result.shape, result.axes = shapes.of(args.get(0, "logits", "x")), shapes.axes(axis)
    return result


FUNCTIONS["tf.softmax"] = softmax


@registers(FUNCTIONS, "tf.stop_gradient")
def _stop_gradient(m: Machine, args: Arguments) -> Value:
    return m.operation(args.everything, Op.MOVE, "stop-gradient")


@registers(FUNCTIONS, "shape size rank ndim int_shape zeros ones zeros_like ones_like eye epsilon", "tf.")
def _shape_only(m: Machine, args: Arguments) -> Value:
    return m.operation([])


@registers(FUNCTIONS, "tf.range tf.arange")
def _range(m: Machine, args: Arguments) -> Value:
    if any(each.learned and not each.integer for each in m.leaves(args.everything)[0]):
        return effects.cut(m, args.everything, Op.OTHER, Effect.NONE)
    return m.operation([m.role(Op.KEY, Sequence(args.everything))])


@registers(FUNCTIONS, "tf.add_n tf.accumulate_n")
def _add_n(m: Machine, args: Arguments) -> Value:
    terms = args.first.elements(m)
    return terms.values[0] if terms.exact and len(terms.values) == 1 else m.operation([args.first], Op.ADD)


def _sum(function: str) -> Handler:
    def reduce(m: Machine, args: Arguments) -> Value:
        summed = _operand(args)
        result = m.operation(
            [summed if isinstance(summed, Data) else m.operation([summed], Op.STACK)], Op.SUM
        )
        result.function = function
        return m.scalar(result, only_if=is_none(args.get(1, "axis")))

    return reduce


registers(FUNCTIONS, "reduce_sum sum", "tf.")(_sum("sum"))
registers(FUNCTIONS, "reduce_mean mean", "tf.")(_sum("mean"))


@registers(FUNCTIONS, "tf.compute_average_loss")
def _average_loss(m: Machine, args: Arguments) -> Value:
    losses, weight = args.get(0, "per_example_loss") or NONE, args.get(1, "sample_weight")
    weighted = losses if weight is None or is_none(weight) else arithmetic(m, Op.MULTIPLY, [losses, weight])
    return m.scalar(m.operation([weighted], Op.SUM))


def _statistic(op: Op, function: str = "") -> Handler:
    """A reduction that is not linear, so its input is not a sum of terms."""

    def reduce(m: Machine, args: Arguments) -> Value:
        result = m.operation([_operand(args)], op)
        result.function = function
        return m.scalar(result, only_if=is_none(args.get(1, "axis")))

    return reduce


FUNCTIONS["tf.norm"] = _statistic(Op.OTHER, "norm")
registers(FUNCTIONS, "reduce_min reduce_std reduce_variance min std var", "tf.")(_statistic(Op.OTHER))
registers(FUNCTIONS, "reduce_max max", "tf.")(_statistic(Op.MAX))
registers(FUNCTIONS, "reduce_logsumexp logsumexp", "tf.")(_statistic(Op.LOG, "logsumexp"))


@registers(FUNCTIONS, "tf.l2_normalize")
def _unit_length(m: Machine, args: Arguments) -> Value:
    """With no axis it takes one length for the whole tensor."""
    vectors = _operand(args)
    if args.spread or not is_none(args.get(1, "axis", "dim")):
        return m.operation([vectors])
    return m.operation([vectors, FUNCTIONS["tf.norm"](m, Arguments([vectors]))], Op.DIVIDE)


@registers(FUNCTIONS, "gather gather_nd boolean_mask take take_along_axis embedding_lookup", "tf.")
def _gather(m: Machine, args: Arguments) -> Value:
    table = _operand(args)
    keys = (m.role(Op.KEY, value) for value in args.everything if value is not table)
    return m.operation([table, *keys], Op.INDEX)


@registers(FUNCTIONS, "tf.where")
def _where(m: Machine, args: Arguments) -> Value:
    condition = args.get(0, "condition") or args.first
    if len(args.everything) == 1:
        return _discrete(m, args)
    operands = (m.role(Op.KEY, value) if value is condition else value for value in args.everything)
    return m.operation(operands, Op.SELECT)


@registers(FUNCTIONS, "tf.top_k")
def _top_k(m: Machine, args: Arguments) -> Value:
    return Sequence([m.operation([_operand(args)]), _discrete(m, args)], ["values", "indices"])


def _type_name(dtype: Value | None) -> str:
    return dtype.last if isinstance(dtype, Symbol) else str(constant(dtype))


def is_integer_type(dtype: Value | None) -> bool:
    return _type_name(dtype).startswith(_INTEGER_TYPES)


def holds_integers(value: Value, dtype: Value | None) -> bool:
    """Whether a tensor made from this value, with this `dtype` argument, is of an integer type."""
    if not is_none(dtype):
        return is_integer_type(dtype)
    if isinstance(value, Sequence):
        items = value.items
        return items.exact and bool(items.values) and all(holds_integers(each, None) for each in items.values)
    return isinstance(constant(value), int) or (isinstance(value, Data) and value.integer)


@registers(FUNCTIONS, "tf.cast tf.saturate_cast tf.image.convert_image_dtype")
def _cast(m: Machine, args: Arguments) -> Value:
    value, dtype = _operand(args), args.get(1, "dtype")
    if is_integer_type(dtype):
        return _to_integer(m, Arguments([value]))
    if _type_name(dtype).startswith("complex"):
        return effects.Complex(m, Kind.TENSOR, Op.CAST, tuple(m.leaves([value])[0]))
    # A cast to the type that a value already has returns that very value, so it needs no tape.
    if (
        isinstance(value, Data)
        and value.kind is not Kind.HOST
        and value.op not in DISCRETE
        and not value.integer
    ):
        return m.alias(value)
    return m.operation([value], Op.CAST)


@registers(FUNCTIONS, "tf.to_int32 tf.to_int64")
def _to_integer(m: Machine, args: Arguments) -> Value:
    result = m.operation([args.first], Op.CAST, "integer-cast")
    result.integer = True
    return result


@registers(FUNCTIONS, "tf.constant")
def _constant(m: Machine, args: Arguments) -> Value:
    """It hands a tensor back as it is, but reads a variable through NumPy."""
    value = _operand(args)
    if isinstance(value, Data) and value.kind is Kind.VARIABLE:
        return m.operation([m.to_host(Op.IDENTITY, [value])], Op.IDENTITY)
    result = _convert(m, args)
    items = value.items.values if isinstance(value, Sequence) else ()
    if any(isinstance(each, Data) and each.kind is Kind.TENSOR and each.learned for each in items):
        result.doubt = "takes no list of tensors"
    return result


def _convert(m: Machine, args: Arguments) -> Data:
    value = _operand(args)
    if isinstance(value, Data) and value.kind is not Kind.HOST:
        result = m.alias(value)
        result.kind = Kind.UNKNOWN if value.kind is Kind.VARIABLE else Kind.TENSOR
    else:
        result = m.operation([value], Op.STACK)
        if all(each.kind is Kind.HOST for each in result.inputs):  # it only enters, which needs no tape
            result.op = Op.IDENTITY
        result.is_scalar = isinstance(value, Const) and args.get(2, "shape") is None
    result.integer = holds_integers(value, args.get(1, "dtype"))
    return result


FUNCTIONS["tf.convert_to_tensor"] = _convert


@registers(FUNCTIONS, "tf.print tf.summary.scalar tf.summary.histogram keras.utils.plot_model")
def _output_only(m: Machine, args: Arguments) -> Value:
    return NONE


@registers(FUNCTIONS, "tf.convert_to_numpy tf.get_static_value keras.backend.eval keras.backend.get_value")
@registers(FUNCTIONS, "keras.utils.img_to_array keras.preprocessing.image.img_to_array")
def _to_numpy(m: Machine, args: Arguments) -> Value:
    return m.to_host(Op.IDENTITY, [args.first])


@registers(ATTRIBUTES, "dtype")
def _dtype(m: Machine, value: Data, args: Arguments) -> Value:
    return Symbol("tf.int32") if value.integer else m.plain()


@registers(METHODS, "get_shape set_shape summary count_params get_config")
def _description(m: Machine, value: Data, args: Arguments) -> Value:
    return m.plain()
