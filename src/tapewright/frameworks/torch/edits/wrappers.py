"""Calls that make a new tensor of a value. They go, but their effect on shape, type and device stays."""

from __future__ import annotations

import ast
from collections.abc import Callable

from tapewright.editing import arguments, syntax
from tapewright.editing.files import File, NoEditError
from tapewright.editing.kinds import callee
from tapewright.frameworks.torch.edits import spelling

_MAKERS = {"tensor": "", "as_tensor": "", "from_numpy": "", "Variable": "", "Parameter": ""}
_MAKERS |= {"Tensor": ".float()", "FloatTensor": ".float()", "DoubleTensor": ".double()"}


def wrapped_value(file: File, call: ast.AST) -> ast.expr | None:
    """What the new tensor is made of, if this call makes one."""
    if not isinstance(call, ast.Call):
        return None
    name = callee(file, call)
    is_maker = name == ".new_tensor" or (name.startswith("torch.") and name.rpartition(".")[2] in _MAKERS)
    return syntax.argument(call, 0, "data") if is_maker else None


def unwrapped(file: File, call: ast.Call, tensor: str) -> str:
    """The code for a tensor that is to stand in the call's place."""
    options = {name: value for name in ("device", "dtype") if (value := arguments.keyword(call, name))}
    if len(call.args) > 1 or any(each.arg is None for each in call.keywords):
        raise NoEditError
    ending = _MAKERS.get(syntax.last_name(call.func), "")
    if options:
        ending = f".to({', '.join(map(file.code, options.values()))})"
    return syntax.atom(tensor) + ending if ending else tensor


def stacked(file: File, node: ast.expr, code: Callable[[ast.expr], str], *, flattens: bool) -> str:
    """One tensor for a list of them. If it `flattens`, an entry of shape (1,) counts as a number."""
    torch = spelling.torch_name(file)
    match node:
        case ast.List(items) | ast.Tuple(items):
            leaves = [each for each in _leaves(node) if not _is_constant(each)]
            like = next((each for each in leaves if not syntax.calls(each)), None)
            return _literal(file, items, code, syntax.atom(code(like)) if like else None, flattens)
        case ast.GeneratorExp():
            whole = f"[{code(node)[1:-1]}]"
        case _:
            whole = code(node)
    return f"{torch}.stack({whole})" + ".flatten()" * flattens


def _literal(
    file: File, items: list[ast.expr], code: Callable[[ast.expr], str], like: str | None, flattens: bool
) -> str:
    torch, entries = spelling.torch_name(file), []
    has_rows = any(isinstance(each, ast.List | ast.Tuple) for each in items)
    for item in items:
        if _is_constant(item):
            maker = f"{like}.new_tensor" if like else f"{torch}.tensor"
            entries.append(f"{maker}({file.code(item)})")
        elif isinstance(item, ast.List | ast.Tuple):
            entries.append(_literal(file, item.elts, code, like, flattens))
        else:
            entries.append(code(item))
    return f"{torch}.{'hstack' if flattens and not has_rows else 'stack'}([{', '.join(entries)}])"


def _leaves(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.List | ast.Tuple):
        return [leaf for item in node.elts for leaf in _leaves(item)]
    return [node]


def _is_constant(node: ast.expr) -> bool:
    return not syntax.names(node)
