import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from keras import layers
from rl import own_networks
from rl.agents import build

from tapewright.errors import UsageError
from tapewright.rl.algorithms.lookup import ALGORITHMS
from tapewright.rl.interaction.observations import CentredBoard
from tapewright.rl.learning import losses
from tapewright.rl.networks.layers import Norm
from tapewright.testing import GradientError

VECTOR, TORQUE = Box(-1, 1, (3,)), Box(np.float32([0, -4]), np.float32([1, 2]))
IMAGE = Box(0, 255, (40, 40, 2), np.uint8)


def chain(role, *stack):
    return lambda observations, actions: {
        role: keras.Sequential([keras.Input((3,)), *(make() for make in stack)])
    }


def functional(connect):
    def network(observations, actions):
        inputs = keras.Input((3,))
        return {"q": keras.Model(inputs, connect(inputs, layers.Dense(3, "tanh")))}

    return network


@pytest.mark.parametrize(
    ("algorithm", "observations", "actions", "options", "in_numpy"),
    [
        ("dqn", VECTOR, Discrete(3, start=2), {"dropout": 0.5}, True),
        ("online-dqn", Box(0, 2, (3, 3, 2), np.uint8), Discrete(3), {}, True),
        ("ppo", Dict(a=Discrete(4), b=VECTOR), MultiDiscrete([3, 2]), {}, True),
        ("ppo", VECTOR, TORQUE, {"shared_torso": True}, True),
        ("sac", Discrete(5), TORQUE, {}, True),
        ("td3", VECTOR, TORQUE, {"hidden": ()}, True),
        ("ppo", IMAGE, Discrete(3), {"convolutions": [[4, 8, 4]], "shared_torso": True}, True),
        ("dqn", IMAGE, Discrete(3), {"convolutions": [[4, 7, 3], [3, 3, 2]], "layer_norm": True}, True),
        ("ppo", IMAGE, Discrete(3), {"convolutions": [[4, 8, 4]], "padding": "same"}, False),
        ("dqn", Box(0, 2, (3, 4, 2), np.uint8), Discrete(3), {"centre_on": 1}, True),
        ("ppo", VECTOR, Discrete(3), {"network": chain("policy", lambda: layers.Dense(3, "softmax"))}, False),
        ("sac", VECTOR, TORQUE, {"network": chain("actor", lambda: layers.Dense(2, "tanh"))}, False),
        ("dqn", VECTOR, Discrete(3), {"network": functional(lambda x, dense: dense(x))}, True),
        ("dqn", VECTOR, Discrete(3), {"network": functional(lambda x, dense: dense(dense(x)))}, False),
        ("dqn", VECTOR, Discrete(3), {"network": functional(lambda x, dense: dense(x) + x)}, False),
        (
            "dqn",
            VECTOR,
            Discrete(3),
            {"network": chain("q", lambda: layers.Dense(3), lambda: layers.ReLU(0.5))},
            False,
        ),
    ],
)
def test_acting_agrees_with_the_keras_model(algorithm, observations, actions, options, in_numpy):
    agent = build(algorithm, observations, actions, **options)
    policy, rng = agent.policy, np.random.default_rng(0)
    policy.set_weights(
        [rng.normal(0, 0.3, variable.shape).astype(np.float32) for variable in policy.variables]
    )
    assert policy.forward.in_numpy == in_numpy

    observations.seed(0)
    raw = [observations.sample() for _ in range(20)]
    batch = tf.nest.map_structure(lambda *each: tf.constant(np.array(each)), *raw)
    encoded = agent.networks.observations.encode(tf.nest.map_structure(np.asarray, batch))
    assert policy.forward(encoded)[0] == pytest.approx(policy.network(encoded).numpy(), abs=1e-4)
    acted = np.array([policy.act(each) for each in raw])
    assert acted == pytest.approx(tf.function(policy.graph, autograph=False)(batch).numpy(), abs=1e-4)
    assert all(actions.contains(policy.act(each, greedy=greedy)) for each in raw for greedy in (True, False))


@pytest.mark.parametrize("observation", [[1, 2], [[1, 2, 3]], [np.nan, 0, 0], "abc"])
def test_act_refuses_what_is_no_observation(observation):
    with pytest.raises(UsageError, match="observation"):
        build("ddpg", VECTOR, TORQUE).policy.act(observation)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_proof_passes_and_changes_nothing(algorithm):
    agent = build(algorithm, VECTOR, Discrete(3) if "dqn" in algorithm else TORQUE, dropout=0.3)
    variables = [variable for network in agent.networks.made for variable in network.variables]
    before, random_state = [variable.numpy() for variable in variables], agent.rng.bit_generator.state
    agent.prove()
    assert all((variable.numpy() == value).all() for variable, value in zip(variables, before, strict=True))
    assert agent.rng.bit_generator.state == random_state


