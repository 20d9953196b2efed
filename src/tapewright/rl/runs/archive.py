"""Nested data and arrays in one `.npz` file: atomic to write, checksummed, and safe to read."""

from __future__ import annotations

import errno
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tapewright.atomic import replacing
from tapewright.errors import UsageError
from tapewright.rl.common import Array, State

FORMAT = 3
"""Of a run folder and of each file in it. Every later release must read every earlier format."""
_SLACK = 2**22
"""We do not compress, but a small file that someone zipped again may inflate by this many bytes more."""
_LONGEST_HEADER = 256
"""Of an array. Python's parser reports a long and tangled one as a shortage of memory."""


class DamagedError(UsageError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause})")


class NewerFormatError(UsageError):
    pass


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame the file when what it stores turns out to have the wrong shape."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError, OverflowError) as error:
        raise DamagedError(path, f"{type(error).__name__}: {error}") from error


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
    """Takes memory in proportion to the file's size, whatever it declares. So a MemoryError is a real one."""
    try:
        with zipfile.ZipFile(path) as archive:
            take = _array_reader(archive, path.stat().st_size)
            index = json.loads(take("index").tobytes())
            check_format(path, index.get("format"))
            if not isinstance(state := _unpack(index["state"], take), dict):
                raise ValueError("its state is no dictionary")
            return state
    except (UsageError, MemoryError):
        raise
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError(f"reading {path}") from error
        if error.errno in (None, errno.EINVAL):  # a seek to where a wrong offset points
            raise DamagedError(path, error) from None
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own ways to say it
        pickled = "pickle" in str(error)  # NumPy's advice, to allow it, would be bad advice
        raise DamagedError(path, "it is no archive of plain arrays" if pickled else error) from None


def _array_reader(archive: zipfile.ZipFile, size: int) -> Callable[[str], Array]:
    """Gives each array once, and only after checking what it declares against what is there."""
    unread = {member.filename: member for member in archive.infolist()}
    declared = sum(max(member.file_size, member.compress_size) for member in unread.values())
    if declared > 2 * size + _SLACK:
        raise ValueError(f"it declares {declared:,} bytes in a file of {size:,}")

    def take(name: str) -> Array:
        if (member := unread.pop(f"{name}.npy", None)) is None:
            raise ValueError(f"{name} is missing, or is named twice")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others inflate unchecked
            raise ValueError(f"{name} is compressed in an unknown way")
        with archive.open(member) as file:
            if np.lib.format.read_magic(file) != (1, 0):  # later versions allow a header of gigabytes
                raise ValueError(f"{name} has an unknown header")
            shape, _, dtype = np.lib.format.read_array_header_1_0(file, _LONGEST_HEADER)
            if dtype.hasobject or not dtype.itemsize:
                raise ValueError("it is no archive of plain arrays")
            if math.prod(shape) * dtype.itemsize != (held := member.file_size - file.tell()):
                raise ValueError(f"{name} declares the shape {shape} but holds {held:,} bytes")
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)

    return take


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


def _unpack(value: Any, take: Callable[[str], Array]) -> Any:
    match value:
        case {"array": name}:
            return take(name)
        case {"scalar": name}:
            return take(name)[()]
        case {"generator": state}:
            generator = np.random.default_rng()
            generator.bit_generator.state = state
            return generator
        case {"dict": items}:
            return {key: _unpack(item, take) for key, item in items.items()}
        case {"list": items}:
            return [_unpack(item, take) for item in items]
        case {"tuple": items}:
            return tuple(_unpack(item, take) for item in items)
        case dict() | list():
            raise ValueError("its index holds a value of no known kind")
    return value
