"""Remedies for an operation with no gradient, or a gradient of zero: a draw, a decision or a rounding."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, Proposal
from tapewright.editing.kinds import callee, literal
from tapewright.frameworks.torch.edits import losses, spelling

_ROUNDINGS = ("round", "floor", "ceil", "trunc", "sign")
_CASTS = ("long", "int", "short", "byte", "char", "to", "type")


def reparameterise(fault: Fault) -> Iterator[Proposal]:
    file, call, summary = fault.file, fault.node, "draw so that the gradient passes through the sample"
    match call:
        case ast.Call(ast.Attribute(_, "sample")):
            yield fault.proposal(summary, file.replace(call.func, spelling.renamed(file, call, "rsample")))
        case ast.Call() if callee(file, call) == "torch.normal" and len(call.args) + len(call.keywords) == 2:
            given = [
                file.code(each)
                for each in (syntax.argument(call, 0, "mean"), syntax.argument(call, 1, "std"))
                if each
            ]
            code = f"{spelling.torch_name(file)}.distributions.Normal({', '.join(given)}).rsample()"
            yield fault.proposal(summary, file.replace(call, code))


def train_on_scores(fault: Fault) -> Iterator[Proposal]:
    """A loss that is handed a decision gets what was decided on. Other readers keep the decision."""
    file, decision = fault.file, fault.node
    if not isinstance(decision, ast.expr) or not (scores := _undecided(file, decision)):
        return
    is_class = spelling.is_call_of(decision, file, "argmax", "max")
    for loss in losses.losses_in(fault, file, syntax.scope_of(file, decision)):
        if is_class != (loss.name in losses.OF_CLASSES) or not _comes_from(file, loss.given, decision):
            continue
        is_inside = decision in ast.walk(loss.given)
        if is_class:
            labels = loss.wanted and spelling.beneath(loss.wanted, ("float",))
            edits = file.replace(loss.wanted, file.code(labels)) if loss.wanted and labels else []
            place, code = loss.given, file.code(scores)
        else:
            edits, place = [], decision if is_inside else loss.given
            code = file.code(scores) if is_inside else _without(file, loss.given, decision, scores)
        if not is_inside and (syntax.calls(scores) or not following.holds_at(file, scores, loss.call)):
            if any(loss.call not in syntax.ancestors(*use) for use in _readers(fault, decision)):
                continue
            place, code = (_whole(file, decision) if is_class else decision), file.code(scores)
        edits += file.replace(place, syntax.fitted(file, place, code))
        yield fault.proposal("give the loss the values, and not the decision", edits, Change.VALUE)


def pass_straight_through(fault: Fault) -> Iterator[Proposal]:
    """For a value that is rounded on its way through a model. Every number stays as it was."""
    file, call = fault.file, fault.node
    if not spelling.is_call_of(call, file, *_ROUNDINGS, *_CASTS) or not (
        value := spelling.operand(file, call)
    ):
        return
    hard = spelling.with_methods(file, call, ("float", "double", "half", "to", "type", "type_as"))
    edits, name = [], file.code(value)
    if not isinstance(value, ast.Name):
        if any(isinstance(up, ast.Lambda | ast.ListComp | ast.IfExp) for up in syntax.ancestors(file, call)):
            return
        written, name = syntax.atom(name) if "\n" in name else name, syntax.fresh_name(file, "unrounded")
        edits = file.insert_before(fault.statement, f"{name} = {written}")
    code = f"{name} + ({file.splice(hard, {value: name})} - {name}).detach()"
    edits += file.replace(hard, syntax.fitted(file, hard, code))
    yield fault.proposal("round as before, and pass the gradient straight through", edits, is_fallback=True)


def widen_softmax(fault: Fault) -> Iterator[Proposal]:
    """It runs over an axis of length one. Weights that pool belong on the axis which they pool."""
    file, call = losses.maker_of(fault, fault.file, fault.node)
    if not spelling.is_call_of(call, file, "softmax", "log_softmax", "Softmax", "LogSoftmax"):
        return
    old = (dim := spelling.dim_of(file, call)) and literal(file, dim)
    for new in _pooled_axes(fault) or ([-1] if old == 0 else []):
        if new != old:
            edits = arguments.given(file, call, "dim", str(new), spelling.dim_position(file, call))
            yield fault.proposal(f"normalise along dimension {new}", edits, Change.VALUE)
            return
    kinds = {loss.name for each in fault.project for loss in losses.losses_in(fault, each, each.tree)}
    if kinds == {"binary_cross_entropy"}:
        value = spelling.operand(file, call) if syntax.last_name(call.func).islower() else None
        code = (
            f"{spelling.torch_name(file)}.sigmoid({file.code(value)})"
            if value
            else f"{spelling.nn_name(file)}.Sigmoid()"
        )
        yield fault.proposal("use a sigmoid for the one probability", file.replace(call, code), Change.VALUE)
    elif kinds and kinds.isdisjoint(losses.OF_CLASSES):
        yield fault.proposal("drop the softmax", losses.without_activation(fault, file, call), Change.VALUE)


def _pooled_axes(fault: Fault) -> list[int]:
    file, weights = fault.file, syntax.names(fault.statement, ast.Store)
    found = []
    for statement in syntax.statements(syntax.scope_of(file, fault.node)):
        if statement is fault.statement or (
            statement.lineno > fault.node.lineno and syntax.names(statement) & weights
        ):
            weights |= syntax.names(statement, ast.Store)
            for call in (call for each in syntax.expressions(statement) for call in syntax.calls(each)):
                is_after = statement is not fault.statement or fault.node in ast.walk(call)
                dim = spelling.dim_of(file, call) if spelling.is_call_of(call, file, "sum") else None
                axis = 1 if spelling.is_call_of(call, file, "bmm") else dim and literal(file, dim)
                found += [axis] if is_after and isinstance(axis, int) else []
    return found


def _undecided(file: File, decision: ast.expr) -> ast.expr | None:
    match decision:
        case ast.Compare(value, [ast.Gt() | ast.GtE()], [bound]) if literal(file, bound) == 0.5:
            return value
        case ast.Call(ast.Attribute(value, "gt" | "ge"), [bound]) if literal(file, bound) == 0.5:
            return value
    if spelling.is_call_of(decision, file, "argmax", "max", "round", *_CASTS):
        return spelling.operand(file, decision)
    return None


def _whole(file: File, decision: ast.expr) -> ast.expr:
    return spelling.with_methods(file, decision, (*spelling.MOVES, *spelling.RESHAPES))


def _readers(fault: Fault, decision: ast.expr) -> Iterator[following.Written]:
    return following.readers(fault.project, fault.file, _whole(fault.file, decision))


def _comes_from(file: File, given: ast.expr, decision: ast.expr) -> bool:
    """By way of nothing but names, casts and changes of shape."""
    bare = given
    while bare is not decision and isinstance(bare, ast.Call | ast.Subscript):
        inner = bare.value if isinstance(bare, ast.Subscript) else getattr(bare.func, "value", None)
        if inner is None or syntax.last_name(getattr(bare, "func", bare)) not in (
            "",
            *spelling.MOVES,
            *spelling.RESHAPES,
        ):
            return False
        bare = inner
    if not isinstance(bare, ast.Name):
        return bare is decision
    made = file.statement(decision)
    is_made = isinstance(made, ast.Assign) and made is not file.statement(bare)
    return (
        isinstance(made, ast.Assign)
        and is_made
        and bare.id in syntax.names(made, ast.Store)
        and _comes_from(file, made.value, decision)
    )


def _without(file: File, given: ast.expr, decision: ast.expr, scores: ast.expr) -> str:
    """The loss's argument written out, with the scores in the decision's place."""
    whole = _whole(file, decision)
    is_cast_only = spelling.beneath(whole, ("float",)) is decision
    code = (
        file.code(scores) if is_cast_only else file.splice(whole, {decision: syntax.atom(file.code(scores))})
    )
    name = spelling.beneath(given, (*spelling.MOVES, *spelling.RESHAPES))
    return file.splice(given, {name: syntax.atom(code)})
