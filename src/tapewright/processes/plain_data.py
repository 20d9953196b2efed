"""Reports as they travel between processes: every field, as JSON, read back by their declared types."""

from __future__ import annotations

from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

_fields = cache(get_type_hints)


def revived(kind: Any, data: Any) -> Any:
    """Undoes `dataclasses.asdict` and the way through JSON."""
    origin, parts = get_origin(kind), get_args(kind)
    if data is None:
        return None
    if origin in (Union, UnionType):
        return revived(next(part for part in parts if part is not NoneType), data)
    if origin in (list, tuple):
        kinds = parts if origin is tuple and ... not in parts else parts[:1] * len(data)
        return origin(map(revived, kinds, data))
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: revived(_fields(kind)[name], value) for name, value in data.items()})
    if hasattr(kind, "_fields"):
        return kind(*map(revived, _fields(kind).values(), data))
    return data
