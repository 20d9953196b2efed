"""The shapes that TensorFlow's and Keras's functions give, beyond those that NumPy has too."""

from __future__ import annotations

from tapewright.graph import Shape
from tapewright.interpret import array_shapes, shapes
from tapewright.interpret.array_shapes import operand
from tapewright.interpret.core import Arguments, Const, Data
from tapewright.interpret.symbols import SHAPES, registers
from tapewright.interpret.values import is_none

_SAME = (
    "cast identity stop_gradient convert_to_tensor convert_to_numpy constant clip_by_value "
    "relu relu6 elu selu gelu silu leaky_relu sigmoid softplus log_sigmoid rsqrt l2_normalize"
)
_ELEMENTWISE = "pow squared_difference truediv divide_no_nan multiply_no_nan"
_REDUCTIONS = "sum mean max min prod std variance logsumexp any all"

SHAPES.update({f"tf.{name}": rule for name, rule in array_shapes.SHARED.items()})
registers(SHAPES, _SAME, "tf.")(array_shapes.same)
registers(SHAPES, _ELEMENTWISE, "tf.")(array_shapes.elementwise)
registers(SHAPES, _REDUCTIONS, "tf.reduce_")(array_shapes.reduction)
registers(SHAPES, "normal uniform truncated_normal", "tf.random.")(array_shapes.asked_for)
SHAPES["tf.logsumexp"] = array_shapes.reduction
SHAPES["tf.shape"] = SHAPES["np.shape"]
SHAPES["tf.range"] = array_shapes.counted
SHAPES["tf.concat"] = array_shapes.concatenated


@registers(SHAPES, "tf.constant")
def _constant(result: Data, args: Arguments) -> Shape:
    shape = args.get(2, "shape")
    return operand(args) if is_none(shape) else shapes.written(shape)


@registers(SHAPES, "tf.norm")
def _norm(result: Data, args: Arguments) -> Shape:
    return None if args.positional[1:] else array_shapes.reduction(result, args)


@registers(SHAPES, "keras.Input")
def _input(result: Data, args: Arguments) -> Shape:
    shape = shapes.written(args.get(0, "shape"))
    return None if shape is None else (None, *shape)


@registers(SHAPES, "tf.random.categorical")
def _categorical(result: Data, args: Arguments) -> Shape:
    return (operand(args) or (None,))[0], shapes.size(args.get(1, "num_samples"))


@registers(SHAPES, "tf.one_hot")
def _one_hot(result: Data, args: Arguments) -> Shape:
    indices, depth = shapes.of(args.get(0, "indices", "x")), args.get(1, "depth", "num_classes")
    axis = None if args.positional[2:] else args.get(None, "axis") or Const(-1)
    return shapes.inserted(indices, axis, shapes.size(depth))


@registers(SHAPES, "tf.gather")
def _gather(result: Data, args: Arguments) -> Shape:
    table, indices = operand(args), shapes.of(args.get(1, "indices"))
    shared = shapes.size(args.get(None, "batch_dims") or Const(0))
    if not table or indices is None or shared is None or args.positional[2:]:
        return None
    at = shapes.position(args.get(None, "axis") or Const(shared), len(table))
    return None if at is None else (*table[:at], *indices[shared:], *table[at + 1 :])


@registers(SHAPES, "tf.gather_nd")
def _gather_nd(result: Data, args: Arguments) -> Shape:
    table, indices = operand(args), shapes.of(args.get(1, "indices"))
    shared = shapes.size(args.get(2, "batch_dims") or Const(0))
    if not table or not indices or indices[-1] is None or shared is None:
        return None
    return (*indices[:-1], *table[shared + indices[-1] :])
