"""Keep in a variable the Python number that a compiled function froze."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault, Part
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

# A whole number at the start may be only the first of a series of fractions.
_KINDS: dict[type, list[type]] = {bool: [bool], int: [int, float], float: [float]}


def keep_in_variable(fault: Fault) -> Iterator[Proposal]:
    named = re.match(r"keep `([\w.]+)` in (a|one) variable", fault.finding.help)
    if not named:
        return
    mentions = list(_mentions(fault, named[1]))
    stores = [(file, node) for file, node in mentions if isinstance(node.ctx, ast.Store)]
    file, first = _first_store(stores)
    making = file.parents[first]
    if not isinstance(making, ast.Assign) or len(making.targets) > 1:
        raise NoEditError
    initial = following.origin(fault.files, file, making.value)[1]
    kind = type(initial.value) if isinstance(initial, ast.Constant) else float
    for each in _KINDS.get(kind, []):
        tf = tapes.tensorflow_name(file)
        dtype = f", dtype={tf}.float32" * (each is float and not (kind is float and initial is making.value))
        edits = file.replace(
            making.value, f"{tf}.Variable({file.code(making.value)}, trainable=False{dtype})"
        )
        on_host = [part for part in mentions if part not in stores and _is_on_host(fault, part, stores)]
        numbers = {node: f"{each.__name__}({other.code(node)})" for other, node in on_host}
        for other, store in stores:
            edits += [] if store is first else _assigned(other, store, numbers)
        rewritten = {other.statement(store) for other, store in stores}
        for other, node in on_host:
            edits += [] if other.statement(node) in rewritten else other.replace(node, numbers[node])
        yield fault.proposal(f"keep `{named[1]}` in a variable, and assign to that", edits, Change.FORWARD)


def _mentions(fault: Fault, name: str) -> Iterator[tuple[File, ast.Name | ast.Attribute]]:
    last, is_attribute = name.rpartition(".")[2], "." in name
    for file in fault.files if is_attribute else [fault.file]:
        for node in file.parents:
            if isinstance(node, ast.Attribute) and is_attribute and node.attr == last:
                yield file, node
            elif isinstance(node, ast.Name) and not is_attribute and node.id == last:
                scopes = (up for up in syntax.ancestors(file, node) if isinstance(up, syntax.Scope))
                owner = next((scope for scope in scopes if last in syntax.bound_in(scope)), None)
                if (
                    owner
                    and owner in syntax.ancestors(fault.file, fault.node)
                    and last not in syntax.parameters(owner)
                ):
                    yield file, node


def _first_store(stores: list[tuple[File, ast.Name | ast.Attribute]]) -> Part:
    """The one that runs once, before all others: in a constructor, or else first in the name's own scope."""
    scopes: dict[ast.AST, syntax.Scope] = {node: syntax.scope_of(file, node) for file, node in stores}
    found: list[Part] = [
        (file, node) for file, node in stores if getattr(scopes[node], "name", "") == "__init__"
    ]
    if not found:
        own = [(f, n) for f, n in stores if isinstance(n, ast.Name) and n.id in syntax.bound_in(scopes[n])]
        found = [min(own, key=lambda part: part[1].lineno)] if own else []
    if len(found) != 1 or found[0][0].statement(found[0][1]) not in scopes[found[0][1]].body:
        raise NoEditError
    return found[0]


def _is_on_host(fault: Fault, read: Part, stores: list[tuple[File, ast.Name | ast.Attribute]]) -> bool:
    """Code that runs as plain Python still gets a plain number."""
    scope = syntax.scope_of(*read)
    if isinstance(scope, ast.Module):
        return not any(isinstance(up, ast.Lambda) for up in syntax.ancestors(*read))
    is_traced = any(scope is syntax.scope_of(*part) for part in fault.story[1:]) or fault.says(
        "does not advance"
    )
    is_beside_store = any(scope is syntax.scope_of(*store) for store in stores)
    return is_beside_store and not is_traced


def _assigned(file: File, store: ast.expr, numbers: dict[ast.Name | ast.Attribute, str]) -> list[Edit]:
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
