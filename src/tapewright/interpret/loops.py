"""Loops and comprehensions.

A short sequence that is known is unrolled. Any other loop is followed twice, so that the second pass sees
what the first left behind, and whatever a pass changes is then taken to go on changing.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from tapewright.interpret.containers import Mapping, Sequence
from tapewright.interpret.core import NONE, Const, Data, Items, Machine, Value
from tapewright.interpret.scopes import Scope, scope_of
from tapewright.interpret.undo import Junction

_MOST_UNROLLED = 12
_MOST_KEPT_APART = 100

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def for_loop(m: Machine, node: ast.For | ast.AsyncFor) -> bool:
    def one_pass(value: Value) -> bool:
        m.assign(node.target, value)
        return m.execute(node.body)

    items = _passes(m, m.evaluate(node.iter))
    if not items.exact and len(items.values) == 1:
        items += items
    return _repeat(m, items, one_pass, node.orelse)


def while_loop(m: Machine, node: ast.While) -> bool:
    def one_pass(_: Value) -> bool:
        return m.evaluate(node.test).truth() is False or m.execute(node.body)

    return _repeat(m, Items([NONE, NONE], exact=False), one_pass, node.orelse)


def _passes(m: Machine, iterable: Value) -> Items:
    items = iterable.elements(m)
    count = len(items.values)
    if count <= _MOST_UNROLLED or (count <= _MOST_KEPT_APART and any(map(_stays_apart, items.values))):
        return items
    if all(isinstance(v, Const | Data | Sequence) for v in items.values):
        return Items([m.join(items.values)], exact=False, certain=items.certain)
    return items


def _stays_apart(value: Value) -> bool:
    row = value.items.values if isinstance(value, Sequence) else (value,)
    return any(isinstance(each, Data) and each.stays_apart for each in row)


def _repeat(m: Machine, items: Items, one_pass: Callable[[Value], bool], orelse: Iterable[ast.stmt]) -> bool:
    breaks = m.junction()
    goes_on = True
    for value in items.values:
        continues = m.junction()
        with m.within(m.context._replace(breaks=breaks, continues=continues)):
            goes_on = continues.close(falls_through=one_pass(value))
        if not goes_on:
            break
        if not items.exact:
            _widen(m, continues, certain=items.certain)
    return breaks.close(falls_through=goes_on and m.execute(orelse))


def _widen(m: Machine, one_pass: Junction[Value], *, certain: bool) -> None:
    for owner, key, old, new in one_pass.changes():
        if certain and _stays_apart(owner) and isinstance(owner, Data):
            continue  # it has had its turn
        if isinstance(new, Items) and old:
            m.write(owner, key, Items(new.values, exact=False, certain=certain and new.certain))
        elif isinstance(new, Const) and isinstance(old, Const | Data):
            m.write(owner, key, m.join([old, new]))


def comprehension(m: Machine, node: Comprehension) -> Value:
    result = Mapping() if isinstance(node, ast.DictComp) else Sequence(())
    context = m.context._replace(scope=Scope(scope_of(m)))
    if isinstance(node, ast.GeneratorExp):  # it runs later, under whatever tape is open then
        context = context._replace(tapes=context.tapes or None)
    with m.within(context):
        _generate(m, node, node.generators, result, Items(()))
    return result


def _generate(
    m: Machine, node: Comprehension, clauses: list[ast.comprehension], result: Value, so_far: Items
) -> None:
    """`so_far` is empty, and carries how exact and how certain the enclosing clauses are."""
    if not clauses:
        if isinstance(node, ast.DictComp):
            result.set_item(m, m.evaluate(node.key), m.evaluate(node.value))
        elif isinstance(result, Sequence):
            element = so_far.like([m.evaluate(node.elt)])
            result.replace(m, result.items + element)
        return
    items = _passes(m, m.evaluate(clauses[0].iter))
    for value in items.values:
        m.assign(clauses[0].target, value)
        truths = [m.evaluate(test).truth() for test in clauses[0].ifs]
        if False not in truths:
            filtered = Items((), certain=None not in truths)
            _generate(m, node, clauses[1:], result, so_far + items.like(()) + filtered)
