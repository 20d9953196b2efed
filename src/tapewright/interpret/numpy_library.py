"""NumPy and the other libraries that work outside the framework, and the methods of tensors and arrays."""

from __future__ import annotations

from tapewright.graph import Op
from tapewright.graph.ops import host_op
from tapewright.interpret import array_shapes
from tapewright.interpret.core import ARRAY_ATTRIBUTES, ARRAY_METHODS, Arguments, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FAMILIES, FUNCTIONS, SPELLINGS, UNDECLARED, Symbol, registers
from tapewright.interpret.values import constant, is_none

SPELLINGS.update(numpy="np")
UNDECLARED.update(np="np", numpy="np", math="math", random="random")

_REDUCTIONS = "sum mean average norm max min amax amin std var prod median fmean fsum pstdev stdev percentile"
_OF_ARRAYS = "reshape astype flatten ravel squeeze transpose copy clip dot round cumsum repeat swapaxes"


def _named(m: Machine, name: str, operands: list[Value], axis: Value | None, *, on_host: bool = True) -> Data:
    result = m.to_host(host_op(name), operands) if on_host else m.operation(operands, host_op(name))
    result.function = name
    return m.scalar(result, only_if=name in _REDUCTIONS.split() and is_none(axis))


def _holds_objects(args: Arguments) -> bool:
    """An array of objects keeps the tensors themselves."""
    types = (value.last if isinstance(value, Symbol) else constant(value) for value in args.everything)
    return any(dtype in ("object", "object_", "O") for dtype in types)


@registers(FAMILIES, "np math cmath statistics scipy sklearn skimage cv2 PIL pandas librosa")
def _host_function(m: Machine, dotted: str, args: Arguments) -> Value | None:
    name = dotted.rpartition(".")[2]
    if _holds_objects(args) or m.leaves(args.everything)[1]:  # as when SciPy is given a function to minimise
        return None
    result = _named(m, name, args.everything, args.get(1, "axis"))
    result.is_scalar |= dotted.startswith("math.")
    return result


@registers(FUNCTIONS, "shape size ndim zeros ones empty zeros_like ones_like empty_like arange eye", "np.")
def _shape_only(m: Machine, args: Arguments) -> Value:
    return m.unknown() if _holds_objects(args) else m.plain()


@registers(FUNCTIONS, "builtins.float builtins.complex")
def _float(m: Machine, args: Arguments) -> Value:
    if isinstance(constant(args.first), float):
        return args.first
    return m.scalar(m.to_host(Op.IDENTITY, args.everything))


@registers(FUNCTIONS, "builtins.int")
def _int(m: Machine, args: Arguments) -> Value:
    return args.first if isinstance(constant(args.first), int) else m.to_host(Op.COUNT, args.everything)


@registers(FUNCTIONS, "builtins.memoryview builtins.bytes")
def _buffer(m: Machine, args: Arguments) -> Value:
    return m.to_host(Op.OTHER, args.everything)


@registers(ARRAY_METHODS, "numpy")
def _numpy(m: Machine, tensor: Data, args: Arguments) -> Value:
    return m.to_host(Op.IDENTITY, [tensor])


@registers(ARRAY_METHODS, "tolist item")
def _to_python(m: Machine, array: Data, args: Arguments) -> Value | None:
    if array.kind is not Kind.HOST:
        return None
    result = m.node(Kind.UNKNOWN, Op.IDENTITY, [array])
    result.shape = None  # lists add and multiply in their own way
    return result


def _array_method(name: str) -> None:
    @registers(ARRAY_METHODS, name)
    def method(m: Machine, array: Data, args: Arguments) -> Value:
        operands = [array, *args.everything]
        if array.kind is Kind.UNKNOWN:  # it may be a distribution, whose `mean` is computed on demand
            result = m.node(Kind.UNKNOWN, Op.UNKNOWN, operands)
        else:
            result = _named(m, name, operands, args.get(0, "axis"), on_host=array.kind is Kind.HOST)
        return array_shapes.of_method(result, array, name, args)


for _name in f"{_OF_ARRAYS} sum mean max min std var prod argmax argmin argsort".split():
    _array_method(_name)


@registers(ARRAY_ATTRIBUTES, "shape")
def _sizes(m: Machine, value: Data, args: Arguments) -> Value:
    sizes = m.plain()
    sizes.shape = (None,)  # so that each of them is known to be a number
    return sizes


@registers(ARRAY_ATTRIBUTES, "ndim size name device")
def _description(m: Machine, value: Data, args: Arguments) -> Value:
    return m.plain()


@registers(ARRAY_ATTRIBUTES, "T")
def _transposed(m: Machine, array: Data, args: Arguments) -> Value:
    result = m.compute(Op.MOVE, [array])
    result.function, result.shape = "transpose", array.shape and array.shape[::-1]
    return result
