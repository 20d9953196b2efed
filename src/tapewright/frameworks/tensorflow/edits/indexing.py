"""NumPy's indexing in TensorFlow, which agrees with it only on integers, slices, `None`, `...` and a mask."""

from __future__ import annotations

import ast
from collections.abc import Callable

from tapewright.editing import syntax
from tapewright.editing.files import File, NoEditError
from tapewright.editing.kinds import SEQUENCES, Kind, kind_of, literal, written
from tapewright.editing.translating.values import Code, Was
from tapewright.frameworks.tensorflow.edits import tapes


def indexed(file: File, node: ast.Subscript, array: Code, code: Callable[[ast.expr], str]) -> Code:
    """`array` stands for the value that is indexed, and `code` gives the text of a part of the index."""
    tf, index = tapes.tensorflow_name(file), node.slice
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    held = written(file, index)
    if isinstance(held, ast.Tuple) and any(kind_of(file, part) is Kind.MASK for part in held.elts):
        raise NoEditError  # TensorFlow takes a mask only as the whole index
    arrays = [part for part in parts if _holds_positions(file, part, alone=part is index)]
    if not arrays:
        # TensorFlow reads `x[[0, 2]]` as `x[0, 2]`. Inside a tuple, a list raises instead.
        guard = ", ..." if _may_be_list(file, index) else ""
        return Code(f"{syntax.atom(array.text)}[{code(index)}{guard}]", array.was)
    if array.was is Was.TENSOR and index in arrays and kind_of(file, index) is Kind.LIST:
        raise NoEditError  # the list meant one thing if the value was a tensor, and another if an array
    match parts:
        case [ast.Constant(value), last] if value is ...:
            return Code(f"{tf}.gather({array.text}, {code(last)}, axis=-1)", Was.ARRAY)
        case [*before, last] if all(ast.unparse(part) == ":" for part in before):
            axis = f", axis={len(before)}" if before else ""
            return Code(f"{tf}.gather({array.text}, {code(last)}{axis})", Was.ARRAY)
        case [first, *after] if all(ast.unparse(part) in (":", "...") for part in after):
            return Code(f"{tf}.gather({array.text}, {code(first)})", Was.ARRAY)
    if any(part not in arrays and not _may_be_list(file, part) for part in parts):
        raise NoEditError
    # Not `gather` with `batch_dims`, which pairs what NumPy would broadcast. Here unequal shapes raise.
    pairs = f"{tf}.stack([{', '.join(map(code, parts))}], axis=-1)"
    return Code(f"{tf}.gather_nd({array.text}, {pairs})", Was.ARRAY)


def overwritten(file: File, part: ast.Subscript, value: str, how: str = "update") -> str:
    """The statement for `x[i] = value` where `x` is a tensor, which cannot change and is made anew."""
    whole, indices = (
        file.code(part.value),
        part.slice.elts if isinstance(part.slice, ast.Tuple) else [part.slice],
    )
    where = ", ".join(map(file.code, indices))
    if all(kind_of(file, index) is Kind.INTEGER for index in indices):
        change = f"[[{where}]], [{value}]"
    else:  # the coordinates of every entry, of which the index picks its own
        np = syntax.name_for(file, "numpy", "np")
        change = f"{np}.stack({np}.indices({whole}.shape), axis=-1)[{where}], {value}"
    return f"{whole} = {tapes.tensorflow_name(file)}.tensor_scatter_nd_{how}({whole}, {change})"


def _holds_positions(file: File, part: ast.expr, *, alone: bool) -> bool:
    """In a tuple, NumPy reads a tuple as it does a list."""
    kind = kind_of(file, part)
    if kind is not Kind.ARRAY and kind not in ((Kind.LIST,) if alone else SEQUENCES):
        return False
    for item in ast.walk(written(file, part)):
        if isinstance(item, ast.List | ast.Tuple):
            for entry in (literal(file, entry) for entry in item.elts):
                if isinstance(entry, bool) or (isinstance(entry, int) and entry < 0):
                    raise NoEditError  # `gather` takes neither a mask nor a position from the end
    return True


def _may_be_list(file: File, part: ast.expr) -> bool:
    is_plain = isinstance(written(file, part), ast.Slice | ast.Constant | ast.JoinedStr | ast.Starred)
    return not is_plain and kind_of(file, part) is None
