"""`tf.data`. A function given to `map` runs in the pipeline's own graph, which no tape records."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tapewright.graph import Op, Shape
from tapewright.interpret import shapes
from tapewright.interpret.containers import Sequence, map_structure
from tapewright.interpret.core import Arguments, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.values import Builtin

_SAME_ELEMENTS = ("cache", "filter", "prefetch", "repeat", "shuffle", "skip", "take")


class Dataset(Value):
    def __init__(self, element: Value) -> None:
        super().__init__()
        self._element = element

    def get(self, m: Machine, name: str) -> Value:
        if name in _SAME_ELEMENTS:
            return Builtin(lambda m, args: self)
        if name == "batch":
            return Builtin(self._batch)
        if name == "unbatch":
            return Builtin(lambda m, args: self._reshaped(m, lambda shape: shape[1:] if shape else None))
        return Builtin(self._map) if name == "map" else m.unknown(self)

    def _batch(self, m: Machine, args: Arguments) -> Value:
        size = shapes.size(args.get(0, "batch_size"))
        return self._reshaped(m, lambda shape: (size, *shape))

    def _reshaped(self, m: Machine, change: Callable[[tuple[int | None, ...]], Shape]) -> Value:
        def changed(value: Value) -> Value:
            if (shape := shapes.of(value)) is None:
                return value
            result = m.alias(value) if isinstance(value, Data) else m.node(Kind.TENSOR, Op.INPUT)
            result.shape = change(shape)
            return result

        return Dataset(map_structure(self._element, changed))

    def _map(self, m: Machine, args: Arguments) -> Value:
        element = self._element
        given = list(element.items.values) if isinstance(element, Sequence) else [element]
        with m.within(m.context._replace(tapes=frozenset(), compiled=True)):
            return Dataset(args.first.call(m, Arguments(given)))

    def elements(self, m: Machine) -> Items:
        return Items([self._element], exact=False)

    def contents(self) -> Iterable[Value]:
        return [self._element]


@registers(FUNCTIONS, "TFRecordDataset TextLineDataset Dataset.list_files", "tf.data.")
def _records(m: Machine, args: Arguments) -> Value:
    return Dataset(m.node(Kind.TENSOR, Op.INPUT))


@registers(FUNCTIONS, "from_tensors range", "tf.data.Dataset.")
def _dataset(m: Machine, args: Arguments) -> Value:
    return Dataset(map_structure(args.first, lambda data: m.node(Kind.UNKNOWN, Op.IDENTITY, [data])))


@registers(FUNCTIONS, "tf.data.Dataset.from_tensor_slices")
def _slices(m: Machine, args: Arguments) -> Value:
    def row(data: Value) -> Value:
        element = m.node(Kind.UNKNOWN, Op.IDENTITY, [data])
        element.shape = element.shape[1:] if element.shape else None
        return element

    return Dataset(map_structure(args.first, row))
