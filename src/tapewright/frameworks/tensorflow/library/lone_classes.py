"""Keras classes that nothing in view trains: a loss must pass a gradient to the prediction, and a layer to
its own weights."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from tapewright.frameworks.tensorflow.library import tapes, training
from tapewright.frameworks.tensorflow.library.layers import Layer
from tapewright.frameworks.tensorflow.library.losses import Loss
from tapewright.interpret.classes import Class
from tapewright.interpret.core import Arguments, Machine
from tapewright.interpret.functions import Function
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import Symbol
from tapewright.interpret.values import ANYTHING
from tapewright.source.places import callee_name, last_name

_MAY_CUT_IN_TEXT = re.compile(
    r"\.numpy\s*\(|(?<![\w.])(?:np|numpy|math)\.|\bfloat\s*\(|\.predict|Variable\s*\(|def build\b"
)
_KERAS_CALL = re.compile(r"def call\s*\(")
_LAYER_RULES = frozenset({"host-escape", "predict", "variable-copy", "host-function", "outside-tape"})


def may_define_one(text: str) -> bool:
    """A quick look, which only ever errs towards True."""
    return bool(_KERAS_CALL.search(text) and ("Loss" in text or _MAY_CUT_IN_TEXT.search(text)))


def trial_of(m: Machine, cls: Class) -> Callable[[], None] | None:
    call = cls.body.state.get("call")
    is_keras = any(isinstance(base, Symbol) and base.dotted.startswith("keras.") for base in cls.lineage)
    if not is_keras or not isinstance(call, Function) or call.node in m.followed:
        return None

    def trial() -> None:
        with m.within(m.context._replace(document=cls.document)):
            m.at = call.node
            blank = cls.new(m)
            if isinstance(blank, Loss):
                training.suppose_training(m, cls.any_instance(m), "y_pred")
            elif isinstance(blank, Layer) and _may_cut(cls):
                layer = cls.any_instance(m)
                tape, outputs = tapes.record(m, layer, Arguments([training.batch(m)], spread=[ANYTHING]))
                request = tapes.ask(m, outputs, layer.get(m, "trainable_weights"), tape)
                # One that ends in NumPy is meant for inference.
                is_tensor = any(each.kind is Kind.TENSOR for each in request.target.inputs)
                request.is_supposed, request.rules = True, _LAYER_RULES if is_tensor else frozenset()

    return trial


def _may_cut(cls: Class) -> bool:
    text = "\n".join(cls.document.lines[cls.node.lineno - 1 : cls.node.end_lineno])
    return bool(_MAY_CUT_IN_TEXT.search(text)) and any(
        (isinstance(node, ast.FunctionDef) and node.name == "build")
        or (isinstance(node, ast.Attribute) and last_name(node.value) in ("np", "numpy", "math"))
        or callee_name(node) in ("numpy", "float", "predict", "predict_on_batch", "Variable")
        for node in ast.walk(cls.node)
    )
