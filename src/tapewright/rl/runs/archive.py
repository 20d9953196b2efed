"""Nested data and arrays in one `.npz` file: atomic to write, checksummed, and safe to read."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from tapewright.atomic import replacing
from tapewright.errors import UsageError
from tapewright.rl.common import Array, State

FORMAT = 1
"""Of a run folder and of each file in it. Every later release must read every earlier format."""


class DamagedError(UsageError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause})")


class NewerFormatError(UsageError):
    pass


def check_format(path: Path, version: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise DamagedError(path, "it has no format version")
    if version > FORMAT:
        raise NewerFormatError(
            f"{path} has format {version}, newer than this tapewright's {FORMAT}: upgrade tapewright"
        )


def write_json(path: Path, data: State) -> None:
    with replacing(path) as file:
        file.write(json.dumps(data, indent=2).encode() + b"\n")


def write_archive(path: Path, state: State) -> None:
    arrays: dict[str, Any] = {}
    index = json.dumps({"format": FORMAT, "state": _pack(state, arrays)})
    with replacing(path) as file:
        np.savez(file, index=np.frombuffer(index.encode(), np.uint8), **arrays)


def read_archive(path: Path) -> State:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            index = json.loads(arrays["index"].tobytes())
            check_format(path, index.get("format"))
            state: State = _unpack(index["state"], arrays)
            return state
    except (UsageError, MemoryError):
        raise
    except PermissionError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own ways to say it
        pickled = "pickle" in str(error)  # NumPy's advice, to allow it, would be bad advice
        raise DamagedError(path, "it is no archive of plain arrays" if pickled else error) from None


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """JSON in which every object has one key, that says what kind of value it stands for."""
    if isinstance(value, np.ndarray | np.generic):
        arrays[name := f"array_{len(arrays)}"] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": name}
    if isinstance(value, np.random.Generator):
        return {"generator": value.bit_generator.state}
    if isinstance(value, dict):
        return {"dict": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [_pack(item, arrays) for item in value]}
    return value


def _unpack(value: Any, arrays: Any) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"scalar": name}:
            return arrays[name][()]
        case {"generator": state}:
            generator = np.random.default_rng()
            generator.bit_generator.state = state
            return generator
        case {"dict": items}:
            return {key: _unpack(item, arrays) for key, item in items.items()}
        case {"list": items}:
            return [_unpack(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_unpack(item, arrays) for item in items)
    return value
