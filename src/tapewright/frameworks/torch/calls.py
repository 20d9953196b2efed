"""The calls that take a gradient in PyTorch, as their syntax shows them."""

from __future__ import annotations

import ast
from functools import lru_cache

from tapewright.source.document import Document
from tapewright.source.mentions import calls_named, defines, imported_modules, nodes_near
from tapewright.source.places import Place, callee_name, last_name

NAME = "torch"
_LIGHTNING = ("lightning", "pytorch_lightning")
PACKAGES = (NAME, *_LIGHTNING, "accelerate", "torchvision")
"""A file that imports one of these is written in PyTorch."""
_LOOKALIKES = (
    "chainer",
    "jittor",
    "megengine",
    "micrograd",
    "mindspore",
    "mxnet",
    "oneflow",
    "paddle",
    "tinygrad",
)
"""These have a `backward` too."""

BACKWARD = ("backward", "manual_backward")
NAMES = (*BACKWARD, "grad")


@lru_cache(maxsize=256)
def gradient_calls(document: Document) -> list[Place]:
    found = calls_named(document, (*NAMES, "fit"))
    imported = imported_packages(document) if found else set()
    if not imported.isdisjoint(PACKAGES):
        has_trainer = not imported.isdisjoint(_LIGHTNING)
        found = [call for call in found if _takes_gradient(call, has_trainer=has_trainer)]
    elif found and imported.isdisjoint(_LOOKALIKES) and _shows_its_ways(document):
        found = [call for call in found if callee_name(call) == "backward" and not call.args]
    else:
        found = []
    return [Place(document, call) for call in found]


def imported_packages(document: Document) -> set[str]:
    return {name.partition(".")[0] for name in imported_modules(document)}


def _shows_its_ways(document: Document) -> bool:
    """For a file that gets its tensors from another, or a cell that leaves its imports to another."""
    if defines(document, "backward"):
        return False
    names = {callee_name(call) for call in calls_named(document, ("zero_grad", "step", "parameters"))}
    if "zero_grad" in names or {"step", "parameters"} <= names:
        return True
    return any(isinstance(node, ast.Name) and node.id == NAME for node in nodes_near(document, r"torch\."))


def arguments(call: Place) -> tuple[Place | None, Place | None]:
    name = callee_name(call.node)
    if name == "grad":
        return call.argument(0, "outputs"), call.argument(1, "inputs")
    match call.node:
        case ast.Call(ast.Attribute(loss, "backward"), []) if not call.argument(0, "loss", "tensors"):
            return call.at(loss), None
    return call.argument(0, "loss", "tensors") if name == "manual_backward" else None, None


def _takes_gradient(call: ast.Call, *, has_trainer: bool) -> bool:
    """A `Function` has a `backward` too, which its subclass may call."""
    if callee_name(call) == "fit":
        return has_trainer and isinstance(call.func, ast.Attribute)
    if callee_name(call) in BACKWARD:
        return not call.args or last_name(call.args[0]) != "ctx"
    return len(call.args) + len(call.keywords) >= 2
