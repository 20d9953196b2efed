"""The calls that take a gradient, and `.grad`."""

from __future__ import annotations

from functools import partial

from tapewright.frameworks.torch.calls import NAME
from tapewright.frameworks.torch.library import tensors
from tapewright.frameworks.torch.library.grad_mode import Mode
from tapewright.frameworks.torch.library.idiom import ATTRIBUTES, METHODS, SETTERS
from tapewright.frameworks.torch.library.journal import Act, Event, Journal, Pass
from tapewright.graph import Op, Unknown
from tapewright.interpret.containers import Sequence, map_structure
from tapewright.interpret.core import NONE, Arguments, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind, Request
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.values import FALSE, Builtin, constant, is_none

RETAINED = "<retains its gradient>"


@registers(METHODS, "backward")
def _backward(m: Machine, loss: Data, args: Arguments) -> Value:
    """An unknown object that is given a loss, such as an accelerator, sends that one back."""
    is_helper = not tensors.is_tensor(loss) and tensors.is_tensor(args.get(0, "loss"))
    Journal.of(m).backward(args.first if is_helper else loss)
    return NONE


@registers(FUNCTIONS, "torch.autograd.backward")
def backward(m: Machine, args: Arguments) -> Value:
    Journal.of(m).backward(args.get(0, "tensors", "loss") or args.first)
    return NONE


@registers(METHODS, "retain_grad register_hook")
def _retain(m: Machine, tensor: Data, args: Arguments) -> Value:
    tensor.state[RETAINED] = NONE
    return m.unknown()


class Gradient(Data):
    """What `.grad` holds."""

    of: Data


@registers(ATTRIBUTES, "grad")
def _read(m: Machine, tensor: Data, args: Arguments) -> Value:
    Journal.of(m).note(Event(Act.READ, m.place, [tensor]))
    gradient = Gradient(m, Kind.UNKNOWN, Op.INPUT)
    gradient.of = tensor
    return gradient


@registers(SETTERS, "grad _grad")
def _assign(m: Machine, tensor: Data, value: Value) -> None:
    Journal.of(m).note(Event(Act.CLEAR if is_none(value) else Act.FEED, m.place, [tensor]))


def _ask(m: Machine, outputs: Value, inputs: Value) -> Request:
    sources, objects = m.leaves([inputs])
    if any(map(tensors.is_leaf, sources)):
        sources = [each for each in sources if each.learned or tensors.may_be_trained(each)]
    taken = Pass(m, outputs, Journal.of(m).spent_at)
    request = taken.ask(NAME, [*sources])
    is_listed = not isinstance(inputs, Sequence) or inputs.items.certain
    request.certain = is_listed and not any(getattr(each, "may_be_absent", False) for each in sources)
    if taken.has_strangers:
        request.rules = frozenset()
    if objects:
        request.doubt = Unknown(m.place, "is given inputs that were not followed")
    m.gradients.append(request)
    return request


@registers(FUNCTIONS, "torch.autograd.grad")
def _grad(m: Machine, args: Arguments) -> Value:
    outputs, inputs = args.get(0, "outputs"), args.get(1, "inputs")
    if outputs is None or inputs is None:
        return m.foreign(wild=True)
    request = _ask(m, outputs, inputs)
    options = (args.get(6, "allow_unused"), args.get(None, "materialize_grads"))
    request.filtered = bool(args.spread) or any((each or FALSE).truth() is not False for each in options)
    is_in_graph = None if args.spread else (args.get(4, "create_graph") or FALSE).truth()
    target = request.target
    assert isinstance(target, Data)

    def gradient(source: Value) -> Value:
        result = m.operation([target], Op.GRADIENT)
        result.shape, result.may_be_paused = getattr(source, "shape", None), not is_in_graph
        result.paused_at = m.place if is_in_graph is False else None
        return result

    items = Items([inputs]) if isinstance(inputs, Data) else inputs.elements(m)
    is_one = not isinstance(inputs, Data) or inputs.kind is not Kind.UNKNOWN
    return Sequence(Items(map(gradient, items.values), exact=items.exact and is_one))


def _transform(m: Machine, made: Arguments, *, with_value: bool) -> Value:
    """`torch.func.grad` gives zeros where autograd would give nothing."""
    position = constant(made.get(1, "argnums")) if made.get(1, "argnums") else 0
    has_aux = (made.get(2, "has_aux") or FALSE).truth()

    def as_leaf(value: Value) -> Value:
        leaf = tensors.Leaf(m)
        leaf.name, leaf.shape = value.name, getattr(value, "shape", None)
        return leaf

    def call(m: Machine, args: Arguments) -> Value:
        if not isinstance(position, int) or position >= len(args.positional) or has_aux is None:
            m.unfollowed[m.at] = Unknown(m.place, "is given arguments that were not followed")
            return m.unknown(made.first, *args.everything)
        given, inputs = list(args.positional), map_structure(args.positional[position], as_leaf)
        given[position] = inputs
        result = Mode(NONE).run(m, made.first, Arguments(given, args.keywords, args.spread))
        request = _ask(m, m.unpack(result, 2)[0] if has_aux else result, inputs)
        request.place, request.zeros = made_at, True
        outer = [*m.leaves([result])[0], *m.leaves(args.everything)[0]]
        slopes = map_structure(inputs, lambda _: m.operation(outer, Op.GRADIENT))
        extra = result if with_value else m.unpack(result, 2)[1] if has_aux else None
        return Sequence([slopes, extra]) if extra else slopes

    made_at = m.place
    return Builtin(call)


FUNCTIONS["torch.func.grad"] = partial(_transform, with_value=False)
FUNCTIONS["torch.func.grad_and_value"] = partial(_transform, with_value=True)
