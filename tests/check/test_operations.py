"""`check` keeps lists of the operations that have no gradient. TensorFlow must agree with them."""

import functools

import keras
import pytest
import tensorflow as tf

from tapewright.frameworks.tensorflow.library.operations import DECISIONS, NO_GRADIENT

NAMESPACES = (tf, tf.math, tf.linalg, keras.ops, keras, tf.experimental.numpy, tf.compat.v1)


def arguments(name, x):
    picture = x[None, None] / 3
    special = {
        "bitcast": (x, tf.int32),
        "digitize": (x, [1.0]),
        "histogram_fixed_width": (x, [0.0, 3.0]),
        "image.adjust_hue": (picture, 0.1),
        "image.adjust_jpeg_quality": (picture, 50),
        "image.adjust_saturation": (picture, 0.5),
        "image.hsv_to_rgb": (picture,),
        "image.random_hue": (picture, 0.1),
        "image.random_saturation": (picture, 0.1, 0.5),
        "in_top_k": ([0], x[None], 1),
        "matrix_rank": (x[None],),
        "multinomial": (x[None], 1),
        "one_hot": (tf.cast(x, tf.int32), 3, x[0], x[1]),
        "random.binomial": ((3,), 5.0, x / 3),
        "random.categorical": (x[None], 1),
        "random.poisson": ([], x),
        "random.stateless_categorical": (x[None], 1, [1, 2]),
    }
    binary = ("equal", "greater", "less", "div", "isclose", "searchsorted", "confusion")
    return special.get(name) or ((x, x) if any(word in name for word in binary) else (x,))


@pytest.mark.parametrize("name", f"{DECISIONS} {NO_GRADIENT}".split())
def test_tensorflow_gives_no_gradient(name):
    spellings = (
        functools.reduce(lambda at, part: getattr(at, part, None), name.split("."), n) for n in NAMESPACES
    )
    operation = next(filter(None, spellings))
    source = tf.Variable([0.3, 1.7, 2.2])
    with tf.GradientTape() as tape:
        result = tf.cast(tf.nest.flatten(operation(*arguments(name, source * 1.0)))[0], tf.float32)
    try:
        gradient = tape.gradient(result, source)
    except LookupError:
        gradient = None
    assert gradient is None
