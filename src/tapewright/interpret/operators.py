"""Arithmetic and comparisons, on constants, on containers and on graph nodes."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

from tapewright.graph import PASSIVE, Op, Shape
from tapewright.interpret import options, shapes
from tapewright.interpret.containers import Mapping, Sequence
from tapewright.interpret.core import Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.nodes import AbstractNode, Kind
from tapewright.interpret.values import Choice, constant, is_none

_LARGEST_CONSTANT = 10**9
_FOLDED: dict[type, Callable[[Any, Any], object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPS = {ast.Add: Op.ADD, ast.Sub: Op.SUBTRACT, ast.Mult: Op.MULTIPLY, ast.Div: Op.DIVIDE}
_OPS |= {ast.Pow: Op.SQUARE, ast.MatMult: Op.MATMUL}


def binary(m: Machine, op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(m, op, left.value, right.value)
    if isinstance(left, Choice) and any(isinstance(option, Sequence) for option in left.options):
        return left.each(m, lambda option: binary(m, op, option, right))
    if isinstance(left, Mapping) and isinstance(op, ast.BitOr):
        union = Mapping()
        union.update(m, Arguments([left, right]))
        return union
    if joined := _on_sequences(m, op, left, right):
        return joined
    if isinstance(op, ast.FloorDiv):
        return _without_gradient(m, Op.ROUND, left, right)
    return arithmetic(m, _OPS.get(type(op), Op.OTHER), [left, right])


def _shape(op: Op, operands: list[Value] | tuple[Value, ...]) -> Shape:
    given = map(shapes.of, operands)
    return shapes.product(*given) if op is Op.MATMUL else shapes.broadcast(given)


def arithmetic(m: Machine, op: Op, operands: list[Value]) -> Data:
    """With one input for each operand, in order, so that signs and scales can be read off."""
    if any(isinstance(each, Data) and (each.inputs or each.kind is not Kind.HOST) for each in operands):
        inputs = tuple(_operand(m, each) for each in operands)
        result = m.compute(op, inputs)
        result.inputs = inputs
    else:
        result = m.compute(op, operands)
    result.shape = _shape(op, operands)
    return result


def _operand(m: Machine, value: Value) -> Data:
    if isinstance(value, Data) and not value.stored:
        return value
    if not isinstance(value, Const):
        return m.compute(Op.IDENTITY, [value])
    constant = m.scalar(m.plain())
    if isinstance(value.value, int | float) and abs(value.value) < _LARGEST_CONSTANT:
        constant.number = float(value.value)
    return constant


def _fold(m: Machine, op: ast.AST, left: object, right: object) -> Value:
    numbers = all(isinstance(n, int | float) and abs(n) < _LARGEST_CONSTANT for n in (left, right))
    if type(op) in _FOLDED and (numbers or isinstance(op, ast.Eq | ast.NotEq)):
        try:
            return Const(_FOLDED[type(op)](left, right))
        except ArithmeticError:
            pass
    result = m.plain()
    result.shape = () if numbers else None
    return result


def _on_sequences(m: Machine, op: ast.operator, left: Value, right: Value) -> Value | None:
    if isinstance(left, Sequence):
        sequence, other = left, right
    elif isinstance(right, Sequence):
        sequence, other = right, left
    else:
        return None
    if isinstance(other, Data) and other.kind in (Kind.TENSOR, Kind.VARIABLE):
        return None
    if isinstance(op, ast.Add) and not (isinstance(other, Data) and other.kind is Kind.HOST):
        return Sequence(left.elements(m) + right.elements(m))
    if isinstance(op, ast.Mult) and not (isinstance(other, Data) and other.learned):
        times = constant(other)
        if isinstance(times, int) and times * len(sequence.items.values) <= 8:
            return Sequence(sequence.items.like(sequence.items.values * times))
        return Sequence(Items(sequence.items.values, exact=False))
    return None


def _without_gradient(m: Machine, op: Op, *operands: Value) -> Data:
    result = m.compute(op, operands)
    result.shape = _shape(op, operands)
    if result.kind is not Kind.HOST:
        result.cut = "no-gradient-op"
    return result


def unary(m: Machine, op: ast.unaryop, operand: Value) -> Value:
    if isinstance(op, ast.Not):
        if (truth := operand.truth()) is None:
            options.note_switch(m, operand)
        return m.plain() if truth is None else Const(not truth)
    if isinstance(op, ast.USub) and isinstance(operand, Const):
        return _fold(m, ast.Sub(), 0, operand.value)
    return m.compute(Op.NEGATE if isinstance(op, ast.USub) else Op.MAP, [operand])


def compare(m: Machine, op: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(op, ast.In | ast.NotIn):
        if is_none(left):
            note_none_test(m, right)
        is_among = _is_among(m, left, right)
        return m.plain() if is_among is None else Const(is_among == isinstance(op, ast.In))
    if is_none(left) or is_none(right):
        same = _is_none(m, right if is_none(left) else left)
        return m.plain() if same is None else Const(same == isinstance(op, ast.Is | ast.Eq))
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(m, op, left.value, right.value)
    options.note_values(m, left, [right])
    options.note_values(m, right, [left])
    return m.plain() if isinstance(op, ast.Is | ast.IsNot) else _without_gradient(m, Op.COMPARE, left, right)


def _is_among(m: Machine, value: Value, container: Value) -> bool | None:
    """Known only for text among constants that are written out."""
    written = m.at.comparators[0] if isinstance(m.at, ast.Compare) else None
    if not isinstance(written, ast.List | ast.Tuple | ast.Set) or not isinstance(container, Sequence):
        return None
    items = container.items
    options.note_values(m, value, items.values)
    if isinstance(constant(value), str) and items.exact and all(isinstance(v, Const) for v in items.values):
        return constant(value) in map(constant, items.values)
    return None


def _is_none(m: Machine, value: Value) -> bool | None:
    if isinstance(value, Const):
        return value.value is None
    if isinstance(value, Data | Choice):
        tested = note_none_test(m, value)
        return False if isinstance(value, Data) and value.kind is not Kind.UNKNOWN and not tested else None
    # A name from another library, such as a flag, can be None too.
    return False if value.contents() is None or isinstance(value, Sequence | Mapping) else None


def note_none_test(m: Machine, value: Value) -> bool:
    """If the value is a gradient, record that the program is ready for it to be None."""
    pending: list[AbstractNode] = [*m.leaves([value])[0]] if m.gradients else []
    seen, found = set(pending), False
    for node in pending:
        m.spend()
        if node.gradient:
            node.gradient.filtered = found = True
        elif node.op in PASSIVE:
            pending += set(node.edges) - seen
            seen.update(node.edges)
    return found
