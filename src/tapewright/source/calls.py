"""Match the arguments of a call to the parameters of a function."""

from __future__ import annotations

import ast

from tapewright.source.places import Function, Scope, callee_name


def operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        return [*receiver, *node.args, *(keyword.value for keyword in node.keywords)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def parameters(function: Function) -> list[str]:
    signature = function.args
    named = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]
    return [parameter.arg for parameter in (*named, signature.vararg, signature.kwarg) if parameter]


def is_called_by(scope: Scope, call: ast.Call, parents: dict[ast.AST, ast.AST] | None = None) -> bool:
    """Whether the call's arguments are the function's own, and not those of a library that calls back.

    With `parents` the call was not seen to run the function, so only its name can vouch for it.
    """
    name = getattr(scope, "name", None)
    if parents is not None:
        owner = parents.get(scope)
        return callee_name(call) == (getattr(owner, "name", None) if name == "__init__" else name)
    is_value = isinstance(call.func, ast.Name) and name != "call" and call.func.id not in ("map", "sum")
    return name in (callee_name(call), "__init__", "__call__") or is_value


def bound_to(parameter: str, function: Function, call: ast.Call) -> list[ast.expr]:
    if named := [keyword.value for keyword in call.keywords if keyword.arg == parameter]:
        return named
    positional = [p.arg for p in (*function.args.posonlyargs, *function.args.args)]
    if positional[:1] in (["self"], ["cls"]):
        positional.pop(0)
    if parameter in ("self", "cls"):
        return []
    if parameter not in positional:
        return operands(call) if parameter not in [p.arg for p in function.args.kwonlyargs] else []
    before = call.args[: positional.index(parameter) + 1]
    spread: list[ast.expr] = [argument for argument in before if isinstance(argument, ast.Starred)]
    spread += [keyword.value for keyword in call.keywords if keyword.arg is None]
    return spread or before[positional.index(parameter) :]
