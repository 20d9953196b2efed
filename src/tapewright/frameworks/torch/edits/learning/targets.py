"""Keep a bootstrapped target, and the network behind it, apart from what is trained."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal
from tapewright.frameworks.torch.edits import training


def detach(fault: Fault) -> Iterator[Proposal]:
    """The place may be a whole product, of which the advantage is one factor."""
    file = fault.file
    node = fault.node.value if isinstance(fault.node, ast.AugAssign) else fault.node
    factors = [node.right, node.left] if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult) else []
    for value in [node, *factors] if isinstance(node, ast.expr) else []:
        edits = syntax.replaced_operand(file, value, f"{syntax.atom(file.code(value))}.detach()")
        yield fault.proposal(f"detach `{ast.unparse(value)}`", edits, is_fallback=value is not node)


def keep_target_apart(fault: Fault) -> Iterator[Proposal]:
    file, statement = fault.file, fault.statement
    match statement:
        case ast.Assign([target], ast.Name() | ast.Attribute() as trained) if _is_trained(fault, trained):
            stores = [t for t, _ in syntax.assignments(file.tree) if ast.dump(t) == ast.dump(target)]
            if statement is not file.statement(min(stores, key=lambda each: each.lineno)):
                sync = f"{file.code(target)}.load_state_dict({file.code(trained)}.state_dict())"
                edits = file.replace(statement, sync)
                yield fault.proposal(
                    "copy the weights, and keep the two networks apart", edits, Change.FORWARD
                )
            elif syntax.mentions(file, "load_state_dict"):  # or it would never be synced
                edits = file.replace(trained, f"copy.deepcopy({file.code(trained)})")
                yield fault.proposal("make the target network a copy", edits, Change.FORWARD)


def sync_the_other_way(fault: Fault) -> Iterator[Proposal]:
    match fault.statement:
        case ast.Expr(
            ast.Call(ast.Attribute(into, "load_state_dict"), [ast.Call(ast.Attribute(source, "state_dict"))])
        ) if _is_trained(fault, into) and not _is_trained(fault, source):
            file = fault.file
            edits = file.replace(into, file.code(source)) + file.replace(source, file.code(into))
            yield fault.proposal("copy into the target network, not out of it", edits, Change.FORWARD)


def _is_trained(fault: Fault, model: ast.expr) -> bool:
    return any(ast.unparse(model) in each.models for each in training.optimizers(fault.project))
