import pytest
from corpus.programs import Program
from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_run

RULE = "logits-mismatch"


@each_program_of(RULE)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    """`run` has seen the values, and so may give an error where `check` only warns."""
    assert_both_say_what_is_labelled(program, tmp_path, only=[RULE], same_level=False)


def test_a_draw_is_told_where_its_probabilities_were_made(tmp_path):
    (finding,) = said_by_run(RULE, "a draw while acting", tmp_path)
    assert (finding.level, finding.message) == ("error", "probabilities are taken for logits")
    assert finding.label == "this draw expects logits, and gets the output of a softmax"
    assert finding.help.startswith("draw from `tf.math.log` of the probabilities")
    assert 'Dense(3, "softmax")' in finding.related[0].location.text


def test_logits_are_shown_with_the_values_that_were_seen(tmp_path):
    (finding,) = said_by_run(RULE, "logits for a loss object", tmp_path)
    assert finding.level == "error"
    assert finding.label.startswith("this loss expects probabilities, and gets values from -")
    assert finding.help.startswith("set `from_logits=True`")


DISTRIBUTIONS = """\
import tensorflow as tf
import tensorflow_probability as tfp

weights = tf.Variable(tf.eye(3))
with tf.GradientTape() as tape:
    scores = tf.matmul(-tf.ones((2, 3)), weights)
    right = tfp.distributions.Categorical(probs=tf.nn.softmax(scores))
    blurred = tfp.distributions.Categorical(tf.nn.softmax(scores))  # expect: logits-mismatch
    invalid = tfp.distributions.Bernoulli(probs=scores)  # expect: logits-mismatch
    loss = right.entropy() - blurred.log_prob(blurred.sample()) + invalid.mean()[:, 0]
tape.gradient(loss, weights)
"""


def test_a_distribution_is_reported_once_where_it_is_made(tmp_path):
    pytest.importorskip("tensorflow_probability")
    assert_both_say_what_is_labelled(
        Program("distributions", DISTRIBUTIONS), tmp_path, only=[RULE], same_level=False
    )
