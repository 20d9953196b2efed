"""What editing and verifying must know of TensorFlow's names."""

from __future__ import annotations

import ast

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.editing.vocabulary import Vocabulary

_TAKE_ANY_NUMBER = ("float", "int", "len", "print", "format")


def _is_indifferent(file: File, value: ast.AST, gained: set[str]) -> bool:
    if not gained or not gained <= {"tensor", "variable"}:
        return False
    match file.parents[value]:
        case ast.Attribute(attr="numpy" | "shape") | ast.FormattedValue() | ast.Expr():
            return True
        case ast.Call(function) if function is not value:
            name = syntax.qualified(file, function) or syntax.last_name(function)
            libraries = "numpy.", "tensorflow." if gained == {"variable"} else "tensorflow.summary."
            return name in _TAKE_ANY_NUMBER or name.startswith(libraries)
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            return gained == {"variable"}
    return False


VOCABULARY = Vocabulary(
    libraries=frozenset({"tensorflow", "keras", "tf_keras", "tensorflow_probability"}),
    effects=frozenset(
        {"random_normal", "random_uniform", "random_binomial", "dropout", "Variable", "metrics", "data", "io"}
        | {"print", "summary", "utils", "train", "layers", "models", "numpy_function", "py_function"}
    ),
    harmless_methods=frozenset({"get_layer", "get_weights", "predict", "predict_on_batch"}),
    imports={"tf": "import tensorflow as tf", "np": "import numpy as np"},
    is_indifferent=_is_indifferent,
    conversions={r"([\w.]+)\.numpy\(\)": "number", r"\bfloat\(([\w.]+)\)": "array"},
    dressing=r"tf\.Tensor|tf\.Variable '[^']*'|shape=\([^)]*\)|numpy=",
    forward="call",
    variable="Variable",
    own_calls=("assign_add", "assign_sub", "watch"),
)
