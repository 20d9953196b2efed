"""The ways to make a leaf, to freeze it and to write to it."""

from __future__ import annotations

from tapewright.frameworks.torch.library import operations, tensors
from tapewright.frameworks.torch.library.idiom import ATTRIBUTES, METHODS, SETTERS
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph import Op
from tapewright.interpret.core import NONE, Arguments, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.unfolding import closure
from tapewright.interpret.values import FALSE, TRUE


@registers(FUNCTIONS, "torch.nn.Parameter torch.nn.UninitializedParameter")
def _parameter(m: Machine, args: Arguments) -> Value:
    leaf = tensors.leaf_from(m, args.get(0, "data") or NONE, args.get(1, "requires_grad") or TRUE)
    leaf.is_parameter = True
    return leaf


@registers(FUNCTIONS, "torch.autograd.Variable")
def _variable(m: Machine, args: Arguments) -> Value:
    wanted = args.get(None, "requires_grad") or FALSE
    if wanted.truth() is not False:
        return tensors.leaf_from(m, args.first, wanted)
    return operations.copy_of(m, args.first)


def set_requires_grad(m: Machine, tensor: Data, value: Value) -> Data:
    if tensors.is_leaf(tensor):
        tensors.switch(m, tensor, value)
    elif tensor.op is Op.CHOICE and tensor.kind is not Kind.TENSOR and (options := _leaves_among(tensor)):
        for leaf in options:
            tensors.switch(m, leaf, m.plain())
    elif tensor.kind is Kind.UNKNOWN and not tensor.learned and (tensor.foreign or tensor.op is Op.UNKNOWN):
        tensors.switch(m, tensor, value)  # it may be a model, or a tensor with a history
        tensor.learned = value.truth() is not False
    elif value.truth() is not False and tensors.is_tracked(m, tensor) is False:
        tensor.become(m, tensors.leaf_from(m, tensor, value))
    elif value.truth() is not False and tensors.is_tracked(m, tensor) is None:
        unsure = m.operation([tensor, Leaf(m)], Op.IDENTITY)
        unsure.doubt = "makes a new leaf if the tensor did not require a gradient before"
        tensor.become(m, unsure)
    return tensor.current


SETTERS["requires_grad"] = set_requires_grad


def _leaves_among(choice: Data) -> list[Data]:
    options = closure([choice], lambda node: node.inputs if node.op is Op.CHOICE else ())
    return [node for node in options if isinstance(node, Data) and tensors.is_leaf(node)]


@registers(METHODS, "requires_grad_")
def _requires_grad(m: Machine, tensor: Data, args: Arguments) -> Value:
    return set_requires_grad(m, tensor, args.get(0, "requires_grad", "mode") or TRUE)


@registers(ATTRIBUTES, "requires_grad is_leaf is_cuda is_sparse training layout")
def _description(m: Machine, tensor: Data, args: Arguments) -> Value:
    return m.plain()


@registers(ATTRIBUTES, "data")
def _data(m: Machine, tensor: Data, args: Arguments) -> Value | None:
    return operations.stopped(m, tensor, "data") if tensors.is_tensor(tensor) else None


@registers(ATTRIBUTES, "value")
def _value(m: Machine, variable: Data, args: Arguments) -> Value | None:
    """The parameter inside a variable of Keras."""
    return variable if variable.kind is Kind.VARIABLE else None


@registers(METHODS, "detach")
def _detach(m: Machine, tensor: Data, args: Arguments) -> Value:
    return operations.stopped(m, tensor, "detach")


@registers(METHODS, "detach_")
def _detach_in_place(m: Machine, tensor: Data, args: Arguments) -> Value:
    if tensors.is_leaf(tensor):
        return set_requires_grad(m, tensor, FALSE)
    tensor.become(m, operations.stopped(m, tensor, "detach_"))
    return tensor.current


FUNCTIONS["torch.detach"] = lambda m, args: operations.stopped(m, args.first, "detach")


@registers(SETTERS, "data")
def _overwrite(m: Machine, tensor: Data, value: Value) -> None:
    """Weights that a network has computed are a cut. Another network's own weights are only a new start."""
    if not isinstance(tensor, Leaf):
        tensors.write(m, tensor, m.operation([tensor, operations.stopped(m, value, "data")], Op.SCATTER))
    elif isinstance(value, Data) and value.learned:
        given = tensors.before_its_stop(value)
        behind = tensors.followed_from([given])
        if tensor not in behind and any(node.op is Op.MATMUL and not node.paused_at for node in behind):
            tensor.store(m, m.operation([given], Op.COPY, "variable-copy"))


@registers(METHODS, "copy_")
def _copy(m: Machine, tensor: Data, args: Arguments) -> Value:
    base = tensors.base_of(tensor) or tensor
    if isinstance(base, Leaf):
        _overwrite(m, base, args.first)
        return tensor
    return tensors.write(m, tensor, m.operation([args.first], Op.SCATTER))
