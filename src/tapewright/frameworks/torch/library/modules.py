"""`nn.Module`: the parts that it registers, its parameters, its mode and its call."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tapewright.frameworks.torch.library import tensors
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph import Op
from tapewright.interpret.classes import COMPUTED_NAMES, Class, Instance
from tapewright.interpret.containers import Mapping, Sequence, map_structure
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import Symbol
from tapewright.interpret.undo import next_serial
from tapewright.interpret.values import FALSE, TRUE, Builtin, Choice, constant

WATCHERS: list[Callable[[Machine, Module, Arguments, Value], None]] = []
"""Each is shown every call of a module, with its result."""
METHODS_OF_MODULES: dict[str, Callable[[Machine, Module, Arguments], Value]] = {}

_HOOKS = "<hooks>"
_KEEPS_ITSELF = ("to", "cuda", "cpu", "float", "double", "half", "bfloat16", "type", "share_memory")
_INERT = ("__init__", "buffers", "named_buffers", "flatten_parameters", "reset_parameters")


class Part(NamedTuple):
    path: str
    """From the module that was asked, such as `.layers.0`."""
    value: Value
    is_sure: bool


class Module(Instance):
    holds_weights = True
    is_complete = True
    """False if a base class that is not known may give it further parts."""

    def __init__(self, m: Machine, cls: Class | None, base: str = "Module") -> None:
        super().__init__(m, cls)
        m.learned_nodes += 1
        self.base, self.place = base, m.place
        self.state.update({"training": TRUE, _HOOKS: Sequence(())})

    def held(self) -> Iterator[Part]:
        """Its own attributes and elements, whether or not they are registered."""
        return (Part(f".{key}", value, True) for key, value in self.state.items() if isinstance(key, str))

    def parts(self) -> list[Part]:
        """Itself and all that is registered in it: modules, parameters, and unknown objects that may be."""
        found: list[Part] = []
        pending, seen = [Part("", self, True)], set[Value]()
        while pending:
            path, value, is_sure = part = pending.pop()
            if value in seen:
                continue
            seen.add(value)
            if isinstance(value, Choice):
                pending += (Part(path, option, False) for option in value.options)
            elif isinstance(value, Data) and value.op is Op.CHOICE and value.kind is not Kind.TENSOR:
                pending += (Part(path, each, False) for each in value.inputs if isinstance(each, Data))
            elif _may_register(value):
                found.append(part)
                inner = reversed([*value.held()]) if isinstance(value, Module) else ()
                pending += (Part(path + each.path, each.value, is_sure and each.is_sure) for each in inner)
        return found

    def modules(self) -> list[Module]:
        return [part.value for part in self.parts() if isinstance(part.value, Module)]

    def parameters(self, m: Machine) -> Items:
        """An unknown object stands for the parameters that it may have."""
        parts = self.parts()
        m.spend(len(parts) // 4)
        found = [part for part in parts if isinstance(part.value, Data)]
        for path, leaf, _ in found:
            if isinstance(leaf, Leaf):
                leaf.name = max(leaf.name, (self.name or "model") + path, key=lambda name: name.count("."))
        unseen = [p.value.unseen for p in parts if isinstance(p.value, Module) and not p.value.is_complete]
        values = [*(part.value for part in found), *unseen]
        return Items(values, exact=False, certain=all(part.is_sure for part in found))

    def inherited(self, m: Machine, name: str) -> Value:
        if name in METHODS_OF_MODULES:
            return Builtin(lambda m, args: METHODS_OF_MODULES[name](m, self, args))
        if name == "__call__":
            return Builtin(self._invoke)
        if name == "forward":
            return Builtin(self.forward)
        if name in _KEEPS_ITSELF:
            return Builtin(lambda m, args: self)
        if name in _INERT:
            return Builtin(lambda m, args: self.initialize(m, args) if name == "__init__" else m.unknown())
        return super().inherited(m, name)

    def initialize(self, m: Machine, args: Arguments) -> Value:
        return NONE

    def forward(self, m: Machine, args: Arguments) -> Value:
        return m.unknown(self, *args.everything)

    def _invoke(self, m: Machine, args: Arguments) -> Value:
        result = self.get(m, "forward").call(m, args)
        for hook in self.state[_HOOKS].elements(m).values:
            changed = hook.call(m, Arguments([self, Sequence(args.positional), result]))
            result = result if isinstance(changed, Const) else changed
        for watch in WATCHERS:
            watch(m, self, args, result)
        return result

    def expose(self, m: Machine) -> None:
        super().expose(m)
        for part in self.parts():
            if isinstance(part.value, Leaf):
                part.value.expose(m)

    def is_instance(self, cls: Value) -> bool | None:
        if isinstance(cls, Class):
            return self.cls is not None and cls in self.cls.lineage
        if not isinstance(cls, Symbol) or not self.is_complete:
            return None
        if cls.dotted in ("torch.nn.Module", f"torch.nn.{self.base}"):
            return True
        is_concrete = cls.dotted == f"torch.nn.{cls.last}" and not cls.last.startswith(("_", "RNNBase"))
        return False if is_concrete and not self.base.startswith("Lazy") else None

    def deep_copy(self, m: Machine) -> Value:
        return _copied(m, self, {})


def _may_register(value: Value) -> bool:
    if isinstance(value, Leaf):
        return value.is_parameter
    if isinstance(value, Data):
        return value.kind is Kind.UNKNOWN and value.op in (Op.UNKNOWN, Op.INPUT, Op.ATTRIBUTE)
    return isinstance(value, Module)


def _copied(m: Machine, value: Value, copies: dict[Value, Value]) -> Value:
    if value in copies:
        return copies[value]
    m.spend()
    if isinstance(value, Module):
        made = copies[value] = copy.copy(value)
        made.serial, made.name, made.place, made.state = next_serial(), "", m.place, {}
        for key, held in value.state.items():
            made.state[key] = map_structure(held, lambda each: _copied(m, each, copies))
    elif isinstance(value, Choice):
        copies[value] = Choice(_copied(m, option, copies) for option in value.options)
    elif isinstance(value, Data) and _may_register(value):
        copies[value] = value.deep_copy(m) or m.foreign(value.name)
    return copies.get(value, value)


def _named(m: Machine, items: Items) -> Sequence:
    return Sequence(items.like(Sequence([m.plain(), value]) for value in items.values))


def _as_items(parts: Iterable[Part]) -> Items:
    kept = [part for part in parts if not isinstance(part.value, Leaf)]
    is_exact = all(isinstance(part.value, Module) and COMPUTED_NAMES not in part.path for part in kept)
    return Items((part.value for part in kept), exact=is_exact, certain=all(part.is_sure for part in kept))


def _children(module: Module) -> Items:
    return _as_items(part for part in module.parts() if part.path.count(".") == 1)


def _set_mode(m: Machine, module: Module, mode: Value) -> Value:
    m.write(module, "training", mode)
    for child in _children(module).values:
        if isinstance(child, Module):
            child.get(m, "train").call(m, Arguments([mode]))
    return module


def _set_requires_grad(m: Machine, module: Module, args: Arguments) -> Value:
    for leaf in module.parameters(m).values:
        assert isinstance(leaf, Data)
        tensors.switch(m, leaf, args.get(0, "requires_grad") or TRUE)
    return module


def _apply(m: Machine, module: Module, args: Arguments) -> Value:
    for each in reversed(module.modules()):
        args.first.call(m, Arguments([each]))
    return module


def _register(m: Machine, module: Module, args: Arguments) -> Value:
    name, value = constant(args.get(0, "name")), args.get(1, "module", "param", "tensor") or NONE
    if isinstance(name, str):
        module.set(m, name, value)
    else:
        module.set(m, COMPUTED_NAMES, m.join([module.state.get(COMPUTED_NAMES, value), value]))
    return NONE


def _load(m: Machine, module: Module, args: Arguments) -> Value:
    if (args.get(2, "assign") or FALSE).truth() is not False:
        module.expose(m)
    return m.unknown()


def _state(m: Machine, module: Module, args: Arguments) -> Value:
    """Its tensors are detached, unless it is asked to keep them."""
    weights, state = [each for each in module.parameters(m).values if isinstance(each, Leaf)], Mapping()
    is_kept = (args.get(None, "keep_vars") or FALSE).truth() is not False
    state.set_item(m, m.plain(), m.operation(weights, Op.MOVE, None if is_kept else "stop-gradient"))
    return state


def _add_hook(m: Machine, module: Module, args: Arguments) -> Value:
    m.write(module, _HOOKS, Sequence(module.state[_HOOKS].elements(m) + Items([args.first])))
    return m.unknown()


METHODS_OF_MODULES.update(
    parameters=lambda m, module, args: Sequence(module.parameters(m)),
    named_parameters=lambda m, module, args: _named(m, module.parameters(m)),
    modules=lambda m, module, args: Sequence(_as_items(module.parts())),
    named_modules=lambda m, module, args: _named(m, _as_items(module.parts())),
    children=lambda m, module, args: Sequence(_children(module)),
    named_children=lambda m, module, args: _named(m, _children(module)),
    train=lambda m, module, args: _set_mode(m, module, args.get(0, "mode") or TRUE),
    eval=lambda m, module, args: module.get(m, "train").call(m, Arguments([FALSE])),
    requires_grad_=_set_requires_grad,
    apply=_apply,
    state_dict=_state,
    load_state_dict=_load,
    register_forward_hook=_add_hook,
    **dict.fromkeys(("add_module", "register_module", "register_parameter", "register_buffer"), _register),
)
