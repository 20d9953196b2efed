"""The whole file system once more, made of overlays: reads go through, and writes go to memory."""

# ruff: noqa: PTH112, PTH113, PTH114

from __future__ import annotations

import itertools
import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from os.path import isdir, isfile, islink  # unlike those of `Path`, these never raise
from pathlib import Path

from tapewright.fix.isolation import linux
from tapewright.fix.isolation.sandbox import grant_as_on, open_devices

_STAGE = Path("/dev/pts")  # the view is built over this folder, of which it needs nothing
_ROOT = _STAGE / "root"
_DEV, _PROC, _SYS = _OF_THE_KERNEL = Path("/dev"), Path("/proc"), Path("/sys")
_COPIED_BYTES = 100_000
_LOCKED_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC


class View:
    def __init__(self, writable: Collection[Path], *, is_privileged: bool) -> None:
        self._writable = writable
        self._options = "redirect_dir=on" if is_privileged else "userxattr"
        self._layers = (_STAGE / str(number) for number in itertools.count())
        self._covered: set[Path] = set()
        self._mounts = sorted({point for point in _mount_points() if not _is_the_kernels(point)})

    def build(self) -> Path:
        """Returns its root. Call it in a mount namespace of your own."""
        linux.mount("tmpfs", _STAGE, "tmpfs")
        _ROOT.mkdir()
        self._cover(Path("/"))
        self._add_the_kernels()
        for point in self._mounts:  # an overlay does not look into what is mounted beneath it
            if point not in self._covered and os.path.lexists(_inside(point)):
                self._cover(point)
        return _ROOT

    def _cover(self, path: Path) -> None:
        self._covered.add(path)
        if not isdir(path):
            if isfile(path):
                _bind_read_only(path)
            return
        try:
            self._overlay(path)
        except OSError:
            if any(point != path and point.is_relative_to(path) for point in [*self._mounts, _DEV]):
                self._rebuild(path)
            elif any(wanted.is_relative_to(path) for wanted in self._writable) and os.access(path, os.W_OK):
                raise
            else:
                _bind_read_only(path)

    def _overlay(self, path: Path) -> None:
        layer = next(self._layers)
        (layer / "work").mkdir(parents=True)
        self._copy_up(path, layer / "upper")
        lower = os.open(path, os.O_PATH)  # a name may hold the commas and colons that separate options
        try:
            options = f"lowerdir=/proc/self/fd/{lower},upperdir={layer}/upper,workdir={layer}/work"
            linux.mount("overlay", _inside(path), "overlay", options=f"{options},{self._options}")
        finally:
            os.close(lower)

    def _copy_up(self, path: Path, upper: Path) -> None:
        """For an ordinary user the kernel will not do this to what has another owner or group."""
        if isdir(path):
            upper.mkdir()
            for name in _next_names(path, self._writable):
                if isdir(path / name) or os.access(path / name, os.R_OK | os.W_OK):
                    self._copy_up(path / name, upper / name)
        elif isfile(path):
            shutil.copyfile(path, upper)
        else:
            return
        grant_as_on(path, upper)

    def _rebuild(self, folder: Path) -> None:
        """An ordinary user may not overlay a folder with mounts beneath it, only each thing in it."""
        linux.mount("tmpfs", _inside(folder), "tmpfs")
        names = _next_names(folder, [*self._mounts, *self._writable])
        with suppress(PermissionError):
            names |= {entry.name for entry in folder.iterdir()}
        for path in (folder / name for name in names):
            if islink(path):
                _inside(path).symlink_to(path.readlink())
            elif isdir(path):
                _inside(path).mkdir()
                if path not in _OF_THE_KERNEL:
                    self._cover(path)
            elif isfile(path) and os.access(path, os.R_OK):
                if path in self._writable or path.stat().st_size <= _COPIED_BYTES:
                    self._covered.add(path)
                    self._copy_up(path, _inside(path))
                else:
                    _inside(path).touch()
                    self._cover(path)
        grant_as_on(folder, _inside(folder))

    def _add_the_kernels(self) -> None:
        for folder in filter(isdir, (_PROC, _SYS)):
            linux.mount(folder, _inside(folder), flags=linux.BIND | linux.RECURSIVE)
        dev = _inside(_DEV)
        linux.mount("tmpfs", dev, "tmpfs", options="mode=755")
        for device in open_devices():
            _inside(device).mkdir() if device.is_dir() else _inside(device).touch()
            linux.mount(device, _inside(device), flags=linux.BIND | linux.RECURSIVE)
        streams = {name: f"/proc/self/fd/{n}" for n, name in enumerate(("stdin", "stdout", "stderr"))}
        for name, target in {"fd": "/proc/self/fd", "ptmx": "pts/ptmx", **streams}.items():
            (dev / name).symlink_to(target)
        (dev / "pts").mkdir()
        linux.mount("devpts", dev / "pts", "devpts", options="newinstance,ptmxmode=666")
        (dev / "shm").mkdir()
        self._cover(_DEV / "shm")


def _inside(path: Path) -> Path:
    return _ROOT / path.relative_to("/")


def _is_the_kernels(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _OF_THE_KERNEL)


def _next_names(folder: Path, paths: Collection[Path]) -> set[str]:
    """The entries of a folder that are on the way to these paths."""
    return {path.relative_to(folder).parts[0] for path in paths if folder in path.parents}


def _mount_points() -> list[Path]:
    fields = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    plain = (re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), field) for field in fields)
    return [Path(os.fsdecode(name)) for name in plain]


def _bind_read_only(path: Path) -> None:
    try:
        kept = os.statvfs(path).f_flag & _LOCKED_FLAGS
        linux.mount(path, _inside(path), flags=linux.BIND)
    except OSError:  # it is closed to this user, and stays out of the view
        return
    linux.mount("", _inside(path), flags=linux.REMOUNT | linux.BIND | linux.READ_ONLY | kept)
