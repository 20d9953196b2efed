"""Make an optimizer or a layer once: before the loop, before the function, or in `__init__`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.editing.hoisting import Hoist
from tapewright.frameworks.torch.edits import spelling, training


def make_once(fault: Fault) -> Iterator[Proposal]:
    file, made, hoist = fault.file, fault.node, _Hoist(fault)
    if isinstance(made, ast.Call) and isinstance(made.func, ast.Call):
        made = made.func
    around = syntax.ancestors(file, made)
    if not isinstance(made, ast.Call) or any(isinstance(up, ast.ListComp | ast.Lambda) for up in around):
        return
    is_optimizer, function = training.makes_optimizer(file, made), syntax.scope_of(file, made)
    whole = spelling.with_methods(file, made, spelling.MOVES)
    assert isinstance(whole, ast.Call)
    if syntax.loops_around(file, made) and getattr(function, "name", "") != "forward":
        where, edits = "before the loop", _before_loop(hoist, file, whole)
    elif not isinstance(function, ast.FunctionDef) or syntax.loops_around(file, made):
        return
    elif not is_optimizer and len(following.callers(fault.project, function)) > 1:
        return  # each caller may want weights of its own
    elif isinstance(owner := file.parents[function], ast.ClassDef):
        where, edits = "in `__init__`", hoist.into_constructor(whole, function, owner)
    else:
        where, edits = f"before `{function.name}`", hoist.before_function(whole, function)
    change = Change.UPDATE if is_optimizer else Change.FORWARD  # new weights draw their values in a new order
    yield fault.proposal(f"make it once, {where}", edits, change, changes_variables=not is_optimizer)


def _before_loop(hoist: Hoist, file: File, made: ast.Call) -> list[Edit]:
    """Out of every loop that keeps what it is made of, and that freezes nothing."""
    for loop in reversed(syntax.loops_around(file, made)):
        stored = syntax.names(loop, ast.Store) - syntax.names(file.statement(made), ast.Store)
        if isinstance(loop, ast.stmt) and not any(
            ".requires_grad" in name for name in stored | syntax.names(loop)
        ):
            with suppress(NoEditError):
                code, edits = hoist.taken_out(file, made, stored | _set_later(hoist, made, loop))
                return edits + file.insert_before(loop, code)
    raise NoEditError


def _set_later(hoist: Hoist, made: ast.Call, loop: ast.stmt) -> set[str]:
    """A model is often given its name twice, as in `model = model.to(device)`, and stays the same."""
    return hoist.unsteady(made) - set(training.Optimizer(hoist.fault.file, made, made).models)


class _Hoist(Hoist):
    def _rate(self, file: File, made: ast.Call) -> ast.expr | None:
        return syntax.argument(made, 1, "lr") if training.makes_optimizer(file, made) else None

    def _setting(self, optimizer: str, rate: str) -> str:
        return f'{optimizer}.param_groups[0]["lr"] = {rate}'

    def _makes_a_part(self, function: str) -> bool:
        return False
