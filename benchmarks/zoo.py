"""Stable-Baselines3 and SBX with the tuned settings of RL Baselines3 Zoo, as of April 2026.

`zoo.py LIBRARY ALGORITHM ENV SEED` trains before the referee. It runs in the peers' own environment.
"""
# ruff: noqa: C408

import sys
from importlib import import_module

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize


def falling(start):
    return lambda left: start * left


# `steps`, `n_envs` and `normalize` are the Zoo's own keys. It tuned for Hopper-v4.
SETTINGS = {
    ("ppo", "CartPole-v1"): dict(
        steps=100_000, n_envs=8, n_steps=32, batch_size=256, gae_lambda=0.8, gamma=0.98, n_epochs=20,
        learning_rate=falling(1e-3), clip_range=falling(0.2),
    ),
    ("ppo", "Acrobot-v1"): dict(
        steps=1_000_000, n_envs=16, normalize=True, n_steps=256, gae_lambda=0.94, gamma=0.99, n_epochs=4,
    ),
    ("ppo", "LunarLander-v3"): dict(
        steps=1_000_000, n_envs=16, n_steps=1024, batch_size=64, gae_lambda=0.98, gamma=0.999, n_epochs=4,
        ent_coef=0.01,
    ),
    ("ppo", "Hopper-v5"): dict(
        steps=1_000_000, normalize=True, n_steps=512, batch_size=32, gae_lambda=0.99, gamma=0.999, n_epochs=5,
        learning_rate=9.80828e-05, ent_coef=0.00229519, max_grad_norm=0.7, vf_coef=0.835671,
        policy_kwargs=dict(log_std_init=-2, ortho_init=False, activation_fn="relu", net_arch=[256, 256]),
    ),
    ("dqn", "CartPole-v1"): dict(
        steps=50_000, batch_size=64, buffer_size=100_000, train_freq=256, gradient_steps=128,
        learning_starts=1_000, learning_rate=2.3e-3, gamma=0.99, target_update_interval=10,
        exploration_fraction=0.16, exploration_final_eps=0.04, policy_kwargs=dict(net_arch=[256, 256]),
    ),
    ("sac", "Pendulum-v1"): dict(steps=20_000, learning_rate=1e-3),
}  # fmt: skip


def build(library, algorithm, env_id, seed):
    """The model, the steps to train it for, and its greedy actions for an array of raw observations."""
    module = import_module({"sb3": "stable_baselines3"}.get(library, library))
    settings = dict(SETTINGS[algorithm, env_id])
    steps, env = settings.pop("steps"), make_vec_env(env_id, settings.pop("n_envs", 1), seed=seed)
    if normalizes := settings.pop("normalize", False):
        env = VecNormalize(env, gamma=settings["gamma"])
    if "activation_fn" in settings.get("policy_kwargs", ()):
        relu = import_module("torch.nn").ReLU if library == "sb3" else import_module("flax.linen").relu
        settings["policy_kwargs"] = settings["policy_kwargs"] | {"activation_fn": relu}
    model = getattr(module, algorithm.upper())("MlpPolicy", env, seed=seed, device="cpu", **settings)

    def act(observations):
        seen = env.normalize_obs(observations) if normalizes else observations
        return model.predict(seen, deterministic=True)[0]

    return model, steps, act


class Refereed(BaseCallback):
    def __init__(self, referee, act):
        super().__init__()
        self.referee, self.act, self.tried_at = referee, act, 0

    def _on_rollout_start(self):
        """Just after the updates, where there have been any."""
        if self.model._n_updates > self.tried_at and self.referee.is_due:
            self.tried_at = self.model._n_updates
            self.referee.judge(self.act, self.num_timesteps)

    def _on_step(self):
        return True


def main(library, algorithm, env_id, seed):
    from referee import Referee

    model, steps, act = build(library, algorithm, env_id, int(seed))
    referee = Referee()
    model.learn(steps, Refereed(referee, act))
    referee.judge(act, steps)


if __name__ == "__main__":
    main(*sys.argv[1:])
