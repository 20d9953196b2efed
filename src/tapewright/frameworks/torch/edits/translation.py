"""Rewrites one expression so that a value which left PyTorch stays a tensor all the way through it.

A `.cpu()` stays, so that the tensor is on the device of the data that the array met.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from tapewright.editing import following, syntax
from tapewright.editing.files import File, NoEditError
from tapewright.editing.kinds import SCALARS, SEQUENCES, Kind, callee, kind_of, operands
from tapewright.editing.translating import translator
from tapewright.editing.translating.translator import Parts
from tapewright.editing.translating.values import LISTS, Code, Was
from tapewright.frameworks.torch.edits import functions, spelling, wrappers

LEAVES = (".numpy", ".item", ".tolist")
CONVERSIONS = ("float", "numpy.array", "numpy.asarray", "numpy.float32", "numpy.float64")
_CASTS = {"float32": ".float()", "float64": ".double()", "float": ".double()"}
_ALIKE = (".flatten", ".ravel", ".reshape", ".swapaxes", ".trace")


@dataclass
class Translator(translator.Translator):
    project: Sequence[File] = ()
    squeezes: bool = False
    """Whether what became a number may have had a shape, such as (1,), which it must not keep."""

    def as_array(self, tensor: str) -> str:
        return f"{syntax.atom(tensor)}.detach().numpy()"

    def _transposed(self, tensor: str) -> str:
        return f"{syntax.atom(tensor)}.T"

    def _indexed(self, node: ast.Subscript, tensor: Code) -> Code:
        return self._spliced(
            node, {node.value: tensor, node.slice: Code(self._as_data(node.slice))}, tensor.was
        )

    def _spliced(self, node: ast.expr, parts: Parts, was: Was | None = None) -> Code:
        """An array that meets a tensor which requires a gradient would try to make an array of it."""
        if was and isinstance(node, ast.BinOp):
            parts = {side: Code(self._tensor(side, code, stacks=False)) for side, code in parts.items()}
        return super()._spliced(node, parts, was)

    def _equal_of(self, call: ast.Call, parts: Parts) -> Code | None:
        file, name, nodes = self.file, callee(self.file, call), operands(self.file, call)
        if value := wrappers.wrapped_value(file, call):
            return Code(wrappers.unwrapped(file, call, self._tensor(value, parts[value])), Was.TENSOR)
        if not nodes:
            return None
        if name in (*LEAVES, *CONVERSIONS, ".astype"):
            return self._converted(call, name, parts)
        is_method = name.startswith(".")
        if is_method and parts[nodes[0]].was is not Was.ARRAY:
            return None  # a tensor's own
        if name in (*_ALIKE, ".copy"):
            return self._spliced(call, parts, Was.ARRAY) if name in _ALIKE else self._cloned(parts[nodes[0]])
        if not (equal := (functions.METHODS if is_method else functions.FUNCTIONS).get(name)):
            return None
        stacks = equal.name not in functions.JOINS
        given = [self._tensor(node, parts[node], stacks=stacks) for node in nodes[: equal.tensors]]
        given += [parts[node].text for node in nodes[equal.tensors :]]
        named = {each.arg or "**": parts[each.value].text for each in call.keywords}
        text = functions.written_with("" if is_method else spelling.torch_name(file), equal, given, named)
        return Code(text + ".squeeze()" * (self.squeezes and name.startswith("math.")), Was.ARRAY)

    def _converted(self, call: ast.Call, name: str, parts: Parts) -> Code:
        value, *rest = [
            *operands(self.file, call),
            *(each.value for each in call.keywords if each.arg != "force"),
        ]
        text = self._tensor(value, parts[value])
        if name in ("float", ".item") and self.squeezes and kind_of(self.file, value) not in SCALARS:
            text = f"{syntax.atom(text)}.squeeze()"
        if any(each.arg == "force" for each in call.keywords):
            text = f"{syntax.atom(text)}.cpu()"
        dtype = ast.unparse(rest[0]).strip("'") if rest else name if name.startswith("numpy.float") else ""
        if dtype:
            if len(rest) > 1 or not (cast := _CASTS.get(dtype.rpartition(".")[2])):
                raise NoEditError
            text = syntax.atom(text) + cast
        return Code(
            syntax.atom(text) if "\n" in text else text, Was.NESTED if name == ".tolist" else Was.ARRAY
        )

    def _cloned(self, array: Code) -> Code:
        return Code(f"{syntax.atom(array.text)}.clone()", Was.ARRAY)

    def _tensor(self, node: ast.expr, code: Code, *, stacks: bool = True) -> str:
        """An operand of one of PyTorch's functions. Where the value itself leaves, its stops go."""
        file, origin = self.file, following.origin(self.project, self.file, node)
        is_list = kind_of(*origin) in SEQUENCES or isinstance(node, ast.GeneratorExp)
        leaves = file.parents[node] in self.escapes or file.parents[file.parents[node]] in self.escapes
        if stacks and (code.was in LISTS or (is_list and (code.was or leaves))):
            if not isinstance(node, ast.List | ast.Tuple):
                return wrappers.stacked(file, node, lambda _: code.text, flattens=False)
            return wrappers.stacked(
                file, node, lambda item: self.translate(item).text, flattens=self.squeezes
            )
        if not code.was and self._is_array(*origin):
            return f"{spelling.torch_name(file)}.as_tensor({code.text})"
        return spelling.unstopped(code.text) if leaves else code.text

    def _is_array(self, file: File, node: ast.expr, depth: int = 6) -> bool:
        """Whether the source shows that it is one of NumPy's."""
        match node if depth and kind_of(file, node) not in (*SCALARS, Kind.LIST) else None:
            case ast.Call() as call if (name := callee(file, call)).startswith("numpy.") or name == ".numpy":
                return True
            case ast.Call(ast.Attribute(value)) | ast.Subscript(value) | ast.UnaryOp(_, value):
                inner = [value]
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                inner = [left, right]
            case _:
                inner = []
        origins = (following.origin(self.project, file, each) for each in inner)
        return any(self._is_array(*each, depth - 1) for each in origins)
