"""Optimizers, and the objects that step them."""

from __future__ import annotations

from tapewright.frameworks.torch.library import tensors
from tapewright.frameworks.torch.library.idiom import METHODS
from tapewright.frameworks.torch.library.journal import Act, Event, Journal
from tapewright.frameworks.torch.library.modules import METHODS_OF_MODULES, Module
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph import Op
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Mapping, Sequence
from tapewright.interpret.core import NONE, Arguments, Data, Items, Machine, Value
from tapewright.interpret.nodes import AbstractNode, Kind
from tapewright.interpret.symbols import BASES, FAMILIES, FUNCTIONS, Symbol, registers
from tapewright.interpret.unfolding import closure
from tapewright.interpret.values import Builtin, is_none


class Optimizer(Instance):
    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls)
        self.base, self.place = base, m.place
        self.listed_at = m.place.argument(0, "params") or m.place
        self.held: list[Data] = []
        """An unknown object stands for the parameters that it may have."""
        self.is_exposed = False

    def inherited(self, m: Machine, name: str) -> Value:
        if name in ("__init__", "add_param_group"):
            return Builtin(self._add)
        if name == "step":
            return Builtin(self._step)
        if name == "zero_grad":
            return Builtin(lambda m, args: _clear(m, self, self.held))
        if name == "param_groups":
            group = Mapping([("params", Sequence(Items(self.held, exact=False)))])
            group.set_item(m, m.plain(), m.unknown())
            return Sequence(Items([group], exact=False))
        if name in ("state_dict", "load_state_dict"):
            return Builtin(lambda m, args: m.unknown())
        return super().inherited(m, name)

    def _add(self, m: Machine, args: Arguments) -> Value:
        self.held = [*self.held, *hold(m, args.get(0, "params", "param_group") or args.first)]
        return NONE

    def _step(self, m: Machine, args: Arguments) -> Value:
        given = args.get(0, "closure")
        loss = NONE if given is None or is_none(given) else given.call(m, Arguments())
        Journal.of(m).note(Event(Act.STEP, m.place, self.held, self, self.listed_at))
        return loss

    def expose(self, m: Machine) -> None:
        self.is_exposed = True


def hold(m: Machine, given: Value, depth: int = 6) -> list[Data]:
    """The tensors in a list of parameters or of groups."""
    if isinstance(given, Mapping) and "params" in given.state:
        return hold(m, given.state["params"], depth)
    if not isinstance(given, Data):
        contents = None if isinstance(given, Symbol) or not depth else given.contents()
        return (
            [m.foreign()] if contents is None else [e for part in contents for e in hold(m, part, depth - 1)]
        )
    options = closure([given.current], lambda node: node.inputs if _is_open(node) else ())
    found = [each for each in options if isinstance(each, Data) and not _is_open(each)]
    for leaf in found:
        if isinstance(leaf, Leaf):
            leaf.is_held = True
            leaf.may_be_absent |= len(found) > 1
    return [each for each in found if each.kind is not Kind.HOST]


def _is_open(node: AbstractNode) -> bool:
    return node.op is Op.CHOICE and not node.model


@registers(BASES, "torch.optim")
def _optimizer(m: Machine, dotted: str, cls: Class | None) -> Instance | None:
    return None if "scheduler" in dotted or "swa_utils" in dotted else Optimizer(m, cls, Symbol(dotted).last)


@registers(FAMILIES, "torch.optim.lr_scheduler")
def _scheduler(m: Machine, dotted: str, args: Arguments) -> Value:
    return m.unknown()


def _clear(m: Machine, by: Value, cleared: list[Data]) -> Value:
    Journal.of(m).note(Event(Act.CLEAR, m.place, cleared, by))
    return NONE


def _clear_module(m: Machine, module: Module, args: Arguments) -> Value:
    return _clear(m, module, m.leaves([Sequence(module.parameters(m))])[0])


METHODS_OF_MODULES["zero_grad"] = _clear_module


def _given_to(made: Data) -> list[Data]:
    """Another library's optimizer is known by the parameters that it was made with."""
    given = made.maybe if made.op is Op.UNKNOWN else ()
    found = [each for each in given if isinstance(each, Data) and tensors.is_leaf(each)]
    for leaf in found:
        if isinstance(leaf, Leaf):
            leaf.is_held = True
    return found


def may_step(value: Value) -> bool:
    return isinstance(value, Optimizer) or (isinstance(value, Data) and bool(_given_to(value)))


@registers(METHODS, "step")
def _step_unknown(m: Machine, owner: Data, args: Arguments) -> Value | None:
    if args.everything or not (held := _given_to(owner)):
        return None
    Journal.of(m).note(
        Event(Act.STEP, m.place, held, owner, owner.place.argument(0, "params") or owner.place)
    )
    return NONE


@registers(METHODS, "zero_grad")
def _clear_unknown(m: Machine, owner: Data, args: Arguments) -> Value:
    return _clear(m, owner, _given_to(owner) or [owner])


@registers(FUNCTIONS, "torch.amp.GradScaler")
def _scaler(m: Machine, args: Arguments) -> Value:
    scaler = Instance(m, None)
    scaler.state["scale"] = Builtin(lambda m, args: args.first)
    scaler.state["step"] = Builtin(lambda m, args: args.first.get(m, "step").call(m, Arguments()))
    for name in ("update", "unscale_", "get_scale", "state_dict", "load_state_dict"):
        scaler.state[name] = Builtin(lambda m, args: m.plain())
    return scaler


@registers(METHODS, "scale")
def _scale_unknown(m: Machine, scaler: Data, args: Arguments) -> Value | None:
    """What is scaled and at once sent backward is a loss."""
    is_sent_back = getattr(m.place.parent, "attr", None) == "backward"
    return args.first if is_sent_back and len(args.everything) == 1 else None
