"""Edits to the arguments of a call and the parameters of a function, that leave the others as written."""

from __future__ import annotations

import ast

from tapewright.editing import syntax
from tapewright.editing.files import Edit, File, NoEditError


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def given(file: File, call: ast.Call, name: str, code: str, position: int | None = None) -> list[Edit]:
    """Sets an argument: in its place if it is written, and otherwise by its name, after the others."""
    if old := keyword(call, name) if position is None else syntax.argument(call, position, name):
        return file.replace(old, code)
    written = _values(file, call)
    if any(isinstance(each, ast.GeneratorExp) for each in written) or any(not k.arg for k in call.keywords):
        raise NoEditError  # `**options` may hold it already
    at = _end(file, call, written[-1]) if written else file.extent(call)[1] - 1
    return [Edit(file.path, at, at, f"{', ' * bool(written)}{name}={code}")]


def dropped(file: File, call: ast.Call, value: ast.expr) -> list[Edit]:
    """For an argument whose default is None, which takes its place if others follow by position."""
    written = _values(file, call)
    index = written.index(value)
    if index == 0 or value in call.args[:-1]:
        return file.replace(value, "None")
    start, end = _end(file, call, written[index - 1]), _end(file, call, value)
    return file.replace(value, "None") if "#" in file.text[start:end] else [Edit(file.path, start, end, "")]


def parameter_added(file: File, function: ast.FunctionDef, code: str) -> list[Edit]:
    """It comes last."""
    signature = function.args
    if signature.kwarg or signature.vararg or signature.posonlyargs:
        raise NoEditError
    parts = [
        *signature.args,
        *signature.kwonlyargs,
        *signature.defaults,
        *filter(None, signature.kw_defaults),
    ]
    ends = [file.extent(ast.copy_location(ast.Pass(), part))[1] for part in parts]
    at = max(ends, default=file.text.index("(", file.extent(function)[0]) + 1)
    return [Edit(file.path, at, at, ", " * bool(parts) + code)]


def passed_for(function: ast.FunctionDef, name: str, call: ast.Call) -> ast.expr | None:
    """What a call gives for a parameter, if it is written out."""
    names = [each.arg for each in function.args.args]
    is_bound = names[:1] in (["self"], ["cls"])
    if name not in names[is_bound:] or any(isinstance(each, ast.Starred) for each in call.args):
        return keyword(call, name)
    return syntax.argument(call, names.index(name) - is_bound, name)


def _values(file: File, call: ast.Call) -> list[ast.expr]:
    return sorted([*call.args, *(each.value for each in call.keywords)], key=file.extent)


def _end(file: File, call: ast.Call, value: ast.expr) -> int:
    """Of an argument, with the brackets round it."""
    end, last = file.extent(value)[1], file.extent(call)[1] - 1
    rest = file.text[end:last].partition(",")[0].partition("#")[0]
    return end + rest.rfind(")") + 1
