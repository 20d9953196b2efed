"""Keep a bootstrapped target, and the network behind it, apart from what is trained."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, Proposal
from tapewright.frameworks.tensorflow.edits import tapes


def stop_gradient(fault: Fault) -> Iterator[Proposal]:
    file, role = fault.file, "advantage" if fault.says("advantage") else "target"
    node = fault.node.value if isinstance(fault.node, ast.AugAssign) else fault.node
    if not isinstance(node, ast.expr) or "wrap the advantage" in fault.finding.help:
        return  # that place is the whole product
    edits = syntax.wrapped(file, node, f"{tapes.tensorflow_name(file)}.stop_gradient")
    yield fault.proposal(f"stop the gradient at the {role}", edits)
    for name, freezing in _freezings(fault, node) if role == "target" else ():
        summary = f"stop the gradient at the target, and freeze `{name}`, which only its syncs should change"
        yield fault.proposal(summary, edits + freezing, Change.UPDATE, changes_variables=True)


def _freezings(fault: Fault, target: ast.expr) -> Iterator[tuple[str, list[Edit]]]:
    """For a target network that is among the sources, where it would be left with no gradient."""
    file = fault.file
    names = (each for each in ast.walk(target) if isinstance(each, ast.Name))
    parts = [target, *(following.origin([file], file, name)[1] for name in names)]
    parts += [node for _, node in fault.story[1:2] if isinstance(node, ast.expr)]
    for name in sorted({syntax.last_name(call.func) for part in parts for call in syntax.calls(part)}):
        uses = [(f, f.parents[each]) for f in fault.project for each in syntax.mentions(f, name)]
        # Its trainable weights may be added to a list. A sync that goes through them would stop.
        apart = (use for other, use in uses if not isinstance(other.parents[use], ast.BinOp))
        attributes = {use.attr for use in apart if isinstance(use, ast.Attribute)}
        is_synced = attributes & {"set_weights", "weights", "variables"}
        stores = [each for each, _ in syntax.assignments(file.tree) if syntax.last_name(each) == name]
        if is_synced and len(stores) == 1 and not any(each.startswith("trainable") for each in attributes):
            code = file.code(stores[0])
            yield code, file.insert_after(file.statement(stores[0]), f"{code}.trainable = False")


def keep_target_apart(fault: Fault) -> Iterator[Proposal]:
    file, statement = fault.file, fault.statement
    match statement:
        case ast.Assign([target], ast.Name() | ast.Attribute() as trained) if fault.says(
            "under another name"
        ):
            copy = f"{file.code(target)}.set_weights({file.code(trained)}.get_weights())"
        case _:
            return
    stores = [t for t, _ in syntax.assignments(file.tree) if syntax.last_name(t) == syntax.last_name(target)]
    if len(stores) == 1:
        clone = f"{tapes.keras_name(file)}.models.clone_model({file.code(trained)})"
        edits = file.replace(trained, clone) + file.insert_after(statement, copy)
        if any(syntax.mentions(each, "set_weights") for each in fault.project):  # or it would never be synced
            yield fault.proposal("make the target network a copy", edits, Change.FORWARD)
    else:
        is_copied = copy in map(ast.unparse, file.siblings(statement))
        edits = file.remove(statement) if is_copied else file.replace(statement, copy)
        yield fault.proposal("copy the weights, and keep the two networks apart", edits, Change.FORWARD)


def sync_the_other_way(fault: Fault) -> Iterator[Proposal]:
    match fault.statement:
        case ast.Expr(
            ast.Call(ast.Attribute(into, "set_weights"), [ast.Call(ast.Attribute(source, "get_weights"))])
        ) if fault.says("never brought up to date"):
            file = fault.file
            edits = file.replace(into, file.code(source)) + file.replace(source, file.code(into))
            yield fault.proposal("copy into the target network, not out of it", edits, Change.FORWARD)
