"""Environments such as a user brings: with masks, several kinds of observation, or several of action."""

import os
import time

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple


class Doors(gymnasium.Env):
    """A higher door pays more, and three in five are locked. Trying a locked one is an error.

    Episodes end by termination, with no door open, or by truncation.
    """

    action_space = Discrete(5, start=1)

    def __init__(self, source="info"):
        self.source, sight = source, Box(0, 1, (1,))
        is_observed = source == "observation"
        self.observation_space = Dict(clock=sight, action_mask=MultiBinary(5)) if is_observed else sight
        if source == "method":
            self.action_masks = lambda: self.open.tolist()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._seen()

    def step(self, action):
        assert self.open[action - 1], "the door is locked"
        reward = float(action - 1 == np.flatnonzero(self.open)[-1])
        self.steps += 1
        over = self.steps == 3
        terminated = over and self.np_random.random() < 0.5
        observation, info = self._seen(is_over=terminated)
        return observation, reward, terminated, over and not terminated, info | {"is_success": reward > 0}

    def _seen(self, is_over=False):
        self.open = self.np_random.permutation([1, 1, 0, 0, 0]).astype(np.int8) * (not is_over)
        clock = np.float32([self.steps / 3])
        if self.source == "observation":
            return {"clock": clock, "action_mask": self.open}, {}
        return clock, {"action_mask": self.open} if self.source == "info" else {}


class Signal(gymnasium.Env):
    """One step. A lamp is on the left or the right of the picture, and a dial says whether to obey it."""

    action_space = Discrete(2)

    def __init__(self, shape=(36, 36, 3)):
        self.observation_space = Dict(dial=Box(900, 1100, (1,)), picture=Box(0, 255, shape, np.uint8))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.flips = self.np_random.integers(2, size=2)
        return self.sight(self.side, self.flips), {}

    def sight(self, side, flips):
        picture = np.zeros(self.observation_space["picture"].shape, np.uint8)
        picture[:, 18 * side : 18 * side + 18] = 255
        return {"dial": np.float32([950 + 100 * flips]), "picture": picture}

    def step(self, action):
        return self.sight(0, 0), float(action == self.side ^ self.flips), True, False, {}


SWITCHES = MultiBinary(3)
PANEL = Dict(
    gain=Box(0, 10, (1,)), gear=Discrete(3, start=1), rest=Tuple([MultiBinary(2), MultiDiscrete([2, 3])])
)


class Panel(gymnasium.Env):
    """One step, which pays for each part of the action that is as `best` has it."""

    observation_space = Discrete(1)

    def __init__(self, action_space, best):
        self.action_space, self.best = action_space, best

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(action)
        given, best = (gymnasium.spaces.flatten(self.action_space, each) for each in (action, self.best))
        return 0, -float(np.abs(given - best).sum()), True, False, {}


class Fragile(gymnasium.Wrapper):
    """CartPole, whose process ends at some step if a file says so."""

    def __init__(self, switch="", how="exit", after=150):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.switch, self.how, self.left = switch, how, after
        print("a line on standard output")

    def step(self, action):
        self.left -= 1
        if not self.left and os.path.exists(self.switch):  # noqa: PTH110
            if self.how == "raise":
                raise RuntimeError("the simulator is on fire")
            os.kill(os.getpid(), 9)
        return super().step(action)

    def process(self):
        return os.getpid()


class Meeting(gymnasium.Env):
    """A step returns only once as many processes have begun one."""

    observation_space, action_space = Discrete(1), Discrete(1)

    def __init__(self, folder, count):
        self.folder, self.count = folder, count

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        (self.folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(list(self.folder.iterdir())) < self.count:
            assert time.monotonic() < deadline
            time.sleep(0.001)
        return 0, 1.0, False, False, {}
