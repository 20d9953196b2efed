"""Bring operations into the forms that the analysis knows: their operands' order, their axes, their parts."""

from __future__ import annotations

from typing import Any

from tapewright.frameworks.torch.kinds import ALONG_AXES, KINDS, LOSSES, implicit_softmax_axis
from tapewright.frameworks.torch.recording.measuring.keeping import Keeper
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.graph import Op, Shape
from tapewright.record.values import Value

_ELEMENTWISE = {"max": "maximum", "min": "minimum"}


class Forms:
    def __init__(self, recorder: Recorder, keeper: Keeper) -> None:
        self._recorder, self._keeper, self._tag = recorder, keeper, recorder.tags.get
        for names, watch in (
            (["where", "masked_fill"], self._selection),
            (["embedding"], self._lookup),
            (["layer_norm"], self._normalisation),
            (_ELEMENTWISE, self._extreme),
            (ALONG_AXES, self._axes),
            (LOSSES, self._loss),
        ):
            for name in names:
                recorder.watchers[name].append(watch)

    def _made(self, operation: Operation) -> Value | None:
        result = operation.result
        value = self._tag(result[0] if isinstance(result, tuple) and result else result)
        return value if value and value.op == operation.name else None

    def _selection(self, operation: Operation) -> None:
        """The condition comes first, and then what is taken where it holds."""
        if (value := self._made(operation)) and len(value.parents) == 3 and value.parents[0].smooth:
            own, condition, other = value.parents
            value.parents = (condition, own, other) if value.op == "where" else (condition, other, own)

    def _lookup(self, operation: Operation) -> None:
        """The table comes first, as it does when it is indexed."""
        if (value := self._made(operation)) and value.parents[-1].smooth:
            value.parents = value.parents[::-1]

    def _normalisation(self, operation: Operation) -> None:
        """It takes off a mean, and the mean of one unit is that unit."""
        if operation.args[1:2] in (((1,),), ([1],)) and (value := self._made(operation)):
            given, *weights = value.parents
            centred = Value("sub", (given, given), value.stack, value.shape, cut="zero-gradient-op")
            centred.is_live, centred.time = given.is_live, value.time
            value.parents = (self._recorder.add(centred, operation.here), *weights)

    def _extreme(self, operation: Operation) -> None:
        if (value := self._made(operation)) and len(value.parents) == 2:
            value.op = _ELEMENTWISE[value.op]

    def _axes(self, operation: Operation) -> None:
        name, args, kwargs = operation[:3]
        if not self._keeper.is_looking or not (value := self._made(operation)):
            return
        rank, position = len(value.parents[0].shape or ()), ALONG_AXES[name]
        given = args[position] if position < len(args) else kwargs.get("dim", kwargs.get("axis"))
        if given is None and KINDS.get(name) in (Op.SOFTMAX, Op.LOG_SOFTMAX):
            given = implicit_softmax_axis(rank)
        axes: Any = given if isinstance(given, list | tuple) else [given]
        if rank and axes and all(type(axis) is int for axis in axes):
            value.axes = tuple(axis % rank for axis in axes)

    def _loss(self, operation: Operation) -> None:
        """One that reduces is an error for each element, and then their mean or their sum."""
        value = self._tag(operation.result)
        if value is None or len(value.parents) < 2:
            return
        given, truth = value.parents[0].shape or (), value.parents[1].shape or ()
        is_by_class = value.op in ("cross_entropy", "nll_loss")
        if value.op == "cross_entropy" and given[1:2] == (1,):
            value.cut, value.cut_inputs = "zero-gradient-op", frozenset([0])
        if value.shape != () or not (self._keeper.is_looking or (given != truth and not is_by_class)):
            return
        value.shape = given[:1] * (len(given) > 1) + given[2:] if is_by_class else _broadcast(value.parents)
        total = "sum" if operation.kwargs.get("reduction") == "sum" else "mean"
        self._recorder.add(Value(total, (value,), value.stack), operation.here, operation.result)


def _broadcast(operands: tuple[Value, ...]) -> Shape:
    shapes = [each.shape or () for each in operands[:2]]
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(other if one == 1 else one for one, other in zip(*padded, strict=True))
