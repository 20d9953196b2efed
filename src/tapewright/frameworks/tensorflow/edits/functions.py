"""A call of NumPy, `math` or `statistics`, written as the call of its TensorFlow equal."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from tapewright.editing.files import File, NoEditError
from tapewright.editing.kinds import SCALARS, SEQUENCES, Kind, callee, kind_of, literal, operands
from tapewright.editing.translating.values import LISTS, Code, Was
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.equivalents import FUNCTIONS, METHODS


def equivalent(file: File, call: ast.Call, parts: Mapping[ast.expr, Code]) -> Code | None:
    """None for a function that has no equal. `parts` holds the translated arguments and receiver."""
    called = callee(file, call)
    name = METHODS.get(called, called)
    if name not in FUNCTIONS:
        return None
    tf, (function, count, options) = tapes.tensorflow_name(file), FUNCTIONS[name]
    nodes = operands(file, call)
    texts = [parts[node].text for node in nodes]
    named = [f"{keyword.arg}={parts[keyword.value].text}" for keyword in call.keywords]
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    option = nodes[1] if len(nodes) > 1 else keywords.get(options[0]) if options else None
    if name in ("numpy.einsum", "numpy.transpose") or called == ".reshape":
        count = max(count, len(nodes))
    if not count <= len(nodes) <= count + bool(options) or not keywords.keys() <= set(options):
        raise NoEditError
    match name:
        case "numpy.reshape" | "numpy.tile" | "numpy.transpose" if len(nodes) > 1:
            # TensorFlow wants a sequence where NumPy also takes bare integers.
            if len(nodes) > 2 or kind_of(file, nodes[1]) is Kind.INTEGER:
                texts[1:] = [f"[{', '.join(texts[1:])}]"]
        case "numpy.ravel":
            texts.append("[-1]")
        case "numpy.clip" if not _ascending(*(literal(file, node) for node in nodes[1:])):
            # Where the bounds cross, NumPy gives the upper one and `clip_by_value` the lower.
            text = texts[0]
            for limit, bound in zip(("maximum", "minimum"), texts[1:], strict=True):
                text = text if bound == "None" else f"{tf}.{limit}({text}, {bound})"
            return Code(text, Was.ARRAY)
        case "numpy.concatenate" | "numpy.squeeze" if option and not isinstance(literal(file, option), int):
            raise NoEditError  # `None` and `()` mean something else
        case "numpy.linalg.norm" if len(nodes) > 1:
            raise NoEditError  # that is the order, which means something else for a matrix
        case "numpy.concatenate":
            if kind_of(file, nodes[0]) not in SEQUENCES and parts[nodes[0]].was not in LISTS:
                texts[0] = f"list({texts[0]})"  # NumPy joins the rows of a single array
            if not option:
                named.append("axis=0")
        case _ if isinstance(nodes[0], ast.GeneratorExp) and not name.startswith("numpy."):
            texts[0] = f"[{texts[0][1:-1]}]"
    text = f"{tf}.{function}({', '.join(texts + named)})"
    takes_numbers = name.startswith("math.") and name != "math.fsum"
    if takes_numbers and any(kind_of(file, node) not in SCALARS for node in nodes):
        text = f"{tf}.squeeze({text})"  # an array of one entry gave a number
    return Code(text, Was.ARRAY)


def _ascending(low: object, high: object) -> bool:
    return isinstance(low, int | float) and isinstance(high, int | float) and low <= high
