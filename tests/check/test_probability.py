"""TensorFlow Probability under `check`. Each expression is also run, and its real gradient must agree."""

import runpy

import pytest

HEAD = """import tensorflow as tf, tensorflow_probability as tfp, tf_keras
tfd, tfb = tfp.distributions, tfp.bijectors
w, data = tf.Variable([0.2, 0.3, 0.5]), tf.constant([0.1, 0.4, 0.3])
{before}
with tf.GradientTape() as tape:
    {forward}
    loss = tf.reduce_sum(tf.cast({expression}, tf.float32) * 3)
gradient = tape.gradient(loss, w)
"""
SQUASHED = "tfd.TransformedDistribution(tfd.Normal({}, 1.0), tfb.Tanh())"
MIXTURE = "tfd.MixtureSameFamily(tfd.Categorical(logits=x), tfd.Normal(data, 1.0){})"
SUBCLASS = """class Squashed(tfd.TransformedDistribution):
    def __init__(self, loc):
        super().__init__(tfd.Normal(loc, 1.0), tfb.Tanh())
    def _mode(self):
        return tf.round(self.distribution.mode())
"""
SEQUENTIAL = "tf_keras.Sequential([tfp.layers.DenseFlipout(2), tfp.layers.{}])(x[None])"

# An expression, or what comes before the tape and an expression; and the rule that it breaks.
CASES = {
    "tfd.Categorical(logits=x).log_prob(1)": None,
    "tfd.Categorical(probs=x).entropy()": None,
    "tfd.Categorical(x).sample()": "no-gradient-op",
    "tfd.Categorical(x).mode()": "no-gradient-op",
    "tfd.Categorical(x.numpy()).prob(1)": "host-escape",
    "tfd.Bernoulli(logits=x, dtype=tf.float32).sample()": "no-gradient-op",
    "tfd.Poisson(x).sample()": "no-gradient-op",
    "tfd.RelaxedOneHotCategorical(0.5, logits=x).sample()": None,
    "tfd.Normal(x, 1.0).sample()": None,
    "tfd.Beta(x, 1.0).sample()": None,
    "tfd.Normal(data, 1.0).log_prob(x)": None,
    "tfd.Normal(data, scale=x).entropy()": None,
    "tfd.Normal(x, 1.0).entropy()": "unused-variable",
    "tfd.Normal(x, 1.0).stddev()": "unused-variable",
    "tfd.Normal(x, 1.0).loc": None,
    "tfd.MultivariateNormalDiag(loc=data, scale_diag=x).mean()": "unused-variable",
    "tfd.Independent(tfd.Normal(x, 1.0), 1).mean()": None,
    "tfd.Independent(tfd.Normal(x, 1.0), 1).entropy()": "unused-variable",
    "tfd.Independent(tfd.Bernoulli(x), 1).sample()": "no-gradient-op",
    "(tfd.Normal(x, 1.0) if data[0] else tfd.Laplace(x, 1.0)).log_prob(data)": None,
    SQUASHED.format("x") + ".sample()": None,
    SQUASHED.format("x.numpy()") + ".log_prob(data)": "host-escape",
    "tfb.Chain([tfb.Tanh(), tfb.Shift(x)])(tfd.Normal(data, 1.0)).log_prob(data)": None,
    "tfb.Tanh().forward_log_det_jacobian(x, 1)": None,
    "tfb.Invert(tfb.Exp())(x)": None,
    MIXTURE.format("") + ".log_prob(0.5)": None,
    MIXTURE.format("") + ".sample()": "no-gradient-op",
    MIXTURE.format(", reparameterize=True") + ".sample()": None,
    "tfd.kl_divergence(tfd.Normal(data, 1.0), tfd.Normal(x, 1.0))": None,
    "tfd.Normal(x.numpy(), 1.0).kl_divergence(tfd.Normal(data, 1.0))": "host-escape",
    ("early = tfd.Normal(w, 1.0)", "early.log_prob(data)"): None,
    ("early = tfd.Normal(w * 2, 1.0)", "early.log_prob(data)"): "outside-tape",
    ("scale = tfp.util.DeferredTensor(w, tf.exp)", "tfd.Normal(data, scale).entropy()"): None,
    (SUBCLASS, "Squashed(x).sample()"): None,
    (SUBCLASS, "Squashed(x).mode()"): "no-gradient-op",
    SEQUENTIAL.format("IndependentNormal(1)") + ".log_prob([1.0])": None,
    SEQUENTIAL.format("IndependentNormal(1)"): None,
    SEQUENTIAL.format("OneHotCategorical(2)"): "no-gradient-op",
    SEQUENTIAL.format("DistributionLambda(lambda t: tfd.Bernoulli(t), tfd.Distribution.mean)"): None,
}


def program(case):
    before, expression = case if isinstance(case, tuple) else ("", case)
    return HEAD.format(
        before=before, expression=expression, forward="pass" if "early" in before else "x = w * 1.0"
    )


@pytest.mark.parametrize(("case", "rule"), CASES.items(), ids=str)
def test_check_follows_it(check, case, rule):
    report = check(program(case))
    assert [finding.rule for finding in report.findings] == [rule] * bool(rule)
    assert [site.verdict for site in report.sites] == ["fault" if rule else "reaches"], report.sites


@pytest.mark.parametrize(("case", "rule"), CASES.items(), ids=str)
@pytest.mark.filterwarnings("ignore")
def test_the_real_gradient_agrees(tmp_path, case, rule):
    pytest.importorskip("tensorflow_probability")
    (path := tmp_path / "program.py").write_text(program(case), encoding="utf-8")
    assert (runpy.run_path(str(path), run_name="program")["gradient"] is None) == bool(rule)


POLICY = """import tensorflow as tf, keras, tensorflow_probability as tfp
net = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
def update(s, a, advantage, optimizer):
    with tf.GradientTape() as tape:
        policy = tfp.distributions.Categorical(logits=net(s))
        bonus = tf.reduce_mean(policy.entropy())
        loss = -tf.reduce_mean(policy.log_prob(a) * advantage) - 0.01 * {}
    optimizer.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
"""


def test_a_dead_entropy_bonus_is_found(check):
    (finding,) = check(POLICY.format("bonus.numpy()")).findings
    assert (finding.rule, finding.symptom, finding.location.line) == ("host-escape", "silent", 7)
    assert [site.verdict for site in check(POLICY.format("bonus")).sites] == ["reaches"]


@pytest.mark.parametrize(
    "expression",
    [
        "tfd.JointDistributionSequential([tfd.Normal(x, 1.0)]).log_prob([data])",
        "tfd.Normal(x, 1.0).experimental_local_measure(data)",
        "tfd.TransformedDistribution(tfd.Normal(data, 1.0), tfb.Inline(lambda y: y * x)).sample()",
    ],
)
def test_what_was_not_measured_is_unknown(check, expression):
    assert [site.verdict for site in check(program(expression)).sites] == ["unknown"]
