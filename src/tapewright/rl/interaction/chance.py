"""The random generators that an environment may draw from besides `np_random`, and how to seed them."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from tapewright.rl.interaction.layers import layers

Generator = random.Random | np.random.RandomState | np.random.Generator

_DEPTH, _ITEMS = 3, 100


def held_by(env: Any) -> list[Generator]:
    """Those of one copy. Copies of an instance, or of a class that seeds itself, start out alike."""
    env.unwrapped.np_random  # noqa: B018  (it is made on first use)
    return _found([*layers(env), env.action_space, env.unwrapped.action_space, env.observation_space], _DEPTH)


def around(env: Any = None) -> list[Generator]:
    """Those that all copies share: the global ones, and those in the environment's classes and modules."""
    classes = {cls: None for layer in layers(env) for cls in type(layer).__mro__}
    spaces = [vars(each) for cls in classes for each in (cls, sys.modules.get(cls.__module__, cls))]
    named = [value for names in spaces for value in list(names.values())]
    return _found([random._inst, import_module("numpy.random.mtrand")._rand, *named], 0)


def seed(generators: list[Generator], number: int) -> None:
    seeds = np.random.SeedSequence([number, len(generators)]).generate_state(len(generators)).tolist()
    for generator, own in zip(generators, seeds, strict=True):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(own).state
        else:
            generator.seed(own)


@contextmanager
def kept(generators: list[Generator]) -> Iterator[None]:
    """Whatever is drawn inside leaves no mark."""
    states = list(map(_state, generators))
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = state
            elif isinstance(generator, random.Random):
                generator.setstate(state)
            else:
                generator.set_state(state)


@contextmanager
def seeded(env: Any, number: int) -> Iterator[None]:
    """Inside, what all copies of the environment share follows the number."""
    with kept(generators := around(env)):
        seed(generators, number)
        yield


@contextmanager
def fixed(number: int) -> Iterator[list[bool]]:
    """Inside, the global generators and unseeded new ones follow the number.

    Afterwards the list says whether anything was drawn.
    """
    entropy = vars(import_module("numpy.random.bit_generator"))
    drew: list[bool] = []
    with seeded(None, number):
        before = _next_draws()
        randbits, entropy["randbits"] = entropy["randbits"], random.getrandbits
        try:
            yield drew
        finally:
            entropy["randbits"] = randbits
        drew += [True] * (before != _next_draws())


def _next_draws() -> list[float]:
    with kept(generators := around()):
        return [generator.random() for generator in generators]


def _state(generator: Generator) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def _found(values: Iterable[Any], depth: int) -> list[Generator]:
    seen: dict[int, Any] = {}
    for level in range(depth, -1, -1):
        new = {id(value): value for value in values if id(value) not in seen}
        seen |= new
        values = [part for value in new.values() for part in _parts(value)[:_ITEMS]] if level else []
    return [value for value in seen.values() if _is(value, Generator) and not _is(value, random.SystemRandom)]


def _parts(value: Any) -> list[Any]:
    if _is(value, Space):
        return [value.np_random, getattr(value, "spaces", None)]
    if _is(value, dict | list | tuple):
        return list(islice(value.values() if _is(value, dict) else value, _ITEMS))
    if _is(value, type | ModuleType | FunctionType | MethodType):
        return []
    return list(getattr(value, "__dict__", {}).values())


def _is(value: Any, kinds: Any) -> bool:
    """By its type alone, since `isinstance` wakes a lazy object."""
    return issubclass(type(value), kinds)
