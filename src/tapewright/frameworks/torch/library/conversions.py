"""Tensors that are made from nothing or from data, that change their type or device, or that leave."""

from __future__ import annotations

from functools import partial

from tapewright.frameworks.torch.library import operation_shapes, operations, tensors
from tapewright.frameworks.torch.library.idiom import ATTRIBUTES, METHODS
from tapewright.graph import DISCRETE, Op
from tapewright.interpret import array_shapes, shapes
from tapewright.interpret.containers import Sequence, flatten
from tapewright.interpret.core import NONE, Arguments, Const, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FAMILIES, FUNCTIONS, Symbol, registers
from tapewright.interpret.values import constant

_WHOLE = ("int", "uint", "long", "short", "bool", "byte", "char")
_OTHER_FLOATS = ("float64", "double", "float16", "half", "bfloat16")
_RANGES = ("arange", "linspace", "logspace")
_PLAIN = "<of the default type, on the default device>"


def _type_names(args: Arguments) -> list[str]:
    return [each.last.lower() for each in args.everything if isinstance(each, Symbol)]


def _made(m: Machine, result: Data, name: str, args: Arguments) -> Data:
    result.called = name, args
    is_whole = any(each.startswith(_WHOLE) for each in _type_names(args))
    result.integer = is_whole or ("dtype" not in args.keywords and _makes_integers(name, args))
    made = operations.with_options(m, result, args)
    if not args.spread and args.keywords.keys().isdisjoint(("dtype", "device")) and name in _FROM_SIZES:
        made.state[_PLAIN] = NONE
    return made


def _makes_integers(name: str, args: Arguments) -> bool:
    """With no `dtype`."""
    if name.endswith("_like"):
        return isinstance(args.first, Data) and args.first.integer
    is_written = name == "tensor" and isinstance(args.first, Sequence) and args.first.items.exact
    numbers = flatten(args.first) if is_written and len(args.positional) == 1 else []
    return name in ("randint", "randperm") or {type(constant(each)) for each in numbers} == {int}


def _fresh(name: str, m: Machine, args: Arguments) -> Value:
    ends = [each for each in args.positional[:2] if tensors.is_tensor(each)] if name in _RANGES else []
    result = m.operation(ends, Op.OTHER, "no-gradient-op") if ends else m.node(Kind.TENSOR, Op.INPUT)
    if name.endswith("_like"):
        result.shape = array_shapes.operand(args)
    elif name in _FROM_SIZES:
        result.shape = None if args.spread else operation_shapes.sizes(args)
    elif name == "randint":
        result.shape = shapes.written(args.get(None, "size") or (args.positional or [NONE])[-1])
    elif name in ("arange", "linspace", "randperm"):
        result.shape, result.function = (None,), "range" * (name != "randperm")
    return _made(m, result, name, args)


_FROM_SIZES = ("zeros", "ones", "empty", "rand", "randn")
for _name in (*_FROM_SIZES, "randint"):
    FUNCTIONS[f"torch.{_name}_like"] = partial(_fresh, f"{_name}_like")
for _name in (*_FROM_SIZES, "randint", "randperm", "arange", "linspace", "logspace", "eye", "full_like"):
    FUNCTIONS[f"torch.{_name}"] = partial(_fresh, _name)


@registers(METHODS, "new_zeros new_ones new_empty new_full new")
def _new(m: Machine, tensor: Data, args: Arguments) -> Value:
    return _fresh("new", m, args)


@registers(METHODS, "zero_ fill_ normal_ uniform_ random_ bernoulli_ exponential_")
def _fill(m: Machine, tensor: Data, args: Arguments) -> Value:
    return tensors.write(m, tensor, m.operation(args.everything))


@registers(FAMILIES, "torch.nn.init")
def _initializer(m: Machine, dotted: str, args: Arguments) -> Value:
    return args.get(0, "tensor") or m.plain()


@registers(FUNCTIONS, "torch.full")
def _full(m: Machine, args: Arguments) -> Value:
    result = operations.copy_of(m, args.get(1, "fill_value") or NONE)
    result.shape = shapes.written(args.get(0, "size"))
    made = _made(m, result, "full", args)
    if args.keywords.keys().isdisjoint(("dtype", "device")):
        made.state[_PLAIN] = NONE
    return made


@registers(FUNCTIONS, "torch.tensor torch.from_numpy torch.scalar_tensor")
def _tensor(m: Machine, args: Arguments) -> Value:
    data = args.get(0, "data") or args.first
    result = operations.copy_of(m, data)
    result.shape = shapes.of(data)
    return _made(m, result, "tensor", args)


