"""What the syntax of a cut shows: the tensor that it acts on, and the functions that take over from there."""

from __future__ import annotations

import ast

from tapewright.rules.wording import first_operand
from tapewright.source.definitions import walk_scope
from tapewright.source.places import Place, callee_name

_METHODS = ("to", "type", "type_as", "numpy", "requires_grad_")
"""They act on their owner, whatever their arguments."""
_PREPARATIONS = ("detach", "detach_", "cpu", "clone", "numpy")
_HOSTS = ("np", "numpy", "math")
_SAME_NAME = """abs add arccos arcsin arctan arctan2 acos asin atan atan2 clip concatenate cos cosh cumprod
    cumsum diag diff divide dot einsum exp expm1 fft.fft fft.fft2 fft.ifft fft.irfft fft.rfft flip gradient
    hstack hypot linalg.det linalg.eigh linalg.eigvalsh linalg.inv linalg.norm linalg.solve linalg.svd log
    log10 log1p log2 logaddexp matmul maximum mean minimum multiply outer pow prod quantile ravel reshape
    roll sin sinh sort sqrt square squeeze stack std subtract sum tan tanh tile trace var vstack where"""
_EQUALS = {name: name for name in _SAME_NAME.split()} | {
    "max": "amax",
    "min": "amin",
    "amax": "amax",
    "amin": "amin",
    "average": "mean",
    "power": "pow",
    "absolute": "abs",
    "fabs": "abs",
    "expand_dims": "unsqueeze",
    "transpose": "permute",
    "array": "stack",
}


def tensor_at(cut: Place) -> Place:
    """`x` in `x.to(torch.uint8)`, `x.detach().cpu().numpy()`, `float(x.data)` or `x.requires_grad = True`."""
    node = cut.node.targets[0] if isinstance(cut.node, ast.Assign) else cut.node
    match node:
        case ast.Attribute(owner, "requires_grad") | ast.Attribute(owner, "data", ast.Load()):
            found = owner
        case ast.Call(ast.Attribute(owner, name)) if name in _METHODS:
            found = owner
        case _:
            return _unprepared(first_operand(cut))
    return _unprepared(cut.at(found))


def _unprepared(tensor: Place) -> Place:
    match tensor.node:
        case ast.Call(ast.Attribute(owner, name), []) if name in _PREPARATIONS:
            return _unprepared(tensor.at(owner))
        case ast.Attribute(owner, "data"):
            return _unprepared(tensor.at(owner))
    return tensor


def is_detached_at(cut: Place) -> bool:
    parts = ast.walk(cut.node)
    return any(isinstance(part, ast.Attribute) and part.attr in ("detach", "data") for part in parts)


def host_function(escape: Place) -> tuple[str, str] | None:
    """The first function of NumPy or `math` that takes the value, and PyTorch's equal of it."""
    for use in (escape.node, *_reads(escape)):
        node: ast.AST | None = use
        while node is not None and not isinstance(node, ast.stmt):
            if isinstance(node, ast.Call):
                written = escape.at(node.func).code
                module, _, name = written.partition(".")
                is_conversion = callee_name(node) == "array" and not isinstance(
                    first_operand(escape.at(node)).node, ast.List | ast.ListComp
                )
                if module in _HOSTS and name in _EQUALS and not is_conversion:
                    return written, f"torch.{_EQUALS[name]}"
            node = escape.document.parents.get(node)
    return None


def _reads(escape: Place) -> list[ast.Name]:
    """Of the name under which its statement keeps the value, from there on."""
    match escape.statement.node:
        case ast.Assign([ast.Name(kept)], lineno=line):
            nodes = walk_scope(ast.iter_child_nodes(escape.scope))
            reads = [n for n in nodes if isinstance(n, ast.Name) and n.id == kept and n.lineno > line]
            return sorted(reads, key=lambda node: (node.lineno, node.col_offset))
    return []
