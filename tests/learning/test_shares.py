"""What trains what: the figures are those that plain tapes give, and measuring them changes nothing."""

import io
import math

import pytest
from corpus.programs import output_of
from diagnosis.harness import write

from tapewright.findings.shares import WHOLE_LOSS
from tapewright.frameworks import FRAMEWORKS
from tapewright.record import Session
from tapewright.report import Format, print_shares, render

ACTOR_AND_CRITIC = """
class Agent:
    def __init__(self):
        self.actor, self.critic = mlp(2), mlp()

agent = Agent()
variables = agent.actor.trainable_weights + agent.critic.trainable_weights

def terms():
    logs = tf.nn.log_softmax(agent.actor(x))
    surplus = y[:, 0] - agent.critic(x)[:, 0]
    acting = -tf.reduce_mean(logs[:, 0] * surplus)
    judging = tf.reduce_mean(surplus**2)
    variety = -tf.reduce_sum(tf.exp(logs) * logs)
    return acting, judging, variety

def step():
    with tf.GradientTape() as tape:
        acting, judging, variety = terms()
        loss = acting + 0.5 * judging - 1e-4 * variety
    sgd.apply(tape.gradient(loss, variables), variables)
    return loss
"""
BY_HAND = """
with tf.GradientTape(persistent=True) as tape:
    parts = [scale * term for scale, term in zip([1, 0.5, 1e-4], terms())]
for part in parts:
    for network in (agent.actor, agent.critic):
        print(float(tf.linalg.global_norm([tf.zeros(1), *tape.gradient(part, network.trainable_weights)])))
before = [v.numpy() for v in agent.critic.weights]
step()
moved = tf.linalg.global_norm([v - old for v, old in zip(agent.critic.weights, before)])
print(float(moved / tf.linalg.global_norm(before)))
"""


def measured(folder, snippet):
    path = write(folder, snippet)
    with Session(FRAMEWORKS, draws=True, measures=True) as session:
        output = output_of(path)
    assert session.report.not_checked == []
    assert output == output_of(path)
    return session.report


@pytest.mark.parametrize("wrap", ["", "tf.function"])
def test_each_term_has_the_norm_that_its_own_gradient_has(wrap, tmp_path):
    loop = f"step = {wrap}(step)\nfor _ in range(3):\n    print(float(step()).hex())"
    (shares,) = measured(tmp_path, ACTOR_AND_CRITIC + loop).shares
    *norms, update = map(float, output_of(write(tmp_path, ACTOR_AND_CRITIC + BY_HAND)).split())
    assert [term.title for term in shares.terms] == ["acting", "judging", "variety", WHOLE_LOSS.title]
    assert list(shares.networks) == ["agent.actor", "agent.critic"]
    ours = [
        shares.gradient(term, layers).get(1, 0) for term in range(3) for layers in shares.networks.values()
    ]
    assert ours == pytest.approx(norms, rel=1e-4)
    assert shares.relative_update(shares.networks["agent.critic"])[1] == pytest.approx(update, rel=1e-4)
    assert shares.steps == [1, 2, 3]


FIT = """
first = layers.Dense(4, kernel_regularizer="l2", name="first")
model = keras.Sequential([first, layers.Dense(1, name="last")])
model.compile("adam", "mse")
print(model.fit(x, y, batch_size=1, epochs=20, verbose=0).history["loss"])
"""


def test_the_table_and_the_page_under_fit(tmp_path):
    report = measured(tmp_path, FIT)
    (shares,) = report.shares
    assert 20 < len(shares.steps) < 60
    assert shares.steps[-1] > 140
    assert all(math.isfinite(each.norm) for each in report.flowcharts[0].gradients)
    print_shares(report, text := io.StringIO())
    head, *rows = (line.split() for line in text.getvalue().splitlines()[3:7])
    assert head[:2] == ["mse", "penalties"]
    assert [(row[0], row[2] == "-") for row in rows] == [("model", False), ("first", False), ("last", True)]
    page = render(report, Format.HTML)
    assert page.count('class="curves"') == 2


def test_a_backward_function_of_the_users_runs_once(tmp_path):
    snippet = """
        @tf.custom_gradient
        def noisy(value):
            return tf.identity(value), lambda slope: slope + tf.random.normal(())
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(noisy(net(x))) + tf.reduce_sum(weights[0] ** 2)
        print(tape.gradient(loss, weights), tf.random.normal(()))
        try:
            tape.gradient(loss, weights)
        except RuntimeError:
            print("spent")
        """
    assert measured(tmp_path, snippet).shares[0].terms == [WHOLE_LOSS]
