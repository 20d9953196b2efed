"""What Keras's own layers do. Nearly all pass a gradient to their inputs and their weights."""

from __future__ import annotations

from tapewright.frameworks.tensorflow.library import effects, layer_shapes, table
from tapewright.frameworks.tensorflow.library.operations import softmax
from tapewright.frameworks.tensorflow.library.table import Effect, Result, Row
from tapewright.frameworks.tensorflow.library.variables import Variable, variable
from tapewright.frameworks.tensorflow.library.weights import Module
from tapewright.graph import LayerUse, Op, Shape
from tapewright.interpret import shapes
from tapewright.interpret.classes import Instance
from tapewright.interpret.core import NONE, Arguments, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.values import constant, is_none
from tapewright.source.places import Place

WEIGHT_NAMES = ("kernel", "bias", "embeddings", "gamma", "beta", "recurrent_kernel")

# The tables cannot speak for these: their weights are those of what they are given.
_CONTAINERS = ("Layer", "InputLayer", "Model", "Sequential", "Metric", "Lambda", "TimeDistributed")
_OPS = {
    "Add": Op.ADD,
    "Subtract": Op.SUBTRACT,
    "Concatenate": Op.STACK,
    "Flatten": Op.MOVE,
    "Reshape": Op.MOVE,
}
_KEEP_UNITS = ("Dropout", "BatchNormalization")
_ACTIVATIONS: dict[object, Op] = dict.fromkeys(("sigmoid", "tanh", "relu", "relu6"), Op.SQUASH)


class StockLayer(Module):
    """What is known of a layer from the call that made it."""

    base: str
    place: Place
    options: Arguments
    symbolic_calls: list[tuple[Value, Value]]


def _row(name: str) -> Row | None:
    return table.find(f"keras.layers.{name}") or table.find(f"tf_keras.layers.{name}")


def kernel_of(m: Machine, layer: StockLayer) -> Variable | None:
    row = _row(layer.base)
    if layer.base in _CONTAINERS or (row and row.result is Result.OBJECT):
        return None
    kernel = variable(m, None if row else m.plain())
    kernel.place, kernel.regularizers = layer.place, regularizers(m, layer.options)
    kernel.layer = LayerUse(layer.base, layer.place, replayed=True)
    kernel.units = constant(layer.options.get(0, "units", "filters"))
    return kernel


def regularizers(m: Machine, args: Arguments) -> list[Value]:
    given = [value for key, value in args.keywords.items() if key.endswith("regularizer")]
    return [value for value in given if not is_none(value)] + [m.foreign() for _ in args.spread[:1]]


def compute(m: Machine, layer: StockLayer, args: Arguments) -> Value:
    options = layer.options
    match layer.base:
        case "Lambda":
            function, fixed = options.get(0, "function"), options.get(None, "arguments")
            keywords = {str(key): value for key, value in fixed.state.items()} if fixed else {}
            return (function or m.foreign()).call(m, Arguments([args.first], keywords))
        case "TimeDistributed":
            return options.first.call(m, args)
        case "Softmax":
            return softmax(m, Arguments([args.first, options.get(0, "axis") or NONE]))
        case "ReLU":
            return _activate(m, layer, args.first)
        case "Activation":
            activated = _activate(m, options.get(0, "activation") or m.plain(), args.first)
            return m.operation([activated], Op.CAST) if activated is args.first else activated
    # A program may have replaced a weight with a tensor, as a hypernetwork does.
    weights = filter(None, [layer.kernel, *map(layer.state.get, WEIGHT_NAMES)])
    op = Op.MATMUL if layer.kernel else _OPS.get(layer.base, Op.OTHER)
    result = m.operation([*weights, *_differentiable_inputs(m, layer, args)], op)
    # A layer of the user's inside one of Keras's, such as an RNN's cell, is not followed.
    result.wild |= any(isinstance(value, Instance) and value.cls for value in options.everything)
    flags = {key for key in (*options.keywords, *args.keywords) if key.startswith("return_")}
    if layer.base.endswith("Cell") or layer.base == "Bidirectional" or flags - {"return_sequences"}:
        result.kind = Kind.UNKNOWN  # it returns several tensors
    result.shape = layer_shapes.output(layer.base, options, _input_shape(layer, args.first))
    if layer.base in _KEEP_UNITS:
        result.units = getattr(args.first, "units", None)
    elif layer.base == "Dense" or (layer.base.startswith("Conv") and "data_format" not in options.keywords):
        result.units, result.function = constant(options.get(0, "units", "filters")), "linear"
    return _activate(m, options.get(1 if layer.base == "Dense" else None, "activation") or NONE, result)


def _input_shape(layer: StockLayer, given: Value) -> Shape:
    """Where the batch itself is not known, the model's `keras.Input` may be."""
    shape = shapes.of(given)
    if shape is None and layer.symbolic_calls:
        shape = shapes.of(layer.symbolic_calls[0][0])
    return layer_shapes.declared_input(layer.options) if shape is None else shape


def _differentiable_inputs(m: Machine, layer: StockLayer, args: Arguments) -> list[Value]:
    if layer.base == "Embedding":
        return [m.operation([args.first], Op.COUNT, "integer-cast")]
    if (row := _row(f"{layer.base}.__call__")) and args.positional:
        (effect, first), *_ = effects.effects_of(row, effects.bind(row, args))
        if effect is not Effect.PASSES:
            return [effects.cut(m, [first], Op.COUNT if row.result is Result.DISCRETE else Op.OTHER, effect)]
    if layer.base == "LayerNormalization" and getattr(args.first, "units", None) == 1:
        one_axis = layer.options.get(0, "axis") is None and "rms_scaling" not in layer.options.keywords
        return [
            m.operation(
                [args.first], Op.SUBTRACT if one_axis else Op.OTHER, "zero-gradient-op" if one_axis else None
            )
        ]
    return args.everything


def _activate(m: Machine, activation: Value, value: Value) -> Value:
    name = constant(activation)
    if name in ("softmax", "log_softmax"):
        return softmax(m, Arguments([value]), Op.SOFTMAX if name == "softmax" else Op.LOG_SOFTMAX)
    if is_none(activation) or name == "linear":
        return value
    if isinstance(activation, Instance):
        name = _rectifier(activation) if isinstance(activation, StockLayer) and not activation.cls else None
    elif not isinstance(activation, Data) and activation.truth() is None:
        return activation.call(m, Arguments([value]))
    result = m.operation([value], _ACTIVATIONS.get(name, Op.MAP) if name else Op.OTHER)
    result.shape = shapes.of(value)
    result.function, result.units = str(name or ""), getattr(value, "units", None)
    return result


def _rectifier(layer: StockLayer) -> str | None:
    """Its options may give it a slope, a ceiling or another threshold."""
    options = layer.options
    is_plain = not (options.positional or options.spread or options.keywords.keys() - {"name"})
    return "relu" if layer.base == "ReLU" and is_plain else None
