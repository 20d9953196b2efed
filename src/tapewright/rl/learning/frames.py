"""Image observations for replay, with each frame stored once."""

from __future__ import annotations

import numpy as np

from tapewright.rl.common import Array, State

Stack = tuple[Array, ...]


class FrameStacks:
    """Holds an observation and its successor in each slot, as references to their channels.

    An observation that equals the one before it, or is that one moved on by a frame, shares its frames. This
    is checked and never assumed, so any image comes back exactly. A frame is freed with its last reference.
    An observation that is one row of bytes counts as one channel.
    """

    def __init__(self, slots: int, num_envs: int) -> None:
        self._pairs: list[tuple[Stack, Stack] | None] = [None] * slots
        self._latest: list[Stack] = [()] * num_envs

    def put(self, slots: Array, observations: Array, successors: Array) -> None:
        for slot, observation, successor in zip(slots.tolist(), observations, successors, strict=True):
            env = slot % len(self._latest)
            before = _share(observation, self._latest[env])
            after = self._latest[env] = _share(successor, before)
            self._pairs[slot] = before, after

    def __getitem__(self, key: tuple[Array, int]) -> Array:
        slots, side = key
        stacks = np.array([pair[side] for slot in slots.flat if (pair := self._pairs[slot])])
        stacks = stacks.reshape(*slots.shape, *stacks.shape[1:])
        return np.moveaxis(stacks, -3, -1) if stacks.ndim == slots.ndim + 3 else stacks[..., 0, :]

    def state(self) -> State:
        filled = {slot: pair for slot, pair in enumerate(self._pairs) if pair}
        frames = {id(frame): frame for pair in filled.values() for stack in pair for frame in stack}
        number = {key: index for index, key in enumerate(frames)}
        pairs = [[[number[id(frame)] for frame in stack] for stack in pair] for pair in filled.values()]
        return {
            "slots": np.array(list(filled)),
            "pairs": np.array(pairs),
            "frames": np.array([*frames.values()]),
        }

    def restore(self, state: State) -> None:
        frames = [frame.copy() for frame in state["frames"]]
        for slot, (before, after) in zip(state["slots"].tolist(), state["pairs"].tolist(), strict=True):
            self._pairs[slot] = tuple(frames[i] for i in before), tuple(frames[i] for i in after)


def _share(observation: Array, previous: Stack) -> Stack:
    channels = np.moveaxis(observation, -1, 0) if observation.ndim == 3 else observation[None]
    for shift in range(len(previous)):
        kept = previous[shift:]
        if all(map(np.array_equal, kept, channels)):
            return kept + tuple(channel.copy() for channel in channels[len(kept) :])
    return tuple(channel.copy() for channel in channels)
