"""The library's losses in a program, as functions or as objects, and the activations before them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File, NoEditError
from tapewright.frameworks.torch.edits import spelling

CLASSES = {
    "cross_entropy": "CrossEntropyLoss",
    "nll_loss": "NLLLoss",
    "binary_cross_entropy": "BCELoss",
    "binary_cross_entropy_with_logits": "BCEWithLogitsLoss",
    "mse_loss": "MSELoss",
    "l1_loss": "L1Loss",
    "smooth_l1_loss": "SmoothL1Loss",
    "huber_loss": "HuberLoss",
    "kl_div": "KLDivLoss",
}
OF_CLASSES = ("cross_entropy", "nll_loss")
_FUNCTIONS = {cls: function for function, cls in CLASSES.items()}
_ACTIVATIONS = ("softmax", "sigmoid", "tanh", "relu", "softplus")


class Loss(NamedTuple):
    name: str
    """That of the function."""
    call: ast.Call
    given: ast.expr
    wanted: ast.expr | None
    maker: tuple[File, ast.Call]
    """The call that says which loss it is: itself, or the one that made the object."""

    def replaced_by(self, name: str) -> list[Edit]:
        file, call = self.maker
        return file.replace(
            call.func, spelling.renamed(file, call, name if call is self.call else CLASSES[name])
        )


def losses_in(fault: Fault, file: File, node: ast.AST) -> Iterator[Loss]:
    for call in syntax.calls(node):
        other, maker = maker_of(fault, file, call)
        if isinstance(maker, ast.Call) and (given := syntax.argument(call, 0, "input")):
            written = syntax.last_name(maker.func)
            name = written if maker is call else _FUNCTIONS.get(written, "")
            if name in CLASSES and spelling.is_call_of(maker, other, written):
                yield Loss(name, call, given, syntax.argument(call, 1, "target"), (other, maker))


def maker_of(fault: Fault, file: File, node: ast.AST) -> tuple[File, ast.AST]:
    """For the call of one of the library's objects, the call that made it. Otherwise the node itself."""
    if isinstance(node, ast.Call) and not syntax.qualified(file, node.func):
        other, made = following.origin(fault.project, file, node.func)
        made = spelling.beneath(made, ("to", "cuda"))
        if isinstance(made, ast.Call) and syntax.qualified(other, made.func).startswith("torch.nn."):
            return other, made
    return file, node


def activation_of(fault: Fault, file: File, node: ast.AST) -> str:
    """Such as "softmax", for the activation that this call applies or makes. Empty for any other node."""
    other, maker = maker_of(fault, file, node)
    name = syntax.last_name(maker.func) if isinstance(maker, ast.Call) else ""
    return name.lower() if name.lower() in _ACTIVATIONS and spelling.is_call_of(maker, other, name) else ""


def without_activation(fault: Fault, file: File, call: ast.AST) -> list[Edit]:
    """It is applied here, or made here as a layer. Hidden layers that share that layer keep it."""
    if not isinstance(call, ast.Call) or not activation_of(fault, file, call):
        raise NoEditError
    if maker_of(fault, file, call)[1] is not call:
        return syntax.unwrapped(file, call, call.args[0])
    if syntax.last_name(call.func).islower() and (value := spelling.operand(file, call)):
        return syntax.unwrapped(file, call, value)
    match holder := file.parents[call]:
        case ast.Call(function, [value]) if function is call:
            return syntax.unwrapped(file, holder, value)
        case ast.Call(_, [*_, before, last]) | ast.List([*_, before, last]) if last is call:
            start, end = file.extent(before)[1], file.extent(call)[1]
            if not syntax.loops_around(file, call) and "#" not in file.text[start:end]:
                return [Edit(file.path, start, end, "")]
        case ast.Assign([target]):
            uses = [
                (f, f.parents[n]) for f in fault.project for n in syntax.mentions(f, syntax.last_name(target))
            ]
            if len(uses) == 1 and not syntax.loops_around(*uses[0]):
                return file.remove(holder) + without_activation(fault, *uses[0])
    raise NoEditError
