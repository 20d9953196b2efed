"""Where a program takes its gradient, and which optimizers and models it has."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import File, NoEditError
from tapewright.editing.translating.route import written_by
from tapewright.frameworks.torch.calls import BACKWARD

_MOST_GUESSES = 3


class Optimizer(NamedTuple):
    file: File
    made: ast.Call
    params: ast.expr

    @property
    def held(self) -> set[str]:
        """The names that its parameters are reached by."""
        return set().union(
            *(syntax.names(node) for _, node in following.trail([self.file], self.file, self.params))
        )

    @property
    def models(self) -> list[str]:
        """Those whose `parameters()` it is given."""
        trail = following.trail([self.file], self.file, self.params)
        calls = (call.func for _, node in trail for call in syntax.calls(node))
        return [
            ast.unparse(f.value) for f in calls if isinstance(f, ast.Attribute) and f.attr == "parameters"
        ]


def optimizers(files: Iterable[File]) -> list[Optimizer]:
    return [
        Optimizer(file, call, params)
        for file in files
        for call in syntax.calls(file.tree)
        if makes_optimizer(file, call) and (params := syntax.argument(call, 0, "params"))
    ]


def makes_optimizer(file: File, call: ast.Call) -> bool:
    return syntax.qualified(file, call.func).rpartition(".")[0] == "torch.optim"


def differentiated(file: File, call: ast.Call) -> ast.expr | None:
    """The loss, if this call takes a gradient."""
    match call.func:
        case ast.Attribute(owner, name) if name in BACKWARD:
            return ast.Tuple([owner, *call.args], ast.Load()) if call.args else owner
    is_grad = syntax.qualified(file, call.func) == "torch.autograd.grad"
    return syntax.argument(call, 0, "outputs") if is_grad else None


def is_backward(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and syntax.last_name(node.func) in BACKWARD


def backward_of(fault: Fault) -> tuple[File, ast.stmt]:
    """The statement that runs the finding's backward pass."""
    for file, node in reversed(fault.story):
        statement = file.statement(node)
        if any(is_backward(call) for each in syntax.expressions(statement) for call in syntax.calls(each)):
            return file, statement
    raise NoEditError  # a library runs it


def loss_given(fault: Fault, file: File, call: ast.Call) -> ast.expr | None:
    """As `differentiated`, or the arguments of a helper that runs a backward pass."""
    helper = following.function_called(fault.files, file, call)
    if helper and any(map(is_backward, ast.walk(helper[1]))):
        return ast.Tuple([*call.args, *(each.value for each in call.keywords)], ast.Load())
    return differentiated(file, call)


def bystanders(fault: Fault, users: Collection[ast.stmt]) -> Iterator[list[ast.stmt]]:
    """Guesses at which of a helper's callers have no part in the finding, the likeliest first."""
    told = [file.statement(node) for file, node in fault.story]
    read = set().union(*(syntax.names(part) for each in told for part in syntax.expressions(each)))
    sure = [each for each in users if each in told]
    unsure = sorted(
        (each for each in users if each not in told), key=lambda each: not written_by(each) & read
    )
    for trains in [sure, *([*sure, each] for each in unsure[:_MOST_GUESSES])]:
        if trains and (others := [each for each in users if each not in trains]):
            yield others