@pytest.mark.parametrize("algorithm", ["ddpg", "td3", "sac"])
def test_the_proof_names_the_line_that_cuts_an_actor(algorithm):
    with pytest.raises(GradientError) as caught:
        build(algorithm, VECTOR, TORQUE, own_networks.cut).prove()
    finding = caught.value.findings[0]
    assert finding.rule == "host-escape"
    assert finding.location.text.endswith("# the cut")


def test_the_proof_finds_a_target_that_carries_gradient(monkeypatch):
    monkeypatch.setattr(losses, "td_target", lambda rewards, discounts, values: rewards + discounts * values)
    with pytest.raises(GradientError, match="should have none"):
        build("dqn", VECTOR, Discrete(2), target_network=False).prove()


def test_the_proof_finds_weights_under_two_optimizers():
    def network(observations, actions):
        seen, done, shared = keras.Input((3,)), keras.Input((2,)), layers.Dense(4, name="shared")
        value = layers.Dense(1)(layers.Concatenate()([shared(seen), done]))
        actor = keras.Model(seen, layers.Dense(2, "tanh")(shared(seen)))
        return {"actor": actor, "critic": keras.Model([seen, done], value)}

    with pytest.raises(UsageError, match="actor and critic networks share shared/kernel"):
        build("ddpg", VECTOR, TORQUE, network).prove()


def test_a_model_built_outside_the_function_is_copied_for_the_target():
    models = chain("q", lambda: layers.Dense(2))(None, None)
    agent = build("dqn", VECTOR, Discrete(2), lambda observations, actions: models)
    agent.prove()
    assert agent.q.stages == [models["q"]]
    assert (agent.target_q.weights[0].numpy() == agent.q.weights[0].numpy()).all()


@pytest.mark.parametrize(
    ("algorithm", "network", "message"),
    [
        ("ddpg", own_networks.scaled, r"must stay in \[-1, 1\]"),
        ("ddpg", chain("actor", lambda: layers.Dense(5, "tanh")), r"must give shape \(batch, 2\)"),
        ("dqn", chain("q", lambda: layers.Dense(2, "softmax")), "ends in a softmax"),
        ("dqn", chain("q", lambda: layers.Dense(2, trainable=False)), "no trainable weights"),
        ("dqn", chain("policy", lambda: layers.Dense(2)), "returned policy, but dqn takes q"),
        ("ddpg", chain("acter", lambda: layers.Dense(2)), "did you mean `actor`"),
        ("dqn", lambda observations, actions: None, "must return Keras models by role"),
        ("dqn", lambda observations, actions: 1 / 0, r"failed at .*test_networks.py:\d+: ZeroDivisionError"),
        ("dqn", "missing.py:build", "missing.py does not exist"),
        ("dqn", own_networks.__file__, "FILE.py:FUNCTION"),
        ("dqn", f"{own_networks.__file__}:regularised", "did you mean `regularized`"),
    ],
)
def test_unfit_networks_are_refused(algorithm, network, message):
    with pytest.raises(UsageError, match=message):
        build(algorithm, VECTOR, Discrete(2) if algorithm == "dqn" else TORQUE, network).prove()


def test_our_layer_normalisation_is_that_of_keras():
    values, *weights = np.random.default_rng(0).normal(3, 2, (3, 4, 5)).astype(np.float32)
    ours, theirs = Norm(epsilon=0.1), layers.LayerNormalization(epsilon=0.1)
    for layer in (ours, theirs):
        layer.build(values.shape)
        layer.set_weights([each[0] for each in weights])
    assert ours(values).numpy() == pytest.approx(theirs(values).numpy(), abs=1e-5)


def test_a_board_is_seen_from_the_largest_cell_of_a_channel():
    boards = np.zeros((2, 2, 3, 2), np.uint8)
    boards[0, ..., 1], boards[1, ..., 1] = [[2, 1, 0], [0, 1, 0]], [[0, 0, 0], [0, 1, 2]]
    boards[0, 1, 2, 0] = 1
    first, second = np.moveaxis(CentredBoard(Box(0, 2, (2, 3, 2), np.uint8), 1).encode(boards), -1, 1)
    assert first[1].tolist() == [[0, 0, 0, 0, 0], [0, 0, 2, 1, 0], [0, 0, 0, 1, 0]]
    assert np.argwhere(first[0]).tolist() == [[2, 4]]
    assert first[2].tolist() == [[0, 1, 1, 1, 1], [0, 1, 0, 0, 0], [0, 1, 0, 0, 0]]
    assert second[1].tolist() == [[0, 0, 0, 0, 0], [0, 1, 2, 0, 0], [0, 0, 0, 0, 0]]
    assert second[2].tolist() == [[0, 0, 0, 1, 0], [0, 0, 0, 1, 0], [1, 1, 1, 1, 0]]
