"""Notice when C code reads an object through the buffer protocol, as `np.mean(tensor)` does.

No Python method runs on that route, so the type's `bf_getbuffer` slot is swapped for one that reports.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_BF_GETBUFFER = 1  # from the stable ABI's typeslots.h
_TP_AS_BUFFER = 20  # in pointers from the start of a PyTypeObject
_GetBuffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)
_retired: list[object] = []  # another thread may be inside a callback when it is taken out


@contextmanager
def watching_buffers(cls: type, on_read: Callable[[Any], None]) -> Iterator[None]:
    """Raises RuntimeError, having changed nothing, if the interpreter is not laid out as expected."""
    slot = _find_slot(cls)
    original = slot.value
    get_buffer = _GetBuffer(original or 0)

    def reporting(instance: object, view: int, flags: int) -> int:
        status = -1
        try:
            status = get_buffer(instance, view, flags)
            on_read(instance)
        except BaseException:  # nothing can be raised through C; on failure NumPy turns to `__array__`
            pass
        return status

    callback = _GetBuffer(reporting)
    slot.value = ctypes.cast(callback, ctypes.c_void_p).value
    try:
        yield
    finally:
        slot.value = original
        _retired[:] = [callback]


def _find_slot(cls: type) -> ctypes.c_void_p:
    if sys.implementation.name != "cpython":
        raise RuntimeError("this is not CPython")
    # A class statement keeps the table inside the type, so a wrong offset shows before it is followed.
    sample = type("Sample", (bytearray,), {})
    if not 0 < _table(sample) - id(sample) < type.__basicsize__:
        raise RuntimeError("types are not laid out as expected")
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
    expected = get_slot(("PyType_GetSlot", ctypes.pythonapi))(cls, _BF_GETBUFFER)
    if not expected or ctypes.c_void_p.from_address(_table(cls)).value != expected:
        raise RuntimeError(f"the buffer slot of {cls.__name__} is not where it should be")
    return ctypes.c_void_p.from_address(_table(cls))


def _table(cls: type) -> int:
    return ctypes.c_void_p.from_address(id(cls) + _TP_AS_BUFFER * ctypes.sizeof(ctypes.c_void_p)).value or 0
