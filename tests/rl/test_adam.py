"""Our Adam, held against Keras's."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tapewright.rl.learning.adam import LARGEST_POOLED, Adam
from tapewright.rl.networks.network import assign

SHAPES = [(3, 4), (LARGEST_POOLED, 2), (), (5,), (2, 2)]


def make_weights():
    weights = [keras.Variable(np.ones(shape, np.float32)) for shape in SHAPES[:-1]]
    weights[0].constraint = keras.constraints.MaxNorm(1.0)
    return [*weights, keras.Variable(np.ones(SHAPES[-1]), dtype="float64")]


def gradients(weights, seed):
    rng = np.random.default_rng(seed)
    return [tf.constant(rng.normal(size=weight.shape), weight.dtype) for weight in weights]


def assert_close(ours, theirs):
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(own.numpy(), other.numpy(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
def test_it_takes_the_steps_of_keras_adam(compiled):
    ours, theirs = make_weights(), make_weights()
    adam, reference = Adam(ours, 1e-3), keras.optimizers.Adam(0.1, epsilon=1e-3)
    step = tf.function(adam.step, jit_compile=True, autograph=False) if compiled else adam.step
    for seed in range(5):
        step(gradients(ours, seed), tf.constant(0.1))
        reference.apply(gradients(theirs, seed), theirs)
    assert_close(ours, theirs)


def test_it_clips_all_gradients_together_and_keeps_them_as_they_came():
    ours, theirs = make_weights()[:-1], make_weights()[:-1]
    adam, reference = Adam(ours, 1e-3, 2.0), keras.optimizers.Adam(0.1, epsilon=1e-3, global_clipnorm=2.0)
    given = gradients(ours, 0)
    assert adam.step(given, tf.constant(0.1)).numpy() == pytest.approx(
        tf.linalg.global_norm(given).numpy(), rel=1e-4
    )
    reference.apply(given, theirs)
    assert_close(ours, theirs)
    assert all(map(np.array_equal, adam.latest_gradients(), map(np.ravel, given)))


def test_it_carries_on_from_the_variables_of_keras_adam():
    """Checkpoints hold them in this order, less the learning rate."""
    ours, theirs = make_weights(), make_weights()
    adam, reference = Adam(ours, 1e-3), keras.optimizers.Adam(0.1, epsilon=1e-3)
    for seed in range(3):
        reference.apply(gradients(theirs, seed), theirs)
    steps, _, *averages = reference.variables
    assign([*ours, *adam.variables], [each.numpy() for each in (*theirs, steps, *averages)])
    adam.step(gradients(ours, 3), tf.constant(0.1))
    reference.apply(gradients(theirs, 3), theirs)
    assert_close([*ours, *adam.variables], [*theirs, steps, *averages])
