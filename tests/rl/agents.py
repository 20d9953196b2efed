"""Builds agents for tests to look inside."""

from tapewright.rl.algorithms.lookup import find_algorithm
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.observations import observations_of
from tapewright.rl.networks.factory import Networks
from tapewright.rl.plan import make_plan
from tapewright.rl.request import Request
from tapewright.rl.settings import read_settings


def build(algorithm, observation_space, action_space, network=None, **values):
    kind = find_algorithm(algorithm)
    settings = read_settings(kind.settings_type, {"hidden": (16,), **values})
    networks = Networks(
        settings, observations_of(observation_space, settings), Actions(action_space), network
    )
    agent = kind(settings, networks, seed=0)
    networks.check_roles(algorithm)
    return agent


def plan_of(*arguments, **named):
    return make_plan(Request(*arguments, **named))
