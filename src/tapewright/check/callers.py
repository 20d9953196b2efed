"""A training function may get its models from a file that takes no gradient itself. Such files come last."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tapewright.check.checker import Checked
from tapewright.check.parallel import check_files
from tapewright.source import reading
from tapewright.source.document import display_path
from tapewright.source.reading import UnreadableError

_MOST_CALLERS = 2


def follow_callers(checked: dict[Path, Checked]) -> None:
    """Adds what they show to their own results."""
    settled = {site.location for file in checked.values() for site in file.sites}
    waiting = {
        path: file.awaited
        for path, file in checked.items()
        if file.was_read and file.awaited and any(site.location not in settled for site in file.provisional)
    }
    unexplored = [path for path, file in checked.items() if waiting and not file.was_explored]
    callers = _callers(waiting, unexplored)
    about = frozenset(display_path(path.resolve()) for path in waiting)
    callees = frozenset(name for names in waiting.values() for name in names)
    for path, found in zip(callers, check_files(callers, about, callees), strict=True):
        checked[path].absorb(found)


def _callers(waiting: dict[Path, set[str]], files: list[Path]) -> list[Path]:
    """Text decides: for each waiting module, the nearest few that name it and call what it defines."""
    patterns = {path: _call_of(names) for path, names in waiting.items()}
    stems = {path: os.fsencode((path.parent if path.stem == "__init__" else path).stem) for path in waiting}
    found = defaultdict(list)
    for file in files:
        with suppress(UnreadableError):
            raw = reading.read_bytes(file, reading.size_limit(file))
            for path, stem in stems.items():
                if stem in raw and patterns[path].search(raw):
                    found[path].append((-len(set(path.parents) & set(file.parents)), file))
    return sorted({file for ranked in found.values() for _, file in sorted(ranked)[:_MOST_CALLERS]})


def _call_of(names: set[str]) -> re.Pattern[bytes]:
    return re.compile("|".join(rf"{name}\(" for name in names).encode())
