"""The shapes that `check` infers are those that the program has when it runs."""

import pytest
from corpus.programs import check

from tapewright.check import judging

PREAMBLE = """\
import keras
import numpy as np
import tensorflow as tf
from keras import layers
rng = np.random.default_rng(0)
a, m, t = np.zeros(6), rng.normal(size=(6, 4)), tf.random.normal((6, 5, 3))
i = rng.integers(4, size=6)
"""
EXPRESSIONS = """
a[:, None] * m
m[..., np.newaxis]
m[1:3, -1]
m[np.arange(6), i]
m[a > -1]
m.T @ a
m.sum(axis=0, keepdims=True)
m.reshape(-1, 2, 3)
np.array([m, m]).mean(-1)
np.vstack([a, a, a])
np.stack([a, a], axis=1)
np.concatenate([m, m], axis=-1)
np.eye(4)[i]
np.random.randn(len(a), 2)
np.where(m > 0, m, 0.0)
rng.choice(m, 2)
tf.reduce_max(t, axis=[0, 2])
tf.squeeze(tf.expand_dims(a, 0))
tf.one_hot(i, 7)
tf.gather(m, i, batch_dims=1)
tf.gather(t, [0, 1], axis=1)
tf.gather_nd(t, [[0, 1], [1, 2]])
tf.random.categorical(m, 1)
t @ tf.Variable(tf.ones((3, 2)))
keras.Sequential([layers.GRU(2, return_sequences=True), layers.Dense(1), layers.Flatten()])(t)
keras.Sequential([layers.Conv1D(2, 2), layers.GlobalMaxPooling1D(), layers.Activation("linear")])(t)
next(iter(tf.data.Dataset.from_tensor_slices((a, m)).batch(2).unbatch().batch(3)))[1]
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_inferred_shape_is_the_real_one(expression, tmp_path, monkeypatch):
    targets, diagnose = [], judging.diagnose
    monkeypatch.setattr(
        judging, "diagnose", lambda call, *rest: targets.append(call.graph.target) or diagnose(call, *rest)
    )
    source = f"{PREAMBLE}result = {expression}\n"
    check(f"{source}with tf.GradientTape() as tape:\n    pass\ntape.gradient(result, t)\n", tmp_path)
    names = {}
    exec(source, names)
    inferred, real = targets[0].shape, tuple(names["result"].shape)
    assert len(inferred) == len(real)
    assert all(size in (None, other) for size, other in zip(inferred, real, strict=True))
    assert inferred.count(None) <= 1
