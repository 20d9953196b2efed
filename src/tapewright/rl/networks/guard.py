"""Keeps whoever uses the weights out of the way of updates that run in the background."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf


class Guard:
    """One agent's networks share it. They ask before each use, so an algorithm never has to."""

    def __init__(self) -> None:
        self.wait: Callable[[str | None], None] = lambda name: None
        """Set by the learner: until no update can move the named network, or with None any."""
        self.version = 0
        """A copy of the weights is good for as long as this stays the same."""

    def reading(self, name: str) -> None:
        if tf.executing_eagerly():  # else it is part of an update
            self.wait(name)

    def writing(self) -> None:
        if tf.executing_eagerly():
            self.wait(None)
            self.version += 1
