"""Leaves, what autograd follows from them, and writes to a tensor."""

from __future__ import annotations

from collections.abc import Iterable

from tapewright.frameworks.torch.kinds import STOPS
from tapewright.graph import DISCRETE, Op
from tapewright.interpret import shapes
from tapewright.interpret.core import Data, Machine, Pause, Value
from tapewright.interpret.nodes import AbstractNode, Kind
from tapewright.interpret.unfolding import closure
from tapewright.interpret.values import TRUE
from tapewright.source.places import Place

REQUIRES_GRAD, _SWITCHED_AT = "requires_grad", "<switched at>"
_VIEWS = frozenset(
    {*STOPS, "view", "view_as", "squeeze", "unsqueeze", "transpose", "permute", "narrow", "select"}
)


class Leaf(Data):
    """A tensor at which autograd's graph begins."""

    stays_apart = True
    is_parameter = False
    is_held = False
    """By an optimizer."""
    is_exposed = False
    """Code that is not followed may freeze it or train it."""
    may_be_absent = False
    """As the bias of a layer whose options are not known."""

    def __init__(self, m: Machine, first_value: Data | None = None, requires_grad: Value = TRUE) -> None:
        super().__init__(m, Kind.VARIABLE, Op.VARIABLE, (first_value,) if first_value else ())
        m.learned_nodes += 1
        self.learned, self.shape = True, first_value.shape if first_value else None
        self.state[REQUIRES_GRAD] = requires_grad

    @property
    def is_weight(self) -> bool:
        return self.is_parameter or self.is_held

    def expose(self, m: Machine) -> None:
        self.is_exposed = True

    def deep_copy(self, m: Machine) -> Leaf:
        copy = Leaf(m, None, self.state[REQUIRES_GRAD])
        copy.is_parameter, copy.may_be_absent, copy.shape = self.is_parameter, self.may_be_absent, self.shape
        copy.layer = self.layer and self.layer._replace(built=m.place)
        return copy


def leaf_from(m: Machine, given: Value, requires_grad: Value = TRUE) -> Leaf:
    """One that starts as a copy of this value, whose history it does not have."""
    copied = [before_its_stop(each) for each in m.leaves([given])[0]]
    first = m.operation(copied, Op.COPY, "variable-copy")
    first.shape, first.wild, first.foreign = shapes.of(given), False, False
    return Leaf(m, first, requires_grad)


def is_tensor(value: Value | None) -> bool:
    """Known to be one, or computed from weights and so taken for one."""
    if not isinstance(value, Data) or value.kind is Kind.HOST or value.model:
        return False
    return value.kind is not Kind.UNKNOWN or value.learned


def is_leaf(node: AbstractNode) -> bool:
    """A model that is not in view stands for its own parameters."""
    return node.op is Op.VARIABLE or node.model


def may_be_trained(listed: Data) -> bool:
    """A module lists every unknown object that it holds. Only one that is called can be a module."""
    return listed.kind is not Kind.UNKNOWN or listed.model or listed.was_called


def requires_grad(leaf: AbstractNode) -> bool | None:
    assert isinstance(leaf, Data)
    return leaf.state[REQUIRES_GRAD].truth() if REQUIRES_GRAD in leaf.state else leaf.trainable


def switch(m: Machine, leaf: Data, value: Value) -> None:
    leaf.state.setdefault(REQUIRES_GRAD, TRUE)
    m.learned_nodes += 1
    # A model that is not in view may have been switched in part.
    m.write(leaf, REQUIRES_GRAD, value if isinstance(leaf, Leaf) or value.truth() else m.plain())
    m.write(leaf, _SWITCHED_AT, m.plain())


def switched_at(leaf: AbstractNode) -> Place:
    mark = leaf.state.get(_SWITCHED_AT) if isinstance(leaf, Data) else None
    return mark.place if isinstance(mark, Data) else leaf.place


def passes_gradient(node: AbstractNode) -> bool:
    """Whether autograd may join it to its inputs, if only to give them zeros."""
    if node.op is Op.KEY or node.op is Op.CONDITION or node.kind is Kind.HOST or is_leaf(node):
        return False
    if node.cut or node.op in DISCRETE:
        return node.cut == "zero-gradient-op" and not node.paused_at
    return not node.paused_at or node.op <= Op.CONDITION


def followed_from(values: Iterable[AbstractNode]) -> dict[AbstractNode, None]:
    """All that a backward pass from these may visit."""
    return closure(values, lambda node: node.edges if passes_gradient(node) else ())


def is_tracked(m: Machine, value: Value) -> bool | None:
    """Whether it requires a gradient."""
    nodes, objects = m.leaves([value])
    behind = followed_from(nodes)
    m.spend(len(behind) // 16)
    states = {requires_grad(node) for node in behind if is_leaf(node)}
    if objects or any(node.foreign and not node.cut and not node.paused_at for node in behind):
        return None
    is_open = any(node.op in (Op.CHOICE, Op.UNKNOWN) or node.may_be_paused for node in behind)
    return False if states <= {False} else None if is_open or True not in states else True


def is_paused(m: Machine) -> bool:
    return isinstance(m.context.switch.pause, Pause)


def name_of(node: AbstractNode) -> str:
    """Of the function or method that gave it."""
    return node.called[0] if isinstance(node, Data) and node.called else ""


def before_its_stop(value: Data) -> Data:
    """`.detach().cpu()` only makes a tensor ready to be copied or to leave, which is the real cut."""
    earlier: AbstractNode = value
    while earlier.op in (Op.MOVE, Op.CAST) and earlier.inputs and isinstance(earlier.inputs[0], Data):
        if earlier.cut == "stop-gradient":
            value = earlier.inputs[0]
        elif earlier.cut:
            break
        earlier = earlier.inputs[0]
    return value


def base_of(tensor: Data) -> Data | None:
    """The tensor whose memory it shares."""
    first = tensor.inputs[0] if name_of(tensor) in _VIEWS and tensor.inputs else tensor.whole
    return first.current if isinstance(first, Data) else None


def ignores_writes(m: Machine, tensor: Data) -> bool:
    """Autograd does not hear of them, and the tensor keeps its place in the graph."""
    if tensor.op is Op.VARIABLE:
        return True
    return tensor.kind is Kind.TENSOR and is_paused(m) and is_tracked(m, tensor) is not False


def write(m: Machine, tensor: Data, result: Data) -> Data:
    """An operation in place has given this result. Returns what the tensor is now."""
    if ignores_writes(m, tensor) or (tensor.kind is Kind.UNKNOWN and not (tensor.learned or result.learned)):
        return tensor
    base = base_of(tensor)
    result.whole, result.shape = base, tensor.shape
    tensor.become(m, result)
    if base and base.op is not Op.VARIABLE and base.kind is not Kind.HOST:
        is_hidden = name_of(tensor) in STOPS
        part = m.operation([result], Op.MOVE, "stop-gradient") if is_hidden else result
        write(m, base, m.operation([base, part], Op.SCATTER))
    return result


def write_part(m: Machine, tensor: Data, key: Value, value: Value) -> None:
    if tensor.integer:
        value = m.operation([value], Op.CAST, "integer-cast")
    result = m.operation([tensor, m.role(Op.KEY, key), value], Op.SCATTER)
    result.integer = tensor.integer
    write(m, tensor, result)
