"""Follow a layer's mode back through the calls that hand it down, to the one that decides it."""

from __future__ import annotations

import ast
from enum import Enum, auto
from typing import NamedTuple

from tapewright.graph.facts.layers import Pass
from tapewright.source import definitions
from tapewright.source.places import Place, callee_name, last_name

_RUN_BY_A_LAYER = ("call", "forward")


class How(Enum):
    LEFT_OUT = auto()
    NOT_TAKEN = auto()
    """The library would give the model a mode, if its method had a parameter for one."""
    WRITTEN = auto()
    """As `True` or `False`."""
    COMPUTED = auto()
    ALWAYS = auto()
    """It is a function that has no mode."""


class Setting(NamedTuple):
    how: How
    call: Place
    keyword: str
    argument: Place | None = None
    is_own: bool = False
    """It is given to the layer itself, and not to a network around it."""

    @property
    def place(self) -> Place:
        return self.argument or self.call


def setting_of(run: Pass, keyword: str | None) -> Setting | None:
    """None if the source does not explain the mode that the pass had."""
    if keyword is None:
        return Setting(How.ALWAYS, run.calls[-1] or run.place, "")
    for depth, call in reversed(list(enumerate(run.calls))):
        if setting := call and _follow(call, keyword, is_nested=depth > 0):
            is_contradicted = setting.how is How.WRITTEN and setting.place.code != str(run.is_on)
            return None if is_contradicted else setting._replace(is_own=depth == len(run.calls) - 1)
    inner = next(filter(None, run.calls), None)
    if inner and not run.is_told and not run.is_on and run.calls[0] is None:
        return Setting(How.NOT_TAKEN, inner, keyword)
    return None


def _follow(call: Place, keyword: str, *, is_nested: bool) -> Setting | None:
    """None if this call only hands on the mode of the layer around it."""
    if not isinstance(call.node, ast.Call):
        return Setting(How.COMPUTED, call, keyword)
    flags = (each for each in call.node.args[1:] if _is_flag(each) or last_name(each) == keyword)
    argument = _named(call, keyword) or next(map(call.at, flags), None)
    if argument is None or argument.code == "None":
        return None if is_nested else _absent(call, keyword)
    while (position := _parameter(argument)) is not None:
        scope, caller = argument.scope, argument.caller
        assert isinstance(scope, ast.FunctionDef)
        is_direct = caller is not None and callee_name(caller.node) == scope.name
        if is_nested and scope.name in _RUN_BY_A_LAYER and not is_direct:
            return None
        if caller is None or not isinstance(caller.node, ast.Call) or not (is_direct or _is_special(scope)):
            break
        call, keyword = caller, argument.code
        given = _named(call, keyword) or call.argument(position)
        if given is None:
            return _absent(call, keyword)
        argument = given
    return Setting(How.WRITTEN if _is_flag(argument.node) else How.COMPUTED, call, keyword, argument)


def _absent(call: Place, keyword: str) -> Setting:
    assert isinstance(call.node, ast.Call)
    is_spread = any(each.arg is None for each in call.node.keywords)
    return Setting(How.COMPUTED if is_spread else How.LEFT_OUT, call, keyword)


def _named(call: Place, keyword: str) -> Place | None:
    return next((call.at(k.value) for k in getattr(call.node, "keywords", ()) if k.arg == keyword), None)


def _is_flag(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, bool)


def _is_special(function: ast.FunctionDef) -> bool:
    return function.name in ("__call__", "__init__")


def _parameter(argument: Place) -> int | None:
    """If it is a parameter of its function, as that received it: its position in a call."""
    name, scope = argument.node, argument.scope
    if not isinstance(name, ast.Name) or not isinstance(scope, ast.FunctionDef):
        return None
    names = [each.arg for each in (*scope.args.posonlyargs, *scope.args.args, *scope.args.kwonlyargs)]
    if name.id not in names or definitions.of_name(name.id, scope.body):
        return None
    is_method = isinstance(argument.document.parents[scope], ast.ClassDef)
    is_bound = is_method and "staticmethod" not in map(last_name, scope.decorator_list)
    return names.index(name.id) - is_bound
