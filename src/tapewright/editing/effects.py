"""Whether running some code once more, or at another time, could do anything but give a value.

What is not known to be harmless may have an effect. A call of a model counts as harmless: whether it draws
dropout or moves statistics is for the twins to show.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.editing.vocabulary import Vocabulary

_LIBRARIES = {"math", "numpy", "scipy", "statistics"}
_THEIR_EFFECTS = {
    "random",
    "io",
    "load",
    "loadtxt",
    "save",
    "savetxt",
    "savez",
    "copyto",
    "fill_diagonal",
    "put",
}
_BUILTINS = {
    *("abs", "all", "any", "bool", "dict", "enumerate", "float", "int", "isinstance", "len", "list", "max"),
    *("min", "pow", "range", "reversed", "round", "sorted", "sum", "super", "tuple", "zip"),
}
_METHODS = {
    *("argmax", "astype", "clip", "copy", "dot", "flatten", "item", "max", "mean", "min", "numpy", "ravel"),
    *("reshape", "squeeze", "std", "sum", "tolist", "transpose", "var", "items", "keys", "values"),
    *("entropy", "kl_divergence", "log_prob", "prob"),
}


class Effects:
    def __init__(self, files: Iterable[File], vocabulary: Vocabulary) -> None:
        self._files, self._vocabulary = list(files), vocabulary
        self._examined: dict[ast.AST, bool] = {}

    def possible_in(self, file: File, node: ast.AST) -> bool:
        in_place = isinstance(node, ast.AugAssign) or any(map(_is_item_store, ast.walk(node)))
        return in_place or any(self.possible_at(file, call) for call in syntax.calls(node))

    def possible_at(self, file: File, call: ast.Call) -> bool:
        """By this call itself, whatever its arguments do."""
        if any(keyword.arg == "out" for keyword in call.keywords):
            return True
        return self._by_calling(file, call.func, has_input=bool(call.args or call.keywords))

    def _by_calling(self, file: File, callee: ast.expr, *, has_input: bool = True) -> bool:
        """A model has an input. What is called without one, such as `noise()`, does something else."""
        root, *path = syntax.qualified(file, callee).split(".")
        if root in _LIBRARIES | self._vocabulary.libraries:
            return not (_THEIR_EFFECTS | self._vocabulary.effects).isdisjoint(path)
        if not (name := syntax.last_name(callee)):  # a loss that is made on the spot, or one of many layers
            return not has_input or self._may_act(file, callee)
        if definitions := self._definitions(name):
            return any(self._in_definition(*each) for each in definitions)
        if (
            isinstance(callee, ast.Attribute)
            and not root
            and name in _METHODS | self._vocabulary.harmless_methods
        ):
            return False
        if values := self._values(name, is_attribute=isinstance(callee, ast.Attribute) and not root):
            return not has_input or any(self._may_act(*each) for each in values)
        if isinstance(callee, ast.Attribute):
            return True
        is_local = name in syntax.bound_in(syntax.scope_of(file, callee))  # as a model or a layer often is
        return not (has_input if is_local else name in _BUILTINS)

    def _in_definition(self, file: File, definition: ast.AST) -> bool:
        if isinstance(definition, ast.ClassDef):
            makers = _methods(definition, "__init__", "__post_init__")
            return bool(definition.bases) or any(self._in_function(file, maker) for maker in makers)
        return self._in_function(file, definition)

    def _in_function(self, file: File, function: ast.AST) -> bool:
        if function not in self._examined:
            self._examined[function] = False  # for a call of itself
            fills_itself = getattr(function, "name", "") in ("__init__", "__post_init__")
            self._examined[function] = any(
                isinstance(node, ast.Global | ast.Nonlocal | ast.Yield | ast.YieldFrom | ast.Await)
                or (_is_item_store(node) and not (fills_itself and isinstance(node, ast.Attribute)))
                or (isinstance(node, ast.Call) and self.possible_at(file, node))
                for node in ast.walk(function)
            )
        return self._examined[function]

    def _may_act(self, file: File, value: ast.expr) -> bool:
        """Whether calling this value may have an effect: it is a metric, say, or `env.step` by a new name."""
        match value:
            case ast.Lambda():
                return self._in_function(file, value)
            case ast.Call(maker):
                if {"metrics", "partial"} & set(ast.unparse(maker).split(".")):
                    return True
                classes = self._definitions(syntax.last_name(maker))
                called = "__call__", self._vocabulary.forward
                return any(self._in_function(f, m) for f, cls in classes for m in _methods(cls, *called))
            case ast.Name() | ast.Attribute() if value not in self._examined:
                self._examined[value] = False  # for `self.net = net`
                self._examined[value] = self._by_calling(file, value)
        return self._examined.get(value, False)

    def _definitions(self, name: str) -> list[tuple[File, ast.AST]]:
        kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        return [
            (f, n) for f in self._files for n in ast.walk(f.tree) if isinstance(n, kinds) and n.name == name
        ]

    def _values(self, name: str, *, is_attribute: bool) -> list[tuple[File, ast.expr]]:
        """All that is assigned to a name, or to an attribute, that is so called."""
        return [
            (file, value)
            for file in self._files
            for target, value in syntax.assignments(file.tree)
            if syntax.last_name(target) == name and isinstance(target, ast.Attribute) == is_attribute
        ]


def _methods(cls: ast.AST, *names: str) -> list[ast.FunctionDef]:
    body = cls.body if isinstance(cls, ast.ClassDef) else []
    return [node for node in body if isinstance(node, ast.FunctionDef) and node.name in names]


def _is_item_store(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
