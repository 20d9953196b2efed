"""Lead the Python programs that this process starts to the journal, and note each that ought to turn up."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tapewright.processes.commands import invocations, is_python
from tapewright.processes.journal import VARIABLE, Journal
from tapewright.processes.wrapping import wrap

_STARTUP = str(Path(__file__).parent / "startup")


def with_startup(environment: Mapping[Any, Any]) -> dict[str, str]:
    """With our `sitecustomize` first on PYTHONPATH, unless the run's variable was cleared away."""
    result = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    if VARIABLE in result:
        folders = path.split(os.pathsep) if (path := result.get("PYTHONPATH")) else []
        result["PYTHONPATH"] = os.pathsep.join([_STARTUP, *(each for each in folders if each != _STARTUP)])
    return result


def watch_launches(journal: Journal) -> None:
    import _posixsubprocess

    def note(
        command: Sequence[Any], environment: Mapping[str, str], folder: Any = None, pid: int = 0
    ) -> None:
        words, where = list(map(os.fsdecode, command)), Path(os.fsdecode(folder or "."))
        for each in invocations(words, where):
            if each.may_train(where):
                journal.write(
                    "launched",
                    invocation=each,
                    folder=str(where.absolute()),
                    is_cleared=VARIABLE not in environment,
                    python_pid=pid if is_python(words[0]) else 0,
                )

    def forking(original: Callable[..., int], *args: Any) -> int:
        """What `subprocess` and `multiprocessing` start programs with."""
        command, _, _, _, folder, pairs = args[:6]
        given: Any = os.environ if pairs is None else dict(pair.split(b"=", 1) for pair in pairs)
        environment = with_startup(given)
        if pairs is not None or environment != given:  # else it inherits what C code has set as well
            pairs = [os.fsencode(f"{name}={value}") for name, value in environment.items()]
        pid = original(*args[:5], pairs, *args[6:])
        note(command, environment, folder, pid)
        return pid

    def spawning(original: Callable[..., int], path: Any, argv: Any, env: Any, **options: Any) -> int:
        """What `subprocess` prefers from Python 3.13 on."""
        environment = with_startup(os.environ if env is None else env)
        pid = original(path, argv, environment, **options)
        note(argv, environment, pid=pid)
        return pid

    def replacing(original: Callable[..., int], path: Any, argv: Any, env: Any = None) -> int:
        environment = with_startup(os.environ if env is None else env)
        if isinstance(path, int) or os.access(path, os.X_OK):
            note(argv, environment)
        return original(path, argv, *([] if original.__name__ == "execv" else [environment]))

    def system(original: Callable[..., int], command: Any) -> int:
        note(["sh", "-c", command], os.environ)
        return original(command)

    wrap(_posixsubprocess, "fork_exec", forking)
    if hasattr(subprocess := sys.modules.get("subprocess"), "_fork_exec"):  # its own name for it
        wrap(subprocess, "_fork_exec", forking)
    for name in ("posix_spawn", "posix_spawnp"):
        wrap(os, name, spawning)
    for name in ("execv", "execve"):
        wrap(os, name, replacing)
    wrap(os, "system", system)
