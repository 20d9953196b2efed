"""Draw with TensorFlow what NumPy or Python drew only once, while a function was traced."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

# The parameters of each, in order. Those of the standard library are named after their module.
_SIGNATURES = {
    "normal": ("loc", "scale", "size"),
    "standard_normal": ("size",),
    "uniform": ("low", "high", "size"),
    "random": ("size",),
    "random_sample": ("size",),
    "randint": ("low", "high", "size"),
    "integers": ("low", "high", "size"),
    "permutation": ("x",),
    "random.random": (),
    "random.uniform": ("low", "high"),
    "random.gauss": ("loc", "scale"),
    "random.randrange": ("low", "high"),
    "random.randint": ("low", "high"),
}


def draw_in_the_graph(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if not isinstance(call, ast.Call) or not fault.says("repeats one random draw"):
        return
    code, whole = _translated(fault, call), call
    match file.parents[file.parents[call]]:
        case ast.Call(ast.Attribute(drawn, "astype"), [kind]) as cast if drawn is call:
            tf, whole = tapes.tensorflow_name(file), cast
            is_right = "float32" in file.code(kind) and "int32" not in code
            code = code if is_right else f"{tf}.cast({code}, {file.code(kind)})"
    yield fault.proposal("draw with `tf.random`, at every step", file.replace(whole, code), Change.FORWARD)


def _translated(fault: Fault, call: ast.Call) -> str:
    file, tf = fault.file, tapes.tensorflow_name(fault.file)
    full = syntax.qualified(file, call.func)
    name = full if full.startswith("random.") else syntax.last_name(call.func)
    if name in ("rand", "randn"):
        shape = f"[{', '.join(map(file.code, call.args))}]"
        return f"{tf}.random.{'uniform' if name == 'rand' else 'normal'}({shape})"
    names = _SIGNATURES.get(name)
    if names is None or len(call.args) > len(names) or any(each.arg not in names for each in call.keywords):
        raise NoEditError
    found = {each: syntax.argument(call, position, each) for position, each in enumerate(names)}
    given = {each: file.code(value) for each, value in found.items() if value}
    if name == "permutation":
        return f"{tf}.random.shuffle({tf}.range({given['x']}))"
    size = found.get("size")
    is_shape = isinstance(size, ast.Tuple | ast.List) or "shape" in ast.unparse(size or call).split(".")[-1:]
    shape = "[]" if size is None else given["size"] if is_shape else f"[{given['size']}]"
    if "normal" in name or "gauss" in name:
        options = {"mean": given.get("loc"), "stddev": given.get("scale")}
        return f"{tf}.random.normal({shape}{_written(options)})"
    low, high = given.get("low"), given.get("high")
    if "int" not in name and "range" not in name:
        return f"{tf}.random.uniform({shape}{_written({'minval': low, 'maxval': high})})"
    low, high = (low, high) if high else (None, low)
    high = f"{high} + 1" if name == "random.randint" else high  # it includes its upper end
    return f"{tf}.random.uniform({shape}{_written({'minval': low, 'maxval': high, 'dtype': f'{tf}.int32'})})"


def _written(options: dict[str, str | None]) -> str:
    return "".join(f", {name}={code}" for name, code in options.items() if code)
