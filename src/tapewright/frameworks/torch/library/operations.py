"""PyTorch's operations. The table says where a gradient goes, and `kinds` what kind of step each one is."""

from __future__ import annotations

from collections.abc import Callable

from tapewright.frameworks.torch import kinds
from tapewright.frameworks.torch.library import operation_shapes, table, tensors
from tapewright.frameworks.torch.library.idiom import ATTRIBUTES, OTHER_METHODS
from tapewright.graph import DISCRETE, Op
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.operators import arithmetic
from tapewright.interpret.symbols import FAMILIES, registers
from tapewright.interpret.values import FALSE, is_none

WATCHERS: list[Callable[[Machine, Data], None]] = []
"""Each is shown the result of every operation. Its `called` has the name and the arguments."""

_NAMESPACES = ("", "nn.functional", "linalg", "special", "fft")
_ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE)
_POSITIONS = {"input": 0, "tensors": 0, "target": 1, "other": 1}
_OF_OTHER_OBJECTS = frozenset(
    {"add", "put", "log", "split", "sort", "select", "take", "fill", "dist", "mode"}
)
_ROW_OF_NORMALIZATION = table.Row(table.FLOAT, "+kk++")


def operate(m: Machine, name: str, args: Arguments, row: table.Row | None) -> Value:
    """`name` is bare. Without a row, the way through the result is not known."""
    op = kinds.KINDS.get(name, Op.OTHER)
    if name in ("max", "min", "median", "nanmedian", "where"):
        row, op = _by_arguments(name, args, op)
    if not is_none(args.get(None, "rounding_mode")):
        row, op = table.Row(table.FLOAT, table.ZEROS * 2), Op.ROUND
    marks = row.results if row and row.results != table.VARIES else table.FLOAT
    results = [_result(m, name, args, row, op, mark) for mark in marks.rstrip(table.ANY_NUMBER)]
    if marks.endswith(table.ANY_NUMBER) or name in ("chunk", "split", "unbind", "tensor_split", "meshgrid"):
        return Sequence(Items(results[:1], exact=False)) if name != "nonzero" else results[0]
    return results[0] if len(results) == 1 else Sequence(results, ["values", "indices"])


def _by_arguments(name: str, args: Arguments, op: Op) -> tuple[table.Row, Op]:
    """These have several meanings, which the table runs together."""
    second = args.get(1, "dim", "axis", "other")
    if name == "where":
        return (table.Row(table.FLOAT, "k++"), op) if second else (table.Row(table.DISCRETE, "-"), Op.COUNT)
    if second is None:
        return table.Row(table.FLOAT, "+"), op
    if isinstance(second, Const) or "dim" in args.keywords or "axis" in args.keywords:
        return table.Row(table.FLOAT + table.DISCRETE, "+"), op
    return table.Row(table.FLOAT if tensors.is_tensor(second) else table.VARIES, "++"), Op.CLIP


def _result(m: Machine, name: str, args: Arguments, row: table.Row | None, op: Op, mark: str) -> Data:
    effects = row.effects if row else ""
    placed = [*enumerate(args.positional), *((_POSITIONS.get(k), v) for k, v in args.keywords.items())]
    given = [
        (effects[at] if at is not None and at < len(effects) else table.UNMEASURED, value)
        for at, value in (*placed, *((None, value) for value in args.spread))
    ]
    if mark == table.DISCRETE:
        op = op if op in DISCRETE else Op.ARGMAX if row and table.FLOAT in row.results else Op.COUNT
        result = m.operation([v for effect, v in given if effect != table.UNUSED], op, "no-gradient-op")
    elif op in _ARITHMETIC and len(args.positional) == len(given) == 2:
        result = arithmetic(m, op, args.positional)
        result.kind = Kind.TENSOR
    else:
        result = _differentiable(m, given, Op.OTHER if op in _ARITHMETIC else op)
        if (row is None or row.results == table.VARIES) and result.learned:
            result.doubt = "is an operation whose gradient was not measured"
    result.called, result.function = (name, args), kinds.FUNCTIONS.get(name, "")
    operation_shapes.describe(m, result, name, args)
    for watch in WATCHERS:
        watch(m, result)
    return result


