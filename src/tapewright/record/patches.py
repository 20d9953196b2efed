"""Changes to other people's objects that can all be undone, and that stay out of tracebacks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import CodeType
from typing import Any

from tapewright.source.hook_frames import STAND_IN

HOOK_FOLDERS = tuple(str(Path(__file__).parents[1] / part) for part in ("record", "frameworks"))
_ABSENT = object()


class Bypass:
    """While it is on, wrapped functions call no hook. A compiler that reads them would take the hook in."""

    is_on = False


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
    while traceback and _is_ours(traceback.tb_frame.f_code):
        traceback = traceback.tb_next
    error.__traceback__ = traceback


def _is_ours(code: CodeType) -> bool:
    return code.co_name == STAND_IN or code.co_filename.startswith(HOOK_FOLDERS)


def hooked(original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    # Taking the original's module also tells AutoGraph that this is library code, not to be converted.
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if Bypass.is_on:
            return original(*args, **kwargs)
        try:
            return hook(original, *args, **kwargs)
        except BaseException as error:
            hide_hooks(error)
            raise

    # Keras reads signatures with `getfullargspec`, which does not follow `__wrapped__`.
    with suppress(ValueError):  # a function in C may have none
        wrapper.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
    return wrapper
