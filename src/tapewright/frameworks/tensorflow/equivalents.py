"""NumPy and Python calls that TensorFlow can do with the same value and a gradient.

Source code shows no ranks, so a row must give NumPy's result or raise, whatever the rank of its operands.
"""

from __future__ import annotations

from typing import NamedTuple


class Equivalent(NamedTuple):
    name: str
    operands: int = 1
    options: tuple[str, ...] = ()
    """Keywords that mean the same in both libraries. The first may also be given by position."""


_AXES = ("axis", "keepdims")
_IN_MATH = {
    **{name: Equivalent(name) for name in ("cos", "cosh", "exp", "sin", "sinh", "sqrt", "tan", "tanh")},
    **{name: Equivalent(f"math.{name}") for name in ("expm1", "log", "log1p")},
    "fabs": Equivalent("abs"),
}
_REDUCTIONS = {
    **{name: Equivalent(f"reduce_{name}", 1, _AXES) for name in ("max", "mean", "min", "prod", "sum")},
    "std": Equivalent("math.reduce_std", 1, _AXES),
    "var": Equivalent("math.reduce_variance", 1, _AXES),
}
_NUMPY = {
    **_IN_MATH,
    **_REDUCTIONS,
    **{name: Equivalent(name) for name in ("abs", "linalg.det", "linalg.inv", "square")},
    **{name: Equivalent(name, 2) for name in ("add", "divide", "multiply", "subtract")},
    **{name: Equivalent(name, 2) for name in ("matmul", "maximum", "minimum", "reshape", "tile")},
    **{name: Equivalent(name, 1, ("axis",)) for name in ("expand_dims", "squeeze", "stack")},
    **{f"arc{name}": Equivalent(f"a{name}") for name in ("cos", "sin", "tan")},
    # `tensordot` and `linalg.trace` choose other axes than NumPy at the higher ranks.
    "dot": Equivalent("experimental.numpy.dot", 2),
    "outer": Equivalent("experimental.numpy.outer", 2),
    "trace": Equivalent("experimental.numpy.trace"),
    **{name: Equivalent(f"experimental.numpy.{name}") for name in ("hstack", "log2", "log10", "vstack")},
    **{name: Equivalent(f"experimental.numpy.{name}", 2) for name in ("hypot", "logaddexp")},
    "cumprod": Equivalent("experimental.numpy.cumprod", 1, ("axis",)),
    "cumsum": Equivalent("experimental.numpy.cumsum", 1, ("axis",)),
    "diff": Equivalent("experimental.numpy.diff", 1, ("n", "axis")),
    "flip": Equivalent("experimental.numpy.flip", 1, ("axis",)),
    "linalg.eigvalsh": Equivalent("linalg.eigvalsh"),
    "negative": Equivalent("negative"),
    "swapaxes": Equivalent("experimental.numpy.swapaxes", 3),
    "absolute": Equivalent("abs"),
    "amax": _REDUCTIONS["max"],
    "amin": _REDUCTIONS["min"],
    "arctan2": Equivalent("atan2", 2),
    "average": _REDUCTIONS["mean"],
    "clip": Equivalent("clip_by_value", 3),
    "concatenate": Equivalent("concat", 1, ("axis",)),
    "einsum": Equivalent("einsum", 2),
    "fft.irfft": Equivalent("signal.irfft"),
    "fft.rfft": Equivalent("signal.rfft"),
    "linalg.norm": Equivalent("norm", 1, _AXES),
    "power": Equivalent("pow", 2),
    "ravel": Equivalent("reshape"),
    "reciprocal": Equivalent("math.reciprocal"),
    "transpose": Equivalent("transpose"),
    "where": Equivalent("where", 3),
}

FUNCTIONS = {
    **{f"numpy.{name}": equivalent for name, equivalent in _NUMPY.items()},
    **{f"math.{name}": equivalent for name, equivalent in _IN_MATH.items()},
    "math.fsum": Equivalent("reduce_sum"),
    "math.pow": Equivalent("pow", 2),
    "scipy.special.expit": Equivalent("sigmoid"),
    "scipy.special.logsumexp": Equivalent("reduce_logsumexp", 1, _AXES),
    "statistics.fmean": Equivalent("reduce_mean"),
    "statistics.mean": Equivalent("reduce_mean"),
    "statistics.pstdev": Equivalent("math.reduce_std"),
    "statistics.pvariance": Equivalent("math.reduce_variance"),
}

# An array's methods, each with the function that takes the array first.
METHODS = {
    **{f".{name}": f"numpy.{name}" for name in _REDUCTIONS},
    **{f".{name}": f"numpy.{name}" for name in ("clip", "dot", "ravel", "reshape", "squeeze", "transpose")},
    ".flatten": "numpy.ravel",
}

# These only move a value between libraries.
CONVERSIONS = {
    *("float", "numpy.array", "numpy.asarray", "numpy.float32", "numpy.float64"),
    *(".astype", ".item", ".numpy", ".tolist"),
    *("keras.ops.convert_to_numpy", "tensorflow.keras.backend.eval", "tensorflow.keras.backend.get_value"),
}
RETURNS = {"tensorflow.constant", "tensorflow.convert_to_tensor", "keras.ops.convert_to_tensor"}

# A cast to any other type has no gradient.
FLOATS = {
    **{
        f"{module}{name}": name
        for module in ("", "numpy.", "tensorflow.")
        for name in ("float16", "float32", "float64")
    },
    "float": "float64",
}


def tensorflow_equal(function: str) -> str | None:
    """What to suggest in place of a function as it is written: `tf.norm` for `np.linalg.norm`."""
    name = function.partition(".")[2]
    known = _NUMPY.get(name)
    return f"tf.{known.name}" if known else {"array": "tf.stack", "fft.fft": "tf.signal.fft"}.get(name)
