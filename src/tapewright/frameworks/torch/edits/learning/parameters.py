"""Let a module know its layers, and an optimizer the weights that its loss trains."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import arguments, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, Proposal
from tapewright.editing.translating.route import written_by
from tapewright.frameworks.torch.edits import spelling, training

_MOST_CANDIDATES = 4
_ADD_WEIGHTS = ("append", "extend", "insert", "add_module", "register_parameter")


def register_layers(fault: Fault) -> Iterator[Proposal]:
    """A module does not look inside a plain list or dictionary."""
    file = fault.file
    owner = next((up for up in syntax.ancestors(file, fault.node) if isinstance(up, ast.ClassDef)), None)
    if owner is None:
        return
    for name in _kept_in(file, fault.statement):
        fillers = [s for s in ast.walk(owner) if isinstance(s, ast.stmt) and name in _kept_in(file, s)]
        holds_weights = any(
            spelling.is_call_of(c, file, "Parameter") for s in fillers for c in syntax.calls(s)
        )
        for target, value in syntax.assignments(owner):
            if ast.unparse(target) == name and (kind := _container(value)):
                cls = f"{spelling.nn_name(file)}.{'Parameter' if holds_weights else 'Module'}{kind}"
                given = "" if ast.unparse(value) in ("[]", "{}", "list()", "dict()") else file.code(value)
                edits = file.replace(value, f"{cls}({given})")
                yield fault.proposal(f"keep them in a `{cls}`", edits, Change.UPDATE, changes_variables=True)


def give_the_trained_model(fault: Fault) -> Iterator[Proposal]:
    """In place of one that the loss does not reach, or that another optimizer has too."""
    for optimizer in _blamed(fault)[:1]:
        match optimizer.params:
            case ast.Call(ast.Attribute(wrong, "parameters")) if (
                fault.finding.rule == "wrong-sources" or _is_double(fault, optimizer)
            ):
                for name in _not_held(fault, optimizer)[:_MOST_CANDIDATES]:
                    edits = optimizer.file.replace(wrong, name)
                    summary = f"give the optimizer the parameters of `{name}`"
                    yield fault.proposal(summary, edits, Change.UPDATE, changes_variables=True)


def add_the_rest(fault: Fault) -> Iterator[Proposal]:
    """The models and parameters that the finding names, and that no optimizer holds."""
    words = [*fault.finding.variables, *re.findall(r"`([\w.]+)`", fault.finding.message)]
    named = {part for each in words for part in each.split(".")}
    named |= {name.rpartition(".")[2] for f, node in fault.story for name in written_by(f.statement(node))}
    for optimizer in (each for each in _blamed(fault) if not _is_double(fault, each)):
        file, params = optimizer.file, optimizer.params
        left = [name for name in _not_held(fault, optimizer) if name.rpartition(".")[2] in named]
        more = [name if _is_weight(file, name) else f"*{name}.parameters()" for name in left]
        held = (
            list(map(file.code, params.elts))
            if isinstance(params, ast.List)
            else [f"*{syntax.atom(file.code(params))}"]
        )
        if more and not any(isinstance(node, ast.Dict) for node in ast.walk(params)):
            edits = file.replace(params, f"[{', '.join(held + more)}]")
            summary = f"give the optimizer {' and '.join(f'`{name}`' for name in left)} too"
            yield fault.proposal(summary, edits, Change.UPDATE, changes_variables=True)


def make_optimizer_later(fault: Fault) -> Iterator[Proposal]:
    """After the statement that replaces its model, or a layer of it. What is made of it moves along."""
    for optimizer in training.optimizers(fault.files):
        file, statement = optimizer.file, optimizer.file.statement(optimizer.made)
        block = file.siblings(statement)
        later = block[block.index(statement) + 1 :]
        changes = [each for each in later if any(_replaces(each, model) for model in optimizer.models)]
        names = syntax.names(statement, ast.Store)
        users = [
            each
            for each in later
            if changes and each.lineno < changes[-1].lineno and syntax.names(each) & names
        ]
        if changes and all(isinstance(each, ast.Assign) for each in users):
            moved = [statement, *users]
            edits = [edit for each in moved for edit in file.cut_out(each, each)]
            edits += file.insert_after(changes[-1], "\n".join(map(file.block, moved)))
            summary = "make the optimizer once its model is complete"
            yield fault.proposal(summary, edits, Change.UPDATE, changes_variables=True)


def _blamed(fault: Fault) -> list[training.Optimizer]:
    told = [file.statement(node) for file, node in fault.story]
    found = {each.file.statement(each.made): each for each in training.optimizers(fault.files)}
    return [found[statement] for statement in dict.fromkeys(told) if statement in found]


def _is_double(fault: Fault, optimizer: training.Optimizer) -> bool:
    return sum(each.models == optimizer.models for each in _blamed(fault)) > 1


def _not_held(fault: Fault, optimizer: training.Optimizer) -> list[str]:
    """What has been made by the time of this optimizer, and is in none."""
    file, scope = optimizer.file, syntax.scope_of(optimizer.file, optimizer.made)
    held = {name for each in training.optimizers(fault.project) for name in each.held}
    called = {syntax.last_name(call.func) for each in fault.project for call in syntax.calls(each.tree)}
    found = [
        ast.unparse(target)
        for target, value in syntax.assignments(file.tree)
        if syntax.scope_of(file, target) in (scope, file.tree)
        and target.lineno < optimizer.made.lineno
        and isinstance(made := spelling.beneath(value, spelling.MOVES), ast.Call)
        and (syntax.last_name(target) in called or _is_weight(file, ast.unparse(target)))
        and not syntax.last_name(made.func).endswith("Loss")
    ]
    return [name for name in dict.fromkeys(found) if name not in held]


def _is_weight(file: File, name: str) -> bool:
    values = (value for target, value in syntax.assignments(file.tree) if ast.unparse(target) == name)
    return any(re.search(r"\bParameter\(|requires_grad=True", ast.unparse(value)) for value in values)


def _replaces(statement: ast.stmt, model: str) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner, method)) as call) if ast.unparse(owner).startswith(model):
            return method in _ADD_WEIGHTS or arguments.keyword(call, "assign") is not None
    if not isinstance(statement, ast.Assign) or not isinstance(statement.value, ast.Call):
        return False
    is_moved = ast.unparse(spelling.beneath(statement.value, spelling.MOVES)) == model
    return not is_moved and any(re.match(rf"{re.escape(model)}\b", ast.unparse(t)) for t in statement.targets)


def _kept_in(file: File, statement: ast.stmt) -> list[str]:
    """The attributes that this statement fills: itself, or by way of a local name."""
    names = written_by(statement)
    for later in file.siblings(statement) if names else ():
        if later.lineno > statement.lineno and syntax.names(later) & {n for n in names if "." not in n}:
            names |= written_by(later)
    return sorted(name for name in names if name.startswith("self."))


def _container(value: ast.expr) -> str | None:
    match value:
        case ast.Dict() | ast.DictComp() | ast.Call(ast.Name("dict" | "OrderedDict")):
            return "Dict"
        case (
            ast.List()
            | ast.ListComp()
            | ast.Tuple()
            | ast.BinOp(_, ast.Add())
            | ast.Name()
            | ast.Call(ast.Name("list" | "tuple"))
        ):
            return "List"
    return None
