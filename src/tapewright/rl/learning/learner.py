"""Minimises an algorithm's objectives, as fast as its networks allow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.rl.common import Array, Tensor
from tapewright.rl.learning import background
from tapewright.rl.learning.objective import Descent, Objective
from tapewright.rl.learning.program import Program
from tapewright.rl.networks.forward import is_dense
from tapewright.rl.networks.network import Network
from tapewright.rl.settings import Settings


class Learner:
    """How updates run follows from the kind of network, never from a timing, so a seed reproduces a run.

    Dense networks take a whole round of updates in one call, compiled by XLA. Convolutions, which XLA slows
    down on a CPU, and layers that we do not know run as a plain graph, one call an update. A model that
    cannot be traced runs eagerly.
    """

    def __init__(
        self, objectives: Sequence[Objective], networks: Sequence[Network], settings: Settings, images: bool
    ) -> None:
        self.updates = 0
        self.fused = not images and all(is_dense(network.stages) for network in networks)
        self._traceable = all(network.traceable for network in networks)
        groups = ([Descent(o, settings) for o in objectives if o.apart is apart] for apart in (False, True))
        self._programs = [Program(descents) for descents in groups if descents]
        self._running: list[tuple[Program, Tensor]] = []

    @property
    def variables(self) -> list[Any]:
        return [variable for program in self._programs for variable in program.variables]

    def update(self, read: Callable[[Array], Any], indices: Array, learning_rate: float) -> None:
        """One update for each row of `indices`. `read` makes a batch of a row, and batches of several.

        Objectives that are `apart` may still be running afterwards.
        """
        self.wait()
        if self.fused:
            first, *apart = self._programs
            prepare = self._preparer(read(indices), learning_rate)
            self._running = [(program, background.enqueue(prepare(program))) for program in apart]
            first.check(prepare(first)())
        else:
            for row in indices:
                prepare = self._preparer(read(row), learning_rate)
                for program in self._programs:
                    program.check(prepare(program)())
        self.updates += len(indices)

    def begin(self, batches: Any, learning_rate: float, before: Callable[[], object]) -> None:
        """Queue a fused round, and return as it starts, so that the caller works beside it.

        What `before` reads, it reads between the previous round and this one, while the variables are still.
        """
        prepare = self._preparer(batches, learning_rate)
        calls = [before, *map(prepare, self._programs)]
        _, *figures = background.enqueue(lambda: [call() for call in calls])
        self.wait()
        self._running = list(zip(self._programs, figures, strict=True))
        self.updates += len(batches[0])

    def wait(self) -> None:
        running, self._running = self._running, []
        for program, figures in running:
            program.check(figures)

    def close(self) -> None:
        background.drain()

    def figures(self) -> dict[str, float | None]:
        """Each loss and each layer's gradient norm before clipping, in the latest update."""
        return {
            name: value if self.updates else None
            for program in self._programs
            for name, value in zip(program.names, program.figures().numpy().tolist(), strict=True)
        }

    def _preparer(self, batch: Any, learning_rate: float) -> Callable[[Program], Callable[[], Tensor]]:
        with tf.device("CPU:0"):  # with no device named, each constant costs an operation
            arguments = [tf.constant(each) for each in (np.array(learning_rate, np.float32), *batch)]
        return lambda program: program.prepare(type(batch), arguments, self.fused, self._traceable)
