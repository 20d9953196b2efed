"""Batches of data, and the helpers that touch no gradient."""

from __future__ import annotations

from tapewright.graph import Op
from tapewright.interpret import shapes
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import Arguments, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FAMILIES, FUNCTIONS, registers
from tapewright.interpret.values import ANYTHING


class TensorDataset(Value):
    def __init__(self, columns: list[Value]) -> None:
        super().__init__()
        self.columns = columns

    def contents(self) -> list[Value]:
        return self.columns


class Loader(Value):
    def __init__(self, dataset: Value) -> None:
        super().__init__()
        self._dataset = dataset

    def get(self, m: Machine, name: str) -> Value:
        return self._dataset if name == "dataset" else m.unknown()

    def elements(self, m: Machine) -> Items:
        dataset = self._dataset
        if isinstance(dataset, TensorDataset):
            return Items([Sequence(_batch_of(m, column) for column in dataset.columns)], exact=False)
        learned = [each for each in m.leaves([dataset])[0] if each.learned]
        return Items([m.unknown(*learned) if learned else batch(m)], exact=False)

    def contents(self) -> tuple[()]:
        return ()


def batch(m: Machine) -> Data:
    """A tensor or a nest of them, which owes nothing to any model."""
    return m.node(Kind.UNKNOWN, Op.INPUT)


def _batch_of(m: Machine, column: Value) -> Data:
    rows, shape = m.operation([column], Op.INDEX), shapes.of(column)
    rows.shape = (None, *shape[1:]) if shape else None
    return rows


FUNCTIONS["torch.utils.data.DataLoader"] = lambda m, args: Loader(args.get(0, "dataset") or ANYTHING)
FUNCTIONS["torch.utils.data.TensorDataset"] = lambda m, args: (
    m.unknown(*args.everything) if args.spread else TensorDataset(args.positional)
)


@registers(FAMILIES, "torchvision.datasets torchvision.transforms torch.utils.data")
def _data(m: Machine, dotted: str, args: Arguments) -> Value | None:
    """The functions that they are given prepare data, and see no model."""
    nodes, _ = m.leaves(args.everything)
    return None if any(each.learned for each in nodes) else m.unknown()


@registers(FUNCTIONS, "save manual_seed nn.utils.clip_grad_norm_ nn.utils.clip_grad_value_", "torch.")
def _inert(m: Machine, args: Arguments) -> Value:
    return m.plain()


@registers(FUNCTIONS, "pack_padded_sequence pad_sequence pack_sequence", "torch.nn.utils.rnn.")
@registers(FUNCTIONS, "torch.nn.utils.parameters_to_vector")
def _packed(m: Machine, args: Arguments) -> Value:
    return m.operation([args.first])


@registers(FUNCTIONS, "torch.nn.utils.rnn.pad_packed_sequence")
def _unpacked(m: Machine, args: Arguments) -> Value:
    return Sequence([_packed(m, args), m.operation([])])
