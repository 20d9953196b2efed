"""Runs the command line under the restrictions that come first among the arguments, separated by commas.

`no-namespaces` is how Docker runs a process, `no-landlock` an older kernel, and `ordinary` gives up root.
"""

import errno
import os
import platform
import sys
from pathlib import Path

import tapewright
from tapewright.fix.isolation import linux

NOBODY = 65534
CALLS = {"no-namespaces": {"x86_64": 272, "aarch64": 97}.get(platform.machine()), "no-landlock": 444}


def forbid(call):
    linux.filter_calls(
        [(0x20, 0, 0, 0), (0x15, 0, 1, call), (6, 0, 0, 0x50000 | errno.EPERM), (6, 0, 0, 0x7FFF0000)]
    )


def become_ordinary():
    """Python may be installed in root's home. In a namespace of our own, the way to it is opened."""
    linux.call("unshare", linux.NEW_MOUNTS)
    linux.mount("", Path("/"), flags=linux.RECURSIVE | linux.PRIVATE)
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, *tapewright.__path__)]
    handles = {path: os.open(path, os.O_PATH) for path in needed}
    for path in needed:
        for folder in reversed(path.parents):
            if folder.exists() and not folder.stat().st_mode & 1:
                linux.mount("tmpfs", folder, "tmpfs", options="mode=755")
        if not path.exists():
            path.mkdir(parents=True)
            linux.mount(f"/proc/self/fd/{handles[path]}", path, flags=linux.BIND)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


if __name__ == "__main__":
    restrictions = sys.argv[1].split(",")
    if "ordinary" in restrictions and os.geteuid() == 0:
        become_ordinary()
    for name in CALLS.keys() & restrictions:
        forbid(CALLS[name])
    os.execv(sys.executable, [sys.executable, "-m", "tapewright", *sys.argv[2:]])
