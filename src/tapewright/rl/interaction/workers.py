"""Environments that take their steps in other processes, each of which runs `worker.py`.

They are new interpreters. A fork would inherit TensorFlow's threads, and `multiprocessing` would run the
user's script again.
"""

from __future__ import annotations

import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from tapewright.errors import UsageError
from tapewright.rl import user_code
from tapewright.rl.common import Array, EnvError, State
from tapewright.rl.interaction.layers import layers
from tapewright.rl.interaction.source import EnvSource, Vector
from tapewright.rl.interaction.spaces import stack

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {0}.worker; {0}.worker.serve()"
)
_PATIENCE_SECONDS = 5


class WorkerEnvs(VectorEnv[Any, Any, Any]):
    """Gives what `SerialEnvs` would of the same copies. `model` is one that is made in this process."""

    def __init__(self, source: EnvSource, model: Vector, numbers: list[int], workers: int, recipe: State):
        """`numbers` say which copies to make, and `recipe` holds the arguments of `Environments`."""
        self.num_envs, self.metadata = len(numbers), {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space = model.single_observation_space
        self.single_action_space = model.single_action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        edges = np.linspace(0, self.num_envs, min(workers, self.num_envs) + 1).astype(int).tolist()
        self._shares = [slice(*pair) for pair in pairwise(edges)]
        self._workers: list[_Worker] = []
        orders = [_order(source, numbers[share], recipe) for share in self._shares]
        try:
            self._workers += (_Worker(number) for number in range(1, len(orders) + 1))
            for worker in self._workers:
                worker.send(sys.path)
            for worker in self._workers:
                worker.receive()  # from here on it reads a pipe of its own
            self._exchange(orders)
        except BaseException:
            self.close()
            raise

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, State]:
        seeds = [None if seed is None else seed + index for index in range(self.num_envs)]
        observations, given = zip(*self.ask("reset", seeds), strict=True)
        infos: State = {}
        for index, info in enumerate(given):
            infos = self._add_info(infos, info, index)
        return stack(self.single_observation_space, list(observations)), infos

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, State]:
        steps = self.ask("step", list(iterate(self.action_space, actions)))
        observations, rewards, terminated, truncated, given = zip(*steps, strict=True)
        infos: State = {}
        for index, info in enumerate(given):
            infos = self._add_info(infos, info, index)
        batch = stack(self.single_observation_space, list(observations))
        return batch, np.array(rewards), np.array(terminated), np.array(truncated), infos

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return tuple(self.ask("call", [(name, args, kwargs)] * self.num_envs))

    def probe(self, question: str, *args: Any) -> Any:
        """What a method of `Environments` answers in the first worker."""
        return self.ask("probe", [(question, args)] * self.num_envs)[0]

    def ask(self, request: str, arguments: list[Any] | None = None) -> list[Any]:
        """Have `worker.py` do one thing with each copy, all processes at once."""
        arguments = arguments or [None] * self.num_envs
        answers = self._exchange([(request, arguments[share]) for share in self._shares])
        return [each for answer in answers for each in answer]

    def close_extras(self, **_: Any) -> None:
        for worker in self._workers:
            worker.dismiss()
        for worker in self._workers:
            worker.join()

    def _exchange(self, messages: list[Any]) -> list[Any]:
        for worker, message in zip(self._workers, messages, strict=True):
            worker.send(message)
        answers = [worker.receive() for worker in self._workers]
        for number, (failure, _) in enumerate(answers, 1):
            if failure:
                raise EnvError(f"in worker {number}, {failure}")
        return [answer for _, answer in answers]


class _Worker:
    def __init__(self, number: int) -> None:
        self._number, command = number, [sys.executable, "-c", _START.format(__package__)]
        # In a session of its own, Ctrl-C does not end it before the run has been saved.
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )

    def send(self, message: Any) -> None:
        try:
            self._process.stdin.write(cloudpickle.dumps(message))
            self._process.stdin.flush()
        except OSError:
            raise self._death() from None

    def receive(self) -> Any:
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._death() from None

    def dismiss(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()

    def join(self) -> int:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_PATIENCE_SECONDS)
        self._process.kill()
        return int(self._process.wait())

    def _death(self) -> EnvError:
        status = self.join()
        how = f"exited with status {status}" if status >= 0 else f"died ({signal.strsignal(-status)})"
        return EnvError(f"worker {self._number} {how}")


def _order(source: EnvSource, numbers: list[int], recipe: State) -> bytes:
    """As bytes, so that the worker can say what fails in unpacking it."""
    given, advice = source.given, "give a function that makes it, or FILE.py:FUNCTION"
    if isinstance(given, gymnasium.Env) and any(isinstance(layer, EzPickle) for layer in layers(given)):
        raise UsageError(f"{source.name} would lose its edits on the way to the workers: {advice}")
    try:
        spec = gymnasium.spec(source.id) if source.id else None  # it may have been registered in a script
        return bytes(cloudpickle.dumps((user_code.from_anywhere(given), spec, numbers, recipe)))
    except Exception as error:  # an object may refuse in any way
        raise UsageError(f"{source.name} cannot be sent to the workers ({error}): {advice}") from None