def _differentiable(m: Machine, given: list[tuple[str, Value]], op: Op) -> Data:
    cuts = {table.ZEROS: "zero-gradient-op", table.NOTHING: "no-gradient-op"}
    used = [(effect, value) for effect, value in given if effect != table.UNUSED and m.leaves([value])[0]]
    if len(shared := {effect for effect, _ in used} - {table.UNMEASURED}) == 1 and shared <= cuts.keys():
        return m.operation([value for _, value in used], op, cuts[shared.pop()])
    inputs: list[Value] = []
    is_unmeasured = False
    for effect, value in used:
        is_learned = any(each.learned and each.kind is not Kind.HOST for each in m.leaves([value])[0])
        if effect in cuts:
            inputs.append(m.operation([value], Op.OTHER, cuts[effect]))
        elif effect == table.PASSES or (effect == table.UNMEASURED and is_learned):
            inputs.append(value)
            is_unmeasured |= effect == table.UNMEASURED and op is not Op.CLIP and op is not Op.MATMUL
        elif effect == table.KEY or op not in (Op.MOVE, Op.SUM, Op.STACK):  # else only a size or an axis
            inputs.append(m.role(Op.KEY, value) if effect == table.KEY else value)
    result = m.operation(inputs, op)
    if is_unmeasured:
        result.doubt = "is given a tensor in a place whose gradient was not measured"
    return result


def stopped(m: Machine, value: Value, name: str) -> Data:
    result = m.operation([value], Op.MOVE, "stop-gradient")
    result.called = name, Arguments([value])
    if isinstance(value, Data):
        result.shape, result.units = value.shape, value.units
    return result


def copy_of(m: Machine, given: Value) -> Data:
    """A new tensor with the same numbers, and with none of their history."""
    parts, _ = m.leaves([given])
    copied = [tensors.before_its_stop(each) for each in parts if _may_have_history(m, each)]
    data = [each if each.kind is Kind.HOST else m.to_host(Op.IDENTITY, [each]) for each in parts]
    if copied:
        return m.operation(copied, Op.STACK if len(parts) > 1 else Op.MOVE, "variable-copy")
    return m.operation(data, Op.IDENTITY if len(data) < 2 else Op.STACK)


def _may_have_history(m: Machine, value: Data) -> bool:
    if value.kind is not Kind.UNKNOWN or not value.learned:
        return tensors.is_tensor(value)
    return any(map(tensors.is_leaf, tensors.followed_from([tensors.before_its_stop(value)])))


def with_options(m: Machine, result: Data, args: Arguments) -> Data:
    """A function that makes a tensor may be told to make it a leaf."""
    wanted = args.get(None, "requires_grad") or FALSE
    if wanted.truth() is False:
        return result
    result.op = Op.COPY
    return tensors.Leaf(m, result, wanted)


@registers(FAMILIES, "torch")
def function(m: Machine, dotted: str, args: Arguments) -> Value | None:
    namespace, _, name = (full := dotted.removeprefix("torch.")).rpartition(".")
    nodes, objects = m.leaves(args.everything)
    if namespace not in _NAMESPACES or objects:
        return None
    if name.endswith("_") and isinstance(args.first, Data):
        return _method(m, args.first, name, args.without_first())
    row = _ROW_OF_NORMALIZATION if name in ("batch_norm", "instance_norm") else table.rows().get(full)
    if row is None and not any(node.learned for node in nodes):
        return None
    result = operate(m, name, args, row)
    if isinstance(destination := args.get(None, "out"), Data) and isinstance(result, Data):
        return tensors.write(m, destination, result)
    return result


def _method(m: Machine, tensor: Data, name: str, args: Arguments) -> Value | None:
    bare = name.removesuffix("_")
    row = table.rows().get(f"Tensor.{bare}")
    if not tensors.is_tensor(tensor) and (row is None or tensor.model or name in _OF_OTHER_OBJECTS):
        return None
    if row is None and (tensor.kind is Kind.UNKNOWN or name in ("numpy", "assign")):
        return None
    args = args.after(tensor)
    if name == "where":
        args = Arguments([args.get(1, "condition") or NONE, tensor, args.get(2, "other") or NONE])
    result = operate(m, bare, args, row)
    if not isinstance(result, Data):
        return result
    if tensor.kind is Kind.UNKNOWN and not tensor.learned:  # it may be an array
        result.kind, result.foreign = Kind.UNKNOWN, result.foreign or tensor.foreign
    return result if bare == name else tensors.write(m, tensor, result)


OTHER_METHODS.append(_method)


def _view(name: str) -> None:
    @registers(ATTRIBUTES, name)
    def attribute(m: Machine, tensor: Data, args: Arguments) -> Value | None:
        row = table.Row(table.FLOAT, table.PASSES)
        return operate(m, name, Arguments([tensor]), row) if tensors.is_tensor(tensor) else None


for _name in ("mT", "H", "mH", "real", "imag"):
    _view(_name)
