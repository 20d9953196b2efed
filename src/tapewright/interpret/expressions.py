"""Expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from tapewright.interpret import functions, loops, operators, options, shapes
from tapewright.interpret.containers import Mapping, Sequence, Slice
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.scopes import scope_of


def evaluate(m: Machine, node: ast.expr) -> Value:
    """While a handler runs, `m.at` is its own node, whatever operands it has evaluated."""
    m.spend()
    outer, m.at = m.at, node
    handler = _HANDLERS.get(type(node))
    value = handler(m, node) if handler else m.plain()
    m.at = outer
    if value.state and isinstance(value, Data):
        value = value.current
    return options.as_assumed(m, value) if m.assumed else value


def _items(m: Machine, nodes: list[ast.expr]) -> Items:
    if not any(isinstance(node, ast.Starred) for node in nodes):
        return Items(evaluate(m, node) for node in nodes)
    parts = (
        evaluate(m, node.value).elements(m) if isinstance(node, ast.Starred) else _items(m, [node])
        for node in nodes
    )
    return sum(parts, Items(()))


def _call(m: Machine, node: ast.Call) -> Value:
    callee = evaluate(m, node.func)
    args = Arguments()
    for written in node.args:
        if isinstance(written, ast.Starred):
            items = _items(m, [written])
            (args.positional if items.exact and not args.spread else args.spread).extend(items.values)
        else:
            (args.spread or args.positional).append(evaluate(m, written))
    for keyword in node.keywords:
        value = evaluate(m, keyword.value)
        if keyword.arg:
            args.keywords[keyword.arg] = value
        elif isinstance(value, Mapping):
            args.keywords.update({key: each for key, each in value.state.items() if isinstance(key, str)})
            args.spread.extend(each for key, each in value.state.items() if not isinstance(key, str))
        else:
            args.spread.append(value.item(m, m.plain()))
    return callee.call(m, args)


def _dictionary(m: Machine, node: ast.Dict) -> Value:
    mapping = Mapping()
    for key, value in zip(node.keys, node.values, strict=True):
        if key:
            mapping.set_item(m, evaluate(m, key), evaluate(m, value))
        else:
            mapping.update(m, Arguments([evaluate(m, value)]))
    return mapping


def _conditional(m: Machine, node: ast.IfExp) -> Value:
    test = evaluate(m, node.test)
    if (truth := test.truth()) is None:
        options.note_switch(m, test)
        return m.decided_by(test, m.branch([node.body, node.orelse], lambda arm: evaluate(m, arm)) or NONE)
    return evaluate(m, node.body if truth else node.orelse)


def _and_or(m: Machine, node: ast.BoolOp) -> Value:
    decisive = isinstance(node.op, ast.Or)
    possible = []
    for operand in node.values:
        value = evaluate(m, operand)
        if (truth := value.truth()) is None:
            options.note_switch(m, value)
        if truth in (None, decisive) or operand is node.values[-1]:
            possible.append(value)
        if truth is decisive:
            break
    return m.join(possible)


def _compare(m: Machine, node: ast.Compare) -> Value:
    operands = [evaluate(m, operand) for operand in (node.left, *node.comparators)]
    return operators.compare(m, node.ops[0], *operands) if len(operands) == 2 else m.plain()


def _named(m: Machine, node: ast.NamedExpr) -> Value:
    value = evaluate(m, node.value)
    m.assign(node.target, value)
    return value


def _subscript(m: Machine, node: ast.Subscript) -> Value:
    whole, key = evaluate(m, node.value), evaluate(m, node.slice)
    part = whole.item(m, key)
    if isinstance(whole, Data) and isinstance(part, Data) and part.whole is whole:
        part.shape = shapes.indexed(shapes.of(whole), key, node.slice)
    return part


def _slice(m: Machine, node: ast.Slice) -> Value:
    return Slice([evaluate(m, bound) if bound else NONE for bound in (node.lower, node.upper, node.step)])


def _yield(m: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value = evaluate(m, node.value) if node.value else NONE
    for tape in m.context.tapes or ():  # it goes on recording while the generator is paused
        tape.out_of_sight = True
    yielded = m.context.scope.state.get(functions.YIELDED)
    if isinstance(yielded, Sequence):
        yielded.yielded_under = m.context.switch.pause
        yielded.replace(
            m, yielded.items + (Items([value]) if isinstance(node, ast.Yield) else value.elements(m))
        )
    return m.foreign()


def _formatted(m: Machine, node: ast.JoinedStr) -> Value:
    parts = [
        evaluate(m, part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values
    ]
    simple = not any(
        isinstance(p, ast.FormattedValue) and (p.format_spec or p.conversion > 0) for p in node.values
    )
    texts = [str(part.value) for part in parts if isinstance(part, Const)]
    return (
        Const("".join(texts))
        if simple and len(texts) == len(parts) and sum(map(len, texts)) < 200
        else m.plain()
    )


_HANDLERS: dict[type, Callable[[Machine, Any], Value]] = {
    ast.Constant: lambda m, node: Const(node.value),
    ast.Name: lambda m, node: scope_of(m).lookup(m, node.id),
    ast.Attribute: lambda m, node: evaluate(m, node.value).get(m, node.attr),
    ast.Subscript: _subscript,
    ast.Call: _call,
    ast.BinOp: lambda m, node: operators.binary(m, node.op, evaluate(m, node.left), evaluate(m, node.right)),
    ast.UnaryOp: lambda m, node: operators.unary(m, node.op, evaluate(m, node.operand)),
    ast.Compare: _compare,
    ast.BoolOp: _and_or,
    ast.IfExp: _conditional,
    ast.NamedExpr: _named,
    ast.Lambda: lambda m, node: functions.Function(m, node),
    ast.Dict: _dictionary,
    ast.Slice: _slice,
    ast.JoinedStr: _formatted,
    ast.Await: lambda m, node: evaluate(m, node.value),
    **dict.fromkeys((ast.Yield, ast.YieldFrom), _yield),
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), lambda m, node: Sequence(_items(m, node.elts))),
    **dict.fromkeys(
        (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp),
        lambda m, node: loops.comprehension(m, node),
    ),
}
