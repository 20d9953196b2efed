"""Values to call a function with. Every axis has three elements, so that most shapes fit together."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class Floats(NamedTuple):
    """An argument that is made from a tensor, for which a gradient can then be asked."""

    numbers: np.ndarray
    make: Callable[[Any], Any] = lambda tensor: tensor


def floats(*shape: int) -> Floats:
    """Between 0 and 1, where nearly every function is defined."""
    return Floats(np.random.default_rng([len(shape), 1]).uniform(0.15, 0.85, shape).astype("float32"))


def as_complex(tensor: Any) -> Any:
    return tf.complex(tensor, 1 - tensor * tensor)


SCALAR, VECTOR, CUBE, IMAGES, VOLUMES = (floats(*[3] * rank) for rank in (0, 1, 3, 4, 5))
MATRIX = Floats(np.float32([[0.9, 0.2, 0.1], [0.2, 0.7, 0.3], [0.1, 0.3, 0.8]]))  # positive definite
LARGE = Floats(np.float32(4.6))
MATRICES = Floats(MATRIX.numbers, lambda tensor: [tensor, tensor * tensor])
VECTORS = Floats(VECTOR.numbers, lambda tensor: [tensor, tensor * tensor])
COMPLEX = Floats(CUBE.numbers, as_complex)
SPARSE = Floats(MATRIX.numbers, tf.sparse.from_dense)
BOXES = Floats(np.float32([[0.1, 0.2, 0.7, 0.8], [0.2, 0.1, 0.9, 0.6], [0.0, 0.3, 0.5, 0.9]]))
TENSORS = [
    MATRIX,
    VECTOR,
    IMAGES,
    CUBE,
    SCALAR,
    VOLUMES,
    MATRICES,
    VECTORS,
    COMPLEX,
    SPARSE,
    floats(1, 12, 12, 4),
]
INDICES = [0, 2, 1]
MASKS = [[True, False, True], np.eye(3, dtype=bool)]

_BY_NAME: dict[str, list[Any]] = {
    r"axis\d?|dim(ension)?|\w+_(axis|dim)|source": [0, 1, -1],
    r"axis": [[0]],
    r"axes|dims|perm|pattern": [[0], [1, 0], 1],
    r"segment_ids": [np.int32([0, 0, 1])],
    r"destination": [1],
    r"(new_?|output_|dense_|input_|target_)?shape|dims|sizes?|new_size": [
        *([3] * rank for rank in (2, 1, 4, 3, 5)),
        [9],
        [2, 2],
        2,
    ],
    r"begin|start_indices": [[0, 0]],
    r"k|n|N|num\w*|depth|\w*_(height|width|length|step|size|dim)|height|width|n?bins|rep(eat)?s?"
    r"|shift|indices_or_sections|sections|(min|max)_jpeg_quality|dimension": [3, 1, 2, 4],
    r"max_jpeg_quality": [90],
    r"offset_(height|width)": [0],
    r"multiples": [[1, 2]],
    r"k?sizes|ksize|strides?|rates|dilations|window_shape|pool_size": [1, [1, 1, 1, 1], [1, 1], [1] * 5, 2],
    r"padding": ["SAME", "same", 1],
    r"paddings|pad_width|crops": [[[1, 1], [1, 1]]],
    r"data_format": ["NHWC", "channels_last"],
    r"pooling_type": ["AVG"],
    r"equation|subscripts": ["ij,jk->ik"],
    r"indices|\w*ids|partitions|box_ind(ices)?": [INDICES, [[0], [2], [1]], [INDICES] * 3, [INDICES] * 2],
    r"condition|mask": MASKS,
    r"seed": [[1, 2], 1],
    r"dtype|type|Tout|out_type": ["float32"],
    r"boxes": [BOXES],
    r"offsets": [floats(3, 2)],
    r"value_range": [[0.0, 1.0]],
    r"bins|boundaries|bin_boundaries": [[0.3, 0.5, 0.7], 3],
    r"crop_size": [[2, 2]],
    r"upper|high|stop|limit|maxval|\w*max(_val(ue)?)?|df|total_count|counts": [
        Floats(np.float32(0.9)),
        LARGE,
    ],
    r"lower|low|start|minval|\w*min(_val(ue)?)?": [Floats(np.float32(0.25))],
}
_LABELS = r"labels|targets?|y_true|predictions"


def named(parameter: str, hints: dict[str, list[Any]] = _BY_NAME) -> list[Any]:
    """What a parameter of this name is likely to take, if that is not just any tensor."""
    return [each for name, values in hints.items() if re.fullmatch(name, parameter) for each in values]


def others(parameter: str) -> list[Any]:
    """What to try once tensors of one shape have failed."""
    return [INDICES, VECTOR] if re.fullmatch(_LABELS, parameter) else [SCALAR, VECTOR, MATRIX, 1, INDICES]


_SAMPLED = {"biases": VECTOR, "labels": np.int64([[0], [1], [2]]), "num_sampled": 2, "num_classes": 3}
_TRANSPOSED = {"strides": 1, "padding": "SAME"}
_MORPHOLOGICAL = {
    "filters": CUBE,
    "strides": [1] * 4,
    "dilations": [1] * 4,
    "data_format": "NHWC",
    "padding": "SAME",
}
EXAMPLES: dict[str, dict[str, Any]] = {
    "scatter_nd": {"indices": [[0], [2], [1]], "updates": VECTOR, "shape": [3]},
    "strided_slice": {"begin": [0], "end": [2]},
    "reverse_sequence": {"seq_lengths": [2, 3, 1], "seq_axis": 1},
    "grayscale_to_rgb": {"images": floats(3, 3, 1)},
    "extract_patches": {"sizes": [1, 2, 2, 1], "strides": [1] * 4, "rates": [1] * 4},
    "space_to_batch": {"input": IMAGES, "block_shape": [1, 1], "paddings": [[0, 0], [0, 0]]},
    "nce_loss": _SAMPLED,
    "sampled_softmax_loss": _SAMPLED,
    "ctc_loss": {"labels": [[1]] * 3, "logits": CUBE, "label_length": [1] * 3, "logit_length": [3] * 3},
    "atrous_conv2d": {"rate": 1},
    "compat.v1.nn.conv2d": {"filter": IMAGES, "strides": 1, "padding": "SAME"},
    "dropout": {"x": MATRIX, "inputs": MATRIX, "rate": Floats(np.float32(0.3))},
    "compat.v1.nn.dropout": {"keep_prob": Floats(np.float32(0.7))},
    "fill": {"dims": [3]},
    "xw_plus_b": {"biases": VECTOR},
    "scatter": {"indices": [[0], [2], [1]], "values": VECTOR, "shape": [3]},
    "conv3d": {"strides": [1] * 5},
    "depthwise_conv2d": {"strides": [1] * 4},
    "dilation2d": _MORPHOLOGICAL,
    "erosion2d": _MORPHOLOGICAL,
    "pool2d": {"pool_size": (2, 2)},
    "pool3d": {"pool_size": (2, 2, 2)},
    "resize_images": {"height_factor": 2, "width_factor": 2, "data_format": "channels_last"},
    "switch": {"condition": np.eye(3, dtype="float32")},
    "expand_dims": {"axis": 0},
    "pad_to_bounding_box": {"offset_height": 0, "offset_width": 0, "target_height": 4, "target_width": 4},
    "random_hue": {"max_delta": 0.2},
    "stateless_random_hue": {"max_delta": 0.2},
    "stateless_random_saturation": {"lower": 0.2, "upper": 0.8},
    "ctc_batch_cost": {
        "y_true": np.ones((3, 1)),
        "y_pred": CUBE,
        "input_length": [[3]] * 3,
        "label_length": [[1]] * 3,
    },
    # These do take real numbers, but are made for complex ones.
    "angle": dict.fromkeys(["input", "x", "z"], COMPLEX),
    "imag": dict.fromkeys(["input", "x", "val"], COMPLEX),
    "separable_conv2d": {"depthwise_filter": floats(3, 3, 3, 1), "pointwise_filter": floats(1, 1, 3, 3)},
    "separable_conv": {"depthwise_kernel": floats(3, 3, 3, 1), "pointwise_kernel": floats(1, 1, 3, 3)},
    "conv1d_transpose": dict(_TRANSPOSED, output_shape=[3] * 3),
    "conv2d_transpose": dict(_TRANSPOSED, output_shape=[3] * 4),
    "conv3d_transpose": dict(_TRANSPOSED, output_shape=[3] * 5),
}
"""Arguments for the functions of these names, for which the search finds none."""

OPTIONS = {
    "method": "area bicubic gaussian lanczos3 lanczos5 mitchellcubic nearest",
    "interpolation": "area bicubic gaussian lanczos3 lanczos5 mitchellcubic nearest",
    "mode": "reflect symmetric",
}
"""Words that choose another algorithm, which may have another gradient."""
