"""Hooks add frames to a program's stack, which its warnings and tracebacks should not show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from types import CodeType, FrameType, FunctionType
from typing import Any

STAND_IN = "<stand-in>"
"""The name of a frame that has the file and line of another."""
RELAYS: set[CodeType] = set()
"""A framework's code that hands a call over to a hook, which then makes that call a second time."""
_LONGEST_HANDOVER = 2
_MOST_STAND_INS = 50_000
_CALL: CodeType = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
_stand_ins: dict[tuple[int, int], tuple[CodeType, CodeType]] = {}


def stand_in(frame: FrameType) -> Callable[[Any, Any, Any], Any]:
    """Calls `function(*args, **kwargs)` such that a warning from C is issued at the frame's line.

    It has the frame's globals too, since they hold the module's name and the warnings already shown.
    """
    code = frame.f_code
    known = _stand_ins.get(key := (id(code), frame.f_lasti))
    if known is None:
        if len(_stand_ins) > _MOST_STAND_INS:
            _stand_ins.clear()
        line = frame.f_lineno or 1
        moved = _CALL.replace(co_filename=code.co_filename, co_firstlineno=line, co_name=STAND_IN)
        known = _stand_ins[key] = moved, code  # kept, so that its id stays its own
    return FunctionType(known[0], frame.f_globals)


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def unhooked(frames: Iterable[FrameType], folders: tuple[str, ...]) -> Iterator[FrameType]:
    """Of frames that run innermost first, those that would be there without the hooks in these folders."""
    rest: Iterator[FrameType] = iter(frames)
    inner = None
    while frame := next(rest, None):
        code = frame.f_code
        if code in RELAYS:
            callers = list(islice(rest, _LONGEST_HANDOVER))
            doubled = next((count for count, each in enumerate(callers, 1) if each.f_code is inner), 0)
            rest = chain(callers[doubled:], rest)
            if doubled:
                continue
        if code.co_name != STAND_IN and not code.co_filename.startswith(folders):
            inner = code
            yield frame
