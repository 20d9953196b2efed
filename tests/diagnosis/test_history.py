"""Cuts that lie further back than the record keeps whole."""

import pytest
from diagnosis.harness import assert_as_labelled, diagnose, write

LONG = {
    "a rollout before the tape": """
        state = net(x)  # expect: outside-tape
        noise = y
        for _ in range(5_000):
            noise = tf.raw_ops.Neg(x=noise)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(state * noise)
        tape.gradient(loss, weights)
        """,
    "a graph too deep for recursion": """
        with tf.GradientTape() as tape:
            value = tf.round(net(x))  # expect: no-gradient-op
            for _ in range(5_000):
                value = tf.raw_ops.Neg(x=value)
        tape.gradient(value, weights)
        """,
}


@pytest.mark.parametrize("kind", LONG)
def test_a_cut_beyond_the_horizon_of_the_record(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("tapewright.record.history.RECENT_NODES", 500)
    path = write(tmp_path, LONG[kind])
    assert_as_labelled(path, diagnose(path))
