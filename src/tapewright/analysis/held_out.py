"""What the source does with a forward pass that trains nothing: score it, or draw samples from it."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator

from tapewright.source import definitions
from tapewright.source.places import Place, callee_name, last_name

_SCORES = re.compile(r"update_state|equal|subtract|ms?a?e|\w*(accuracy|entropy|_error|_score|_logits)")
_SPREADS = re.compile(r"(reduce_)?(std|var|variance)|moments|percentile|quantile")
_MAPS = ("map", "map_fn", "vectorized_map")
_COPIES = ("tile", "repeat", "broadcast_to")
_COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)
_FEWEST_SAMPLES = 5


def is_scored(result: Place) -> bool:
    """Whether it is compared with something, or handed with something else to a loss, metric or helper."""
    for use in uses(result):
        match use.parent:
            case ast.BinOp(left, ast.Sub(), right) | ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                if not isinstance(left, ast.Constant) and not isinstance(right, ast.Constant):
                    return True
            case ast.Call(function, [_, _, *_] as arguments) if use.node in arguments and _may_score(
                function
            ):
                return True
    return False


def _may_score(function: ast.expr) -> bool:
    match function:
        case ast.Name(name):
            return not hasattr(builtins, name)
        case ast.Attribute(owner, name):
            return last_name(owner) in ("self", "losses", "metrics") or bool(_SCORES.fullmatch(name))
    return True  # made on the spot


def is_used(result: Place) -> bool:
    """For more than its shape."""
    return any(_is_computed_on(use) for use in uses(result))


def _is_computed_on(use: Place) -> bool:
    parent = use.parent
    is_kept = isinstance(parent, ast.expr | ast.keyword) and not isinstance(parent, ast.Lambda)
    return is_kept and getattr(parent, "attr", None) not in ("shape", "dtype")


def is_sampled(result: Place, training: Place) -> bool:
    """Whether the program runs it many times on one input, as Monte Carlo dropout does."""
    if any(_SPREADS.fullmatch(callee_name(use.node) or "") for use in uses(result)):
        return True
    # A compiled function shows only the call that traced it, so its other calls count too.
    calls = (each for place in result.stack for each in _calls_like(place))
    return any(_is_repeated(call, training) or _takes_copies(call) for call in calls)


def has_counterpart(call: Place) -> bool:
    """Whether the same block makes the same call again, in either mode, so that the two can be compared."""

    def outline(place: Place) -> tuple[object, ...]:
        given = (each for each in getattr(place.node, "args", ()) if not isinstance(each, ast.Constant))
        return place.statement.parent, *map(ast.dump, given)

    return any(each.node is not call.node and outline(each) == outline(call) for each in _calls_like(call))


def uses(result: Place) -> Iterator[Place]:
    """The expressions computed from it: in its own function, and in the callers that it is returned to."""
    pending, seen = [result], {result.node}
    for place in pending:
        yield place
        for onward in _onward(place):
            if onward.node not in seen:
                seen.add(onward.node)
                pending.append(onward)


def _onward(place: Place) -> Iterator[Place]:
    parent = place.parent
    if isinstance(parent, ast.Return | ast.Lambda):
        yield from filter(None, [place.caller])
    elif isinstance(parent, ast.Assign) and parent.value is place.node:
        made = definitions.definitions_in(parent)
        names = {each.target.id for each in made if isinstance(each.target, ast.Name)}
        for node in definitions.walk_scope(ast.iter_child_nodes(place.scope)):
            if isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load):
                reaching = definitions.reaching(place.at(node), node.id)[0]
                if any(each.value is place.node for each in reaching):
                    yield place.at(node)
    elif _is_computed_on(place):
        yield place.at(parent)  # type: ignore[arg-type]


def _calls_like(call: Place) -> Iterator[Place]:
    if isinstance(call.node, ast.Call):
        name, callee = callee_name(call.node), ast.dump(call.node.func)
        for node in call.document.parents:
            if isinstance(node, ast.Call) and callee_name(node) == name and ast.dump(node.func) == callee:
                yield call.at(node)


def _is_repeated(call: Place, training: Place) -> bool:
    """Whether it lies in a loop that trains nothing, and that does not change its arguments."""
    read = {node.id for node in ast.walk(call.node) if isinstance(node, ast.Name)}
    if isinstance(scope := call.scope, ast.Lambda) and callee_name(call.document.parents[scope]) in _MAPS:
        return read.isdisjoint(each.arg for each in scope.args.args)
    trains = {place.node for place in training.stack}
    loop: ast.AST = call.node
    while loop is not call.scope and not isinstance(loop, (ast.For, ast.While, *_COMPREHENSIONS)):
        loop = call.document.parents[loop]
    parts = list(ast.walk(loop)) if loop is not call.scope else []
    stored = {node.id for node in parts if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return bool(parts) and read.isdisjoint(stored) and trains.isdisjoint(parts) and not _is_short(loop)


def _is_short(loop: ast.AST) -> bool:
    match getattr(getattr(loop, "generators", [loop])[0], "iter", None):
        case ast.Call(ast.Name("range"), [ast.Constant(int(turns))]):
            return turns < _FEWEST_SAMPLES
    return False


def _takes_copies(call: Place) -> bool:
    given = call.argument(0)
    if given is None:
        return False
    names = (node for node in ast.walk(given.node) if isinstance(node, ast.Name))
    made = (each.value for name in names for each in definitions.reaching(call, name.id)[0])
    return any(callee_name(node) in _COPIES for value in (given.node, *made) for node in ast.walk(value))
