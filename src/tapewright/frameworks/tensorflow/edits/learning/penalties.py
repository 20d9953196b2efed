"""Bring the penalties that layers ask for into the loss."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

_SUMMARY = "add the layers' penalties to the loss"


def add_in_compute_loss(fault: Fault) -> Iterator[Proposal]:
    file, statement = fault.file, fault.statement
    method = syntax.scope_of(file, statement)
    is_keras_hook = getattr(method, "name", "") == "compute_loss" and "y_pred" in syntax.parameters(method)
    if is_keras_hook and isinstance(statement, ast.Return | ast.Assign) and statement.value:
        code = f"{syntax.atom(file.code(statement.value))} + sum(self.losses)"
        yield fault.proposal(_SUMMARY, file.replace(statement.value, code), Change.LOSS)


def add_under_tape(fault: Fault) -> Iterator[Proposal]:
    file, statement = fault.file, fault.statement
    match statement if tapes.is_under_tape(file, statement) and ".losses" in fault.finding.help else None:
        case ast.Assign([ast.Name(loss)]) | ast.AugAssign(ast.Name(loss)):
            pass
        case _:
            return
    while not isinstance(file.parents[statement], ast.With):  # once, and not on each turn of a loop
        statement = file.statement(file.parents[statement])
    block = file.parents[statement]
    assert isinstance(block, ast.With)
    read = syntax.names(block)
    models = tapes.trained_models(fault) or tapes.owners_of_weights(*file.siblings(block))
    if left_out := [model for model in models if f"{model}.losses" not in read]:
        penalties = " + ".join(f"sum({model}.losses)" for model in left_out)
        yield fault.proposal(_SUMMARY, file.insert_after(statement, f"{loss} += {penalties}"), Change.LOSS)
        return
    # The sum may be there already, and only be logged.
    other, call = tapes.gradient_call(fault)
    for later in block.body[block.body.index(statement) + 1 :]:
        match later:
            case ast.Assign([ast.Name(total)], ast.BinOp(_, ast.Add()) as value) if loss in syntax.names(
                value
            ):
                is_beside = syntax.scope_of(other, call) is syntax.scope_of(file, later)
                if is_beside and ast.unparse(call.args[0]) == loss != total:
                    edits = other.replace(call.args[0], total)
                    yield fault.proposal(f"take the gradient of `{total}`", edits, Change.LOSS)
