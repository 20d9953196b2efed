"""Statements. Each returns whether the program can go on to the next one."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import Any

from tapewright.interpret import functions, loops, modules, operators, options
from tapewright.interpret.classes import Class
from tapewright.interpret.containers import Sequence, Slice
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.scopes import scope_of
from tapewright.interpret.symbols import FUNCTIONS, PLAIN_DECORATORS, Symbol
from tapewright.interpret.values import constant

DISCARDED = "<discarded>"
"""The name in the registry of the handler that is shown each result that a program throws away."""


def execute(m: Machine, body: Iterable[ast.stmt]) -> bool:
    for statement in body:
        m.spend()
        m.at = statement
        handler = _HANDLERS.get(type(statement))
        if handler and handler(m, statement) is False:
            return False
    return True


def assign(m: Machine, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(id=name):
            value.name = value.name or name
            scope_of(m).assign(m, name, value)
        case ast.Attribute(value=owner, attr=name):
            value.name = value.name or name
            m.evaluate(owner).set(m, name, value)
        case ast.Subscript(value=owner, slice=key):
            container, index = m.evaluate(owner), m.evaluate(key)
            container.set_item(m, index, value)
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            _assign_parts(m, parts, value)


def _assign_parts(m: Machine, parts: list[ast.expr], value: Value) -> None:
    star = next((index for index, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
    if star is None:
        values = m.unpack(value, len(parts))
    elif (items := value.elements(m)).exact and (end := len(items.values) - len(parts) + star + 1) >= star:
        values = [*items.values[:star], Sequence(items.values[star:end]), *items.values[end:]]
    else:
        values = [m.join(items.values)] * len(parts)
        values[star] = Sequence(Items(items.values, certain=False))
    for part, each in zip(parts, values, strict=True):
        assign(m, part.value if isinstance(part, ast.Starred) else part, each)


def _assignment(m: Machine, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        value = m.evaluate(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(m, target, value)


def _augmented(m: Machine, node: ast.AugAssign) -> None:
    left, right = m.evaluate(node.target), m.evaluate(node.value)
    if isinstance(left, Sequence) and isinstance(node.op, ast.Add):
        left.replace(m, left.items + right.elements(m))
    else:
        result = operators.binary(m, node.op, left, right)
        assign(
            m, node.target, left.idiom_in(m).augmented(m, left, result) if isinstance(left, Data) else result
        )


def _expression(m: Machine, node: ast.Expr) -> None:
    if not isinstance(node.value, ast.Constant):
        value = m.evaluate(node.value)
        if isinstance(value, Data) and value.place.node is node.value and DISCARDED in FUNCTIONS:
            FUNCTIONS[DISCARDED](m, Arguments([value]))


def _assert(m: Machine, node: ast.Assert) -> None:
    """To assert that a gradient is not None is not to expect it."""
    expecting = {request for request in m.gradients if request.filtered}
    m.evaluate(node.test)
    for request in m.gradients:
        request.filtered = request in expecting


def _delete(m: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Subscript):
            owner, key = m.evaluate(target.value), m.evaluate(target.slice)
            if isinstance(owner, Sequence):
                everything = isinstance(key, Slice) and key.known == slice(None)
                owner.replace(m, Items(()) if everything else Items(owner.items.values, certain=False))


def _one_of(m: Machine, bodies: Iterable[list[ast.stmt]]) -> bool:
    return m.branch(bodies, lambda body: NONE if execute(m, body) else None) is not None


def _if(m: Machine, node: ast.If) -> bool:
    test = m.evaluate(node.test)
    if (truth := test.truth()) is not None:
        return execute(m, node.body if truth else node.orelse)
    options.note_switch(m, test)
    before, returned = m.junction(), m.context.returns.results if m.context.returns else []
    earlier = len(returned)
    goes_on = _one_of(m, [node.body, node.orelse])
    returned[earlier:] = [m.decided_by(test, value) for value in returned[earlier:]]
    for owner, key, _, new in before.changes():
        if (decided := m.decided_by(test, new)) is not new:
            m.write(owner, key, decided)
    return goes_on


def _match(m: Machine, node: ast.Match) -> bool:
    subject = m.evaluate(node.subject)
    for case in node.cases:
        alternatives = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
        values = [m.evaluate(each.value) for each in alternatives if isinstance(each, ast.MatchValue)]
        options.note_values(m, subject, values)
        if case.guard or len(values) < len(alternatives) or not all(isinstance(v, Const) for v in values):
            break
        if isinstance(subject, Const) and subject.value in map(constant, values):
            return execute(m, case.body)
    for pattern in (part for case in node.cases for part in ast.walk(case.pattern)):
        if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name:
            scope_of(m).assign(m, pattern.name, m.unknown(subject))
    return _one_of(m, [*(case.body for case in node.cases), []])


def _try(m: Machine, node: ast.Try) -> bool:
    # Of a guarded import, the first choice is what the program is written for.
    imports = any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body)
    handlers = [] if imports else [handler.body for handler in node.handlers]
    goes_on = _one_of(m, [node.body + node.orelse, *handlers])
    return execute(m, node.finalbody) and goes_on


def _with(m: Machine, node: ast.With) -> bool:
    with m.within(m.context):
        for item in node.items:
            entered = m.evaluate(item.context_expr).enter(m)
            if item.optional_vars:
                assign(m, item.optional_vars, entered)
        return execute(m, node.body)


def _return(m: Machine, node: ast.Return) -> bool:
    value = m.evaluate(node.value) if node.value else NONE
    if returns := m.context.returns:
        returns.results.append(value)
        returns.arrive()
    return False


def _jump(m: Machine, node: ast.Break | ast.Continue) -> bool:
    if junction := m.context.breaks if isinstance(node, ast.Break) else m.context.continues:
        junction.arrive()
    return False


def _function(m: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    function = functions.Function(m, node)
    m.defined.append(function)
    value: Value = function
    for written in reversed(node.decorator_list):
        value = _decorate(m, written, value)
    scope_of(m).assign(m, node.name, value)


def _decorate(m: Machine, written: ast.expr, function: Value) -> Value:
    named = m.evaluate(written.func if isinstance(written, ast.Call) else written)
    if isinstance(named, Symbol) and named.dotted not in FUNCTIONS:
        plain = named.dotted.startswith(tuple(PLAIN_DECORATORS)) and "gradient" not in named.last
        return function if plain else m.unknown(function)
    decorator = m.evaluate(written) if isinstance(written, ast.Call) else named
    return decorator.call(m, Arguments([function]))


def _class(m: Machine, node: ast.ClassDef) -> None:
    cls = Class(m, node, [m.evaluate(base) for base in node.bases])
    with m.within(m.context._replace(scope=cls.body)):
        execute(m, node.body)
    m.defined.append(cls)
    scope_of(m).assign(m, node.name, cls)


def _import(m: Machine, node: ast.Import) -> None:
    for alias in node.names:
        dotted = alias.name if alias.asname else alias.name.partition(".")[0]
        scope_of(m).assign(m, alias.asname or dotted, modules.Import(m.context.document, 0, dotted))


def _import_from(m: Machine, node: ast.ImportFrom) -> None:
    document, scope = m.context.document, scope_of(m)
    for alias in node.names:
        if alias.name == "*":
            scope.globals.starred.append(modules.Import(document, node.level, node.module or ""))
        else:
            dotted = f"{node.module}.{alias.name}" if node.module else alias.name
            scope.assign(m, alias.asname or alias.name, modules.Import(document, node.level, dotted))


def _declare(m: Machine, node: ast.Global | ast.Nonlocal) -> None:
    scope = scope_of(m)
    for name in node.names:
        outer = scope.parent.holder(name) if scope.parent and isinstance(node, ast.Nonlocal) else None
        scope.declared[name] = outer or scope.globals


_HANDLERS: dict[type, Callable[[Machine, Any], bool | None]] = {
    ast.Assign: _assignment,
    ast.AnnAssign: _assignment,
    ast.AugAssign: _augmented,
    ast.Expr: _expression,
    ast.Assert: _assert,
    ast.Delete: _delete,
    ast.If: _if,
    ast.Match: _match,
    ast.Try: _try,
    getattr(ast, "TryStar", ast.Try): _try,
    ast.With: _with,
    ast.AsyncWith: _with,
    ast.For: lambda m, node: loops.for_loop(m, node),
    ast.AsyncFor: lambda m, node: loops.for_loop(m, node),
    ast.While: lambda m, node: loops.while_loop(m, node),
    ast.Return: _return,
    ast.Break: _jump,
    ast.Continue: _jump,
    ast.Raise: lambda m, node: False,
    ast.FunctionDef: _function,
    ast.AsyncFunctionDef: _function,
    ast.ClassDef: _class,
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    ast.Global: _declare,
    ast.Nonlocal: _declare,
}
