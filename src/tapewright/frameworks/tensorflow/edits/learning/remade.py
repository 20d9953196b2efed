"""Make an optimizer, a layer or a variable once: before the loop, before the function, or in `__init__`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.editing.hoisting import Hoist, is_plain
from tapewright.frameworks.tensorflow.edits import tapes

_TRAINS = ("fit", "train_on_batch")


def make_once(fault: Fault) -> Iterator[Proposal]:
    file, made, is_optimizer = fault.file, fault.node, fault.says("the optimizer is made")
    if isinstance(made, ast.Call) and isinstance(made.func, ast.Call):
        made = made.func
    around = syntax.ancestors(file, made)
    if not isinstance(made, ast.Call) or any(isinstance(up, ast.ListComp | ast.Lambda) for up in around):
        return
    function = syntax.scope_of(file, made)
    if not is_optimizer and _serves_twice(fault, function):
        return
    if is_optimizer and _only_sets_up(function) and not syntax.loops_around(file, made):
        [(other, call), *rest] = following.callers(fault.project, function) or [(file, made)]
        if rest or not isinstance(other.parents[call], ast.Expr):
            return
        where, edits = "before the loop", _before_loop(fault, other, call)
    elif syntax.loops_around(file, made) and getattr(function, "name", "") != "call":
        where, edits = "before the loop", _before_loop(fault, file, made)
    elif isinstance(function, ast.FunctionDef) and not syntax.loops_around(file, made):
        if isinstance(owner := file.parents[function], ast.ClassDef):
            where, edits = "in `__init__`", _Hoist(fault).into_constructor(made, function, owner)
        else:
            where, edits = f"before `{function.name}`", _Hoist(fault).before_function(made, function)
    else:
        return
    change = Change.UPDATE if is_optimizer else Change.FORWARD  # new weights draw their values in a new order
    yield fault.proposal(f"make it once, {where}", edits, change, changes_variables=not is_optimizer)


def _serves_twice(fault: Fault, function: ast.AST) -> bool:
    """Whether one pass calls it in two places, each of which wants weights of its own."""
    calls = following.callers(fault.project, function)
    inner = [c for c in calls if tapes.is_under_tape(*c) or not isinstance(syntax.scope_of(*c), ast.Module)]
    return len({syntax.scope_of(*call) for call in inner}) < len(inner)


def _only_sets_up(function: ast.AST) -> bool:
    """Whether it compiles a model, and does nothing else but name the parts for that."""
    match getattr(function, "body", []) if isinstance(function, ast.FunctionDef) else []:
        case [*parts, ast.Expr(ast.Call(ast.Attribute(attr="compile")))]:
            return all(
                is_plain(part) or isinstance(getattr(part, "value", 0), ast.Constant) for part in parts
            )
    return False


def _before_loop(fault: Fault, file: File, made: ast.Call) -> list[Edit]:
    """Out of every loop that keeps the same model."""
    hoist = _Hoist(fault)
    models = set(tapes.trained_models(fault)) - syntax.names(file.statement(made), ast.Store)
    methods = (call.func for _, node in fault.story for call in syntax.calls(node))
    models |= {ast.unparse(each).rpartition(".")[0] for each in methods if syntax.last_name(each) in _TRAINS}
    for loop in reversed(syntax.loops_around(file, made)):
        stored = syntax.names(loop, ast.Store) - syntax.names(file.statement(made), ast.Store)
        # A model may be compiled anew so that a change to what is frozen takes effect.
        if isinstance(loop, ast.stmt) and not stored & models and not any(".trainable" in n for n in stored):
            with suppress(NoEditError):
                code, edits = hoist.taken_out(file, made, stored | hoist.unsteady(made))
                return edits + file.insert_before(loop, code)
    raise NoEditError


class _Hoist(Hoist):
    def _rate(self, file: File, made: ast.Call) -> ast.expr | None:
        is_optimizer = ".optimizers." in syntax.qualified(file, made.func)
        return syntax.argument(made, 0, "learning_rate") if is_optimizer else None

    def _setting(self, optimizer: str, rate: str) -> str:
        return f"{optimizer}.learning_rate = {rate}"

    def _makes_a_part(self, function: str) -> bool:
        return "keras." in function

    def _holder(self, file: File, statement: ast.stmt) -> str:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(model, "compile"))):
                return f"{file.code(model)}.optimizer"
        return ""
