"""What a file calls PyTorch, and the many ways to write one of its calls."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile
from typing import TypeGuard

from tapewright.editing import syntax
from tapewright.editing.files import Edit, File
from tapewright.editing.kinds import callee, operands

MOVES = ("to", "cpu", "cuda", "float", "double", "half", "type", "type_as", "contiguous", "clone")
"""Methods that keep the values and the shape."""
RESHAPES = ("view", "reshape", "squeeze", "unsqueeze", "flatten", "view_as")


def torch_name(file: File) -> str:
    """A patch adds the import where there is none."""
    return syntax.name_for(file, "torch", "torch")


def nn_name(file: File) -> str:
    return syntax.name_for(file, "torch.nn", f"{torch_name(file)}.nn")


def is_call_of(node: ast.AST, file: File, *names: str) -> TypeGuard[ast.Call]:
    """Of one of PyTorch's functions or classes, or of a method."""
    is_named = isinstance(node, ast.Call) and syntax.last_name(node.func) in names
    return isinstance(node, ast.Call) and is_named and callee(file, node).startswith((".", "torch."))


def operand(file: File, call: ast.Call) -> ast.expr | None:
    """The tensor that it works on: `x`, in both `torch.exp(x)` and `x.exp()`."""
    return next(iter(operands(file, call)), None)


def dim_position(file: File, call: ast.Call) -> int:
    """Among the arguments: a method and a layer have no tensor before it."""
    return int(callee(file, call).startswith("torch.") and syntax.last_name(call.func).islower())


def dim_of(file: File, call: ast.Call) -> ast.expr | None:
    return syntax.argument(call, dim_position(file, call), "dim", "axis")


def renamed(file: File, call: ast.Call, name: str) -> str:
    """The code for its function's sibling of that name."""
    if isinstance(call.func, ast.Attribute):
        return f"{syntax.atom(file.code(call.func.value))}.{name}"
    module = syntax.qualified(file, call.func).rpartition(".")[0]
    return f"{syntax.name_for(file, module, torch_name(file) + module.removeprefix('torch'))}.{name}"


def beneath(node: ast.expr, methods: tuple[str, ...]) -> ast.expr:
    """The value at the start of a chain of these methods."""
    match node:
        case ast.Call(ast.Attribute(value, method)) if method in methods:
            return beneath(value, methods)
    return node


def with_methods(file: File, node: ast.expr, methods: tuple[str, ...]) -> ast.expr:
    """The end of the chain of these methods that begins with the value."""
    match file.parents[node], file.parents.get(file.parents[node]):
        case ast.Attribute(attr=method) as taken, ast.Call(function) as call if function is taken:
            return with_methods(file, call, methods) if method in methods else node
    return node


def stopped(node: ast.AST) -> ast.expr | None:
    """The tensor, if this is `tensor.detach()` or `tensor.data`."""
    match node:
        case ast.Call(ast.Attribute(ast.Name("torch"), "detach"), [value]):
            return value
        case ast.Call(ast.Attribute(value, "detach" | "detach_"), []) | ast.Attribute(value, "data"):
            return value
    return None


def unstopped(code: str) -> str:
    """The code, less the stops among the methods at its end."""
    file = File("", f"({code})", ast.parse(f"({code})", mode="exec"))
    [statement] = file.tree.body
    assert isinstance(statement, ast.Expr)
    for link in _chain(statement.value):
        if value := stopped(link):
            return unstopped(file.splice(statement, {link: syntax.atom(file.code(value))})[1:-1])
    return code


def _chain(node: ast.expr) -> Iterator[ast.expr]:
    yield node
    match node:
        case ast.Call(ast.Attribute(value)) | ast.Attribute(value) | ast.Subscript(value):
            yield from _chain(value)


def is_pause(file: File, node: ast.AST) -> bool:
    """Whether it switches gradients off, as a `with` item, a decorator or a call."""
    match node:
        case ast.Call(function, [ast.Constant(False)]) | ast.Call(
            function, [], [ast.keyword(_, ast.Constant(False))]
        ):
            return syntax.qualified(file, function).endswith(".set_grad_enabled")
        case ast.Call(function):
            return is_pause(file, function)
    name = syntax.qualified(file, node) if isinstance(node, ast.expr) else ""
    return name.startswith("torch.") and name.endswith((".no_grad", ".inference_mode"))


def is_paused(file: File, node: ast.AST) -> bool:
    """By the blocks and the decorators of its own function."""
    around = takewhile(lambda up: not isinstance(up, syntax.Scope), syntax.ancestors(file, node))
    items = [item.context_expr for up in around if isinstance(up, ast.With) for item in up.items]
    decorators = getattr(syntax.scope_of(file, node), "decorator_list", [])
    return any(is_pause(file, each) for each in [*items, *decorators])


def paused(file: File, statement: ast.stmt, code: str) -> str:
    """The code under `no_grad`, to stand where this statement does."""
    return f"with {torch_name(file)}.no_grad():\n{nested(file, statement, code)}"


def paused_in_place(file: File, statement: ast.stmt, code: str | None = None) -> list[Edit]:
    """Puts the statement, or other code in its place, under `no_grad` unless it is so already."""
    code = code or file.code(statement).replace("\n" + file.indent(statement), "\n")
    return file.rewrite(statement, code if is_paused(file, statement) else paused(file, statement, code))


def nested(file: File, statement: ast.stmt, code: str) -> str:
    """The code, indented by one level of the block that holds the statement."""
    holder = file.parents[statement]
    if isinstance(holder, ast.With | ast.FunctionDef | ast.For | ast.While):
        return file.nested(code, like=holder)
    return "\n".join(f"    {line}" for line in code.split("\n"))
