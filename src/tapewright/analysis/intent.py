"""What the code around a gradient call shows of its author's intent."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.source.definitions import walk_scope
from tapewright.source.places import Place, callee_name

_ASSERTS_SAMENESS = ("assertIs", "assertEqual", "assertAllEqual", "assertListEqual")
_CLIPS = ("clip", "clamp", "clip_by_value", "clip_by_norm", "clip_by_global_norm")
_REPEATS = ast.For | ast.While | ast.FunctionDef | ast.AsyncFunctionDef


def asserts_none(call: Place) -> bool:
    """Whether it is a probe: the program asserts that the result is None."""
    statement = call.statement.node
    nodes = walk_scope(ast.iter_child_nodes(call.scope))
    claims = [value for node in nodes for value in _claimed_none(node) if value.lineno >= statement.lineno]
    return _mentions(claims, call.node, _stored(statement))


def _stored(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _claimed_none(node: ast.AST) -> list[ast.expr]:
    """What this assertion says is None, or holds only None."""
    match node:
        case ast.Assert(test):
            return _tested_to_be_none(test)
        case ast.Call(args=[value, *_]) if callee_name(node) == "assertIsNone":
            return [value]
        case ast.Call(args=[test, *_]) if callee_name(node) == "assertTrue":
            return _tested_to_be_none(test)
        case ast.Call(args=[one, other]) if callee_name(node) in _ASSERTS_SAMENESS:
            return [one, other] if _is_none(one) or _is_none(other) else []
    return []


def _tested_to_be_none(test: ast.expr) -> list[ast.expr]:
    match test:
        case ast.Compare(left, [ast.Is() | ast.Eq()], [right]) if _is_none(right):
            return [left]
        case ast.BoolOp(ast.And(), parts):
            return [value for part in parts for value in _tested_to_be_none(part)]
        case ast.Call(ast.Name("all"), [ast.GeneratorExp(each, clauses) | ast.ListComp(each, clauses)]):
            return [clause.iter for clause in clauses if _tested_to_be_none(each)]
    return []


def _is_none(node: ast.expr) -> bool:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return bool(items) and all(map(_is_none, items))
        case ast.BinOp(items, ast.Mult()):
            return _is_none(items)
    return isinstance(node, ast.Constant) and node.value is None


def _mentions(values: list[ast.expr], call: ast.AST, names: set[str]) -> bool:
    parts = (part for value in values for part in ast.walk(value))
    return any(part is call or (isinstance(part, ast.Name) and part.id in names) for part in parts)


def runs_with_each(work: Place, call: Place) -> bool:
    """Whether the work lies in the innermost loop or function around the call, and so is repeated with it."""
    node: ast.AST = call.statement.node
    while node in call.document.parents:
        if isinstance(node := call.document.parents[node], _REPEATS):
            return any(part is work.node for part in ast.walk(node))
    return False


def is_never_read(result: Place) -> bool:
    """Whether a statement throws its result away, or keeps it under names that nothing reads."""
    statement = result.statement.node
    if not isinstance(statement, ast.Assign):
        return isinstance(statement, ast.Expr) and statement.value is result.node
    parts = [part for target in statement.targets for part in ast.walk(target)]
    if any(isinstance(part, ast.Attribute | ast.Subscript) for part in parts):
        return False
    names = _stored(statement)
    reads = (n for n in ast.walk(result.scope) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    return not any(n.id in names and n.lineno > (statement.end_lineno or 0) for n in reads)


def discarded_clips(call: Place) -> Iterator[Place]:
    """The later calls in its function that clip this call's gradients, and whose result nothing reads."""
    if "clip" not in call.document.text and "clamp" not in call.document.text:
        return
    gradients = _stored(call.statement.node)
    nodes = walk_scope(ast.iter_child_nodes(call.scope))
    later = [
        n for n in nodes if isinstance(n, ast.For | ast.Expr | ast.Assign) and n.lineno > call.node.lineno
    ]
    for statement in sorted(later, key=lambda node: node.lineno):
        if isinstance(statement, ast.For):
            gradients |= (
                _stored(statement.target) if _mentions([statement.iter], call.node, gradients) else set()
            )
            continue
        value = statement.value
        clip = value.elt if isinstance(value, ast.ListComp) else value
        is_clip = isinstance(clip, ast.Call) and callee_name(clip) in _CLIPS
        is_of_gradient = _mentions([value], call.node, gradients) or _is_bare_use_of_grad(statement, call)
        if is_clip and is_of_gradient and is_never_read(call.at(value)):
            is_in_place = isinstance(clip, ast.Call) and (
                len(clip.args) > 3 or any(k.arg == "out" for k in clip.keywords)
            )
            if not is_in_place and not _is_read_elsewhere(call.at(statement), gradients):
                yield call.at(clip)


def _is_bare_use_of_grad(statement: ast.stmt, call: Place) -> bool:
    """A call that returns no gradients leaves them in the `grad` of each variable."""
    is_bare = isinstance(statement, ast.Expr) and isinstance(call.statement.node, ast.Expr)
    return is_bare and any(isinstance(n, ast.Attribute) and n.attr == "grad" for n in ast.walk(statement))


def _is_read_elsewhere(statement: Place, gradients: set[str]) -> bool:
    """A new name may be read by another function, or on the loop's next turn."""
    new = (
        {n for t in statement.node.targets for n in _stored(t)} - gradients
        if isinstance(statement.node, ast.Assign)
        else set()
    )
    own = set(ast.walk(statement.node))
    names = (n for n in ast.walk(statement.document.tree) if isinstance(n, ast.Name) and n not in own)
    return any(name.id in new and isinstance(name.ctx, ast.Load) for name in names)
