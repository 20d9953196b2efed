"""Gradient calls of frameworks that cannot be read yet. They are listed, so that silence is no clean bill."""

from __future__ import annotations

import ast
import re

from tapewright.findings import Site
from tapewright.frameworks import FRAMEWORKS
from tapewright.graph import Unknown
from tapewright.rules.diagnosis import unknown_site
from tapewright.source.document import Document
from tapewright.source.mentions import calls_named, defines, imported_modules
from tapewright.source.places import Place, callee_name

CALLS = ("backward", "grad", "value_and_grad", "jacrev", "jacfwd")

_FRAMEWORKS = {
    **dict.fromkeys(("jax", "flax", "equinox"), "JAX"),
    "mlx": "MLX",
    "mxnet": "MXNet",
    "paddle": "PaddlePaddle",
    "tinygrad": "tinygrad",
}
_BACKWARD = re.compile(r"backward\s*\(")
_TRANSFORM = re.compile(r"(?:grad|jacrev|jacfwd)\s*\(")
_IMPORT = re.compile(rf"(?:import|from|,)\s*(?:{'|'.join(_FRAMEWORKS)})\b")


def may_train(text: str) -> bool:
    """A quick look, to spare most files from being parsed."""
    return bool(_BACKWARD.search(text) or (_TRANSFORM.search(text) and _IMPORT.search(text)))


def unread_calls(documents: list[Document]) -> tuple[str, list[Site]]:
    """The name of the framework, and its calls."""
    calls = [Place(each, call) for each in documents for call in calls_named(each, CALLS)]
    imported = (
        {name.partition(".")[0] for each in documents for name in imported_modules(each)} if calls else set()
    )
    name = next((name for module, name in _FRAMEWORKS.items() if module in imported), "")
    read = {call for each in documents if calls for f in FRAMEWORKS for call in f.gradient_calls(each)}
    if not name and any(not imported.isdisjoint(framework.modules) for framework in FRAMEWORKS):
        calls = []  # in a cell that leaves its imports to another
    calls = [call for call in calls if call not in read and _takes_gradient(call, is_known=bool(name))]
    name = name or "another framework"
    return name, [
        unknown_site(call, Unknown(call, f"is from {name}, which is not read yet")) for call in calls
    ]


def _takes_gradient(call: Place, *, is_known: bool) -> bool:
    assert isinstance(call.node, ast.Call)
    name = callee_name(call.node) or ""
    if is_known:
        return name == "backward" or not defines(call.document, name)
    return name == "backward" and not call.node.args and not defines(call.document, name)
