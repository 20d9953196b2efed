"""A remedy for a term that reads what a rollout stored, where the same value is live under the tape."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, Proposal
from tapewright.frameworks.tensorflow.edits import tapes


def read_live_value(fault: Fault) -> Iterator[Proposal]:
    """One proposal for each read: the others, such as an old policy's in a ratio, are meant to be old.

    The trial shows which read is the dead term's, and the twins that both values are equal at first.
    """
    if fault.finding.symptom != "silent":
        return
    file, tape, _ = tapes.tape_of(fault)
    step, made = syntax.scope_of(file, tape), syntax.names(tape, ast.Store)
    for other, origin in dict.fromkeys((other, other.statement(node)) for other, node in fault.story):
        rollout = syntax.scope_of(other, origin)
        if rollout is step or isinstance(rollout, ast.Module) or not isinstance(origin, ast.Assign):
            continue
        for stored, live, since in _counterparts(other, origin, tape):
            labels = _labels(rollout, stored)
            for read in (node for node in ast.walk(tape) if isinstance(node, ast.expr)):
                is_old = _label(read) in labels and ast.unparse(read) not in made and read.lineno > since
                # Beside the live value, it is there to be compared with it.
                if is_old and live not in syntax.names(file.statement(read)):
                    summary = f"read `{live}`, not its old value in `{file.code(read)}`"
                    yield fault.proposal(summary, file.replace(read, live), Change.REFRESH)


def _counterparts(file: File, origin: ast.Assign, tape: ast.With) -> Iterator[tuple[str, str, int]]:
    """Each name that the statement sets, the code for its live value, and the line on which that is made."""
    stored = _targets(origin)
    match origin.value:
        case ast.Call(ast.Attribute(ast.Name() | ast.Attribute() as variable, "numpy")) if not stored[1:]:
            yield _label(stored[0]), ast.unparse(variable), 0
            return
    for statement in syntax.statements(tape):
        if isinstance(statement, ast.Assign) and _models(file, statement) & _models(file, origin):
            for old, new in zip(stored, _targets(statement), strict=False):
                if isinstance(new, ast.Name) and _label(old):
                    yield _label(old), new.id, statement.end_lineno or 0


def _targets(statement: ast.Assign) -> list[ast.expr]:
    target = statement.targets[0]
    return target.elts if isinstance(target, ast.Tuple) else [target]


def _models(file: File, statement: ast.stmt) -> set[str]:
    own = (call.func for call in syntax.calls(statement) if not syntax.qualified(file, call.func))
    return {ast.unparse(function).removesuffix(".predict") for function in own}


def _labels(rollout: ast.AST, name: str) -> set[str]:
    """The name, and the keys and collections under which the rollout stores its value."""
    pairs: list[tuple[str, ast.expr]] = [
        (_label(target), value) for target, value in syntax.assignments(rollout)
    ]
    for node in ast.walk(rollout):
        match node:
            case ast.keyword(str(key), value):
                pairs.append((key, value))
            case ast.Dict(keys, values):
                pairs += [
                    (str(k.value), v)
                    for k, v in zip(keys, values, strict=True)
                    if isinstance(k, ast.Constant)
                ]
            case ast.Call(ast.Attribute(collection, "append"), [value]):
                pairs.append((_label(collection), value))
    return {name, *(label for label, value in pairs if _label(value) == name)} - {""}


def _label(node: ast.expr) -> str:
    """`spread`, for that name, for `batch.spread` and for `batch["spread"]`."""
    match node:
        case ast.Subscript(_, ast.Constant(str(key))):
            return key
    return syntax.last_name(node)
