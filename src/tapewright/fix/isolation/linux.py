"""What Linux offers and Python does not wrap. A call that fails raises OSError."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterable
from pathlib import Path

NEW_MOUNTS, NEW_IPC, NEW_USERS, NEW_PIDS, NEW_NETWORK = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 18

_SET_DEATH_SIGNAL, _SET_SECCOMP, _SET_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 1, 22, 36, 38
_CAPABILITIES_V3 = 0x20080522
_SIGKILL = 9

Instruction = tuple[int, int, int, int]
"""Of a seccomp filter: the operation, how many to skip if true and if false, and the operand."""


def call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def mount(source: str | Path, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    call("mount", os.fsencode(source), bytes(target), kind.encode(), flags, os.fsencode(options))


def die_with_parent() -> None:
    call("prctl", _SET_DEATH_SIGNAL, _SIGKILL, 0, 0, 0)


def adopt_orphans() -> None:
    call("prctl", _SET_SUBREAPER, 1, 0, 0, 0)


def forgo_new_privileges() -> None:
    call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)


def drop_capabilities() -> None:
    call("capset", struct.pack("Ii", _CAPABILITIES_V3, 0), bytes(24))


def filter_calls(instructions: Iterable[Instruction]) -> None:
    code = b"".join(struct.pack("HBBI", *instruction) for instruction in instructions)
    program = ctypes.create_string_buffer(code, len(code))
    forgo_new_privileges()
    call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(code) // 8, ctypes.addressof(program)), 0, 0)


def peak_memory() -> int:
    """Of this process, in bytes."""
    return _size("VmHWM", Path("/proc/self/status"))


def memory_to_be_had() -> int:
    """What the machine has free, or less in a container."""
    files = (Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes"))
    limits = [text for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min([_size("MemAvailable", Path("/proc/meminfo")), *map(int, limits)])


def _size(name: str, table: Path) -> int:
    return 1024 * int(table.read_text().partition(f"{name}:")[2].split()[0])
