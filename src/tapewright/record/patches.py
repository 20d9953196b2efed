"""Changes to other people's objects that can all be undone, and that stay out of tracebacks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

HOOK_FOLDERS = tuple(str(Path(__file__).parents[1] / part) for part in ("record", "frameworks"))
_ABSENT = object()


class Patches(ExitStack):
    def replace(self, owner: Any, name: str, value: object) -> None:
        own = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        self.callback(delattr, owner, name) if own is _ABSENT else self.callback(setattr, owner, name, own)

    def wrap(self, owner: Any, name: str, hook: Callable[..., Any]) -> None:
        """Route calls through `hook(original, *args, **kwargs)`."""
        self.replace(owner, name, hooked(getattr(owner, name), hook))


def hide_hooks(error: BaseException) -> None:
    """Take our frames off the top of its traceback, before a bare `raise`."""
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(HOOK_FOLDERS):
        traceback = traceback.tb_next
    error.__traceback__ = traceback


def hooked(original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    # Taking the original's module also tells AutoGraph that this is library code, not to be converted.
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return hook(original, *args, **kwargs)
        except BaseException as error:
            hide_hooks(error)
            raise

    # Keras reads signatures with `getfullargspec`, which does not follow `__wrapped__`.
    wrapper.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
    return wrapper
