"""How far each algorithm's update is from the time of its matrix products alone, on one core.

An update has the general defaults, and includes its share of gathering the round's batches. The products are
those in the graph of each loss and its gradient, done by NumPy's BLAS into arrays that are already there.
"""

import os
import tempfile
import timeit
from functools import partial
from unittest import mock

import numpy as np
from results import print_table

TASKS = {
    **dict.fromkeys(("reinforce", "ppo", "dqn", "online-dqn"), "CartPole-v1"),
    **dict.fromkeys(("ddpg", "td3", "sac"), "Pendulum-v1"),
}


def seconds(call):
    return min(timeit.repeat(call, number=20, repeat=7)) / 20


def products(objective, batch):
    """The shapes of each pair of factors, as they are multiplied."""
    import tensorflow as tf

    def gradients(batch):
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([weight.value for weight in objective.variables])
            loss = objective.loss(batch)
        return tape.gradient(loss, objective.variables)

    for op in tf.function(gradients, autograph=False).get_concrete_function(batch).graph.get_operations():
        if op.type == "MatMul":
            turns = (-1 if op.get_attr(f"transpose_{side}") else 1 for side in "ab")
            yield [factor.shape.as_list()[::turn] for factor, turn in zip(op.inputs, turns, strict=True)]


def product_seconds(shapes):
    left, right = (np.ones(shape, np.float32) for shape in shapes)
    return seconds(partial(np.matmul, left, right, out=left @ right))


def row(name, env):
    from tapewright import rl
    from tapewright.rl.algorithms.lookup import ALGORITHMS

    cells = [f"`{name}`"]

    class Timed(ALGORITHMS[name]):
        def advance(self, stepper):
            with mock.patch.object(self.learner, "update", wraps=self.learner.update) as update:
                while not update.called:
                    super().advance(stepper)
            read, rows, rate = update.call_args.args
            whole = seconds(lambda: (self.learner.update(read, rows, rate), self.learner.figures())) / len(
                rows
            )
            alone = sum(
                product_seconds(shapes) / objective.every
                for objective in self.objectives
                for shapes in products(objective, read(rows[0]))
            )
            size = f"{'x'.join(map(str, self.settings.hidden))}, {rows.shape[1]:,}"
            cells.extend([size, f"{whole * 1e6:.0f} µs", f"{alone * 1e6:.0f} µs", f"{whole / alone:.1f}"])
            self.step = self.settings.steps
            return []

    with tempfile.TemporaryDirectory() as out:
        rl.train(Timed, env, preset="general", out=out, progress=False)
    return cells


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # before TensorFlow counts the cores
    print_table(
        ["Algorithm", "Hidden layers, batch", "Update", "Products", "Ratio"], map(row, TASKS, TASKS.values())
    )
