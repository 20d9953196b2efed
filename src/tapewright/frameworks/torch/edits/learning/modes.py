"""Put a model into the mode that each of its passes needs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.frameworks.torch.edits import spelling, training


def set_mode(fault: Fault) -> Iterator[Proposal]:
    file, node = fault.file, fault.node
    if isinstance(node, ast.Call) and syntax.qualified(file, node.func).startswith(
        "torch.nn.functional.dropout"
    ):
        if "self" in syntax.parameters(syntax.scope_of(file, node)):
            edits = arguments.given(file, node, "training", "self.training", 2)
            yield fault.proposal("drop values only while the model trains", edits, Change.FORWARD)
    elif _switches(node, "eval"):
        yield fault.proposal("switch back to training mode", _back_to_training(fault), Change.FORWARD)
    else:
        yield fault.proposal("evaluate in evaluation mode", _round_the_evaluation(fault), Change.FORWARD)


def _back_to_training(fault: Fault) -> list[Edit]:
    """At the start of each turn of the loop that both evaluates and trains, or else before the training."""
    file, backward = training.backward_of(fault)
    if not _models_at(fault, file, backward):  # it is in a helper that is handed the loss
        callers = [
            (f, f.statement(c)) for f, c in following.callers(fault.project, syntax.scope_of(file, backward))
        ]
        file, backward = callers[0] if len(callers) == 1 else (file, backward)
    models = _trained_at(fault, file, backward)
    code = "\n".join(f"{model}.train()" for model in models)
    function = syntax.scope_of(fault.file, fault.node)
    evaluations = [fault.node, *(call for _, call in following.callers(fault.project, function))]
    loops = [each for each in syntax.loops_around(file, backward) if isinstance(each, ast.For | ast.While)]
    for loop in loops:
        if any(each in evaluations for each in ast.walk(loop)):
            first = next(s for s in loop.body if backward in ast.walk(s) or _calls(s, models))
            return file.insert_before(first, code)
    body = syntax.scope_of(file, backward).body
    return file.insert_before(loops[-1] if loops else next(s for s in body if _calls(s, models)), code)


def _round_the_evaluation(fault: Fault) -> list[Edit]:
    for file, node in fault.story:
        statement = file.statement(node)
        if not spelling.is_paused(file, node) or isinstance(statement, ast.FunctionDef):
            continue
        models = _trained_at(fault, file, statement)
        blocks = [up for up in syntax.ancestors(file, node) if isinstance(up, ast.With)]
        whole = next(
            (b for b in blocks if any(spelling.is_pause(file, i.context_expr) for i in b.items)), None
        )
        return _switched(file, whole or statement, models)
    return _switched(fault.file, fault.statement, _trained_at(fault, fault.file, fault.statement))


def _switched(file: File, evaluation: ast.stmt, models: list[str]) -> list[Edit]:
    """Where training may follow, the mode is put back."""
    edits = file.insert_before(evaluation, "\n".join(f"{model}.eval()" for model in models))
    scope = syntax.scope_of(file, evaluation)
    if not syntax.loops_around(file, evaluation) and isinstance(scope, ast.Module):
        return edits
    back = "\n".join(f"{model}.train()" for model in models)
    if not any(isinstance(node, ast.Return) for node in ast.walk(evaluation)):
        return edits + file.insert_after(evaluation, back)
    block = spelling.nested(
        file, evaluation, file.code(evaluation).replace("\n" + file.indent(evaluation), "\n")
    )
    code = "\n".join(
        [*(f"{m}.eval()" for m in models), "try:", block, "finally:", spelling.nested(file, evaluation, back)]
    )
    return file.rewrite(evaluation, code)


def _trained_at(fault: Fault, file: File, statement: ast.stmt) -> list[str]:
    if not (models := _models_at(fault, file, statement)):
        raise NoEditError
    return models


def _models_at(fault: Fault, file: File, statement: ast.stmt) -> list[str]:
    """The names, in this statement's function, of the models that it calls and that some optimizer holds."""
    held = {name.rpartition(".")[2] for each in training.optimizers(fault.project) for name in each.models}
    scope = syntax.scope_of(file, statement)
    called = (
        c.func for s in syntax.statements(scope) for e in syntax.expressions(s) for c in syntax.calls(e)
    )
    found = [
        ast.unparse(function)
        for function in called
        if isinstance(function, ast.Name | ast.Attribute)
        and any(syntax.last_name(each) in held for _, each in following.trail(fault.project, file, function))
    ]
    return list(dict.fromkeys(found))


def _calls(statement: ast.stmt, models: list[str]) -> bool:
    return any(ast.unparse(call.func) in models for call in syntax.calls(statement))


def _switches(node: ast.AST, mode: str) -> bool:
    return isinstance(node, ast.Call) and (
        syntax.last_name(node.func) == mode or ast.unparse(node).endswith(".train(False)")
    )
