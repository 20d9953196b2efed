"""Hooks on Python's own functions, which last as long as the process."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


def wrap(owner: object, name: str, hook: Callable[..., Any]) -> None:
    """Route calls through `hook(original, *args, **kwargs)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    # Pickle finds a function by these, and programs do hand `os.system` to their workers.
    wrapper.__module__, wrapper.__qualname__ = getattr(owner, "__name__", ""), name
    setattr(owner, name, wrapper)
