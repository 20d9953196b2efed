"""The modules that only hold others: sequences, lists, dictionaries and wrappers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tapewright.frameworks.torch.library.modules import Module, Part
from tapewright.graph import LayerUse
from tapewright.interpret.classes import Class
from tapewright.interpret.containers import Mapping, Sequence, Slice
from tapewright.interpret.core import NONE, Arguments, Items, Machine, Value
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.values import Builtin, constant, is_none

_INSIDE = "<inside>"


class Listed(Module):
    """`Sequential`, `ModuleList` or `ParameterList`."""

    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls, base)
        self.state[_INSIDE] = Sequence(())

    @property
    def inside(self) -> Sequence:
        inside = self.state[_INSIDE]
        assert isinstance(inside, Sequence)
        return inside

    def held(self) -> Iterator[Part]:
        items = self.inside.items
        yield from (Part(f".{index}", value, items.certain) for index, value in enumerate(items.values))
        yield from (part for part in super().held() if part.value not in items.values)

    def initialize(self, m: Machine, args: Arguments) -> Value:
        given = args.first
        if self.base != "Sequential":
            return self.inside.replace(m, Items(()) if is_none(given) else given.elements(m))
        if isinstance(given, Mapping):
            for name, layer in given.state.items():
                m.write(self, name, layer)
            return self.inside.replace(m, Items(given.state.values(), exact=given.exact))
        return self.inside.replace(m, Items(args.everything, exact=not args.spread))

    def set(self, m: Machine, name: str, value: Value) -> None:
        """A module that is given a name takes its turn too."""
        earlier, items = self.state.get(name), self.inside.items
        if earlier in items.values and name.isidentifier():
            self.inside.replace(m, items.like(value if each is earlier else each for each in items.values))
        elif self.base == "Sequential" and (isinstance(value, Module) or not name.isidentifier()):
            self.inside.append(m, value)
        super().set(m, name, value)

    def inherited(self, m: Machine, name: str) -> Value:
        if name in ("append", "extend", "insert", "pop"):
            return self.inside.get(m, name)
        if name == "add_module":
            return Builtin(self._add)
        if name == "__iter__":
            return Builtin(lambda m, args: Sequence(self.inside.items))
        if name == "__getitem__":
            return Builtin(lambda m, args: self._part(m, args.first))
        if name == "__setitem__":
            return Builtin(partial(_put, self.inside))
        return super().inherited(m, name)

    def _add(self, m: Machine, args: Arguments) -> Value:
        layer = args.get(1, "module") or NONE
        if isinstance(name := constant(args.first), str):
            m.write(self, name, layer)
        return self.inside.append(m, layer)

    def _part(self, m: Machine, key: Value) -> Value:
        found = self.inside.item(m, key)
        if not isinstance(key, Slice):
            return found
        part = Listed(m, None, self.base)
        part.state[_INSIDE] = found
        return part

    def forward(self, m: Machine, args: Arguments) -> Value:
        value, items = args.first, self.inside.items
        with m.within(m.context._replace(layer=LayerUse(self.base, self.place, replayed=False))):
            for layer in items.values:
                result = layer.call(m, Arguments([value]))
                # Where the layers or their order are not known, each may get any earlier result.
                value = result if items.certain else m.join([value, result])
        return value


class Keyed(Module):
    """`ModuleDict` or `ParameterDict`."""

    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls, base)
        self.state[_INSIDE] = Mapping()

    def held(self) -> Iterator[Part]:
        yield from (Part(f".{key}", value, True) for key, value in self.state[_INSIDE].state.items())
        yield from super().held()

    def initialize(self, m: Machine, args: Arguments) -> Value:
        return NONE if is_none(args.first) else self.get(m, "update").call(m, Arguments([args.first]))

    def inherited(self, m: Machine, name: str) -> Value:
        inside = self.state[_INSIDE]
        if name in ("keys", "values", "items", "update", "get", "pop"):
            return inside.get(m, name)
        if name == "__iter__":
            return Builtin(lambda m, args: Sequence(inside.elements(m)))
        if name == "__getitem__":
            return Builtin(lambda m, args: inside.item(m, args.first))
        if name == "__setitem__":
            return Builtin(partial(_put, inside))
        return inside.state.get(name) or super().inherited(m, name)


def _put(inside: Value, m: Machine, args: Arguments) -> Value:
    inside.set_item(m, args.first, args.get(1) or NONE)
    return NONE


CLASSES: dict[str, type[Listed | Keyed]] = {
    **dict.fromkeys(("Sequential", "ModuleList", "ParameterList"), Listed),
    **dict.fromkeys(("ModuleDict", "ParameterDict"), Keyed),
}


class Wrapping(Module):
    """It runs the module inside on several devices."""

    def forward(self, m: Machine, args: Arguments) -> Value:
        return self.state["module"].call(m, args)


@registers(FUNCTIONS, "DataParallel parallel.DataParallel parallel.DistributedDataParallel", "torch.nn.")
def _parallel(m: Machine, args: Arguments) -> Value:
    wrapper = Wrapping(m, None, "DataParallel")
    wrapper.state["module"] = args.get(0, "module") or args.first
    return wrapper


@registers(FUNCTIONS, "torch.nn.parallel.data_parallel")
def _call_in_parallel(m: Machine, args: Arguments) -> Value:
    inputs = args.get(1, "inputs") or NONE
    return args.first.call(m, Arguments([*inputs.elements(m).values] if inputs.is_tuple() else [inputs]))


@registers(FUNCTIONS, "spectral_norm weight_norm", "torch.nn.utils.")
@registers(FUNCTIONS, "spectral_norm weight_norm orthogonal", "torch.nn.utils.parametrizations.")
@registers(FUNCTIONS, "torch.nn.SyncBatchNorm.convert_sync_batchnorm")
def _same_module(m: Machine, args: Arguments) -> Value:
    return args.first
