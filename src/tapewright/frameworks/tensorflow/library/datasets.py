"""`tf.data`. A function given to `map` runs in the pipeline's own graph, which no tape records."""

from __future__ import annotations

from collections.abc import Iterable

from tapewright.graph import Op
from tapewright.interpret.containers import Sequence, map_structure
from tapewright.interpret.core import Arguments, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.values import Builtin

_SAME_ELEMENTS = ("batch", "cache", "filter", "prefetch", "repeat", "shuffle", "skip", "take", "unbatch")


class Dataset(Value):
    def __init__(self, element: Value) -> None:
        super().__init__()
        self._element = element

    def get(self, m: Machine, name: str) -> Value:
        if name in _SAME_ELEMENTS:
            return Builtin(lambda m, args: self)
        return Builtin(self._map) if name == "map" else m.unknown(self)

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


@registers(FUNCTIONS, "from_tensor_slices from_tensors range", "tf.data.Dataset.")
def _dataset(m: Machine, args: Arguments) -> Value:
    return Dataset(map_structure(args.first, lambda data: m.node(Kind.UNKNOWN, Op.IDENTITY, [data])))
