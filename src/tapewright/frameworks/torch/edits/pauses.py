"""Remedies for work that ran with gradients off. What the loss does not need of it stays as it was."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from itertools import groupby

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File, NoEditError, Proposal
from tapewright.editing.kinds import callee
from tapewright.editing.translating.route import written_by
from tapewright.frameworks.torch.edits import spelling, training
from tapewright.frameworks.torch.edits.copies import detached_for_numpy

_NO_PART_OF_A_LOSS = {"grad", "data", "item", "numpy", "tolist", "step", "copy_", "argmax"}


def keep_graph_of_gradient(fault: Fault) -> Iterator[Proposal]:
    file = fault.file
    for call in syntax.calls(fault.node):
        if callee(file, call) == "torch.autograd.grad" or callee(file, call).startswith(
            "torch.autograd.func"
        ):
            kept = next((each for each in call.keywords if each.arg == "retain_graph"), None)
            if kept and not arguments.keyword(call, "create_graph"):  # which implies it
                start = file.extent(ast.copy_location(ast.Pass(), kept))[0]
                edits = [Edit(file.path, start, file.extent(kept.value)[1], "create_graph=True")]
            else:
                edits = arguments.given(file, call, "create_graph", "True")
            yield fault.proposal("record how the gradient is computed, since the loss is made of it", edits)


def checkpoint_without_reentry(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if spelling.is_call_of(call, file, "checkpoint", "checkpoint_sequential"):
        edits = arguments.given(file, call, "use_reentrant", "False")
        yield fault.proposal("use the checkpoint that needs no input with a gradient", edits)


def drop_decorator(fault: Fault) -> Iterator[Proposal]:
    file = fault.file
    function = (
        fault.statement if isinstance(fault.statement, ast.FunctionDef) else syntax.scope_of(file, fault.node)
    )
    for decorator in getattr(function, "decorator_list", []):
        if spelling.is_pause(file, decorator):
            line = ast.Pass(lineno=decorator.lineno, col_offset=0)
            after = ast.Pass(lineno=(decorator.end_lineno or 0) + 1, col_offset=0)
            edits = [Edit(file.path, file.extent(line)[0], file.extent(after)[0], "")]
            yield from _sparing_callers(fault, function, f"record `{getattr(function, 'name', '')}`", edits)


def switch_back_on(fault: Fault) -> Iterator[Proposal]:
    """`set_grad_enabled(False)` as a statement lasts beyond the function that it was meant for."""
    file, statement = fault.file, fault.statement
    if isinstance(statement, ast.Expr) and spelling.is_pause(file, statement.value):
        block = file.siblings(statement)
        rest = block[block.index(statement) + 1 :]
        if rest and not any(training.is_backward(node) for each in rest for node in ast.walk(each)):
            code = spelling.paused(file, statement, file.block(rest[0], rest[-1]))
            edits = file.cut_out(statement, rest[-1], code)
            yield fault.proposal("switch gradients off only for the rest of the block", edits)
        else:
            yield fault.proposal("leave gradients on", file.remove(statement))


def leave_block(fault: Fault) -> Iterator[Proposal]:
    file = fault.file
    blocks = (
        up for up in (fault.statement, *syntax.ancestors(file, fault.statement)) if isinstance(up, ast.With)
    )
    block = next((b for b in blocks if any(spelling.is_pause(file, i.context_expr) for i in b.items)), None)
    if block is None:
        return
    passes = [each for each in block.body if _models_called(file, each)]
    starved = {part for name in fault.finding.variables for part in name.split(".")}
    named = [each for each in passes if _models_called(file, each) & starved]
    whole = [block.body] if not named else []
    choices = [_with_derived(block, named)] if named else []
    choices += [_with_derived(block, [each]) for each in named or passes] + whole
    choices += [[each] for each in named or passes]  # what is derived may be a target
    for index, chosen in enumerate(choices):
        is_fallback = bool(index) if named else index >= len(passes)
        edits = _moved_out(file, block, chosen) + detached_for_numpy(file, block)
        summary = "record the forward pass" if len(chosen) < len(block.body) else "leave gradients on"
        function = syntax.scope_of(file, block)
        yield from _sparing_callers(fault, function, summary, edits, is_fallback=is_fallback)


def _models_called(file: File, statement: ast.stmt) -> set[str]:
    """The names in its calls of what is no library's: `model` and `encoder` for `model.encoder(x)`."""
    functions = (call.func for call in syntax.calls(statement) if not syntax.qualified(file, call.func))
    chains = (ast.unparse(each).split(".") for each in functions if not syntax.calls(each))
    return {name for chain in chains for name in chain if name not in ("self", "print", "len", "range")}


def _with_derived(block: ast.With, passes: list[ast.stmt]) -> list[ast.stmt]:
    chosen: list[ast.stmt] = []
    made: set[str] = set()
    for statement in block.body:
        attributes = {getattr(node, "attr", "") for node in ast.walk(statement)}
        if statement in passes or (syntax.names(statement) & made and not attributes & _NO_PART_OF_A_LOSS):
            chosen.append(statement)
            made |= written_by(statement) | syntax.names(statement, ast.Store)
    return chosen


def _moved_out(file: File, block: ast.With, chosen: Collection[ast.stmt]) -> list[Edit]:
    """Every statement keeps its turn, so the block may come apart in two."""
    others = [file.code(i.context_expr) for i in block.items if not spelling.is_pause(file, i.context_expr)]
    if block.body[0].lineno == block.lineno or any(item.optional_vars for item in block.items):
        raise NoEditError
    items = [file.code(item.context_expr) for item in block.items]
    pieces = []
    for is_out, run in groupby(block.body, lambda statement: statement in chosen):
        statements = list(run)
        code, contexts = file.block(statements[0], statements[-1]), others if is_out else items
        pieces.append(f"with {', '.join(contexts)}:\n{file.nested(code, like=block)}" if contexts else code)
    return file.rewrite(block, "\n".join(pieces))


def _sparing_callers(
    fault: Fault, function: ast.AST, summary: str, edits: list[Edit], *, is_fallback: bool = False
) -> Iterator[Proposal]:
    """The function's other callers go on without gradients."""
    callers = following.callers(fault.project, function) if isinstance(function, ast.FunctionDef) else []
    statements = {file.statement(call): file for file, call in callers if not spelling.is_paused(file, call)}
    for others in training.bystanders(fault, statements):
        if not any(hasattr(each, "body") for each in others):
            kept = [edit for each in others for edit in spelling.paused_in_place(statements[each], each)]
            yield fault.proposal(
                f"{summary}, for the call that trains", edits + kept, is_fallback=is_fallback
            )
            is_fallback = True
    yield fault.proposal(summary, edits, is_fallback=is_fallback)
