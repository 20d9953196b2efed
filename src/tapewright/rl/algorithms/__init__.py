"""The algorithms, and all that it takes to write another. The names in `__all__` are public.

Each is one module that says what its networks and losses are, and nothing about speed.
"""

from tapewright.rl.algorithms.actor_critic import ActorCritic, ActorCriticSettings
from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.algorithms.critics import Critics
from tapewright.rl.algorithms.ddpg import DDPG, DDPGSettings
from tapewright.rl.algorithms.dqn import DQN, DQNSettings
from tapewright.rl.algorithms.off_policy import OffPolicy
from tapewright.rl.algorithms.online_dqn import OnlineDQN, OnlineDQNSettings
from tapewright.rl.algorithms.ppo import PPO, PPOSettings
from tapewright.rl.algorithms.reinforce import Reinforce, ReinforceSettings
from tapewright.rl.algorithms.sac import SAC, SACSettings
from tapewright.rl.algorithms.td3 import TD3, TD3Settings
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning import losses
from tapewright.rl.learning.experience import Experience, OnPolicySettings, Returns, minibatches
from tapewright.rl.learning.objective import Objective
from tapewright.rl.learning.replay import OffPolicySettings, Replay, Transitions
from tapewright.rl.networks.distributions import Categorical, EpsilonGreedy, Gaussian, Noisy, SquashedGaussian
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Settings

__all__ = [
    "DDPG",
    "DQN",
    "PPO",
    "SAC",
    "TD3",
    "ActorCritic",
    "ActorCriticSettings",
    "Algorithm",
    "Categorical",
    "Critics",
    "DDPGSettings",
    "DQNSettings",
    "EpsilonGreedy",
    "Experience",
    "Gaussian",
    "Noisy",
    "Objective",
    "OffPolicy",
    "OffPolicySettings",
    "OnPolicySettings",
    "OnlineDQN",
    "OnlineDQNSettings",
    "PPOSettings",
    "Policy",
    "Reinforce",
    "ReinforceSettings",
    "Replay",
    "Returns",
    "Rollout",
    "SACSettings",
    "Settings",
    "SquashedGaussian",
    "TD3Settings",
    "Transitions",
    "losses",
    "minibatches",
]
