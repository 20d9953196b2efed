"""Copies of an environment that the user has made, with everything that they did to it since."""

from __future__ import annotations

import copy
import inspect
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from types import FunctionType
from typing import Any, TypeVar

import gymnasium
import numpy as np

E = TypeVar("E")


class NoCopyError(Exception):
    """Says why a copy would not behave as the original does."""


def copy_of(env: E) -> E:
    memo: dict[int, Any] = {}
    # Left to themselves, MuJoCo's, Box2D's and Atari's are made anew from their constructor's arguments.
    gymnasium.Env.__deepcopy__ = _by_attributes  # type: ignore[attr-defined]
    try:
        twin = copy.deepcopy(env, memo)
    except Exception as error:
        raise NoCopyError(f"it cannot be copied: {error}") from None
    finally:
        del gymnasium.Env.__deepcopy__  # type: ignore[attr-defined]
    if reason := next(_flaws(memo[id(memo)]), None):  # `deepcopy` lists there all that it copied
        raise NoCopyError(reason)
    return twin


def _by_attributes(env: Any, memo: dict[int, Any]) -> Any:
    twin = memo[id(env)] = object.__new__(type(env))
    vars(twin).update(copy.deepcopy(vars(env), memo))
    return twin


def _flaws(originals: list[Any]) -> Iterator[str]:
    """A deep copy leaves functions as they are, and parts an array from its views."""
    envs = {id(each) for each in originals if isinstance(each, gymnasium.Env)}
    owners = defaultdict(list)
    for original in originals:
        if isinstance(original, np.ndarray):
            owners[id(owner := _owner(original))].append(original)
            if original.flags.writeable and not isinstance(owner, np.ndarray | bytes):
                yield "a copy's arrays would no longer be views of its simulator"
        for value in original.values() if type(original) is dict else ():
            if isinstance(value, FunctionType) and not envs.isdisjoint(map(id, _used_by(value))):
                yield f"a copy's {value.__name__} would still use the original"
    for arrays in owners.values():
        if any(np.may_share_memory(*pair) for pair in combinations(arrays[:100], 2)):
            yield "a copy's arrays would no longer be views of each other"


def _owner(array: Any) -> Any:
    return array if getattr(array, "base", None) is None else _owner(array.base)


def _used_by(function: FunctionType) -> list[Any]:
    names = inspect.getclosurevars(function)
    used = [*names.nonlocals.values(), *names.globals.values(), *(function.__defaults__ or ())]
    return [getattr(each, "__self__", each) if inspect.ismethod(each) else each for each in used]
