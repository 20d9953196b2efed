"""The shapes that the source proves. Whatever is in doubt, a rank or a size, is None."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable
from itertools import zip_longest

from tapewright.graph import Op, Shape
from tapewright.interpret.containers import Sequence, Slice
from tapewright.interpret.core import Const, Data, Value
from tapewright.interpret.symbols import Symbol
from tapewright.interpret.values import constant, is_none

Size = int | None

_DEEPEST_LIST = 4
_MOST_AXES = 8


def of(value: Value | None, depth: int = _DEEPEST_LIST) -> Shape:
    """Of a tensor or an array, or of the one that would be made from a number or a list."""
    if isinstance(value, Data):
        known = value.inputs[0].shape if value.op is Op.VARIABLE and value.inputs else value.shape
        return () if known is None and value.is_scalar else known
    if isinstance(value, Sequence) and depth and (items := value.items).values:
        # An array's elements all have one shape, so the two ends speak for the rest.
        inner = common(of(end, depth - 1) for end in dict.fromkeys([items.values[0], items.values[-1]]))
        return None if inner is None else (len(items.values) if items.exact else None, *inner)
    return () if isinstance(constant(value), int | float) else None


def size(value: Value | None) -> Size:
    number = constant(value)
    return number if type(number) is int and number >= 0 else None


def written(value: Value | None) -> Shape:
    """What an argument such as `(batch, 1)` or `8` asks for. A lone unknown may be a tuple of any length."""
    if isinstance(value, Sequence):
        items = value.items
        return tuple(map(size, items.values)) if items.exact and len(items.values) <= _MOST_AXES else None
    return (size(value),) if of(value) == () else None


def axes(value: Value | None) -> tuple[int, ...] | None:
    given = value.items.values if isinstance(value, Sequence) and value.items.exact else [value]
    numbers = tuple(number for number in map(constant, given) if type(number) is int)
    return numbers if len(numbers) == len(given) else None


def position(axis: Value | None, rank: int) -> int | None:
    number = constant(axis)
    return number % rank if type(number) is int and -rank <= number < rank else None


def common(options: Iterable[Shape]) -> Shape:
    """What holds whichever of these it is."""
    shapes = set(options)
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*known, strict=True))


def broadcast(operands: Iterable[Shape]) -> Shape:
    result: tuple[Size, ...] = ()
    for shape in operands:
        if shape is None:
            return None
        if shape and shape != result:
            pairs = list(zip_longest(result[::-1], shape[::-1], fillvalue=1))
            if any(len({*pair} - {1, None}) > 1 for pair in pairs):
                return None
            result = tuple(b if a == 1 or (a is None and b != 1) else a for a, b in reversed(pairs))
    return result


def reduced(shape: Shape, axis: Value | None, keeps: Value | None) -> Shape:
    is_kept = keeps.truth() if keeps else False
    if is_none(axis) and is_kept is False:
        return ()
    if shape is None or is_kept is None:
        return None
    along = tuple(range(len(shape))) if is_none(axis) else axes(axis)
    if along is None or not all(-len(shape) <= each < len(shape) for each in along):
        return None
    lost = {each % len(shape) for each in along}
    return tuple(1 if i in lost else each for i, each in enumerate(shape) if is_kept or i not in lost)


def count(shape: Shape) -> Size:
    return None if shape is None or None in shape else math.prod(each or 0 for each in shape)


def reshaped(shape: Shape, into: Shape) -> Shape:
    """The one size that is left open follows from the others."""
    if into is None or into.count(None) != 1:
        return into
    total, rest = count(shape), count(tuple(each for each in into if each is not None))
    return tuple(total // rest if each is None and total and rest else each for each in into)


def inserted(shape: Shape, axis: Value | None, new: Size) -> Shape:
    at = None if shape is None else position(axis, len(shape) + 1)
    return None if shape is None or at is None else (*shape[:at], new, *shape[at:])


def product(left: Shape, right: Shape) -> Shape:
    """Of matrices."""
    if not left or not right:
        return None
    if len(right) <= 2:
        return (*left[:-1], *right[1:])
    batch = broadcast([left[:-2], right[:-2]])
    return None if batch is None else (*batch, *left[-2:-1], right[-1])


def indexed(shape: Shape, key: Value, syntax: ast.expr) -> Shape:
    """The syntax tells `x[0, 1]` from `x[[0, 1]]`."""
    if shape is None or (isinstance(key, Sequence) and not isinstance(syntax, ast.Tuple | ast.List)):
        return None
    parts = list(key.items.values) if isinstance(key, Sequence) and isinstance(syntax, ast.Tuple) else [key]
    spare = len(shape) - sum(not _is_new_axis(part) and constant(part) is not ... for part in parts)
    arrays = [i for i, part in enumerate(parts) if of(part)]
    if spare < 0 or (
        arrays and arrays[-1] - arrays[0] >= len(arrays)
    ):  # arrays that are apart move their axis
        return None
    sizes = iter(shape)
    result: list[Size] = []
    for i, part in enumerate(parts):
        if _is_new_axis(part):
            result.append(1)
        elif constant(part) is ...:
            result += [next(sizes, None) for _ in range(spare)]
        elif isinstance(part, Slice):
            result.append(_sliced(next(sizes, None), part.known))
        elif (index := of(part)) is not None and len(index) <= 1:
            next(sizes, None)
            result += [None] * (arrays[:1] == [i])  # it may be a mask, which keeps any number
        else:
            return None
    return (*result, *sizes)


def _is_new_axis(part: Value) -> bool:
    return part.last == "newaxis" if isinstance(part, Symbol) else isinstance(part, Const) and is_none(part)


def _sliced(whole: Size, bounds: slice | None) -> Size:
    if bounds is None:
        return None
    if whole is not None:
        return len(range(whole)[bounds]) if whole < 2**31 else None
    is_one = bounds.step is None and (bounds.stop or 0) - (bounds.start or 0) == 1
    return 1 if is_one else None
