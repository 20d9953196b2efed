"""The same formula, written so that it and its gradient stay finite."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal
from tapewright.frameworks.torch.edits import spelling

_TINY = {"log": "1e-8", "sqrt": "1e-12"}


def take_logarithm_from_logits(fault: Fault) -> Iterator[Proposal]:
    file, log = fault.file, fault.node
    if not spelling.is_call_of(log, file, "log") or not (given := spelling.operand(file, log)):
        return
    other, made = following.origin(fault.project, file, given)
    if other is not file or not spelling.is_call_of(made, file, "softmax"):
        return
    # Elsewhere the logits must still be at hand, and not be computed again.
    if made is given or (len(syntax.calls(made)) == 1 and following.holds_at(file, made, log)):
        code = file.splice(made, {made.func: spelling.renamed(file, made, "log_softmax")})
        yield fault.proposal("take the logarithm from the logits", file.replace(log, code), Change.FINITE)


def keep_from_zero(fault: Fault) -> Iterator[Proposal]:
    """All those of the statement, since the two logarithms of a cross-entropy fail at different steps.

    An operand that was negative, or not finite, is no better for it, and the trial shows that.
    """
    file, edits = fault.file, []
    if not spelling.is_call_of(fault.node, file, *_TINY):
        return
    name = syntax.last_name(fault.node.func)
    for call in syntax.calls(fault.statement):
        match spelling.operand(file, call) if spelling.is_call_of(call, file, name) else None:
            case None | ast.BinOp(_, ast.Add(), ast.Constant()):
                pass
            case value:
                code = f"{syntax.atom(file.code(value))} + {_TINY[name]}"
                edits += syntax.replaced_operand(file, value, code)
    yield fault.proposal("add a tiny number where there may be a 0", edits, Change.FINITE, is_fallback=True)
