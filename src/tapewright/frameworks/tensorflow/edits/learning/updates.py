"""Bring a penalty into the loss, a variable into the list, or a gradient to its optimizer."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

_LISTS = ("trainable_variables", "trainable_weights", "variables", "weights")
_APPLIES = ("apply", "apply_gradients")


def add_model_losses(fault: Fault) -> Iterator[Proposal]:
    if ".losses" not in fault.finding.help:
        return  # the regulariser came too late to be in any list
    summary, statement = "add the layers' penalties to the loss", fault.statement
    if getattr(syntax.scope_of(fault.file, statement), "name", "") == "compute_loss":
        if isinstance(statement, ast.Return | ast.Assign) and statement.value:
            code = f"{syntax.atom(fault.file.code(statement.value))} + sum(self.losses)"
            yield fault.proposal(summary, fault.file.replace(statement.value, code), Change.LOSS)
        return
    file, block, _ = tapes.tape_of(fault)
    _, call = tapes.gradient_call(fault)
    loss = ast.unparse(call.args[0])
    stores = [each for each in block.body if loss in syntax.names(each, ast.Store)]
    left_out = [model for model in trained_models(fault) if f"{model}.losses" not in syntax.names(block)]
    if stores and left_out:
        penalties = " + ".join(f"sum({model}.losses)" for model in left_out)
        yield fault.proposal(summary, file.insert_after(stores[-1], f"{loss} += {penalties}"), Change.LOSS)


def trained_models(fault: Fault) -> list[str]:
    """Those whose weights the gradient call asks for."""
    file, call = tapes.gradient_call(fault)
    sources = syntax.argument(call, 1, "sources")
    lists = ast.walk(following.origin(fault.files, file, sources)[1]) if sources else ()
    found = (each.value for each in lists if isinstance(each, ast.Attribute) and each.attr in _LISTS)
    return list(dict.fromkeys(map(ast.unparse, found)))


def track_variable(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if not isinstance(call, ast.Call) or syntax.qualified(file, call.func) != "tensorflow.Variable":
        return
    if "tf.Variable" in fault.finding.label and (value := syntax.argument(call, 0, "initial_value")):
        rest = (f", {each.arg}={file.code(each.value)}" for each in call.keywords if each.value is not value)
        edits = file.replace(call, f"{tapes.keras_name(file)}.Variable({file.code(value)}{''.join(rest)})")
        if len(call.args) <= 1:
            yield fault.proposal(
                "make a variable that Keras tracks", edits, Change.UPDATE, changes_variables=True
            )


def apply_gradients(fault: Fault) -> Iterator[Proposal]:
    if not fault.says("nothing applied its result") or not fault.story[1:]:
        return
    file, call = tapes.gradient_call(fault)
    statement, sources = file.statement(call), syntax.argument(call, 1, "sources")
    optimizer = _holder(*fault.story[1])
    if any(syntax.mentions(each, name) for each in fault.files for name in _APPLIES):
        return  # there is an update, on a line that is not reached
    match statement:
        case ast.Assign([ast.Name(name)], value) if value is call and sources:
            *_, last = (each for each in file.siblings(statement) if name in syntax.names(each, ast.Store))
            edits = file.insert_after(last, f"{optimizer}.apply_gradients(zip({name}, {file.code(sources)}))")
            yield fault.proposal(
                f"hand the gradients to `{optimizer}`", edits, Change.UPDATE, changes_variables=True
            )


def step_in_place(fault: Fault) -> Iterator[Proposal]:
    file, statement = fault.file, fault.statement
    match statement if fault.says("never reached the variables") else None:
        case ast.AugAssign(variable, ast.Sub() | ast.Add() as sign, step):
            pass
        case ast.Assign([variable], ast.BinOp(old, ast.Sub() | ast.Add() as sign, step)):
            if ast.unparse(old) != ast.unparse(variable):
                return
        case _:
            return
    method = "assign_sub" if isinstance(sign, ast.Sub) else "assign_add"
    edits = file.replace(statement, f"{file.code(variable)}.{method}({file.code(step)})")
    yield fault.proposal("update the variable in place", edits, Change.UPDATE)


def list_the_rest(fault: Fault) -> Iterator[Proposal]:
    file, listed = fault.file, fault.node
    if not fault.says("this list leaves out") or not isinstance(listed, ast.expr) or not fault.story[1:]:
        return
    holder, made = _holder(*fault.story[1]), fault.story[1][1]
    is_variable = isinstance(made, ast.Call) and syntax.last_name(made.func) == "Variable"
    if isinstance(listed, ast.List) and listed.elts:
        longer = f"[{', '.join(map(file.code, listed.elts))}, "
        longer += f"{holder}]" if is_variable else f"*{holder}.trainable_variables]"
    else:
        longer = f"{file.code(listed)} + " + (
            f"[{holder}]" if is_variable else f"{holder}.trainable_variables"
        )
    # The update may spell the list out again.
    nearby = (
        each for s in file.siblings(fault.statement) for each in ast.walk(s) if isinstance(each, ast.expr)
    )
    same = [each for each in nearby if ast.dump(each) == ast.dump(listed)]
    edits = [edit for each in same for edit in file.replace(each, syntax.fitted(file, each, longer))]
    yield fault.proposal(f"train `{holder}` too", edits, Change.UPDATE, changes_variables=True)


def _holder(file: File, made: ast.AST) -> str:
    """The name that is given to what is made here, or to the model that it is a part of."""
    for target, value in syntax.assignments(file.statement(made)):
        if isinstance(value, ast.Call) and not isinstance(value.func, ast.Call) and made in ast.walk(value):
            return file.code(target)
    raise NoEditError
