"""The calls that take a gradient in TensorFlow and Keras, as their syntax shows them."""

from __future__ import annotations

import ast
from functools import lru_cache

from tapewright.source.document import Document
from tapewright.source.mentions import calls_named
from tapewright.source.places import Place, callee_name, last_name

NAME = "tensorflow"

OF_TAPES = ("gradient", "jacobian", "batch_jacobian")
OF_GRAPHS = ("gradients",)
OF_OPTIMIZERS = ("minimize", "compute_gradients")
OF_MODELS = ("fit", "fit_generator", "train_on_batch")
NAMES = (*OF_TAPES, *OF_GRAPHS, *OF_OPTIMIZERS, *OF_MODELS)

_OTHER_LIBRARIES = {"np", "numpy", "jnp", "torch", "scipy", "optimize", "sympy"}
_KEYWORDS_OF_FIT = {"epochs", "steps_per_epoch", "validation_data", "validation_split", "initial_epoch"}


@lru_cache(maxsize=256)
def gradient_calls(document: Document) -> list[Place]:
    return [Place(document, call) for call in calls_named(document, NAMES) if _takes_gradient(document, call)]


def arguments(call: Place) -> tuple[Place | None, Place | None]:
    name = callee_name(call.node)
    if name in OF_OPTIMIZERS:
        return None, call.argument(1, "var_list")
    if name in OF_TAPES or name in OF_GRAPHS:
        return call.argument(0, "target", "ys", "loss"), call.argument(
            1, "sources", "source", "xs", "variables"
        )
    return None, None


def _takes_gradient(document: Document, call: ast.Call) -> bool:
    """Other libraries have a `fit`, a `gradient` and a `minimize` too."""
    if not isinstance(call.func, ast.Attribute) or (owner := last_name(call.func.value)) in _OTHER_LIBRARIES:
        return False
    name, keywords = call.func.attr, {keyword.arg for keyword in call.keywords}
    if name == "fit":
        compiles = (each.func for each in calls_named(document, ["compile"]))
        is_compiled = any(isinstance(f, ast.Attribute) and last_name(f.value) == owner for f in compiles)
        return is_compiled or not keywords.isdisjoint(_KEYWORDS_OF_FIT)
    if name in OF_OPTIMIZERS:
        return keywords.isdisjoint({"x0", "method", "bounds", "jac"}) and len(call.args) <= 2
    return name in OF_MODELS or len(call.args) + len(keywords) >= 2
