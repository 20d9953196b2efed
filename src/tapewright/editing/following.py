"""Follow a value through the source, back to what made it or on to what reads it, where there is one way."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from tapewright.editing import arguments, syntax
from tapewright.editing.files import File
from tapewright.source import definitions
from tapewright.source.definitions import Definition
from tapewright.source.places import Place

Written = tuple[File, ast.expr]

_LONGEST_WAY = 12


def trail(files: Sequence[File], file: File, node: ast.expr) -> Iterator[Written]:
    """The expression, and then each that it stands for: by a name, an attribute, a parameter or a result."""
    for _ in range(_LONGEST_WAY):
        yield file, node
        match _sources(files, file, node):
            case [(other, ast.expr() as value)]:
                file, node = other, value
            case _:
                return


def origin(files: Sequence[File], file: File, node: ast.expr) -> Written:
    return list(trail(files, file, node))[-1]


def holds_at(file: File, value: ast.expr, use: ast.AST) -> bool:
    """Whether the names in an expression would have the same values if it stood at a later place."""
    names = [node for node in ast.walk(value) if isinstance(node, ast.Name)]
    is_near = use in file.parents and syntax.scope_of(file, value) is syntax.scope_of(file, use)
    return is_near and all(_reaching(file, n, n.id) == _reaching(file, use, n.id) for n in names)


def readers(
    files: Sequence[File], file: File, node: ast.expr, depth: int = _LONGEST_WAY
) -> Iterator[Written]:
    """The expressions by which a value is at last used: after the names and results that hand it on."""
    match file.parents[node] if depth else None:
        case ast.Assign([ast.Name(name) as target]):
            reads = syntax.reads(syntax.scope_of(file, node), name)
            later = [(file, r) for r in reads if any(d.target is target for d in _named(file, r, name))]
        case ast.Return():
            later = [*callers(files, syntax.scope_of(file, node))] or [(file, node)]
        case _:
            later = [(file, node)]
    for other, each in later:
        yield from [(file, node)] if each is node else readers(files, other, each, depth - 1)


def callers(files: Sequence[File], function: ast.AST) -> list[tuple[File, ast.Call]]:
    """The calls of anything by this function's name, or for a `__call__` by that of an instance."""
    names = {getattr(function, "name", None)}
    if "__call__" in names:
        owners = {getattr(f.parents.get(function), "name", None) for f in files}
        made = (pair for f in files for pair in syntax.assignments(f.tree))
        names |= {
            syntax.last_name(t)
            for t, v in made
            if isinstance(v, ast.Call) and syntax.last_name(v.func) in owners
        }
    return [(f, call) for f in files for call in syntax.calls(f.tree) if syntax.last_name(call.func) in names]


def function_called(files: Sequence[File], file: File, call: ast.Call) -> tuple[File, ast.FunctionDef] | None:
    """The user's function of that name, if there is exactly one."""
    name, module = syntax.last_name(call.func), syntax.qualified(file, call.func)
    found = [(f, n) for f in files for n in f.parents if isinstance(n, ast.FunctionDef) and n.name == name]
    found = [(f, function) for f, function in found if not module or f is not file]
    return found[0] if len(found) == 1 else None


def _sources(files: Sequence[File], file: File, node: ast.expr) -> list[tuple[File, ast.AST | None]]:
    """None stands for a value that is not written out."""
    match node:
        case ast.Name(name):
            scope, found = syntax.scope_of(file, node), _named(file, node, name)
            is_given = name in syntax.parameters(scope) and not _reaching(file, node, name)[1]
            if is_given and isinstance(scope, ast.FunctionDef):
                passed = [(f, arguments.passed_for(scope, name, call)) for f, call in callers(files, scope)]
                return [] if found else [*passed]
            return [(file, _value(each)) for each in found]
        case ast.Attribute(attr=name) if not syntax.qualified(file, node):
            stores = ((f, each) for f in files for each in definitions.of_attribute(name, f))
            return [(f, _value(each)) for f, each in stores if each.replaces]
        case ast.Call() if called := function_called(files, file, node):
            return [(called[0], s.value) for s in syntax.statements(called[1]) if isinstance(s, ast.Return)]
    return []


def _named(file: File, use: ast.AST, name: str) -> list[Definition]:
    """Those that may have given the name its value, in its own scope or in one further out."""
    scopes = [up for up in syntax.ancestors(file, use) if isinstance(up, syntax.Scope)]
    owner = next((scope for scope in scopes if name in syntax.bound_in(scope)), None)
    if owner is scopes[0]:
        return _reaching(file, use, name)[0]
    return [each for each in definitions.of_name(name, owner.body) if each.replaces] if owner else []


def _reaching(file: File, use: ast.AST, name: str) -> tuple[list[Definition], bool]:
    assert isinstance(use, ast.expr | ast.stmt)
    found, is_certain = definitions.reaching(Place(file, use), name)
    return [each for each in dict.fromkeys(found) if each.replaces], is_certain


def _value(definition: Definition) -> ast.AST | None:
    match definition.value, definition.out_of:
        case value, ():
            return value
        case ast.Tuple(items), (int(position),) if position < len(items):
            return items[position]
    return None
