"""Environments as a newcomer writes them. Each says its best return, or what its refusal has to name."""

import random
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete


class Quiz(gymnasium.Env):
    """Shows 0 or 1 three times, and pays 1 for each that is said back. The others spoil this one."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)
    best, refusal = 3, None

    def reset(self, seed=None, options=None):
        self.asked = 0
        return self.ask(), {}

    def step(self, action):
        reward = self.pay(action)
        self.asked += 1
        return self.ask(), reward, self.asked == 3, False, {}

    def ask(self):
        self.answer = self.draw()
        return self.show()

    def draw(self):
        return random.randint(0, 1)

    def show(self):
        return [self.answer]

    def pay(self, action):
        return int(action == self.answer)


class SharedBoard(Quiz):
    """Keeps its state in the class."""

    board: ClassVar = {}
    asked = property(lambda self: self.board["asked"], lambda self, n: self.board.update(asked=n))
    answer = property(lambda self: self.board["answer"], lambda self, n: self.board.update(answer=n))


class OneBuffer(Quiz):
    """Every copy writes its observation into the same array."""

    buffer = np.zeros(1)

    def show(self):
        self.buffer[0] = self.answer
        return self.buffer


class SeedsItself(Quiz):
    def __init__(self):
        self.rng = np.random.RandomState(42)

    def draw(self):
        return self.rng.randint(2)


class ReseedsNumPy(Quiz):
    def reset(self, seed=None, options=None):
        np.random.seed(seed)
        return super().reset()

    def draw(self):
        return np.random.randint(2)


class ArraysEverywhere(Quiz):
    def step(self, action):
        observation, reward, done, _, _ = super().step(action)
        info = {"path": [(0, 0)] * self.asked, "why": "over" if done else 0, "is_success": None, 7: self}
        return observation, np.array([[reward]]), np.array([done]), 0, info


class NoInfo(Quiz):
    def step(self, action):
        return *super().step(action)[:4], None


class Parts(Quiz):
    observation_space = Dict(turn=Discrete(4), seen=MultiDiscrete([2, 2]))

    def show(self):
        return {"seen": (float(self.answer), True), "turn": self.asked, "note": "unused"}


class Dial(Quiz):
    """Changes the action that it is given, and pays an array."""

    action_space = Box(0, 10, (1,))

    def pay(self, action):
        action -= 3 + 4 * self.answer
        return 1 - (action / 5) ** 2


class CountsFromOne(Quiz):
    observation_space, refusal = Discrete(2), r"Discrete\(2\) can hold .* value 2"

    def show(self):
        return self.answer + 1


class ScaledPixels(Quiz):
    observation_space, refusal = Box(0, 255, (4, 4), np.uint8), r"uint8\) can hold .* float64 value 0\.\d"

    def show(self):
        return np.full((4, 4), 0.25 + self.answer / 2)


class Column(Quiz):
    refusal = r"shape \(1,\) .* got shape \(1, 1\)"

    def show(self):
        return [[self.answer]]


class FourValues(Quiz):
    refusal = r"terminated, truncated, info\), but returned 4 values"

    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        return observation, reward, done, info


class BareReset(Quiz):
    refusal = r"reset must return \(observation, info\)"

    def reset(self, seed=None, options=None):
        return np.float32(super().reset()[0])


class OldReset(Quiz):
    refusal = r"reset must take \(seed=None, options=None\), but takes \(\)"

    def reset(self):
        return super().reset()


class ForgetsToPay(Quiz):
    refusal = "one number as `reward`, but gave None"

    def pay(self, action):
        return 1 if action == self.answer else None


class PaysEachWheel(Quiz):
    refusal = r"`reward`, but gave an array of shape \(2,\)"

    def pay(self, action):
        return np.ones(2)


ALL = Quiz.__subclasses__()