METHODS["new_tensor"] = lambda m, tensor, args: _tensor(m, args)


@registers(FUNCTIONS, "torch.as_tensor torch.asarray")
def _as_tensor(m: Machine, args: Arguments) -> Value:
    """It hands a tensor back as it is, and copies those in a list."""
    data = args.get(0, "data", "obj") or args.first
    if not isinstance(data, Data) or data.kind is Kind.HOST or tensors.is_tracked(m, data) is False:
        return _tensor(m, args)
    return _to(m, data if tensors.is_tensor(data) else m.operation([data], Op.IDENTITY), args.without_first())


@registers(FUNCTIONS, "Tensor FloatTensor DoubleTensor cuda.FloatTensor", "torch.")
def _constructor(m: Machine, args: Arguments) -> Value:
    """It takes sizes, data, or a tensor that it hands back."""
    if len(args.positional) > 1 or isinstance(constant(args.first), int):
        return _fresh("empty", m, args)
    result = _as_tensor(m, args)
    if isinstance(result, Data) and result.shape == () and result is not args.first:
        result.shape = None
    return result


@registers(FUNCTIONS, "LongTensor IntTensor ByteTensor BoolTensor cuda.LongTensor", "torch.")
def _constructor_of_integers(m: Machine, args: Arguments) -> Value:
    result = operations.copy_of(m, args.first)
    result.integer, result.shape = True, shapes.of(args.first) or None
    return result


def _to_integer(m: Machine, tensor: Data, args: Arguments) -> Data:
    result = m.operation([tensor], Op.CAST, "integer-cast")
    result.integer = True
    return result


def _to(m: Machine, tensor: Data, args: Arguments) -> Data:
    """With nothing to change it gives the very tensor, and a model always gives itself."""
    types = _type_names(args)
    if any(each.startswith(_WHOLE) for each in types) or getattr(args.first, "integer", False):
        return _to_integer(m, tensor, args)
    is_moved = any(str(constant(each)).startswith(("cuda", "mps")) for each in args.everything)
    is_changed = _is_plain(tensor) and (is_moved or any(each in _OTHER_FLOATS for each in types))
    is_whole = tensor.integer or tensor.op in DISCRETE
    if is_changed or (is_whole and not is_moved):
        result = m.operation([tensor], Op.CAST)
        result.called = "to", args.after(tensor)
        return result
    return tensor


registers(METHODS, "long int short char byte bool")(_to_integer)
registers(METHODS, "to type type_as")(_to)


def _is_plain(tensor: Data) -> bool:
    first = tensor
    while first.op in (Op.VARIABLE, Op.COPY) and _PLAIN not in first.state and len(first.inputs) == 1:
        assert isinstance(first.inputs[0], Data)
        first = first.inputs[0]
    return tensor.op is Op.VARIABLE and _PLAIN in first.state


def _to_this(target: Value, m: Machine, tensor: Data, args: Arguments) -> Value:
    return _to(m, tensor, Arguments([target]))


for _name in ("float", "double", "half", "bfloat16"):
    METHODS[_name] = partial(_to_this, Symbol(f"torch.{_name}"))
METHODS["cuda"] = partial(_to_this, Const("cuda"))
FUNCTIONS["torch.device"] = lambda m, args: args.first if isinstance(args.first, Const) else m.plain()


@registers(METHODS, "cpu contiguous pin_memory share_memory share_memory_")
def _same(m: Machine, tensor: Data, args: Arguments) -> Value:
    return tensor


@registers(METHODS, "numpy item tolist")
def _leave(m: Machine, tensor: Data, args: Arguments) -> Value:
    result = m.to_host(Op.IDENTITY, [tensor])
    name = getattr(getattr(m.at, "func", None), "attr", "")
    result.shape = () if name == "item" else tensor.shape if name == "numpy" else None
    return result


@registers(METHODS, "dim numel nelement ndimension element_size is_contiguous is_floating_point data_ptr")
def _number(m: Machine, tensor: Data, args: Arguments) -> Value:
    return m.scalar(m.plain())


FUNCTIONS["torch.numel"] = FUNCTIONS["torch.is_tensor"] = lambda m, args: m.scalar(m.plain())
FUNCTIONS["torch.Size"] = lambda m, args: Sequence(args.first.elements(m))


@registers(ATTRIBUTES, "dtype")
def _dtype(m: Machine, tensor: Data, args: Arguments) -> Value:
    return Symbol("torch.int64") if tensor.integer else m.plain()
