"""TensorFlow 1's graphs: placeholders, layers as functions, and optimizers that are given a tensor."""

from __future__ import annotations

from tapewright.graph import Op
from tapewright.interpret.core import NONE, Arguments, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FAMILIES, FUNCTIONS, Symbol, registers


class GraphOptimizer(Data):
    """Its `minimize` needs no tape."""


@registers(FAMILIES, "tf.train")
def _optimizer(m: Machine, dotted: str, args: Arguments) -> Value | None:
    return GraphOptimizer(m, Kind.UNKNOWN, Op.INPUT) if dotted.endswith("Optimizer") else None


@registers(FUNCTIONS, "tf.placeholder")
def _placeholder(m: Machine, args: Arguments) -> Value:
    return m.node(Kind.TENSOR, Op.INPUT)


@registers(FAMILIES, "tf.layers")
def _layer(m: Machine, dotted: str, args: Arguments) -> Value | None:
    """`dense(x, 8)` is `Dense(8)(x)`."""
    name = Symbol(dotted).last
    if name[:1].isupper():
        return Symbol(f"keras.layers.{name}").call(m, args)
    options = {key: value for key, value in args.keywords.items() if key != "inputs"}
    if args.spread:
        return None
    cls = Symbol(f"keras.layers.{name.title().replace('_', '')}")
    layer = cls.call(m, Arguments(args.positional[1:], options))
    return layer.call(m, Arguments([args.get(0, "inputs") or NONE]))
