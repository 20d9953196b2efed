"""What the source shows of arrays whose shapes were not recorded, and of axes that were added on purpose."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from tapewright.source import definitions
from tapewright.source.calls import bound_to, operands, parameters
from tapewright.source.places import Function, Place, callee_name, last_name

_ADDS_AXIS = ("expand_dims", "unsqueeze")
_REDUCTIONS = ("sum", "mean", "std", "var", "max", "amax", "min", "amin", "len", "float")
_MOST_EXPRESSIONS = 200


def adds_axis(operation: ast.AST) -> bool:
    """Whether one of its operands is written as `x[:, None]` or the like."""
    return any(map(_has_new_axis, operands(operation)))


def _has_new_axis(node: ast.expr) -> bool:
    match node:
        case ast.Subscript(slice=ast.Tuple(parts)):
            return any(last_name(p) == "newaxis" or getattr(p, "value", p) is None for p in parts)
        case ast.Call(args=[*_, last]) if callee_name(node) in ("reshape", "view"):
            sizes = last.elts if isinstance(last, ast.Tuple | ast.List) else node.args
            return any(getattr(size, "value", None) == 1 for size in sizes[1:])
        case ast.UnaryOp() | ast.BinOp():
            return adds_axis(node)
    return callee_name(node) in _ADDS_AXIS


def reduced_whole(place: Place) -> Place | None:
    """For `np.max(x)` or `x.max()`, with no axis: `x`."""
    match place.node:
        case ast.Call(ast.Attribute(array), [], []) | ast.Call(args=[array], keywords=[]):
            is_axis = isinstance(array, ast.Constant | ast.UnaryOp)
            return place.at(array) if callee_name(place.node) in _REDUCTIONS and not is_axis else None
    return None


def is_whole_result(place: Place) -> bool:
    """Whether it is all that a call gave, and no row of it."""
    for each in _expressions_behind(place, follows_calls=False):
        if not isinstance(each.node, ast.Name):
            return isinstance(each.node, ast.Call) and not _is_of_a_part(each.node)
        if any(found.out_of for found in definitions.reaching(each, each.node.id)[0]):
            break
    return False


def _is_of_a_part(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Subscript)


def arithmetic_behind(place: Place) -> Iterator[Place]:
    """The arithmetic that gave this expression its operands, the nearest first."""
    behind = _expressions_behind(place, follows_calls=True)
    return (each for each in behind if isinstance(each.node, ast.BinOp) and each.node is not place.node)


def likeliest_meeting(arithmetic: Iterable[Place]) -> Place | None:
    """The first that seems to have an array on each side. A bare factor is more often a number."""
    pairs = [
        place for place in arithmetic if not any(_is_number(place.at(each)) for each in operands(place.node))
    ]
    return min(pairs, key=lambda place: _may_scale(place.node), default=None)


def _may_scale(node: ast.AST) -> bool:
    if not isinstance(node, ast.BinOp) or isinstance(node.op, ast.Add | ast.Sub):
        return False
    sides = operands(node)
    is_masked = any(isinstance(side, ast.BinOp) and isinstance(side.op, ast.Sub) for side in sides)
    return any(map(last_name, sides)) and not is_masked


def _is_number(place: Place) -> bool:
    node = place.node
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return all(_is_number(place.at(each)) for each in operands(node))
    if isinstance(node, ast.Name):
        found = _values_of(place, node.id)
        return bool(found) and all(isinstance(each.node, ast.Constant) for each in found)
    return isinstance(node, ast.Constant) or reduced_whole(place) is not None


def _expressions_behind(start: Place, *, follows_calls: bool) -> Iterator[Place]:
    pending, seen = [start], {start.node}
    for place in pending:
        yield place
        node = place.node
        if isinstance(node, ast.Name):
            found = _values_of(place, node.id)
        elif isinstance(node, ast.Subscript):
            found = [place.at(node.value)]
        else:
            found = [*map(place.at, reversed(operands(node)))] if follows_calls else []
        fresh = [each for each in found if each.node not in seen and len(seen) < _MOST_EXPRESSIONS]
        seen.update(each.node for each in fresh)
        pending += fresh


def _values_of(use: Place, name: str) -> list[Place]:
    found, scope, caller = definitions.reaching(use, name)[0], use.scope, use.caller
    if not found and isinstance(scope, Function) and name in parameters(scope):
        if caller is None or not isinstance(caller.node, ast.Call):
            return []
        return [*map(caller.at, bound_to(name, scope, caller.node))]
    found = found or definitions.of_name(name, use.document.tree.body)
    return [use.at(each.value) for each in found]
