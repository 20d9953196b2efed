"""Namespaces of the trial's own: its processes, its network, and a view of the files that forgets writes."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tapewright.fix.isolation import linux
from tapewright.fix.isolation.sandbox import Sandbox
from tapewright.fix.isolation.view import View

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


class Overlay(Sandbox):
    is_private = True

    def shield_worker(self) -> None:
        self._usual = [Path(os.environ.get(name, "/")) for name in ("HOME", "TMPDIR")]
        self._is_privileged = True
        try:
            linux.call("unshare", linux.NEW_MOUNTS)
        except PermissionError:
            self._is_privileged = False
            _enter_user_namespace()
        linux.mount("", Path("/"), flags=linux.RECURSIVE | linux.PRIVATE)  # or our mounts would show outside
        self._real_root = os.open("/", os.O_PATH)
        self._enter_view(Path.cwd(), ())

    def prepare(self, folder: Path, writable: Collection[Path]) -> None:
        os.fchdir(self._real_root)
        os.chroot(".")
        os.close(self._real_root)
        network = 0 if self.network else linux.NEW_NETWORK
        linux.call("unshare", linux.NEW_MOUNTS | linux.NEW_PIDS | linux.NEW_IPC | network)
        if network:
            with socket.socket() as any_socket:  # a loopback of its own, for the servers that it starts
                fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        self._enter_view(folder, writable)
        # Only a child is born into the new namespace. It is process 1 there, and all others die with it.
        if child := os.fork():
            os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        linux.die_with_parent()
        with suppress(PermissionError):  # a container may forbid it, and the outer one then stays
            linux.mount("proc", Path("/proc"), "proc")

    def confine(self) -> None:
        if not self._is_privileged:
            linux.drop_capabilities()

    def _enter_view(self, folder: Path, writable: Collection[Path]) -> None:
        wanted = {Path(os.path.realpath(path)) for path in (folder, *self._usual, *writable)}
        os.chroot(View(wanted, is_privileged=self._is_privileged).build())
        os.chdir(folder)


def _enter_user_namespace() -> None:
    """In it an ordinary user may mount, and stays who they are."""
    user, group = os.geteuid(), os.getegid()
    linux.call("unshare", linux.NEW_USERS | linux.NEW_MOUNTS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
