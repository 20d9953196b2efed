"""Let a compiled function see the changes to a Python value that it froze."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.editing.following import Written
from tapewright.frameworks.tensorflow.edits import tapes


class _Uses(NamedTuple):
    """Of a name, an attribute or an entry of a dictionary."""

    initial: list[Written]
    """The values that it may start from."""
    stores: list[Written]
    reads: list[Written]


def keep_in_variable(fault: Fault) -> Iterator[Proposal]:
    name = _frozen(fault)
    uses = _uses(fault, name)
    if len(uses.initial) != 1:
        return
    [(file, start)], tf = uses.initial, tapes.tensorflow_name(uses.initial[0][0])
    value = following.origin(fault.project, file, start)[1]
    if isinstance(value, ast.Call | ast.Subscript) and not re.search(r"it to -?\d", fault.finding.label):
        return  # an array, which is better passed in
    on_host = [read for read in uses.reads if _is_on_host(fault, read, uses)]
    rewritten = {other.statement(store) for other, store in uses.stores}
    for kind in _kinds(value, rewritten):
        is_plain = isinstance(start, ast.Constant) and type(start.value) is kind
        dtype = f", dtype={tf}.float32" * (kind is float and not is_plain)
        edits = file.replace(start, f"{tf}.Variable({file.code(start)}, trainable=False{dtype})")
        numbers = {node: f"{kind.__name__}({other.code(node)})" for other, node in on_host}
        for other, store in uses.stores:
            edits += _assigned(other, store, numbers)
        for other, node in on_host:
            edits += [] if other.statement(node) in rewritten else other.replace(node, numbers[node])
        yield fault.proposal(f"keep `{name}` in a variable, and assign to that", edits, Change.FORWARD)


def pass_as_argument(fault: Fault) -> Iterator[Proposal]:
    """For a batch. A Python number would have the function traced again for each of its values."""
    file, name = fault.file, _frozen(fault)
    if (
        not name.isidentifier()
        or re.search(r"it to \S", fault.finding.label)
        or fault.says("does not advance")
    ):
        return
    scopes = [syntax.scope_of(f, node) for f, node in fault.story[1:2] if f is file]
    for function in (each for each in scopes if isinstance(each, ast.FunctionDef) and each.decorator_list):
        calls = following.callers([file], function)
        is_in_view = all(syntax.scope_of(*call) is syntax.scope_of(file, fault.node) for call in calls)
        if calls and is_in_view and not function.args.defaults:
            loops = [loop for _, call in calls for loop in syntax.loops_around(file, call)]
            rebound = {name}.union(*(syntax.names(loop, ast.Store) for loop in loops))
            free = syntax.names(function) - syntax.bound_in(function)
            names = sorted(filter(str.isidentifier, rebound & free))
            edits = arguments.parameter_added(file, function, ", ".join(names))
            passed = ", ".join([name, *(f"{each}={each}" for each in names if each != name)])
            edits += [edit for _, call in calls for edit in arguments.given(file, call, name, passed)]
            yield fault.proposal(f"pass `{'`, `'.join(names)}` to `{function.name}`", edits, Change.FORWARD)


def compile_again(fault: Fault) -> Iterator[Proposal]:
    """After a change to what is frozen. It takes a new optimizer, since the old knows other weights."""
    file = fault.file
    if not fault.says("the old value of `trainable`"):
        return
    for block in (each for each in syntax.ancestors(file, fault.statement) if isinstance(each, syntax.Scope)):
        steps = [(each, call) for each in block.body if (call := _method_call(each))]
        fits = (pair for pair in steps if pair[0].lineno > fault.node.lineno and pair[1].attr == "fit")
        for fit, method in list(fits)[:1]:
            wanted = f"{ast.unparse(method.value)}.compile"
            earlier = [
                each for each, other in steps if ast.unparse(other) == wanted and each.lineno < fit.lineno
            ]
            optimizer = syntax.argument(syntax.calls(earlier[-1])[0], 0, "optimizer") if earlier else None
            if isinstance(optimizer, ast.Call | ast.Constant):
                edits = file.insert_before(fit, file.code(earlier[-1]))
                yield fault.proposal(
                    "compile again after the change", edits, Change.FORWARD, changes_variables=True
                )


def _kinds(start: ast.expr, changes: set[ast.stmt]) -> list[type]:
    """A whole number at the start may be only the first of a series of fractions, unless it counts."""
    kind = type(start.value) if isinstance(start, ast.Constant) else float
    if kind is int:
        counts = all(re.fullmatch(r".* [+-]= \d+", ast.unparse(each)) for each in changes)
        return [int, float] if counts else [float, int]
    return [kind] if kind in (bool, float) else []


def _method_call(statement: ast.stmt) -> ast.Attribute | None:
    calls = syntax.calls(statement) if isinstance(statement, ast.Expr | ast.Assign) else []
    return next((call.func for call in calls if isinstance(call.func, ast.Attribute)), None)


def _frozen(fault: Fault) -> str:
    if named := re.match(r"keep `(\w+(\.\w+|\[['\"]\w+['\"]\])*)` in (a|one) variable", fault.finding.help):
        return named[1]
    raise NoEditError


def _uses(fault: Fault, name: str) -> _Uses:
    everything = [(file, node) for file in fault.project for node in file.parents]
    initial: list[Written] = []
    match ast.parse(name, mode="eval").body:
        case ast.Attribute(attr=last):
            found = [(f, n) for f, n in everything if isinstance(n, ast.Attribute) and n.attr == last]
            classes = [(f, each) for f, n in everything if isinstance(n, ast.ClassDef) for each in n.body]
            fields = (
                (f, pair) for f, s in classes if not hasattr(s, "body") for pair in syntax.assignments(s)
            )
            initial = [(f, value) for f, (target, value) in fields if ast.unparse(target) == last]
            mentions: list[Written] = [*found]
        case ast.Subscript(slice=ast.Constant(key)):
            entries = ((f, n) for f, n in everything if isinstance(n, ast.Subscript))
            mentions = [(f, n) for f, n in entries if getattr(n.slice, "value", None) == key]
            tables = (
                (f, zip(n.keys, n.values, strict=True)) for f, n in everything if isinstance(n, ast.Dict)
            )
            initial = [(f, v) for f, pairs in tables for k, v in pairs if getattr(k, "value", None) == key]
        case _:
            mentions = [(fault.file, n) for n in _same_name(fault.file, fault.node, name)]
    stores = [(f, n) for f, n in mentions if isinstance(getattr(n, "ctx", None), ast.Store)]
    reads = [each for each in mentions if each not in stores]
    for file, store in sorted(stores, key=lambda each: each[1].lineno):
        statement, scope = file.parents[store], syntax.scope_of(file, store)
        is_first = not initial and isinstance(store, ast.Name) and store.id in syntax.bound_in(scope)
        is_setting_up = is_first or getattr(scope, "name", "") == "__init__"
        if is_setting_up and isinstance(statement, ast.Assign) and statement in scope.body:
            initial.append((file, statement.value))
            stores.remove((file, store))
    return _Uses(initial, stores, reads)


def _same_name(file: File, place: ast.AST, name: str) -> Iterator[ast.Name]:
    """The mentions of what the name means at this place."""

    def owner(node: ast.AST) -> ast.AST | None:
        scopes = (up for up in syntax.ancestors(file, node) if isinstance(up, syntax.Scope))
        return next((scope for scope in scopes if name in syntax.bound_in(scope)), None)

    named = (node for node in file.parents if isinstance(node, ast.Name) and node.id == name)
    return (node for node in named if owner(node) is owner(place))


def _is_on_host(fault: Fault, read: Written, uses: _Uses) -> bool:
    """Code that runs as plain Python still gets a plain number."""
    scope = syntax.scope_of(*read)
    if isinstance(scope, ast.Module):
        return not any(isinstance(up, ast.Lambda) for up in syntax.ancestors(*read))
    is_traced = fault.says("does not advance") or any(scope is syntax.scope_of(*s) for s in fault.story[1:])
    return not is_traced and any(scope is syntax.scope_of(*store) for store in uses.stores)


def _assigned(file: File, store: ast.expr, numbers: dict[ast.expr, str]) -> list[Edit]:
    statement, name = file.parents[store], file.code(store)
    if not isinstance(statement, ast.Assign | ast.AugAssign) or len(getattr(statement, "targets", [])) > 1:
        raise NoEditError
    inside = set(ast.walk(statement.value))
    value = file.splice(statement.value, {node: code for node, code in numbers.items() if node in inside})
    match statement:
        case ast.AugAssign(op=ast.Add() | ast.Sub() as sign):
            code = f"{name}.assign_{'add' if isinstance(sign, ast.Add) else 'sub'}({value})"
        case ast.AugAssign(op=ast.Mult() | ast.Div() as sign):
            code = f"{name}.assign({name} {'*' if isinstance(sign, ast.Mult) else '/'} {syntax.atom(value)})"
        case ast.Assign():
            code = f"{name}.assign({value})"
        case _:
            raise NoEditError
    return file.replace(statement, code)
