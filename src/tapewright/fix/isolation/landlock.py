"""Where namespaces are forbidden, as in Docker: the trial works in a copy, and may write nowhere else."""

from __future__ import annotations

import errno
import os
import platform
import shutil
import socket
import struct
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from tapewright.fix.isolation import linux
from tapewright.fix.isolation.copying import copy_project
from tapewright.fix.isolation.sandbox import Sandbox, open_devices

_CREATE_RULES, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_TRUNCATES_FROM, _SCOPES_FROM = 3, 6  # versions of Landlock
_WRITE = 1 << 1 | 1 << 14
_CHANGE = _WRITE | sum(1 << bit for bit in range(4, 14))  # also make, remove and rename
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2

# Landlock leaves UDP alone, and a file's mode, owner, times and attributes. A seccomp filter takes those.
_SOCKET = {"x86_64": 41, "aarch64": 198}
_METADATA = {
    "x86_64": (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452),
    "aarch64": (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452),
}
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER, _FIRST_ARGUMENT = 0, 16
_ALLOW, _ANSWER = 0x7FFF0000, 0x00050000
_TRIAL = "trial-"


class Landlock(Sandbox):
    is_private = True

    def shield_worker(self) -> None:
        self.scratch.mkdir(mode=0o700)
        # A framework's import stops halfway if it finds no temporary folder to write in.
        tempfile.tempdir = str(self.scratch)
        _allow_changes_only_in(self.scratch, scopes=0)

    def prepare(self, folder: Path, writable: Collection[Path]) -> None:
        self._own = Path(tempfile.mkdtemp(prefix=_TRIAL, dir=self.scratch)).resolve()
        self._root = self._own / "root"
        copy_project(folder, [self.real(path) for path in writable], self._root, apart=self.scratch)
        os.chdir(self._root / folder.relative_to("/"))

    def confine(self) -> None:
        os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(dir=self._own)
        _allow_changes_only_in(self._own, scopes=_SIGNALS | (0 if self.network else _ABSTRACT_SOCKETS))
        linux.filter_calls(self._filter())

    def clean_up(self) -> None:
        for folder, inner, _ in os.walk(self._own):
            for path in (Path(folder, name) for name in inner):
                if not path.is_symlink():
                    path.chmod(0o700)
        left_by_imports = [path for path in self.scratch.glob("*") if not path.name.startswith(_TRIAL)]
        for path in (self._own, *left_by_imports):
            shutil.rmtree(path, ignore_errors=True)

    def real(self, path: Path) -> Path:
        return "/" / path.relative_to(self._root) if path.is_relative_to(self._root) else path

    def rehearse(self) -> None:
        if _version() < _TRUNCATES_FROM or platform.machine() not in _SOCKET:
            raise OSError("it takes Linux 6.2 on x86-64 or ARM64")
        _allow_changes_only_in(self.scratch, scopes=0)
        linux.filter_calls(self._filter())

    def _filter(self) -> Iterator[linux.Instruction]:
        yield _LOAD, 0, 0, _NUMBER
        for number in _METADATA[platform.machine()]:
            yield _IF_EQUAL, 0, 1, number
            yield _RETURN, 0, 0, _ANSWER  # success, so that copying a file works
        if not self.network:
            yield _IF_EQUAL, 0, 3, _SOCKET[platform.machine()]
            yield _LOAD, 0, 0, _FIRST_ARGUMENT
            yield _IF_EQUAL, 1, 0, socket.AF_UNIX
            yield _RETURN, 0, 0, _ANSWER | errno.ENETUNREACH
        yield _RETURN, 0, 0, _ALLOW


def _version() -> int:
    return linux.call("syscall", _CREATE_RULES, None, 0, 1)


def _allow_changes_only_in(folder: Path, *, scopes: int) -> None:
    handled = struct.pack("QQQ", _CHANGE, 0, scopes if _version() >= _SCOPES_FROM else 0)
    rules = linux.call("syscall", _CREATE_RULES, handled, len(handled), 0)
    # The locks of `multiprocessing` are files in /dev/shm.
    allowed = {folder: _CHANGE, Path("/dev/shm"): _CHANGE} | dict.fromkeys(open_devices(), _WRITE)
    for path in filter(Path.exists, allowed):
        handle = os.open(path, os.O_PATH)
        linux.call("syscall", _ADD_RULE, rules, 1, struct.pack("=Qi", allowed[path], handle), 0)
        os.close(handle)
    linux.forgo_new_privileges()
    linux.call("syscall", _RESTRICT_SELF, rules, 0)
    os.close(rules)
