"""One process of `WorkerEnvs`. It answers on its pipe until that closes, and imports no TensorFlow."""

from __future__ import annotations

import os
import pickle
import sys
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

import gymnasium

from tapewright.errors import UsageError
from tapewright.rl.common import State, blaming
from tapewright.rl.interaction import chance, snapshot
from tapewright.rl.interaction.checks import Checked
from tapewright.rl.interaction.environments import Environments
from tapewright.rl.interaction.source import EnvSource


def serve() -> None:
    requests, answers = (os.fdopen(os.dup(end), mode) for end, mode in ((0, "rb"), (1, "wb")))
    os.dup2(2, 1)  # or what an environment prints would land in the answers
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr
    copies: _Copies | None = None
    with suppress(EOFError, BrokenPipeError), answers, ExitStack() as closing:
        answer = pickle.dumps((None, None))
        while True:
            answers.write(answer)
            answers.flush()
            message = pickle.load(requests)
            try:
                if copies:
                    with blaming(f"the environment's {message[0]}"):
                        answer = pickle.dumps((None, copies.answer(*message)))
                else:
                    copies, answer = _Copies(message, closing), pickle.dumps((None, None))
            except UsageError as error:
                answer = pickle.dumps((str(error), None))


class _Copies:
    def __init__(self, order: bytes, closing: ExitStack) -> None:
        with blaming("importing the environment"):
            given, spec, self._numbers, recipe = pickle.loads(order)
        if spec and ":" not in given:
            gymnasium.registry[spec.id] = spec
        self._source = closing.enter_context(Environments(EnvSource(given), **recipe))

    @cached_property
    def _envs(self) -> list[Checked]:
        return [self._source.single(number) for number in self._numbers]

    def answer(self, request: str, arguments: list[Any]) -> list[Any]:
        if request == "probe":
            return [getattr(self._source, question)(*args) for question, args in arguments]
        return [_REQUESTS[request](*each) for each in zip(self._envs, arguments, strict=True)]


def _reset(env: Checked, seed: int | None) -> Any:
    if seed is not None:  # or every worker would draw the same from the generators that its copies share
        chance.seed(chance.around(env), seed)
    return env.reset(seed=seed)


def _step(env: Checked, action: Any) -> Any:
    observation, reward, terminated, truncated, info = env.step(action)
    if terminated or truncated:
        last: State = {"final_obs": observation, "final_info": info}
        observation, info = env.reset()
        info |= last
    return observation, reward, terminated, truncated, info


def _call(env: Checked, call: tuple[str, Any, Any]) -> Any:
    name, args, kwargs = call
    found = env.get_wrapper_attr(name)
    return found(*args, **kwargs) if callable(found) else found


_REQUESTS: dict[str, Any] = {
    "reset": _reset,
    "step": _step,
    "call": _call,
    "seed every reset": lambda env, does: setattr(env, "seeds_every_reset", does),
    "snapshot": lambda env, _: snapshot.snapshot(env),
    "restore": lambda env, state: snapshot.restore(env, state),
}
