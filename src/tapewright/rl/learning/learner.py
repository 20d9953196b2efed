"""Minimises an algorithm's objectives, as fast as its networks allow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.rl.common import Array, Tensor
from tapewright.rl.learning import background
from tapewright.rl.learning.objective import Descent, Objective
from tapewright.rl.learning.program import Program
from tapewright.rl.networks.factory import Networks
from tapewright.rl.networks.forward import Forward, is_dense

_MOST_QUEUED = 2**26


class Learner:
    """How updates run follows from the kind of network, never from a timing, so a seed reproduces a run.

    Dense networks take a whole round of updates in one call, compiled by XLA. Convolutions, which XLA slows
    down on a CPU, and layers that we do not know run as a plain graph, one call an update. A model that
    cannot be traced runs eagerly.

    Compiled rounds may go on in the background. A network's guard holds back whatever touches it meanwhile.
    """

    def __init__(self, objectives: Sequence[Objective], networks: Networks, acting: Forward) -> None:
        self.updates = 0
        has_images = networks.observations.images or networks.normalizer.unpacks
        self.fused = not has_images and all(is_dense(network.stages) for network in networks.made)
        self._traceable = all(network.traceable for network in networks.made)
        self._sample_size = prod(networks.observations.shape)
        groups = ([o for o in objectives if o.apart is apart] for apart in (False, True))
        self._programs = [
            Program([Descent(o, networks.settings) for o in group]) for group in groups if group
        ]
        self._trained_apart = {network.name for each in objectives if each.apart for network in each.trains}
        self._acting, self._guard = acting, networks.guard
        self._is_beside_acting = self._has_begun = False
        self._running: list[tuple[Program, Tensor]] = []
        self._guard.wait = self._wait

    @property
    def variables(self) -> list[Any]:
        self._wait()
        return [variable for program in self._programs for variable in program.variables]

    def update(self, read: Callable[[Array], Any], rows: Array, learning_rate: float) -> None:
        """One update for each row of indices. `read` makes a batch of a row, and batches of several."""
        if self._is_beside_acting and self._acting.in_numpy and (self.fused or self._is_short(rows)):
            self._begin([read(rows)] if self.fused else map(read, rows), learning_rate)
        else:
            self._guard.writing()
            self._run(read, rows, learning_rate)
            self._guard.version += 1
        self.updates += len(rows)

    @contextmanager
    def beside_acting(self) -> Iterator[None]:
        """Inside, an update may return as it starts. The policy then acts with the weights from before it."""
        self._is_beside_acting = True
        try:
            yield
        finally:
            self._is_beside_acting = False
            self._guard.version += self._has_begun
            self._has_begun = False

    def close(self) -> None:
        background.drain()

    def figures(self) -> dict[str, float | None]:
        """Each loss and each layer's gradient norm before clipping, in the latest update."""
        self._wait()
        return {
            name: value if self.updates else None
            for program in self._programs
            for name, value in program.figures().items()
        }

    def _run(self, read: Callable[[Array], Any], rows: Array, learning_rate: float) -> None:
        if self.fused:
            first, *apart = self._programs
            prepare = self._preparer(read(rows), learning_rate)
            self._running = [(program, background.enqueue(prepare(program))) for program in apart]
            first.check(prepare(first)())
        else:
            for row in rows:
                prepare = self._preparer(read(row), learning_rate)
                for program in self._programs:
                    program.check(prepare(program)())

    def _begin(self, batches: Iterable[Any], learning_rate: float) -> None:
        """The weights are pinned between the previous round and this one, while they are still."""
        preparers = [self._preparer(batch, learning_rate) for batch in batches]
        calls = [prepare(program) for prepare in preparers for program in self._programs]
        _, *figures = background.enqueue(lambda: [call() for call in (self._acting.pin_weights, *calls)])
        self._wait()
        latest = figures[-len(self._programs) :]
        self._running, self._has_begun = list(zip(self._programs, latest, strict=True)), True

    def _is_short(self, rows: Array) -> bool:
        """Whether all the batches of a round can be held at once, for graphs to work through."""
        return self._traceable and rows.size * self._sample_size <= _MOST_QUEUED

    def _wait(self, network: str | None = None) -> None:
        is_apart = len(self._running) < len(self._programs)
        if self._running and (network is None or network in self._trained_apart or not is_apart):
            running, self._running = self._running, []
            for program, figures in running:
                program.check(figures)

    def _preparer(self, batch: Any, learning_rate: float) -> Callable[[Program], Callable[[], Tensor]]:
        with tf.device("CPU:0"):  # with no device named, each constant costs an operation
            arguments = [tf.constant(each) for each in (np.array(learning_rate, np.float32), *batch)]
        return lambda program: program.prepare(type(batch), arguments, self.fused, self._traceable)
