"""A call of NumPy, `math` or `statistics`, written as the call of its PyTorch equal.

Source code shows no ranks. Where the two libraries part at some rank, the twins show it.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import NamedTuple

from tapewright.editing import syntax
from tapewright.editing.files import NoEditError


class Equal(NamedTuple):
    name: str
    tensors: int = 1
    """How many of its first arguments are tensors."""
    options: tuple[str, ...] = ()
    """The others, in NumPy's order and by NumPy's names."""
    defaults: Mapping[str, str] = {}
    """Where PyTorch's differ."""


_KEYWORDS = {"axis": "dim", "keepdims": "keepdim", "ddof": "correction", "a_min": "min", "a_max": "max"}
_KEYWORDS |= {"shift": "shifts", "reps": "dims", "k": "diagonal"}
_AXES = ("axis", "keepdims")
_IN_MATH = "cos cosh exp expm1 log log10 log1p log2 sin sinh sqrt tan tanh"
_OF_ONE = """abs arccos arcsin arctan square negative reciprocal ravel trace diag hstack vstack corrcoef
    cov real imag linalg.det linalg.inv linalg.eigvalsh"""
_OF_TWO = "add subtract multiply divide matmul maximum minimum hypot logaddexp arctan2 outer"
_NUMPY = {
    **{name: Equal(name) for name in f"{_IN_MATH} {_OF_ONE}".split()},
    **{name: Equal(name, 2) for name in _OF_TWO.split()},
    **{name: Equal(name, 1, _AXES) for name in ("mean", "sum", "prod", "amax", "amin")},
    **{name: Equal(f"a{name}", 1, _AXES) for name in ("max", "min")},
    **{name: Equal(name, 1, (*_AXES, "ddof"), {"ddof": "0"}) for name in ("std", "var")},
    **{name: Equal(name, 1, ("axis",), {"axis": "0"}) for name in ("cumsum", "cumprod")},
    **{name: Equal(name, 1, ("axis",)) for name in ("squeeze", "stack")},
    **{name: Equal(name, 1, ("n", "axis")) for name in ("diff", "fft.fft", "fft.rfft", "fft.irfft")},
    "absolute": Equal("abs"),
    "average": Equal("mean", 1, ("axis",)),
    "clip": Equal("clamp", 1, ("a_min", "a_max")),
    "concatenate": Equal("cat", 1, ("axis",)),
    "dot": Equal("matmul", 2),
    "expand_dims": Equal("unsqueeze", 1, ("axis",)),
    "fft.fft2": Equal("fft.fft2"),
    "linalg.norm": Equal("linalg.norm", 1, ("ord", *_AXES)),
    "linalg.solve": Equal("linalg.solve", 2),
    "power": Equal("pow", 2),
    "reshape": Equal("reshape", 1, ("shape",)),
    "quantile": Equal("quantile", 1, ("q", *_AXES)),
    "median": Equal("quantile", 1, _AXES, {"q": "0.5"}),
    "roll": Equal("roll", 1, ("shift", "axis")),
    "tile": Equal("tile", 1, ("reps",)),
    "tril": Equal("tril", 1, ("k",)),
    "triu": Equal("triu", 1, ("k",)),
    "where": Equal("where", 3),
}
FUNCTIONS = {
    **{f"numpy.{name}": equal for name, equal in _NUMPY.items()},
    **{f"math.{name}": Equal(name) for name in f"{_IN_MATH} acos asin atan".split()},
    "math.atan2": Equal("atan2", 2),
    "math.fabs": Equal("abs"),
    "math.fsum": Equal("sum"),
    "math.pow": Equal("pow", 2),
    "scipy.spatial.distance.cdist": Equal("cdist", 2),
    "scipy.special.expit": Equal("sigmoid"),
    "scipy.special.logsumexp": Equal("logsumexp", 1, _AXES),
    "scipy.special.softmax": Equal("softmax", 1, ("axis",)),
    "statistics.fmean": Equal("mean"),
    "statistics.mean": Equal("mean"),
    "statistics.pstdev": Equal("std", 1, (), {"ddof": "0"}),
    "statistics.stdev": Equal("std"),
}
JOINS = ("cat", "hstack", "stack", "vstack")
"""These take a list as it is."""
_METHODS = ("clip", "cumsum", "dot", "max", "mean", "min", "prod", "squeeze", "std", "sum", "var")
METHODS = {f".{name}": _NUMPY[name] for name in _METHODS}


def written_with(torch: str, equal: Equal, given: list[str], named: Mapping[str, str]) -> str:
    """With no name for PyTorch, it is written as a method of the first operand."""
    tensors, rest = given[: equal.tensors], given[equal.tensors :]
    options = {**equal.defaults, **dict(zip(equal.options, rest, strict=False)), **named}
    if len(tensors) < equal.tensors or len(rest) > len(equal.options) or named.keys() - {*equal.options}:
        raise NoEditError
    name = equal.name
    if name in ("amax", "amin") and "axis" not in options:
        name = name[1:]
    keywords = _KEYWORDS | {"axis": "dims"} if name == "roll" else _KEYWORDS
    numbers = [each for each in tensors if _is_number(each)]
    if name in ("maximum", "minimum") and len(numbers) == 1:  # those take only tensors
        tensors.remove(numbers[0])
        name, options = "clamp", {"a_min" if name == "maximum" else "a_max": numbers[0]}
    arguments = [*tensors, *(f"{keywords.get(key, key)}={value}" for key, value in options.items())]
    owner = torch or syntax.atom(arguments.pop(0))
    return f"{owner}.{name}({', '.join(arguments)})"


def _is_number(code: str) -> bool:
    return all(not isinstance(node, ast.Name) for node in ast.walk(ast.parse(f"({code})")))
