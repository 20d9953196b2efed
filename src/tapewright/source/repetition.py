"""Which loops run a place again and again, going by the syntax of its stack."""

from __future__ import annotations

import ast

from tapewright.source.changes import enclosing, loops_around
from tapewright.source.places import Place, callee_name

_FEWEST_TURNS = 4


def loops_of(place: Place) -> list[ast.AST]:
    """Outermost first."""
    return [loop for each in place.stack for loop in reversed(loops_around(each))]


def is_long(loop: ast.AST, fewest: int = _FEWEST_TURNS) -> bool:
    """False for one over a few stages that are written out."""
    match loop:
        case ast.For(iter=ast.Tuple() | ast.List()):
            return False
        case ast.For(iter=ast.Call(ast.Name("range"), [ast.Constant(int(turns))])):
            return turns >= fewest
    return True


def runs_every_turn(place: Place, loop: ast.AST) -> bool:
    """Whether it is in the loop, with no condition between the two."""
    for each in reversed(place.stack):
        for node in enclosing(each):
            if node is loop or isinstance(node, ast.If | ast.IfExp | ast.BoolOp | ast.Try):
                return node is loop
        body = getattr(each.scope, "body", None)
        earlier = [part for part in body if part.lineno < each.node.lineno] if isinstance(body, list) else []
        is_cached = any("cache" in ast.unparse(d) for d in getattr(each.scope, "decorator_list", ()))
        if is_cached or any(isinstance(node, ast.Return) for part in earlier for node in ast.walk(part)):
            return False
    return False


def is_given_a_counter(call: Place) -> bool:
    """Whether a loop's count is among its arguments as a Python number, each of which gets its own trace."""
    counting = [loop for loop in loops_of(call) if isinstance(loop, ast.For)]
    counters = {
        ast.unparse(loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target)
        for loop in counting
        if callee_name(loop.iter) in ("range", "enumerate")
    }
    node = call.node
    pending = [*node.args, *(each.value for each in node.keywords)] if isinstance(node, ast.Call) else []
    for value in pending:
        if isinstance(value, ast.Name) and value.id in counters:
            return True
        if isinstance(value, ast.BinOp | ast.Compare):
            pending += [part for part in ast.iter_child_nodes(value) if isinstance(part, ast.expr)]
    return False
