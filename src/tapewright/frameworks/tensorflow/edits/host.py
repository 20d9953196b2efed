"""Remedies for a value that left TensorFlow: `predict` to a call, and NumPy to its TensorFlow equal."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Proposal
from tapewright.editing.translating.escapes import Escapes
from tapewright.editing.translating.values import Was
from tapewright.frameworks.tensorflow.edits.route import Route


def translate_host_function(fault: Fault) -> Iterator[Proposal]:
    """`py_function` carries a gradient once its function keeps to TensorFlow; `numpy_function` has to go."""
    for call in syntax.calls(fault.node):
        wrapper = syntax.last_name(call.func)
        named, inputs = syntax.argument(call, 0, "func"), syntax.argument(call, 1, "inp")
        if wrapper in ("py_function", "numpy_function") and named and (found := fault.function(named)):
            file, function = found
            route = Route(fault, {inner for inner in syntax.calls(function) if Route.can_escape(file, inner)})
            was = Was.TENSOR if wrapper == "py_function" else Was.ARRAY
            route.enter(file, function, {parameter.arg: was for parameter in function.args.args})
            if wrapper == "numpy_function" and isinstance(inputs, ast.List | ast.Tuple):
                direct = f"{fault.file.code(named)}({', '.join(map(fault.file.code, inputs.elts))})"
                route.edits += fault.file.replace(call, direct)
            yield fault.proposal(f"compute `{function.name}` in TensorFlow", route.edits)


def stay_in_tensorflow(fault: Fault) -> Iterator[Proposal]:
    summary = "call the model" if fault.finding.rule == "predict" else "keep the value in TensorFlow"
    return Escapes(fault, Route).proposals(summary, "keep the whole formula in TensorFlow")
