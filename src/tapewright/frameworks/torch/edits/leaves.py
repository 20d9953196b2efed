"""Remedies for a tensor that is to be trained, and is no leaf or does not require a gradient."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, Proposal
from tapewright.frameworks.torch.edits import spelling, training


def keep_a_leaf(fault: Fault) -> Iterator[Proposal]:
    """For `w = torch.randn(3, requires_grad=True) * 0.1`, and for `w = w - rate * w.grad` in a loop."""
    file, statement = fault.file, fault.statement
    if not isinstance(statement, ast.Assign) or len(statement.targets) != 1:
        return
    [target], value = statement.targets, statement.value
    if not isinstance(target, ast.Name | ast.Attribute) or (syntax.last_name(target) == "requires_grad"):
        return
    name, summary = file.code(target), f"keep `{file.code(target)}` a leaf that requires a gradient"
    loops = syntax.loops_around(file, statement) if syntax.reads(value, name) else []
    is_held = any(name in each.held for each in training.optimizers(fault.project))
    if loops and (is_held or any(_clears(node, name) for node in ast.walk(loops[-1]))):
        edits = spelling.paused_in_place(file, statement, _in_place(file, name, value))
        yield fault.proposal(f"change `{name}` in place", edits, Change.UPDATE if is_held else Change.NONE)
    elif not any(spelling.is_call_of(call, file, "Parameter") for call in syntax.calls(value)):
        yield fault.proposal(summary, file.replace(value, _as_leaf(file, value)))


def step_in_place(fault: Fault) -> Iterator[Proposal]:
    """For `weight = weight - rate * weight.grad`, which leaves the model's own weight as it was."""
    match fault.statement:
        case ast.Assign([ast.Name(name)], value) if syntax.reads(value, f"{name}.grad"):
            edits = spelling.paused_in_place(fault.file, fault.statement, _in_place(fault.file, name, value))
            yield fault.proposal(f"change `{name}` in place", edits, Change.UPDATE)


def wrap_last(fault: Fault) -> Iterator[Proposal]:
    """A module keeps a `Parameter`, and not what is computed from one: `nn.Parameter(x).to(device)`."""
    file, statement = fault.file, fault.statement
    if not isinstance(statement, ast.Assign):
        return
    value, [target, *_] = statement.value, statement.targets
    if isinstance(value, ast.List | ast.ListComp | ast.Dict | ast.DictComp):
        return
    made = [call for call in syntax.calls(value) if spelling.is_call_of(call, file, "Parameter")]
    if len(made) == 1 and made[0] is not value and made[0].args:
        data = made[0].args[0]
        code = file.splice(made[0], {data: file.splice(value, {made[0]: syntax.atom(file.code(data))})})
    elif (
        not made
        and ast.unparse(target).startswith("self.")
        and _without_flags(file, value) != file.code(value)
    ):
        code = f"{spelling.nn_name(file)}.Parameter({_without_flags(file, value)})"
    else:
        return
    summary = f"make `{file.code(target)}` itself the parameter"
    yield fault.proposal(summary, file.replace(value, code), Change.UPDATE, changes_variables=True)


def require_gradient_first(fault: Fault) -> Iterator[Proposal]:
    """For an input whose gradient is asked for: it has to require one before the model reads it."""
    for file, node in fault.story:
        if not isinstance(node, ast.Call) or syntax.qualified(file, node.func) != "torch.autograd.grad":
            continue
        source = syntax.argument(node, 1, "inputs")
        if isinstance(source, ast.Name):
            other, made = following.origin(fault.project, file, source)
            if isinstance(other.parents[made], ast.Assign):
                edits = other.replace(made, _as_leaf(other, made))
                yield fault.proposal(f"let `{source.id}` require a gradient", edits, is_fallback=True)


def require_gradient_earlier(fault: Fault) -> Iterator[Proposal]:
    """For `x.requires_grad_()` after the forward pass that read `x`."""
    file, late = fault.file, fault.statement
    match late:
        case ast.Expr(
            ast.Call(ast.Attribute(tensor, "requires_grad_"), [] | [ast.Constant(True)], [])
        ) | ast.Assign([ast.Attribute(tensor, "requires_grad")], ast.Constant(True)):
            name, block = ast.unparse(tensor), file.siblings(late)
            since = takewhile(
                lambda each: name not in syntax.names(each, ast.Store), reversed(block[: block.index(late)])
            )
            if readers := [each for each in since if syntax.reads(each, name)]:
                edits = file.remove(late) + file.insert_before(readers[-1], file.code(late))
                yield fault.proposal(f"let `{name}` require a gradient before it is used", edits)


def unfreeze_what_is_stepped(fault: Fault) -> Iterator[Proposal]:
    """Only where an optimizer is given one part of a model by name, and nothing at all is trained."""
    for optimizer in training.optimizers(fault.project) if fault.finding.symptom == "none" else ():
        match optimizer.params:
            case ast.Call(ast.Attribute(ast.Attribute(owner) as part, "parameters")) if (
                ast.unparse(owner) != "self"
            ):
                file, code = optimizer.file, optimizer.file.code(part)
                edits = file.insert_before(file.statement(part), f"{code}.requires_grad_(True)")
                yield fault.proposal(
                    f"unfreeze `{code}`, which is all that its optimizer holds", edits, Change.UPDATE
                )


def _as_leaf(file: File, value: ast.expr) -> str:
    """What it is computed from may require a gradient, unless that is made on the spot."""
    code = _without_flags(file, value)
    makers = (syntax.qualified(file, call.func) for call in syntax.calls(value))
    is_new = code != file.code(value) or (
        any(name.startswith("torch.") for name in makers) and not _has_operand(file, value)
    )
    is_plain = is_new or spelling.is_paused(file, value) or spelling.unstopped(code) != code
    return f"{syntax.atom(code)}{'' if is_plain else '.detach()'}.requires_grad_()"


def _has_operand(file: File, value: ast.expr) -> bool:
    return bool({name.partition(".")[0] for name in syntax.names(value)} - set(syntax.imports(file)))


def _without_flags(file: File, value: ast.expr) -> str:
    """The code, less whatever makes a tensor in it require a gradient."""
    for call in syntax.calls(value):
        match call:
            case ast.Call(ast.Attribute(tensor, "requires_grad_"), [] | [ast.Constant(True)]):
                return file.splice(value, {call: syntax.atom(file.code(tensor))})
        if isinstance(flag := arguments.keyword(call, "requires_grad"), ast.Constant) and call.args:
            (start, end), [edit] = file.extent(value), arguments.dropped(file, call, flag)
            return file.text[start : edit.start] + edit.text + file.text[edit.end : end]
    return file.code(value)


def _in_place(file: File, name: str, value: ast.expr) -> str:
    match value:
        case ast.BinOp(left, ast.Sub() | ast.Add() as operator, step) if ast.unparse(left) == name:
            return f"{name} {'-' if isinstance(operator, ast.Sub) else '+'}= {file.code(step)}"
    return f"{name}.copy_({file.code(value)})"


def _clears(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Attribute(value, "zero_"):
            return ast.unparse(value).startswith(f"{name}.grad")
        case ast.Attribute(value, "grad", ast.Store()):
            return ast.unparse(value) == name
    return False
