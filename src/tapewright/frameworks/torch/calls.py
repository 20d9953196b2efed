"""The calls that take a gradient in PyTorch, as their syntax shows them."""

from __future__ import annotations

import ast
from functools import lru_cache

from tapewright.source.document import Document
from tapewright.source.mentions import calls_named, imported_modules
from tapewright.source.places import Place, callee_name, last_name

NAME = "torch"
PACKAGES = (NAME, "lightning", "pytorch_lightning", "accelerate")
"""A file that imports one of these is written in PyTorch."""

BACKWARD = ("backward", "manual_backward")
NAMES = (*BACKWARD, "grad")


@lru_cache(maxsize=256)
def gradient_calls(document: Document) -> list[Place]:
    found = [Place(document, call) for call in calls_named(document, NAMES) if _takes_gradient(call)]
    imported = {name.partition(".")[0] for name in imported_modules(document)} if found else set()
    return [] if imported.isdisjoint(PACKAGES) else found


def arguments(call: Place) -> tuple[Place | None, Place | None]:
    name = callee_name(call.node)
    if name == "grad":
        return call.argument(0, "outputs"), call.argument(1, "inputs")
    match call.node:
        case ast.Call(ast.Attribute(loss, "backward"), []) if not call.argument(0, "loss", "tensors"):
            return call.at(loss), None
    return call.argument(0, "loss", "tensors") if name == "manual_backward" else None, None


def _takes_gradient(call: ast.Call) -> bool:
    """A `Function` has a `backward` too, which its subclass may call."""
    if callee_name(call) in BACKWARD:
        return not call.args or last_name(call.args[0]) != "ctx"
    return len(call.args) + len(call.keywords) >= 2
