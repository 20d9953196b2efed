"""Steps a vector environment, and makes its three ways of resetting look alike."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from tapewright.errors import UsageError
from tapewright.rl.common import Array, EnvError, NotFiniteError, State, blaming
from tapewright.rl.interaction import masks
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.normalizers import true_rewards
from tapewright.rl.interaction.observations import Observations
from tapewright.rl.interaction.snapshot import restore, snapshot
from tapewright.rl.interaction.spaces import stack

_OWN_STATE = ("observation", "totals", "lengths", "resetting")


class Episode(NamedTuple):
    env: int
    total: float
    length: int
    success: bool | None


class Step(NamedTuple):
    """What followed one action in each environment."""

    reward: Array
    terminated: Array
    ended: Array
    """Terminated or truncated."""
    valid: Array
    """False where the environment ignored the action and only reset."""
    final: dict[int, tuple[Array, Array]]
    """For environments that were truncated and have already reset: the observation and mask at the cut."""
    episodes: list[Episode]


class Stepper:
    """`observation` and `mask` hold what each environment is to act on next."""

    def __init__(self, env: VectorEnv[Any, Any, Any], seed: int, observations: Observations | None = None):
        self.env = env
        self.observations = observations or Observations(env.single_observation_space)
        self.actions = Actions(env.single_action_space)
        self.mask = np.ones((env.num_envs, self.actions.options if env.metadata.get(masks.KEY) else 0), bool)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._true_rewards = true_rewards(env)
        self.reset(seed)

    def reset(self, seed: int | None) -> None:
        with blaming("the environment's reset", kind=EnvError):
            raw, info = self.env.reset(seed=seed)
        self.observation = self._encode(raw)
        if self._true_rewards:
            self._true_rewards()  # an earlier episode's
        self.totals = np.zeros(self.env.num_envs)
        self.lengths = np.zeros(self.env.num_envs, np.int64)
        self.resetting = np.zeros(self.env.num_envs, bool)
        if self.mask.size:
            self.mask = self._open(self._masks(raw, info, "reset"), self.resetting)

    def step(self, action: Array) -> Step:
        _require_finite(action, "the policy gave an action")
        if self.mask.size and not masks.allow(self.actions, self.mask, action):
            raise UsageError("the algorithm chose an action that the mask rules out, so it was not taken")
        with blaming("the environment's step", kind=EnvError):
            raw, reward, terminated, truncated, info = self.env.step(self.actions.decode(action))
        _require_finite(reward, "the environment gave a reward")
        valid = ~self.resetting
        terminated = np.logical_and(terminated, valid)
        ended = np.logical_or(terminated, truncated) & valid
        self.totals += (self._true_rewards() if self._true_rewards else reward) * valid
        self.lengths += valid
        final: dict[int, tuple[Array, Array]] = {}
        mask = self._masks(raw, info, "step", ended) if self.mask.size else self.mask
        episodes = []
        if np.count_nonzero(ended):
            episodes = [self.finish(index, info) for index in np.flatnonzero(ended).tolist()]
            if self._mode is not AutoresetMode.NEXT_STEP and (cut := ended & ~terminated).any():
                final = self._at_the_cut(raw, mask, info, cut)
            if self._mode is AutoresetMode.DISABLED:
                raw, info = self.env.reset(options={"reset_mask": ended.copy()})
                if mask.size:
                    mask[ended] = self._masks(raw, info, "reset")[ended]
        if self._mode is AutoresetMode.NEXT_STEP:
            self.resetting = ended
        self.observation = self._encode(raw)
        if mask.size:
            self.mask = self._open(mask, self.resetting)
        return Step(np.array(reward, np.float32), terminated, ended, valid, final, episodes)

    def refresh_masks(self) -> None:
        """After the environments were changed between two steps. Only a method can be asked again."""
        with blaming("the environment's action_masks"):
            given = masks.asked_of(self.env) if self.mask.size else None
        if given is not None and not masks.is_observed(self.observations.space):
            self.mask = self._open(masks.conform(self.actions, given, self.env.num_envs), self.resetting)

    def state(self) -> State | None:
        """None where the environment cannot be saved."""
        saved = snapshot(self.env)
        return saved and {
            "env": saved,
            "mask": self.mask,
            **{name: getattr(self, name) for name in _OWN_STATE},
        }

    def restore(self, state: State) -> None:
        restore(self.env, state["env"], state["resetting"])
        for name in _OWN_STATE:
            setattr(self, name, state[name])
        if self.mask.size:
            self.mask = state["mask"]

    def _at_the_cut(
        self, raw: Any, mask: Array, info: dict[str, Any], cut: Array
    ) -> dict[int, tuple[Array, Array]]:
        same_step = self._mode is AutoresetMode.SAME_STEP
        if same_step and "final_obs" not in info:
            raise UsageError("a vector that resets in the same step must give `final_obs` in its info")
        each = info["final_obs"] if same_step else list(iterate(self.env.observation_space, raw))
        space, final = self.observations.space, {}
        for index in np.flatnonzero(cut).tolist():
            own, batch = mask[index : index + 1], stack(space, [each[index]])
            if same_step and own.size:
                listed = info.get("final_info", {}).get(masks.KEY, np.ones_like(mask))
                given = masks.observed(space, batch) if masks.is_observed(space) else listed[index]
                own = masks.conform(self.actions, given, 1)
            own = self._open(own, np.True_) if own.size else own
            final[index] = self._encode(batch)[0], own[0]
        return final

    def _masks(self, raw: Any, info: dict[str, Any], when: str, ended: Any = False) -> Array:
        with blaming("the environment's action_masks"):
            given = masks.of_vector(self.env, raw, info)
        if given is not None:
            return masks.conform(self.actions, given, self.env.num_envs)
        if np.all(ended) and self._mode is not AutoresetMode.SAME_STEP:
            return np.ones_like(self.mask)
        raise masks.missing(when)

    def _open(self, mask: Array, is_over: Any) -> Array:
        """Where an episode is over, nothing need be legal."""
        if ((stuck := masks.dead_ends(self.actions, mask)) & ~is_over).any():
            raise UsageError(
                "the environment gave an action mask with no legal choice, in an episode that goes on"
            )
        return np.asarray(mask | stuck[:, None])

    def finish(self, index: int, info: dict[str, Any]) -> Episode:
        info = info.get("final_info", info)
        success = bool(info["is_success"][index]) if "is_success" in info else None
        episode = Episode(index, float(self.totals[index]), int(self.lengths[index]), success)
        self.totals[index] = self.lengths[index] = 0
        return episode

    def _encode(self, raw: Any) -> Array:
        encoded = np.array(self.observations.encode(raw))  # a copy: environments may reuse their buffers
        _require_finite(encoded, "the environment gave an observation")
        return encoded


def _require_finite(values: Any, what: str) -> None:
    values = np.asarray(values)
    if values.dtype.kind == "f" and np.count_nonzero(np.isfinite(values)) < values.size:  # faster than `all`
        raise NotFiniteError(f"{what} that holds {'NaN' if np.isnan(values).any() else 'an infinity'}")
