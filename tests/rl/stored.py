"""The user's code behind the folders in `released/`."""

import gymnasium
import keras


def pole():
    env = gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
    return gymnasium.wrappers.NormalizeReward(env)


def network(observations, actions):
    hidden = keras.layers.Dense(8, "tanh")
    return {"q": keras.Sequential([keras.Input(observations.shape), hidden, keras.layers.Dense(2)])}
