"""`train`: plan a run, prove its gradients, claim its folder, and hand it to the loop."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

import keras
from threadpoolctl import threadpool_limits

from tapewright.atomic import writing
from tapewright.errors import UsageError
from tapewright.rl.algorithms import find_algorithm
from tapewright.rl.common import derive_seed, log
from tapewright.rl.interaction import chance
from tapewright.rl.interaction.source import EnvLike
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.loading import most_weights
from tapewright.rl.loop import Loop
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.networks.defaults import MOST_WEIGHTS
from tapewright.rl.networks.factory import Networks
from tapewright.rl.plan import Plan, make_plan
from tapewright.rl.progress import showing_progress
from tapewright.rl.runs.folder import PathLike, Record, RunFolder
from tapewright.rl.signals import deferring_signals


def train(
    algorithm: str,
    env: EnvLike,
    *,
    seed: int | None = None,
    steps: int | None = None,
    out: PathLike | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    network: NetworkFunction | str | None = None,
    resume: bool = False,
    progress: bool = True,
) -> Path:
    """Train an agent, and return its run folder.

    Args:
        algorithm: `reinforce`, `dqn`, `online-dqn`, `ddpg`, `td3`, `ppo` or `sac`.
        env: A Gymnasium id, an environment to copy, or a function that makes an `Env` or a `VectorEnv`.
        seed: 0 by default. It also seeds the global generators of Python, NumPy and TensorFlow.
        steps: Train this long, with no early stop unless `settings` asks for one.
        out: The run folder. By default a new one under `runs/`.
        preset: Named settings. By default the tuned ones, where this algorithm and environment have some.
        settings: Values to lay over the preset.
        network: A function from the observation and action spaces to Keras models by role, or
            `"FILE.py:FUNCTION"`.
        resume: Carry on the run in `out` from its last checkpoint, or from the start if it has none.
        progress: Show progress on stderr.

    Raises:
        tapewright.testing.GradientError: A loss does not reach the weights that it should train.
        tapewright.errors.UsageError: Anything else that the caller can mend.
    """
    if resume and out is None:
        raise UsageError("--resume needs the run's folder: give --out DIR")
    folder = None if out is None else RunFolder(out)
    resumed = folder.record() if folder and resume and folder.started else None
    if folder and not resumed:
        folder.require_vacant()
    overrides = {**(settings or {}), **({} if steps is None else {"steps": steps})}
    plan = make_plan(algorithm, env, seed, preset, overrides, network, resumed)
    with plan.envs:
        if folder and resumed and folder.finished:
            log.info("%s has already finished", folder.path)
            return folder.path
        try:
            return _train(plan, folder, network, progress, is_new=not resumed)
        except MemoryError as error:
            raise UsageError(f"there is not enough memory for these settings: {error}") from None


def _train(
    plan: Plan,
    folder: RunFolder | None,
    network: NetworkFunction | str | None,
    progress: bool,
    *,
    is_new: bool,
) -> Path:
    record, settings = plan.record, plan.settings
    envs = plan.envs.vector(settings.num_envs)
    chance.seed(chance.around(envs), record.seed)
    keras.utils.set_random_seed(record.seed)
    # After each product, idle BLAS threads spin on the cores that TensorFlow is about to need.
    with deferring_signals() as signals, threadpool_limits(1, user_api="blas"):
        stepper = Stepper(envs, derive_seed(record.seed, "environment"))
        room = MOST_WEIGHTS
        with suppress(UsageError):  # it may have saved no policy yet
            room = most_weights(record, folder.policy("latest")) if folder else room
        networks = Networks(settings, stepper.observations, stepper.actions, network, room)
        agent = find_algorithm(record.algorithm)(settings, networks, derive_seed(record.seed, "agent"))
        networks.check_roles(record.algorithm)
        agent.prove()
        folder = folder or _new_folder(record)
        with folder.locked():
            if is_new:
                folder.start(record)
            with (
                closing(Loop(plan, agent, stepper, folder)) as loop,
                showing_progress(agent.step, settings.steps, progress) as show,
            ):
                loop.run(show, signals)
    return folder.path


def _new_folder(record: Record) -> RunFolder:
    name = re.sub(r"[^\w.-]+", "-", f"{record.algorithm}-{record.env}-seed{record.seed}")
    for number in count(1):
        path = Path("runs", name if number == 1 else f"{name}-{number}")
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                path.mkdir()
                break
    return RunFolder(path)
