"""The shapes that array functions give, by the names that NumPy and the frameworks share."""

from __future__ import annotations

from collections.abc import Callable

from tapewright.graph import Shape
from tapewright.interpret import shapes
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import Arguments, Const, Data
from tapewright.interpret.symbols import SHAPES, registers
from tapewright.interpret.values import is_none

ShapeRule = Callable[[Data, Arguments], Shape]
"""It is given the result of the call, on which it may note the axes."""

SHARED: dict[str, ShapeRule] = {}
"""By bare name. A framework enters these under its own prefix."""
_DRAWS: dict[str, ShapeRule] = {}
_GENERATORS = ("default_rng", "RandomState")
_FIRST = ("x", "a", "input", "input_tensor", "tensor", "value", "logits", "features", "params", "t")


def operand(args: Arguments) -> Shape:
    return shapes.of(args.get(0, *_FIRST))


@registers(SHARED, "abs exp expm1 log log1p sqrt square sign sin cos tanh round floor ceil negative")
@registers(SHARED, "zeros_like ones_like copy")
def same(result: Data, args: Arguments) -> Shape:
    return None if "shape" in args.keywords else operand(args)


@registers(SHARED, "add subtract multiply divide maximum minimum power clip")
@registers(SHARED, "equal not_equal greater greater_equal less less_equal logical_and logical_or")
def elementwise(result: Data, args: Arguments) -> Shape:
    given = [value for value in args.positional if not is_none(value)]
    return shapes.broadcast(map(shapes.of, given)) if given[1:] else None


@registers(SHARED, "where")
def _where(result: Data, args: Arguments) -> Shape:
    """Older versions let a vector choose whole rows, so only the two sides count."""
    sides = shapes.broadcast(map(shapes.of, args.positional[1:])) if len(args.positional) == 3 else None
    condition = operand(args)
    if sides is None or condition is None or 0 < len(condition) < len(sides):
        return None
    return shapes.broadcast([condition, sides])


@registers(SHARED, "sum mean max min amax amin std var prod any all")
def reduction(result: Data, args: Arguments) -> Shape:
    axis = args.get(1, "axis", "reduction_indices")
    result.axes = shapes.axes(axis)
    return shapes.reduced(operand(args), axis, args.get(2, "keepdims", "keep_dims"))


@registers(SHARED, "argmax argmin")
def _position(result: Data, args: Arguments) -> Shape:
    """The libraries differ in the axis that they take by default."""
    axis = args.get(1, "axis")
    return None if is_none(axis) else shapes.reduced(operand(args), axis, args.get(None, "keepdims"))


@registers(SHARED, "zeros ones empty full")
def asked_for(result: Data, args: Arguments) -> Shape:
    return shapes.written(args.get(0, "shape"))


@registers(SHARED, "arange")
def counted(result: Data, args: Arguments) -> Shape:
    result.function = "range"
    return (shapes.size(args.first) if len(args.positional) == 1 else None,)


@registers(SHARED, "linspace")
def _spaced(result: Data, args: Arguments) -> Shape:
    result.function = "range"
    is_flat = operand(args) == () == shapes.of(args.get(1, "stop")) and "retstep" not in args.keywords
    return (shapes.size(args.get(2, "num")),) if is_flat else None


@registers(SHARED, "reshape")
def _reshape(result: Data, args: Arguments) -> Shape:
    sizes = Sequence(args.positional[1:]) if args.positional[2:] else args.get(1, "shape", "newshape")
    return shapes.reshaped(operand(args), shapes.written(sizes))


@registers(SHARED, "ravel flatten")
def _flat(result: Data, args: Arguments) -> Shape:
    return (shapes.count(operand(args)),)


@registers(SHARED, "expand_dims")
def _expand(result: Data, args: Arguments) -> Shape:
    return shapes.inserted(operand(args), args.get(1, "axis") or Const(-1), 1)


@registers(SHARED, "squeeze")
def _squeeze(result: Data, args: Arguments) -> Shape:
    shape, axis = operand(args), args.get(1, "axis")
    if not is_none(axis):
        return shapes.reduced(shape, axis, None)
    return None if shape is None or None in shape[1:] else tuple(size for size in shape if size != 1)


@registers(SHARED, "transpose")
def _transpose(result: Data, args: Arguments) -> Shape:
    shape = operand(args)
    return shape and shape[::-1] if len(args.everything) == 1 else None


@registers(SHARED, "matmul dot")
def _product(result: Data, args: Arguments) -> Shape:
    left, right = operand(args), shapes.of(args.get(1))
    return shapes.product(left, right) if len(args.everything) == 2 and len(right or ()) <= 2 else None


@registers(SHARED, "stack")
def _stack(result: Data, args: Arguments) -> Shape:
    shape = operand(args)
    return shapes.inserted(shape[1:], args.get(1, "axis") or Const(0), shape[0]) if shape else None


@registers(SHARED, "concatenate")
def concatenated(result: Data, args: Arguments) -> Shape:
    part = (operand(args) or ())[1:]
    at = shapes.position(args.get(1, "axis") or Const(0), len(part))
    return None if at is None else (*part[:at], None, *part[at + 1 :])


SHAPES.update({f"np.{name}": rule for name, rule in SHARED.items()})
registers(SHAPES, "astype float16 float32 float64 int32 int64", "np.")(same)


@registers(SHAPES, "np.array np.asarray")
def _array(result: Data, args: Arguments) -> Shape:
    return None if "ndmin" in args.keywords else operand(args)


@registers(SHAPES, "np.shape")
def _sizes(result: Data, args: Arguments) -> Shape:
    return (None,)


@registers(SHAPES, "np.vstack")
def _rows(result: Data, args: Arguments) -> Shape:
    shape = operand(args)
    return shape and (None, *(shape[2:] or shape[1:] or (1,)))


@registers(SHAPES, "np.eye")
def _identity(result: Data, args: Arguments) -> Shape:
    return shapes.size(args.first), shapes.size(args.get(1, "M") or args.first)


@registers(SHAPES, "np.random.rand np.random.randn")
def _listed(result: Data, args: Arguments) -> Shape:
    return shapes.written(Sequence(args.positional))


def _draw(size_at: int) -> ShapeRule:
    return lambda result, args: shapes.written(args.get(size_at, "size"))


registers(_DRAWS, "random random_sample standard_normal")(_draw(0))
registers(_DRAWS, "exponential poisson")(_draw(1))
registers(_DRAWS, "normal uniform integers randint binomial lognormal laplace gamma beta")(_draw(2))


@registers(_DRAWS, "choice")
def _choice(result: Data, args: Arguments) -> Shape:
    """A generator draws whole rows from a matrix."""
    shape, among = shapes.written(args.get(1, "size")), operand(args)
    return None if shape is None or among is None else (*shape, *among[1:])


@registers(_DRAWS, "permutation")
def _permutation(result: Data, args: Arguments) -> Shape:
    return (shapes.size(args.first),) if operand(args) == () else operand(args)


SHAPES.update({f"np.random.{name}": rule for name, rule in _DRAWS.items()})
SHAPES["np.random.choice"] = _draw(1)  # this one takes only a vector


def of_method(result: Data, owner: Data, name: str, args: Arguments) -> Data:
    """Gives its shape to the result of a method of an array, or of a random generator."""
    if args.spread:
        return result
    if owner.function in _GENERATORS:
        result.shape = _DRAWS[name](result, args) if name in _DRAWS else None
    elif shapes.of(owner) is not None and (rule := SHAPES.get(f"np.{name}")):
        result.shape = rule(result, args.after(owner))
    return result
