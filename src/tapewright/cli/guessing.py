"""Which framework the user works with, where no program is at hand to show it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tapewright.frameworks import FRAMEWORKS, installed

_MOST_FOLDERS, _MOST_FILES, _MOST_BYTES = 200, 400, 1 << 16
_IMPORT = re.compile(rb'^[ \t"]*(?:import|from) +(\w+)', re.MULTILINE)
"""The quote is that of a notebook's line."""


def likely_framework() -> str | None:
    """The only one that the working folder imports or, if it imports none, the only one installed."""
    imported = {name for path in islice(_source_files(), _MOST_FILES) for name in _imports(path)}
    used = [each for each in FRAMEWORKS if each.modules[0] in imported]
    found = used or installed()
    return found[0].phrases.framework if len(found) == 1 else None


def _source_files() -> Iterator[Path]:
    for folder, below, names in islice(os.walk("."), _MOST_FOLDERS):
        below[:] = sorted(name for name in below if not _is_foreign(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names) if name.endswith((".py", ".ipynb")))


def _is_foreign(folder: Path) -> bool:
    return folder.name.startswith((".", "__")) or folder.name in ("site-packages", "node_modules")


def _imports(path: Path) -> list[str]:
    with suppress(OSError):
        if path.is_file():  # a pipe would never end
            with path.open("rb") as file:
                return [name.decode() for name in _IMPORT.findall(file.read(_MOST_BYTES))]
    return []
