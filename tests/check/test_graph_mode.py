"""TensorFlow 1 programs, which build a graph and hand its loss to an optimizer."""

import pytest
from corpus.programs import check

PROGRAM = """
import tensorflow.compat.v1 as tf
states, goal = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32, [None, 1])
hidden = tf.layers.dense(inputs=states, units=8, activation=tf.nn.relu)
q = tf.layers.dense({hidden}, 1)
later = tf.stop_gradient(tf.layers.dense(states, 1))
loss = tf.reduce_mean(tf.square({q} - (goal + 0.9 * later)))
step = tf.train.AdamOptimizer(0.01).minimize(loss)
"""


@pytest.mark.parametrize(
    ("hidden", "q", "lines", "verdict"),
    [
        ("hidden", "q", [], "reaches"),
        ("hidden", "tf.round(q)", [7], "fault"),
        ("tf.floor(hidden)", "q", [], "unknown"),  # under `reuse`, that layer may be trained by another way
    ],
)
def test_minimize_is_followed_to_every_layer(hidden, q, lines, verdict, tmp_path):
    report = check(PROGRAM.format(hidden=hidden, q=q), tmp_path)
    assert [finding.location.line for finding in report.findings] == lines
    assert [site.verdict for site in report.sites] == [verdict]
