"""Bring a variable into the list, or a gradient to its optimizer."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes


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
    match statement:
        case ast.Assign([ast.Name(name)], value) if value is call and sources:
            readers = (file.statement(each) for each in syntax.reads(syntax.scope_of(file, call), name))
            if any(
                name not in syntax.names(each, ast.Store) and "print" not in syntax.names(each)
                for each in readers
            ):
                return  # they are handed on, perhaps to an update that is never reached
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


def read_list_later(fault: Fault) -> Iterator[Proposal]:
    """A list that was taken before the first forward pass lacks the weights which that pass builds."""
    file, taken = fault.file, fault.statement
    other, call = tapes.gradient_call(fault)
    match taken if fault.says("this list leaves out") and other is file else None:
        case ast.Assign([ast.Name()], value) if tapes.owners_of_weights(value):
            scope, use = syntax.scope_of(file, call), file.statement(call)
            is_in_view = scope is syntax.scope_of(file, taken) or not syntax.names(taken) & syntax.bound_in(
                scope
            )
            if is_in_view and taken not in file.siblings(use):
                edits = file.insert_before(use, file.code(taken))
                yield fault.proposal(
                    "read the list after the forward pass", edits, Change.UPDATE, changes_variables=True
                )


def list_the_rest(fault: Fault) -> Iterator[Proposal]:
    file, listed = fault.file, fault.node
    if not fault.says("this list leaves out") or not isinstance(listed, ast.expr) or not fault.story[1:]:
        return
    made = fault.story[1][1]
    is_variable = isinstance(made, ast.Call) and syntax.last_name(made.func) == "Variable"
    # The update may spell the list out again.
    nearby = (each for statement in file.siblings(fault.statement) for each in ast.walk(statement))
    same = [each for each in nearby if isinstance(each, ast.expr) and ast.dump(each) == ast.dump(listed)]
    for holder in (each for each in _holders(fault) if each not in syntax.names(listed)):
        more = holder if is_variable else f"{holder}.trainable_variables"
        if isinstance(listed, ast.List):
            longer = f"[{', '.join([*map(file.code, listed.elts), more if is_variable else f'*{more}'])}]"
        else:
            longer = f"{file.code(listed)} + {f'[{more}]' if is_variable else more}"
        edits = [edit for each in same for edit in file.replace(each, syntax.fitted(file, each, longer))]
        yield fault.proposal(f"train `{holder}` too", edits, Change.UPDATE, changes_variables=True)


def _holders(fault: Fault) -> list[str]:
    """What may hold the weights. If a helper built them, that is any model which runs under the tape."""
    with suppress(NoEditError):
        return [_holder(*fault.story[1])]
    file, block, _ = tapes.tape_of(fault)
    builder = syntax.scope_of(*fault.story[1])
    made = ((call.func, following.trail(fault.project, file, call.func)) for call in syntax.calls(block))
    built = [name for name, trail in made if any(syntax.scope_of(*each) is builder for each in trail)]
    return list(dict.fromkeys(map(ast.unparse, built)))


def _holder(file: File, made: ast.AST) -> str:
    """The name that is given to what is made here, or to the model that it is a part of."""
    for target, value in syntax.assignments(file.statement(made)):
        if isinstance(value, ast.Call) and not isinstance(value.func, ast.Call) and made in ast.walk(value):
            return file.code(target)
    raise NoEditError
