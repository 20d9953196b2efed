"""The one test of what is the user's code, and what is a library's."""

from __future__ import annotations

import site
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})


def is_users(filename: str, own_folders: Iterable[Path] = ()) -> bool:
    """`own_folders` are installed packages that are the user's own, as one started with `-m` is."""
    if filename.startswith("<"):
        return not filename.startswith("<frozen")
    path = Path(filename).resolve()
    if any(path.is_relative_to(folder) for folder in own_folders):
        return True
    if not INSTALL_FOLDERS.isdisjoint(path.parts):
        return False
    is_script = path.parent == Path(sysconfig.get_path("scripts")).resolve()
    return not is_script and not any(path.is_relative_to(folder) for folder in _library_folders())


@cache
def _library_folders() -> list[Path]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return [*(Path(folder).resolve() for folder in folders), Path(__file__).resolve().parents[1]]
