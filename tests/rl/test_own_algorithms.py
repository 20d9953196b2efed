"""Algorithms that use only public names: the examples, and smaller ones."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from rl import probes
from rl.agents import plan_of
from rl.runs import OFF_POLICY, ON_POLICY, outcome

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl import algorithms
from tapewright.rl.export import export
from tapewright.rl.runs.folder import RunFolder
from tapewright.testing import GradientError

pytestmark = pytest.mark.usefixtures("without_xla")
EXAMPLES = Path(__file__).parents[2] / "examples" / "algorithms"
PRIORITISED, QUANTILES = f"{EXAMPLES}/prioritised_dqn.py:PrioritisedDQN", f"{EXAMPLES}/qr_dqn.py:QRDQN"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_uses_only_public_names(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    [ours] = [node for node in nodes if isinstance(node, ast.ImportFrom) and "tapewright" in node.module]
    assert ours.module == algorithms.__name__
    assert {each.name for each in ours.names} <= set(algorithms.__all__)
    private = {node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")}
    assert private <= {"__init__", "_replace"}


@pytest.mark.parametrize("algorithm", [PRIORITISED, QUANTILES], ids=["prioritised", "quantiles"])
def test_an_example_learns_the_known_values_and_resumes_bit_for_bit(tmp_path, algorithm):
    settings = OFF_POLICY | {"gamma": probes.GAMMA, "learning_rate": 0.01, "updates": 8, "rollout_steps": 16}
    run = rl.train(algorithm, probes.TwoRooms, steps=1024, settings=settings, out=tmp_path / "rooms")
    policy = rl.load(run, which="latest", algorithm=algorithm)
    values = policy.network(np.eye(2, dtype=np.float32)).numpy()
    assert values == pytest.approx(np.array([[0, 1], [0.5, -0.5]]), abs=0.1)

    def pole(name, steps):
        settings = OFF_POLICY | {"exploration_fraction": 0, "eval_every": 128}
        return rl.train(
            algorithm, "CartPole-v1", steps=steps, settings=settings, out=tmp_path / name, resume=True
        )

    pole("parts", 256)
    assert outcome(pole("parts", 512)) == outcome(pole("whole", 512))
    if algorithm == QUANTILES:
        with pytest.raises(UsageError, match=r"builds a policy of its own.*--algorithm"):
            rl.load(run)
        assert export(run, litert=True, algorithm=algorithm).checked == 128
    else:
        assert rl.load(run).act(0) == probes.BEST_DISCRETE[0]


@dataclass(frozen=True, kw_only=True)
class PulledSettings(algorithms.PPOSettings):
    pull: float = 1.0
    towards: str = "left"
    learning_rate: float = 0.02


class Pulled(algorithms.PPO):
    """Pulls the policy to one action, more at each round."""

    settings_type = PulledSettings

    def build(self):
        self.weight, self.rounds = tf.Variable(0.0, trainable=False), []
        return super().build()

    def learn(self, rollout):
        self.rounds.append(self.step)
        self.weight.assign_add(self.settings.pull * len(self.rounds))
        super().learn(rollout)

    def policy_loss(self, outputs, batch):
        log_probs = tf.nn.log_softmax(outputs)[:, int(self.settings.towards == "right")]
        self.report("pull", self.weight)
        return super().policy_loss(outputs, batch) - self.weight * tf.reduce_mean(log_probs)


def test_a_changed_loss_keeps_the_rest(tmp_path):
    def train(name, steps, algorithm=Pulled):
        settings = ON_POLICY | {"anneal": False, "towards": "right"}
        return rl.train(
            algorithm, "CartPole-v1", steps=steps, settings=settings, out=tmp_path / name, resume=True
        )

    run = train("parts", 512)
    assert rl.load(run).act_batch(np.random.default_rng(0).normal(0, 0.05, (9, 4))).tolist() == [1] * 9
    assert [row["pull"] for row in RunFolder(run).metrics()] == [3, 10, 21, 36]
    assert outcome(train("parts", 1024)) == outcome(train("whole", 1024))
    with pytest.raises(UsageError, match="algorithm was 'Pulled' and is now 'ppo'"):
        train("parts", 2048, "ppo")


def test_a_subclass_has_its_own_defaults_and_the_rest_of_the_preset():
    settings = plan_of(Pulled, "CartPole-v1").settings
    assert (settings.learning_rate, settings.eval_episodes) == (0.02, 50)


class Plain(algorithms.Algorithm):
    """A policy gradient from nothing."""

    settings_type = algorithms.OnPolicySettings

    def build(self):
        self.network = self.networks.default("policy", self.actions.options)
        policy = algorithms.Policy(self.networks, algorithms.Categorical(self.actions.choices), self.network)
        self.returns = algorithms.Returns(
            self.settings, policy, lambda seen, _: np.zeros(len(seen), np.float32)
        )
        return policy, [algorithms.Objective("policy", self.loss, [self.network])]

    def learn(self, rollout):
        rows = algorithms.minibatches(rollout, 1, 64, self.rng)
        self.learner.update(self.returns.of(rollout).take, rows, self.learning_rate)

    def loss(self, batch):
        log_probs = self.policy.distribution.log_prob(self.network(batch.observations), batch.actions)
        return algorithms.losses.policy_gradient(log_probs, batch.returns)


def test_an_algorithm_from_nothing_loads_without_its_code(tmp_path):
    policy = rl.load(
        rl.train(Plain, probes.TwoRooms, steps=2048, settings={"learning_rate": 0.02}, out=tmp_path)
    )
    assert [policy.act(room) for room in (0, 1)] == probes.BEST_DISCRETE


class Cut(algorithms.PPO):
    def policy_loss(self, outputs, batch):
        return super().policy_loss(tf.constant(outputs.numpy()), batch)


class Broken(algorithms.PPO):
    def value_loss(self, values, batch):
        return batch.rewards


class Unreduced(algorithms.PPO):
    def value_loss(self, values, batch):
        return tf.square(values - batch.returns)


class Branching(algorithms.PPO):
    def value_loss(self, values, batch):
        return super().value_loss(values, batch) * (2 if values[0] > 0 else 1)


class Undecorated(algorithms.PPO):
    class settings_type(algorithms.PPOSettings):  # noqa: N801
        pull: float = 1.0


@pytest.mark.parametrize(
    ("algorithm", "error", "message"),
    [
        (Cut, GradientError, r"outputs\.numpy\(\)"),
        (Broken, UsageError, r"Broken failed at .*test_own_algorithms.py:\d+: AttributeError"),
        (Unreduced, UsageError, r"value loss must be a tensor of one number.*\(16,\)"),
        (Branching, UsageError, r"Branching failed at .*test_own_algorithms.py"),
        (Undecorated, UsageError, "needs @dataclass"),
        (algorithms.Algorithm, UsageError, "must define build and learn"),
        (dict, UsageError, "a subclass of one in"),
    ],
)
def test_a_mistake_is_named_before_any_training(tmp_path, algorithm, error, message):
    with pytest.raises(error, match=message):
        rl.train(algorithm, "CartPole-v1", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
