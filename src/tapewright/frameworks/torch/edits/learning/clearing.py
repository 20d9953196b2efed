"""Put `zero_grad`, `backward` and `step` in their order."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, Proposal
from tapewright.frameworks.torch.edits import spelling, training


def clear_in_turn(fault: Fault) -> Iterator[Proposal]:
    if edits := _called(fault.file, fault.statement, "zero_grad"):
        yield fault.proposal("call `zero_grad`", edits, Change.UPDATE)
        return
    told = {file.statement(node): file for file, node in fault.story}
    steps = [(file, step, name) for step, file in told.items() if (name := _stepped(file, step))]
    if not steps:
        return
    file, step, optimizer = steps[-1]
    other, backward = training.backward_of(fault)
    if step is fault.statement and other is file and optimizer in map(_cleared, file.siblings(backward)):
        edits = file.remove(step) + file.insert_after(_end_of_pass(file, backward), file.code(step))
        yield fault.proposal(f"step `{optimizer}` straight after the backward pass", edits, Change.UPDATE)
        return
    passes = _passes_for(fault, file, step)
    blamed, cleared = fault.statement, _cleared(fault.statement)
    is_between = fault.file is file and bool(passes) and passes[0].lineno < blamed.lineno < step.lineno
    moves = cleared == optimizer or bool(cleared and is_between)
    code = file.code(blamed) if cleared == optimizer and fault.file is file else f"{optimizer}.zero_grad()"
    edits = fault.file.remove(blamed) if moves else []
    if not passes:  # they accumulate, or run in another function
        place = "after the step"
        edits += file.insert_after(step, code)
    else:
        place, block = "before the backward pass", file.siblings(passes[0])
        ahead = takewhile(lambda each: not _trains(file, each), reversed(block[: block.index(passes[0])]))
        edits += [] if optimizer in map(_cleared, ahead) else file.insert_before(passes[0], code)
    yield fault.proposal(f"clear the gradients of `{optimizer}` once, {place}", edits, Change.UPDATE)


def clear_by_hand(fault: Fault) -> Iterator[Proposal]:
    """After each statement that steps a tensor by its `.grad`."""
    file, backward = training.backward_of(fault)
    edits: list[Edit] = []
    for statement in syntax.statements(syntax.scope_of(file, backward)):
        match statement:
            case (
                ast.AugAssign(changed, _, step)
                | ast.Assign([changed], step)
                | ast.Expr(ast.Call(ast.Attribute(changed, "add_" | "sub_"), [*_, step]))
            ):
                name = ast.unparse(spelling.stopped(changed) or changed)
                if statement.lineno > backward.lineno and syntax.reads(step, f"{name}.grad"):
                    edits += file.insert_after(statement, f"{name}.grad.zero_()")
    yield fault.proposal("clear each gradient once it has been used", edits, Change.UPDATE)


def add_step(fault: Fault) -> Iterator[Proposal]:
    """For the optimizer that is cleared beside the backward pass, or else the one there is, if none steps."""
    file, backward = training.backward_of(fault)
    block = file.siblings(backward)
    if edits := [edit for each in block for edit in _called(file, each, "step")]:
        yield fault.proposal("call `step`", edits, Change.UPDATE, changes_variables=True)
        return
    made = (each.file.statement(each.made) for each in training.optimizers(fault.project))
    stepped = {_stepped(each, node) for each in fault.project for node in each.parents} - {None}
    known = set() if stepped else {name for each in made for name in syntax.names(each, ast.Store)}
    idle = [name for name in map(_cleared, block) if name and name not in stepped] or list(known)
    if len(idle) == 1:
        edits = file.insert_after(_end_of_pass(file, backward), f"{idle[0]}.step()")
        summary = f"step `{idle[0]}` after the backward pass"
        yield fault.proposal(summary, edits, Change.UPDATE, changes_variables=True)


def _end_of_pass(file: File, backward: ast.stmt) -> ast.stmt:
    """The backward pass, or the clipping that follows it."""
    block = file.siblings(backward)
    later = block[block.index(backward) + 1 :]
    return [backward, *takewhile(lambda each: any("clip_grad" in n for n in syntax.names(each)), later)][-1]


def _passes_for(fault: Fault, file: File, step: ast.stmt) -> list[ast.stmt]:
    """The backward passes that run once for each run of the step."""
    block = file.siblings(step)
    ahead = takewhile(lambda each: not _has_own_pass(file, each), reversed(block[: block.index(step)]))
    found = [each for each in ahead if any(map(training.is_backward, ast.walk(each)))][::-1]
    if found and not any(isinstance(each, ast.FunctionDef) for each in found):
        return found
    other, backward = training.backward_of(fault)
    closure = getattr(syntax.scope_of(other, backward), "name", None)
    return [backward] if other is file and closure in syntax.names(step) else []


def _has_own_pass(file: File, statement: ast.stmt) -> bool:
    """Whether it is a step that ends an earlier round, and not one of several on the same pass."""
    block = file.siblings(statement)
    following = block[block.index(statement) + 1 :]
    until_next = takewhile(lambda each: not _stepped(file, each), following)
    return bool(_stepped(file, statement)) and any(
        training.is_backward(n) for e in until_next for n in ast.walk(e)
    )


def _trains(file: File, statement: ast.stmt) -> bool:
    return any(_stepped(file, node) or training.is_backward(node) for node in ast.walk(statement))


def _stepped(file: File, statement: ast.AST) -> str | None:
    """The optimizer's name."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner, "step"), given)) | ast.Assign(
            _, ast.Call(ast.Attribute(owner, "step"), given)
        ):
            is_scaled = given and f"{ast.unparse(owner)}.scale" in syntax.names(file.tree)
            return ast.unparse(given[0] if is_scaled else owner)
    return None


def _cleared(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner, "zero_grad"))):
            return ast.unparse(owner)
    return None


def _called(file: File, statement: ast.stmt, method: str) -> list[Edit]:
    """If the statement only names the method."""
    match statement:
        case ast.Expr(ast.Attribute(attr=name) as named) if name == method:
            return file.replace(named, f"{file.code(named)}()")
    return []
