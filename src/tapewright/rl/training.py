"""`train`: plan a run, prove its gradients, claim its folder, and hand it to the loop."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import keras
from threadpoolctl import threadpool_limits

from tapewright.atomic import writing
from tapewright.errors import UsageError
from tapewright.rl.algorithms import Algorithm
from tapewright.rl.algorithms.lookup import AlgorithmLike
from tapewright.rl.callbacks import Callback, find_callbacks
from tapewright.rl.common import blaming, derive_seed, log
from tapewright.rl.interaction import chance
from tapewright.rl.interaction.source import EnvLike
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.loading import most_weights, stock_policy
from tapewright.rl.loop import Loop
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.networks.defaults import MOST_WEIGHTS
from tapewright.rl.networks.factory import Networks
from tapewright.rl.plan import Plan, make_plan
from tapewright.rl.pretraining import start_from
from tapewright.rl.progress import showing_progress
from tapewright.rl.request import Request, lengthened
from tapewright.rl.runs.folder import PathLike, Record, RunFolder
from tapewright.rl.signals import deferring_signals
from tapewright.testing import GradientError


def train(
    algorithm: AlgorithmLike,
    env: EnvLike,
    *,
    seed: int | None = None,
    steps: int | None = None,
    out: PathLike | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    network: NetworkFunction | str | None = None,
    eval_env: EnvLike | None = None,
    init_from: PathLike | None = None,
    callbacks: Iterable[Callback | str] | None = None,
    resume: bool = False,
    progress: bool = True,
) -> Path:
    """Train an agent, and return its run folder.

    Args:
        algorithm: `reinforce`, `dqn`, `online-dqn`, `ddpg`, `td3`, `ppo` or `sac`. Or a class of your own,
            or `"FILE.py:CLASS"`.
        env: A Gymnasium id, an environment to copy, a function that makes an `Env` or a `VectorEnv`, or
            `"FILE.py:FUNCTION"`.
        seed: 0 by default. It also seeds the global generators of Python, NumPy and TensorFlow.
        steps: Train this long in all, with no early stop unless `settings` asks for one.
        out: The run folder. By default a new one under `runs/`.
        preset: Named settings. By default the tuned ones, where this algorithm and environment have some.
        settings: Values to lay over the preset.
        network: A function from the observation and action spaces to Keras models by role, or
            `"FILE.py:FUNCTION"`.
        eval_env: Another environment to score on, given as `env` is.
        init_from: A run folder whose weights and normalisers this run begins with.
        callbacks: Each is called with a `Status` at every row of metrics, and returns False to finish.
        resume: Carry on the run in `out` from its last checkpoint, or from the start if it has none. With
            more `steps` it trains on, also after it has finished.
        progress: Show progress on stderr.

    Raises:
        tapewright.testing.GradientError: A loss does not reach the weights that it should train.
        tapewright.errors.UsageError: Anything else that the caller can mend.
    """
    if resume and out is None:
        raise UsageError("--resume needs the run's folder: give --out DIR")
    overrides = {**(settings or {}), **({} if steps is None else {"steps": steps})}
    request = Request(algorithm, env, seed, preset, overrides, network, eval_env, init_from)
    functions, folder = find_callbacks(callbacks), None if out is None else RunFolder(out)
    stored = longer = None
    if folder and resume and folder.started:
        stored = folder.record()
        longer = lengthened(stored, overrides, folder.result()["steps"] if folder.finished else None)
        if longer and folder.finished and not folder.has_checkpoints:
            raise UsageError(
                f"{folder.path} cannot train on, since its checkpoints are gone: "
                f"begin a new run with --init-from {folder.path}"
            )
    elif folder:
        folder.require_vacant()
    plan = make_plan(request, longer or stored)
    with plan.envs:
        if folder and stored and folder.finished and not longer:
            log.info("%s has already finished; give more --steps to train on", folder.path)
            return folder.path
        try:
            return _train(request, plan, folder, stored, functions, progress)
        except MemoryError as error:
            raise UsageError(f"there is not enough memory for these settings: {error}") from None


def _train(
    request: Request,
    plan: Plan,
    folder: RunFolder | None,
    stored: Record | None,
    callbacks: list[Callback],
    progress: bool,
) -> Path:
    record, settings = plan.record, plan.settings
    envs = plan.envs.vector(settings.num_envs)
    chance.seed(chance.around(envs), record.seed)
    keras.utils.set_random_seed(record.seed)
    # After each product, idle BLAS threads spin on the cores that TensorFlow is about to need.
    with deferring_signals() as signals, threadpool_limits(1, user_api="blas"):
        stepper = Stepper(envs, derive_seed(record.seed, "environment"), plan.observations)
        agent = _proved_agent(plan, stepper, request.network, folder)
        if request.init_from is not None and not (folder and folder.has_checkpoints):
            start_from(RunFolder(request.init_from), agent, record)
        if record.custom_algorithm and not stored:
            record = replace(record, stock_policy=stock_policy(agent, record, request.network))
        folder = folder or _new_folder(record)
        with folder.locked():
            if not stored:
                folder.start(record)
            with closing(Loop(plan, agent, stepper, folder, callbacks)) as loop:
                if stored and record != stored:
                    folder.lengthen(record)
                with showing_progress(agent.step, settings.steps, progress) as show:
                    loop.run(show, signals)
    return folder.path


def _proved_agent(
    plan: Plan, stepper: Stepper, network: NetworkFunction | str | None, folder: RunFolder | None
) -> Algorithm[Any]:
    record, room = plan.record, MOST_WEIGHTS
    with suppress(UsageError):  # it may have saved no policy yet
        room = most_weights(record, folder.policy("latest")) if folder else room
    networks = Networks(plan.settings, plan.observations, stepper.actions, network, room)
    with blaming(record.algorithm_name, but=(GradientError,)) if record.custom_algorithm else nullcontext():
        agent = plan.kind(plan.settings, networks, derive_seed(record.seed, "agent"))
        networks.check_roles(record.algorithm_name)
        agent.prove()
        if record.custom_algorithm:
            agent.trace_losses()
    return agent


def _new_folder(record: Record) -> RunFolder:
    name = re.sub(r"[^\w.-]+", "-", f"{record.algorithm_name}-{record.env}-seed{record.seed}")
    for number in count(1):
        path = Path("runs", name if number == 1 else f"{name}-{number}")
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                path.mkdir()
                break
    return RunFolder(path)
