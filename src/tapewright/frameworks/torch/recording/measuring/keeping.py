"""Keep the numbers that a search may need: all of a step that is due, and a few of every other.

The first NaN may come at any step, and the weights that made it are gone by the time that it shows. So the
few operations that can make one always leave their operands here, at the cost of no copy and no reading.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Any, NamedTuple

from torch import Tensor

from tapewright.frameworks.torch.kinds import LOSSES, MAY_BE_FLAT, RISKY
from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.operations import tensors_in
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.values import Value

LARGEST = 4 << 20
"""In bytes, as the next three are."""
_MOST_IN_A_LOOK, _MOST_IN_ROUTINE = 64 << 20, 16 << 20
_LARGEST_ROUTINE_COPY = 16 << 10
_OVERHEAD = 4 << 10
"""Counted for each tensor, which bounds their number."""
_LONGEST_LOOK = 50_000
"""In operations. A program may go on for long without taking a gradient."""


class Arguments(NamedTuple):
    """Of one operation, with values in the place of tensors."""

    name: str
    args: list[Any]
    kwargs: dict[str, Any]


class Kept(NamedTuple):
    tensor: Any
    version: int | None
    """Of one that shares the program's memory. PyTorch counts the writes to it."""
    size: int
    arguments: Arguments | None = None

    @property
    def is_intact(self) -> bool:
        return self.version is None or self.version == self.tensor._version


def _is_harmless(operation: Operation) -> bool:
    """The commonest uses of risky operations can only overflow, which the loss itself then shows."""
    name, args = operation.name, operation.args
    if name in LOSSES:
        return not operation.result.ndim
    if name == "mean":
        return bool(args and args[0].numel())
    number = args[1] if len(args) == 2 and type(args[1]) in (int, float) else 0
    return name == "square" or (name == "div" and number != 0) or (name == "pow" and number == 2)


class Keeper:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._tag = recorder, recorder.tags.get
        self._older: OrderedDict[Value, Kept] = OrderedDict()
        self._newer: OrderedDict[Value, Kept] = OrderedDict()
        self._size = self._left = 0
        self.is_looking = False
        for name in RISKY:
            recorder.watchers[name].append(self._keep_risky)
        for name in MAY_BE_FLAT - RISKY:
            recorder.watchers[name].append(self._keep_flat)
        recorder.patches.callback(self._forget)

    @property
    def kept(self) -> dict[Value, Kept]:
        return {**self._older, **self._newer}

    def look(self, is_wanted: bool) -> None:
        """Whether to copy the numbers of every operation that takes part in a gradient, from now on."""
        self._left = _LONGEST_LOOK
        if is_wanted != self.is_looking:
            self.is_looking, watching = is_wanted, self._recorder.watching_all
            (watching.append if is_wanted else watching.remove)(self._keep_live)

    def next_step(self) -> None:
        """One step is kept in hand, since a forward pass may serve a later update too."""
        if self._older or self._newer:
            self._older, self._newer, self._size = self._newer, OrderedDict(), 0

    def _forget(self) -> None:
        self._older.clear()
        self._newer.clear()

    def _keep_live(self, operation: Operation) -> None:
        result = operation.args[0] if operation.is_in_place and operation.args else operation.result
        results = [each for each in tensors_in([result]) if (value := self._tag(each)) and value.is_live]
        results = [each for each in results if not isinstance(self._tag(each), Leaf)]
        if results and not numbers.is_overheard():
            for tensor in (*tensors_in([operation.args, *operation.kwargs.values()]), *results):
                self._keep(tensor)
            self._left -= 1
            if self._left < 0:
                self.look(False)

    def _keep_flat(self, operation: Operation) -> None:
        if self.is_looking and (value := self._tag(operation.result)) and value.is_live:
            self._keep_risky(operation)

    def _keep_risky(self, operation: Operation) -> None:
        name, args, kwargs, result, _, is_in_place = operation
        if not self.is_looking and _is_harmless(operation):
            return
        result = result[0] if isinstance(result, tuple) else result
        if (value := self._tag(result)) is None or not value.parents or numbers.is_overheard():
            return
        keep = self._keep
        given = [keep(each) if isinstance(each, Tensor) else each for each in args[is_in_place:]]
        named = {key: keep(each) if isinstance(each, Tensor) else each for key, each in kwargs.items()}
        self._newer.pop(value, None)
        keep(result, Arguments(name, [value.parents[0], *given] if is_in_place else given, named))

    def _keep(self, tensor: Any, arguments: Arguments | None = None) -> Value | None:
        value, newer = self._tag(tensor), self._newer
        if value is None or not numbers.is_plain(tensor) or (size := tensor.nbytes) > LARGEST:
            return value
        earlier = newer.get(value)
        if earlier and not (self.is_looking and earlier.version is not None):
            return value
        arguments = arguments or (earlier and earlier.arguments)
        # An update may write to a weight uncounted, and a slice would hold on to the whole.
        is_shared = not (self.is_looking or type(value) is Leaf or tensor.is_inference())
        if is_shared and tensor.untyped_storage().nbytes() <= size:
            newer[value] = Kept(tensor.detach(), tensor._version, size + _OVERHEAD, arguments)
        elif self.is_looking or size <= _LARGEST_ROUTINE_COPY:
            newer[value] = Kept(tensor.detach().clone(), None, size + _OVERHEAD, arguments)
        else:
            return value
        self._size += 0 if earlier else size + _OVERHEAD
        # What is nearest to the loss comes last, and says most.
        while newer and self._size > (_MOST_IN_A_LOOK if self.is_looking else _MOST_IN_ROUTINE):
            self._size -= newer.popitem(last=False)[1].size
        return value
