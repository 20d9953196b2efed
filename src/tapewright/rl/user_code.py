"""Finds what the user names as `FILE.py:NAME`, and says how a run refers to it."""

from __future__ import annotations

import sys
from functools import cache
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from tapewright.errors import UsageError
from tapewright.rl.common import blaming, unknown


def is_reference(thing: object) -> bool:
    return isinstance(thing, str) and thing.rpartition(":")[0].endswith(".py")


def find(reference: str, what: str, kind: str = "function") -> Any:
    filename, _, name = reference.rpartition(":")
    if not is_reference(reference) or not name:
        raise UsageError(f"give the {what} as FILE.py:{kind.upper()}, not {reference!r}")
    if not (path := Path(filename).resolve()).is_file():
        raise UsageError(f"the {what} file {filename} does not exist")
    with blaming(f"importing {filename}"):
        module = _import(path, path.read_bytes())
    found = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in found:
        own = [key for key, value in found.items() if getattr(value, "__module__", "") == module.__name__]
        raise unknown(f"{kind} in {filename}:", name, own or found)
    return found[name]


def from_anywhere(thing: Any) -> Any:
    """For a process that has another working folder."""
    return str(Path(thing).absolute()) if is_reference(thing) else thing


def label(thing: object) -> str | None:
    if thing is None or isinstance(thing, str):
        return thing
    return getattr(thing, "__qualname__", type(thing).__name__)


def not_imported(trained: str, option: str) -> UsageError:
    return UsageError(
        f"this run was trained {trained}, and nothing is imported because a stored file names it: "
        f"give it again with --{option} (in Python, {option.replace('-', '_')}=)"
    )


@cache
def _import(path: Path, source: bytes) -> ModuleType:
    """Once for each content, so that an environment and a callback from one file share its globals."""
    name = f"tapewright_user_{sha256(bytes(path) + source).hexdigest()[:12]}"
    spec = spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module
