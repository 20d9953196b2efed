"""Read tensors' numbers, unseen by the record and by any tape."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.graph import Array

_OPAQUE = frozenset(dtype.as_datatype_enum for dtype in (tf.variant, tf.resource, tf.string))
_SUMMED_AS_THEY_ARE = frozenset(dtype.as_datatype_enum for dtype in (tf.float32, tf.float64))
_MOST_COPIED = 65_536
"""A larger tensor is summed where it is, which may be on another device."""


def is_numeric(tensor: Any) -> bool:
    return type(tensor) is internals.EagerTensor and internals.dtype_code(tensor) not in _OPAQUE


def array(tensor: Any) -> Array | None:
    return np.asarray(internals.read(tensor)) if is_numeric(tensor) else None


def norm(tensor: Any) -> float | None:
    """It is zero only if every element is, and finite if every element is. It runs on every step."""
    if not is_numeric(tensor):
        return None
    if (code := internals.dtype_code(tensor)) in _SUMMED_AS_THEY_ARE:
        if math.prod(internals.eager_shape(tensor)) > _MOST_COPIED:
            squares = 2 * float(internals.read(internals.run_op("L2Loss", [tensor], ("T", code))[0]))
        else:
            values = internals.read(tensor)
            squares = float(np.vdot(values, values))
        if 1e-30 < squares < math.inf:
            return math.sqrt(squares)
    with np.errstate(all="ignore"):
        sizes = np.abs(internals.read(tensor)).astype(np.float64)
        largest = float(sizes.max(initial=0))
        return largest * float(np.linalg.norm(sizes / largest)) if 0 < largest < math.inf else largest


def is_finite(tensor: Any) -> bool:
    return math.isfinite(norm(tensor) or 0)


def dense_part(gradient: Any) -> Any:
    """A sparse gradient holds its numbers in a tensor."""
    return gradient if type(gradient) is internals.EagerTensor else getattr(gradient, "values", gradient)
