"""Rewrites one expression so that a value which left its framework stays a tensor all the way through it.

The new code gives what the old code gave, or raises. Each operand is evaluated once, and in its turn.
"""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tapewright.editing import syntax
from tapewright.editing.files import File, NoEditError
from tapewright.editing.kinds import Kind, callee, kind_of, operands
from tapewright.editing.translating.values import LISTS, Code, Was, element_of, sequence_of

_HOST_LIBRARIES = ("math", "numpy", "scipy", "sklearn", "statistics")
_ARRAYS = (Was.ARRAY, Was.TENSOR)

Parts = dict[ast.expr, Code]


@dataclass
class Translator(ABC):
    file: File
    escapes: set[ast.AST]
    """The calls at which values leave the framework."""
    results: dict[ast.AST, Code]
    """Calls to helpers that have been mended already."""
    enter: Callable[[ast.Call, list[Was | None]], Was | None]
    """Follows the route into a function of the user's."""
    known: dict[str, Was] = field(default_factory=dict)
    translated: list[ast.Call] = field(default_factory=list)
    _columns: dict[ast.AST, list[Was | None]] = field(default_factory=dict, init=False)
    """What each place holds in the tuples of a `zip` or an `enumerate`."""

    @abstractmethod
    def as_array(self, tensor: str) -> str:
        """The code that gives a reader the array that it had."""

    @abstractmethod
    def _equal_of(self, call: ast.Call, parts: Parts) -> Code | None:
        """For a conversion, or a call of NumPy's. `parts` holds the translated arguments and receiver."""

    @abstractmethod
    def _transposed(self, tensor: str) -> str: ...

    @abstractmethod
    def _indexed(self, node: ast.Subscript, tensor: Code) -> Code: ...

    def translate(self, node: ast.expr) -> Code:
        if code := self._followed(node):
            return code
        match node:
            case ast.Attribute(attr="dtype" | "ndim" | "shape" | "size") | ast.Compare() | ast.JoinedStr():
                return Code(self._as_data(node))
            case ast.Attribute():
                return self._attribute(node)
            case ast.Call():
                return self._call(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.BinOp():
                return self._operation(node)
            case ast.IfExp(test, body, otherwise):
                parts = {branch: self.translate(branch) for branch in (body, otherwise)}
                return self._spliced(node, parts | {test: Code(self._as_data(test))}, _combined(parts))
            case ast.NamedExpr(target, value):
                code = self.translate(value)
                self.bind(target, code.was)
                return self._spliced(node, {value: code}, code.was)
        parts = {child: self.translate(child) for child in _children(node)}
        was = _combined(parts)
        if isinstance(node, ast.BoolOp | ast.UnaryOp) and not isinstance(node.op, ast.USub):
            _refuse_nested(parts)  # `[0.0]` is true, and a tensor of it is false
        if isinstance(node, ast.Starred):
            was = element_of(was)
        return self._spliced(node, parts, sequence_of(was) if isinstance(node, ast.List | ast.Tuple) else was)

    def bind(self, target: ast.expr, was: Was | None) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            columns = self._columns.get(getattr(self.file.parents[target], "iter", target), [])
            if len(columns) != len(target.elts):
                columns = [element_of(was)] * len(target.elts)
            for element, column in zip(target.elts, columns, strict=True):
                self.bind(element, column)
        elif isinstance(target, ast.Starred):
            self.bind(target.value, sequence_of(was))
        elif was and isinstance(target, ast.Subscript):
            self.known[ast.unparse(target.value)] = Was.TENSOR
        elif was is Was.NESTED and self._is_augmented(target):
            raise NoEditError  # `+=` extends a list
        elif was:
            self.known[ast.unparse(target)] = was
        else:
            self.known.pop(ast.unparse(target), None)

    def _is_augmented(self, target: ast.expr) -> bool:
        statements = syntax.statements(syntax.scope_of(self.file, target))
        changed = [ast.unparse(each.target) for each in statements if isinstance(each, ast.AugAssign)]
        return ast.unparse(target) in changed

    def _followed(self, node: ast.expr) -> Code | None:
        """A name or a helper's result that the route has reached already."""
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            was = self.known.get(ast.unparse(node))
            return Code(self.file.code(node), was) if was else None
        return self.results.get(node)

    def _as_data(self, node: ast.expr) -> str:
        """For code that carries no gradient, such as an index or a comparison: it goes on reading arrays."""
        if code := self._followed(node):
            if code.was not in (Was.ARRAY, Was.NESTED) or self._reads_alike(node):
                return code.text
            if code.was is Was.NESTED and not self._is_number(self.file.parents[node]):
                raise NoEditError  # lists compare as a whole, and tensors entry by entry
            return self.as_array(code.text)
        if isinstance(node, ast.JoinedStr):  # before Python 3.12 its parts have no true positions
            return self.file.code(node)
        return self._spliced(node, {child: Code(self._as_data(child)) for child in _children(node)}).text

    def _reads_alike(self, node: ast.expr) -> bool:
        """Whether its reader makes the same of a tensor as of an array."""
        match reader := self.file.parents[node]:
            case ast.Attribute(attr="ndim" | "shape") | ast.Call(ast.Name("len")):
                return True
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
                user = self.file.parents[reader]
                return isinstance(user, ast.Call) and callee(self.file, user) == "numpy.where"
        return False

    def _spliced(self, node: ast.expr, parts: Parts, was: Was | None = None) -> Code:
        changed = {child: code.text for child, code in parts.items() if code.text != self.file.code(child)}
        texts = {child: syntax.fitted(self.file, child, text) for child, text in changed.items()}
        return Code(self.file.splice(node, texts), was)

    def _attribute(self, node: ast.Attribute) -> Code:
        owner = self.translate(node.value)
        if owner.was and node.attr == "T":
            return Code(self._transposed(owner.text), Was.ARRAY)
        if owner.was is Was.ARRAY:
            raise NoEditError  # an attribute of arrays that tensors lack
        return self._spliced(node, {node.value: owner}, owner.was)

    def _call(self, call: ast.Call) -> Code:
        name, positional = callee(self.file, call), operands(self.file, call)
        if name in ("len", "range"):
            return Code(self._as_data(call))
        parts = {
            node: self.translate(node) for node in [*positional, *(each.value for each in call.keywords)]
        }
        escapes = call in self.escapes and any(kind_of(self.file, node) is not Kind.INTEGER for node in parts)
        if not escapes and not any(code.was for code in parts.values()):
            return self._spliced(call, parts)
        receiver = parts[positional[0]] if name.startswith(".") else None
        is_spread = any(isinstance(node, ast.Starred) for node in positional)
        if not is_spread and (escapes or not receiver or receiver.was in _ARRAYS):
            code = self._equal_of(call, parts)
            if code:
                self.translated.append(call)
                return code
        if escapes or name in ("int", "round") or name.partition(".")[0] in _HOST_LIBRARIES:
            raise NoEditError
        if receiver and receiver.was in (Was.ARRAY, Was.NESTED):
            raise NoEditError  # a method that tensors lack
        was = self._builtin(call, name, parts) or self.enter(call, [parts[node].was for node in call.args])
        return self._spliced(call, parts, was or Was.TENSOR)

    def _builtin(self, call: ast.Call, name: str, parts: Parts) -> Was | None:
        """What one of Python's functions returns. They treat a tensor as they do an array."""
        items = [element_of(parts[node].was) for node in call.args]
        first = next(filter(None, items), None)
        match name:
            case "enumerate" | "zip":
                self._columns[call] = items if name == "zip" else [None, first]
                return Was.NESTED if Was.NESTED in items else Was.TENSORS
            case "list" | "reversed" | "sorted" | "tuple":
                return sequence_of(first)
            case "sum" if first is Was.NESTED and len(parts) == 1:
                return Was.ARRAY
            case "sum":
                _refuse_nested(parts)  # `sum(rows, [])` joins lists
                return element_of(_combined(parts))
            case "abs" | "max" | "min":
                return element_of(_combined(parts))
        return None

    def _subscript(self, node: ast.Subscript) -> Code:
        owner = self.translate(node.value)
        if owner.was in _ARRAYS:
            return self._indexed(node, owner)
        parts = {node.value: owner, node.slice: Code(self._as_data(node.slice))}
        if isinstance(node.slice, ast.Slice):
            return self._spliced(node, parts, owner.was)
        if kind_of(self.file, node.slice) is not Kind.INTEGER:
            _refuse_nested(parts)  # at this depth it may have been an array
        return self._spliced(node, parts, element_of(owner.was))

    def _operation(self, node: ast.BinOp) -> Code:
        parts = {side: self.translate(side) for side in (node.left, node.right)}
        was, sides = _combined(parts), [code.was for code in parts.values()]
        if was and isinstance(node.op, ast.FloorDiv):
            raise NoEditError  # it has no gradient
        if not isinstance(node.op, ast.Add | ast.Mult) or Was.ARRAY in sides:
            return self._spliced(node, parts, Was.ARRAY if was is Was.NESTED else was)
        # On lists, these two join and repeat. A list stays one, but what `tolist` gave is now a tensor.
        if Was.NESTED in sides and self._is_number(node):
            return self._spliced(node, parts, Was.ARRAY)
        _refuse_nested(parts)
        return self._spliced(node, parts, next((side for side in sides if side in LISTS), was))

    def _is_number(self, node: ast.AST) -> bool:
        """Whether the old code would have raised had an operand of this node been a list."""
        match node, self.file.parents[node]:
            case ast.Compare(_, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [ast.Constant()]), _:
                return True
            case ast.BinOp(left=ast.Constant(float())) | ast.BinOp(right=ast.Constant(float())), _:
                return True
            case ast.BinOp(), ast.Call(ast.Name("float")):
                return True
        return False

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> Code:
        outside, parts = dict(self.known), {}
        for loop in node.generators:
            parts[loop.iter] = self.translate(loop.iter)
            self.bind(loop.target, element_of(parts[loop.iter].was))
            parts |= {test: Code(self._as_data(test)) for test in loop.ifs}
        if isinstance(node, ast.DictComp):
            parts |= {node.key: Code(self._as_data(node.key)), node.value: self.translate(node.value)}
            was = parts[node.value].was and Was.TENSOR
        else:
            parts[node.elt] = self.translate(node.elt)
            was = sequence_of(parts[node.elt].was)
        self.known = outside
        return self._spliced(node, parts, was)


def _combined(parts: Parts) -> Was | None:
    """An array with an operand of unknown type may have given a tensor."""
    found = {code.was for node, code in parts.items() if not isinstance(node, ast.Constant)}
    if Was.NESTED in found:
        return Was.NESTED
    return None if found <= {None} else found.pop() if len(found) == 1 else Was.TENSOR


def _refuse_nested(parts: Parts) -> None:
    if any(code.was is Was.NESTED for code in parts.values()):
        raise NoEditError


def _children(node: ast.AST) -> Iterator[ast.expr]:
    """The nearest expressions below a node, those in its keywords and loop headers included."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield child
        else:
            yield from _children(child)
