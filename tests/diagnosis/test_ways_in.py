"""The assertions of `tapewright.testing`."""

import keras
import pytest
import tensorflow as tf

import tapewright
from tapewright.testing import GradientError, assert_does_not_reach, assert_reaches

X = [[1.0, 2.0]]


@pytest.fixture
def nets():
    return [keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]) for _ in range(2)]


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_a_sound_loss_passes_both_probes_and_is_no_finding(nets, wrap):
    online, target = nets

    @wrap
    def loss():
        return tf.reduce_mean((online(tf.constant(X)) - tf.stop_gradient(target(tf.constant(X)))) ** 2)

    with tapewright.trace() as report:
        assert_reaches(loss, online.trainable_weights)
        assert_does_not_reach(loss, target.weights)
    assert report.findings == []
    with pytest.raises(GradientError, match=r"has a gradient for `.*kernel`, `.*bias`"):
        assert_does_not_reach(loss, online.weights)
    with pytest.raises(GradientError, match=r"error\[stop-gradient\]"):
        assert_reaches(loss, target.weights)


def test_the_error_carries_the_diagnosis(nets):
    with pytest.raises(GradientError) as caught:
        assert_reaches(lambda: tf.reduce_mean(nets[0](tf.constant(X)).numpy()), nets[0].weights)
    (finding,) = caught.value.findings
    assert (finding.rule, finding.location.path.endswith("test_ways_in.py")) == ("host-escape", True)


def test_a_dead_term_fails():
    w = tf.Variable(2.0)
    with pytest.raises(GradientError, match="a term of the loss trains nothing"):
        assert_reaches(lambda: w * w + tf.floor(w), w)


def test_variables_may_be_made_by_the_loss():
    layer = keras.layers.Dense(1)
    with pytest.raises(ValueError, match="is the model built"):
        assert_reaches(lambda: layer(tf.constant(X)), layer.trainable_weights)
    assert_reaches(lambda: layer(tf.constant(X)), lambda: layer.trainable_weights)


FLAT = {
    "clip": lambda out: tf.clip_by_value(out, 10.0, 20.0),
    "sign": lambda out: tf.sign(out),
    "lone softmax": lambda out: tf.nn.softmax(out),
    "saturated tanh": lambda out: tf.tanh(out + 100.0),
    "dead relu": lambda out: tf.nn.relu(out - 100.0),
    "times zero": lambda out: out * 0.0,
    "cancelled": lambda out: out - out,
}


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("flat", FLAT.values(), ids=FLAT)
def test_gradients_that_are_all_zero_fail(nets, flat, is_compiled):
    def loss():
        return tf.reduce_mean(tf.square(flat(nets[0](tf.constant(X))) - 15.0))

    with pytest.raises(GradientError) as caught:
        assert_reaches(tf.function(loss) if is_compiled else loss, nets[0].weights)
    (finding,) = caught.value.findings
    assert finding.rule == "zero-gradient-op"
    # The backward pass of a compiled function cannot be watched, so its line is a guess.
    assert is_compiled or finding.location.line == flat.__code__.co_firstlineno


def test_the_clip_is_blamed_also_in_a_compiled_loss(nets):
    @tf.function
    def loss():
        clipped = tf.clip_by_value(nets[0](tf.constant(X)), 10.0, 20.0)
        return tf.reduce_mean(tf.square(clipped - 15.0))

    with pytest.raises(GradientError) as caught:
        assert_reaches(loss, nets[0].weights)
    assert "clip_by_value" in caught.value.findings[0].location.text


def test_a_saturated_loss_is_computed_once_and_still_counts_as_connected():
    w, calls = tf.Variable(2.0), []

    def loss():
        calls.append(None)
        return tf.clip_by_value(w, 10.0, 20.0)

    with pytest.raises(GradientError, match="is flat for every value"):
        assert_reaches(loss, w)
    assert len(calls) == 1
    with pytest.raises(GradientError, match="should have none"):
        assert_does_not_reach(loss, w)


def test_zeros_at_a_perfect_fit_or_for_some_variables_pass():
    w, b = tf.Variable(2.0), tf.Variable(1.0)
    assert_reaches(lambda: tf.square(w - 2.0), w)
    assert_reaches(lambda: tf.nn.relu(-w) + b, [w, b])
