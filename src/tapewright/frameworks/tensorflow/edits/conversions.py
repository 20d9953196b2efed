"""Calls that move a value out of TensorFlow or back. They go, but their effect on shape and type stays."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from tapewright.editing import syntax
from tapewright.editing.files import File, NoEditError
from tapewright.editing.kinds import SCALARS, SEQUENCES, callee, kind_of, operands, written
from tapewright.editing.translating.values import LISTS, Code, Was
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.equivalents import CONVERSIONS, FLOATS, RETURNS

_MAKE_ARRAYS = {"keras.ops.convert_to_numpy", "numpy.array", "numpy.asarray", *RETURNS}


def converted(file: File, call: ast.Call, parts: Mapping[ast.expr, Code]) -> Code | None:
    """None for a call that is no conversion. `parts` holds the translated arguments and receiver."""
    name, nodes = callee(file, call), operands(file, call)
    if name in (".predict", ".predict_on_batch"):
        return _called(call, parts[nodes[0]].text, parts)
    if name not in {*CONVERSIONS, *RETURNS, ".copy", ".get_weights"}:
        return None
    if not nodes or any(keyword.arg != "dtype" for keyword in call.keywords):
        raise NoEditError
    tf, (text, was) = tapes.tensorflow_name(file), parts[nodes[0]]
    if name == "tensorflow.convert_to_tensor" and was in (*LISTS, Was.NESTED):
        return None  # it stacks tensors as it did numbers, and can stay
    match name, [*nodes[1:], *(keyword.value for keyword in call.keywords)]:
        case ".get_weights", []:
            return Code(f"{syntax.atom(text)}.weights", Was.LIST)
        case ".copy", []:  # a copy is made to be overwritten, as a Q-learning target is: it stays data
            return Code(f"{syntax.atom(text)}.numpy().copy()")
        case "float" | ".item", []:
            is_scalar = kind_of(file, nodes[0]) in SCALARS or was is Was.NESTED
            return Code(_alone(text) if is_scalar else f"{tf}.squeeze({text})", Was.ARRAY)
        case ".item", [position]:
            return Code(f"{tf}.reshape({text}, [-1])[{parts[position].text}]", Was.ARRAY)
        case ".item", positions:
            return Code(
                f"{syntax.atom(text)}[{', '.join(parts[each].text for each in positions)}]", Was.ARRAY
            )
        case "numpy.float32" | "numpy.float64", []:
            text = f"{tf}.cast({text}, {tf}.{FLOATS[name]})"
        case _, [dtype] if name == ".astype" or name in _MAKE_ARRAYS:
            text = f"{tf}.cast({text}, {tf}.{_float_type(file, dtype)})"
        case _, [] if name in _MAKE_ARRAYS and was is not Was.ARRAY:
            # It may be a list, for which `+` and `*` mean something else.
            is_list = was in LISTS or kind_of(file, nodes[0]) in SEQUENCES
            text = f"{tf}.{'stack' if is_list else 'convert_to_tensor'}({text})"
        case _, []:
            text = _alone(text)
        case _:
            raise NoEditError
    return Code(text, Was.TENSOR if name in RETURNS else Was.NESTED if name == ".tolist" else Was.ARRAY)


def _called(call: ast.Call, model: str, parts: Mapping[ast.expr, Code]) -> Code:
    """`predict` as a call of the model, if its other arguments change nothing but its pace and its output."""
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    given = dict(zip(("x", "batch_size", "verbose", "steps"), call.args, strict=False)) | named
    inputs = given.pop("x", None)
    has_effect = any(_has_effect(value) for value in given.values())
    if inputs is None or has_effect or not given.keys() <= {"batch_size", "verbose"}:
        raise NoEditError
    return Code(f"{syntax.atom(model)}({parts[inputs].text})", Was.ARRAY)


def _has_effect(node: ast.expr) -> bool:
    acts = ast.Call | ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom
    return any(
        isinstance(part, acts) and ast.unparse(getattr(part, "func", part)) != "len"
        for part in ast.walk(node)
    )


def _float_type(file: File, dtype: ast.expr) -> str:
    match written(file, dtype):
        case ast.Constant(str(name)) | ast.Name("float" as name):
            pass
        case other:
            name = syntax.qualified(file, other)
    if name not in FLOATS:
        raise NoEditError
    return FLOATS[name]


def _alone(text: str) -> str:
    """The code, fit to stand without the brackets of the call that held it."""
    try:
        node = ast.parse(text, mode="eval").body
    except SyntaxError:  # it runs over several lines
        return f"({text})"
    return f"({text})" if isinstance(node, ast.BoolOp | ast.IfExp) else text
