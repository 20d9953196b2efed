"""Clipping changes nothing in place."""

import pytest
from corpus.programs import check
from diagnosis.harness import assert_as_labelled, diagnose, write

STEP = """
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(net(x) ** 2)
grads = tape.gradient(loss, weights)
{}
sgd.apply(grads, weights)
"""
LOST = "  # expect: discarded-result"


@pytest.mark.parametrize(
    "clipping",
    [
        f"for g in grads:\n    tf.clip_by_norm(g, 1.0){LOST}",
        f"for g in grads:\n    g = tf.clip_by_value(g, -1, 1){LOST}",
        f"clipped, _ = tf.clip_by_global_norm(grads, 1.0){LOST}",
        f"clipped = [tf.clip_by_norm(each, 1.0) for each in grads]{LOST}",
        "grads = [tf.clip_by_norm(g, 1.0) for g in grads]",
        "_, size = tf.clip_by_global_norm(grads, 1.0)\nprint(size)",
        "for i, g in enumerate(grads):\n    grads[i] = tf.clip_by_norm(g, 1.0)",
        "grads = [g.numpy() for g in grads]\nfor g in grads:\n    np.clip(g, -1, 1, out=g)",
        "unused = tf.clip_by_value(x, 0, 1)",
    ],
)
def test_a_clipped_gradient_must_be_kept(clipping, tmp_path):
    path = write(tmp_path, STEP.format(clipping))
    assert_as_labelled(path, diagnose(path))
    assert_as_labelled(path, check(path.read_text(), tmp_path))
