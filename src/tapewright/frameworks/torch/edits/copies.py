"""Remedies for a tensor that was detached, or made anew from the values of others."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File, Proposal
from tapewright.editing.kinds import SEQUENCES, kind_of
from tapewright.frameworks.torch.edits import spelling, training, wrappers

_ASK_NO_GRADIENT = ("detach", "data", "size", "shape", "device")


def drop_stop(fault: Fault) -> Iterator[Proposal]:
    """Another loss or another caller that has the same value goes on getting it detached."""
    file, node = fault.file, fault.node
    if not isinstance(node, ast.expr) or not (value := spelling.stopped(node)):
        return
    edits, summary = _replaced(file, node, file.code(value)), f"keep `{ast.unparse(value)}` in the graph"
    guesses = [*_for_other_losses(fault, node), *_for_other_callers(fault)]
    for index, uses in enumerate([*guesses, []]):
        kept = [edit for other, use in uses for edit in other.replace(use, f"{other.code(use)}.detach()")]
        yield fault.proposal(
            summary + ", for this loss alone" * bool(uses), edits + kept, is_fallback=index > 0
        )


def _for_other_losses(fault: Fault, stop: ast.expr) -> Iterator[list[following.Written]]:
    """As a fake batch serves the critic's loss and then the generator's. Each loss is tried as the one."""
    file, first = fault.file, fault.statement
    if not isinstance(first, ast.Assign) or first.value is not spelling.with_methods(
        file, stop, spelling.MOVES
    ):
        return
    rounds: dict[ast.stmt, list[following.Written]] = {}
    reads: list[following.Written] = []
    for statement in syntax.statements(syntax.scope_of(file, first)):
        parts = syntax.expressions(statement) if statement.lineno > first.lineno else []
        reads += [
            (file, read) for part in parts for read in syntax.reads(part, ast.unparse(first.targets[0]))
        ]
        if reads and any(
            training.loss_given(fault, file, call) for part in parts for call in syntax.calls(part)
        ):
            rounds[statement], reads = reads, []
    told = [other.statement(node) for other, node in fault.story]
    for trains in [each for each in rounds if each in told] or list(rounds)[::-1]:
        others = [use for each, uses in rounds.items() if each is not trains for use in uses]
        if others := [
            (f, read) for f, read in others if getattr(f.parents[read], "attr", "") not in _ASK_NO_GRADIENT
        ]:
            yield others


def _for_other_callers(fault: Fault) -> Iterator[list[following.Written]]:
    statement, function = fault.statement, syntax.scope_of(fault.file, fault.node)
    if isinstance(statement, ast.Return) and not isinstance(statement.value, ast.Tuple):
        callers = following.callers(fault.project, function)
        calls = [(file, call) for file, call in callers if not spelling.is_paused(file, call)]
        for others in training.bystanders(fault, dict.fromkeys(file.statement(call) for file, call in calls)):
            yield [(file, call) for file, call in calls if file.statement(call) in others]


def read_the_parameters(fault: Fault) -> Iterator[Proposal]:
    """A state dictionary holds them detached."""
    if spelling.is_call_of(call := fault.node, fault.file, "state_dict"):
        yield fault.proposal(
            "read the parameters themselves", arguments.given(fault.file, call, "keep_vars", "True")
        )


def drop_new_leaf(fault: Fault) -> Iterator[Proposal]:
    """`requires_grad_()` on a result begins a new graph there, and hides the error that said so."""
    file, node = fault.file, fault.node
    match fault.statement, node:
        case ast.Assign([ast.Attribute(_, "requires_grad")], ast.Constant(True)), _:
            edits = file.remove(fault.statement)
        case _, ast.Call(ast.Attribute(value, "requires_grad_"), [] | [ast.Constant(True)]) as call:
            edits = _replaced(file, call, spelling.unstopped(file.code(value)))
        case _:
            return
    yield fault.proposal("drop `requires_grad`, which begins a new graph", edits)


def drop_wrapper(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if not isinstance(call, ast.Call) or not (value := wrappers.wrapped_value(file, call)):
        return

    def code(node: ast.expr) -> str:
        if isinstance(node, ast.ListComp):
            return file.splice(node, {node.elt: code(node.elt)})
        return spelling.unstopped(file.code(node))

    def replaced(tensor: str) -> list[Edit]:
        whole = spelling.with_methods(file, call, ("requires_grad_",))
        return _replaced(file, whole, wrappers.unwrapped(file, call, tensor))

    is_list = kind_of(*following.origin(fault.project, file, value)) in SEQUENCES
    if not is_list:  # it may still be one, that the source does not show
        yield fault.proposal(f"use `{ast.unparse(value)}` itself", replaced(code(value)))
    for flattens in (False, True) if syntax.last_name(call.func) not in ("Parameter", "Variable") else ():
        edits = replaced(wrappers.stacked(file, value, code, flattens=flattens))
        yield fault.proposal(
            "stack the tensors" + ", as numbers" * flattens, edits, is_fallback=flattens or not is_list
        )


def _replaced(file: File, node: ast.expr, code: str) -> list[Edit]:
    """A statement that is left with nothing to do goes."""
    match statement := file.parents[node]:
        case ast.Expr() if isinstance(ast.parse(f"({code})", mode="eval").body, ast.Name | ast.Attribute):
            edits = file.remove(statement)
        case ast.Assign([target]) if ast.unparse(target) == code:
            edits = file.remove(statement)
        case _:
            edits = file.replace(node, syntax.atom(code) if "\n" in code else syntax.fitted(file, node, code))
    return edits + detached_for_numpy(file, file.statement(node))


def detached_for_numpy(file: File, first: ast.stmt) -> list[Edit]:
    """What this statement makes will require a gradient, and a later `.numpy()` of it would raise."""
    live, edits = syntax.names(first, ast.Store), []
    later = (s for s in syntax.statements(syntax.scope_of(file, first)) if s.lineno > first.lineno)
    for statement in later:
        values = syntax.expressions(statement)
        for call in (call for value in values for call in syntax.calls(value)):
            match call.func:
                case ast.Attribute(tensor, "numpy") if _is_live(tensor, live) and not spelling.is_paused(
                    file, call
                ):
                    end = file.extent(call.func)[1] - len("numpy")
                    edits.append(Edit(file.path, end, end, "detach()."))
        if isinstance(statement, ast.Assign) and _is_live(statement.value, live):
            live |= syntax.names(statement, ast.Store)
    return edits


def _is_live(node: ast.AST, live: set[str]) -> bool:
    if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in live:
        return True
    ends = isinstance(node, ast.Compare) or getattr(node, "attr", "") in ("argmax", "item", "numpy", "shape")
    return (
        not ends and not spelling.stopped(node) and any(_is_live(c, live) for c in ast.iter_child_nodes(node))
    )
