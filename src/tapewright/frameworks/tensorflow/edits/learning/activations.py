"""Take an activation away, whether it is a layer's argument, a layer or a function."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal

_FUNCTIONS = {"softmax", "sigmoid", "tanh", "relu", "relu6", "softplus", "softsign", "hard_sigmoid"}
_LAYERS = {"Activation", "ReLU", "Softmax"}


def free_the_output(fault: Fault) -> Iterator[Proposal]:
    is_scaled = isinstance(fault.file.parents[fault.node], ast.BinOp)  # then a bound is meant, but which?
    if fault.says("cannot reach its targets") and not is_scaled:
        edits = removed(fault, fault.file, fault.node)
        yield fault.proposal("drop the activation that bounds the output", edits, Change.FORWARD)


def name_of(file: File, node: ast.AST) -> str:
    """Such as "softmax", for the activation that this call applies. Empty if it shows none."""
    if not isinstance(node, ast.Call):
        return ""
    if isinstance(node.func, ast.Call):
        return name_of(file, node.func)
    name = syntax.last_name(node.func)
    given = syntax.argument(node, 0, "activation") if name == "Activation" else _argument(node)
    if given is not None:
        return str(given.value or "") if isinstance(given, ast.Constant) else syntax.last_name(given)
    return (
        name.lower() if name in _LAYERS or (name in _FUNCTIONS and syntax.qualified(file, node.func)) else ""
    )


def added(fault: Fault, name: str) -> list[Edit]:
    """To the last layer, if the finding shows it and it serves one model."""
    for file, layer in fault.story:
        if isinstance(layer, ast.Call) and syntax.last_name(layer.func) == "Dense":
            is_shared = len(following.callers(fault.project, syntax.scope_of(file, layer))) > 1
            if not is_shared and not _serves_others(fault, file, layer):
                return arguments.given(file, layer, "activation", f'"{name}"', 1)
    raise NoEditError


def removed(fault: Fault, file: File, node: ast.AST) -> list[Edit]:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Call):
        node = node.func
    if (
        not isinstance(node, ast.Call)
        or name_of(file, node) not in _FUNCTIONS
        or _serves_others(fault, file, node)
    ):
        raise NoEditError
    if given := _argument(node):
        return arguments.dropped(file, node, given)
    if syntax.last_name(node.func) in _FUNCTIONS and node.args:
        return syntax.unwrapped(file, node, node.args[0])
    match file.parents[node]:
        case ast.Call(function, [value]) as applied if function is node:
            return syntax.unwrapped(file, applied, value)
        case ast.Call(ast.Attribute(attr="add")) as added if isinstance(file.parents[added], ast.Expr):
            return file.remove(file.statement(added))
        case ast.List([*_, before, last]) if last is node:
            start, end = file.extent(before)[1], file.extent(node)[1]
            if (
                not file.text[start:end]
                .lstrip(", \t\r\n")
                .removesuffix(file.text[file.extent(node)[0] : end])
            ):
                return [Edit(file.path, start, end, "")]
    raise NoEditError


def _argument(layer: ast.Call) -> ast.expr | None:
    name = syntax.last_name(layer.func)
    if name == "Dense":
        return syntax.argument(layer, 1, "activation")
    return None if name == "Activation" else arguments.keyword(layer, "activation")


def _serves_others(fault: Fault, file: File, call: ast.Call) -> bool:
    """Whether this code may also make hidden layers, which need their activation."""
    around = list(syntax.ancestors(file, call))
    loops = syntax.loops_around(file, call)
    is_layer = syntax.last_name(call.func) not in _FUNCTIONS
    is_step = any(isinstance(up, ast.With) for up in around) and not is_layer
    if (loops and not is_step) or any(isinstance(up, ast.ListComp | ast.GeneratorExp) for up in around):
        return True
    function = syntax.scope_of(file, call)
    callers = [file.statement(each) for f, each in following.callers(fault.project, function) if f is file]
    makes_a_model = any(syntax.last_name(c.func) in ("Sequential", "Model") for c in syntax.calls(function))
    return is_layer and len(callers) > 1 and not makes_a_model and getattr(function, "name", "") != "__init__"
