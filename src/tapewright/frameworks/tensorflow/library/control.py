"""TensorFlow's functions that take functions."""

from __future__ import annotations

from functools import partial

from tapewright.analysis.reading_traces import CompiledStep, frozen_in
from tapewright.frameworks.tensorflow.library.idiom import METHODS
from tapewright.graph import Op
from tapewright.interpret.containers import Sequence, flatten, map_structure, zipped
from tapewright.interpret.core import NONE, Arguments, Data, Items, Machine, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import FUNCTIONS, Symbol, registers
from tapewright.interpret.values import Builtin, Wrapper, is_none
from tapewright.source.places import Place


def _spread(m: Machine, values: Value | None) -> Arguments:
    items = Items(()) if values is None or is_none(values) else values.elements(m)
    return Arguments(list(items.values)) if items.exact else Arguments(spread=list(items.values))


@registers(FUNCTIONS, "tf.function")
def _function(m: Machine, args: Arguments) -> Value:
    function = args.get(0, "func")
    if function is None or is_none(function):
        return Builtin(_function)
    return Wrapper(function, partial(_call_compiled, m.place))


def _call_compiled(compiled_at: Place, m: Machine, function: Value, args: Arguments) -> Value:
    earlier = len(m.gradients)
    with m.within(m.context._replace(compiled=True)):
        result = function.call(m, args)
    for request in () if m.context.compiled else m.gradients[earlier:]:
        request.facts.append(partial(frozen_in, CompiledStep(m.place, compiled_at)))
    if not m.context.tapes:
        return result

    # A tape outside sees the whole function as one operation, and no output as made from another.
    def leave(value: Value) -> Value:
        return m.node(value.kind, Op.RESULT, [value]) if isinstance(value, Data) and value.inputs else value

    return map_structure(result, leave) if len(flatten(result)) > 1 else result


@registers(FUNCTIONS, "tf.recompute_grad tf.autograph.experimental.do_not_convert")
def _same_function(m: Machine, args: Arguments) -> Value:
    return args.first


@registers(FUNCTIONS, "tf.custom_gradient")
def _custom_gradient(m: Machine, args: Arguments) -> Value:
    return Wrapper(args.first, _call_with_custom_gradient)


def _call_with_custom_gradient(m: Machine, function: Value, args: Arguments) -> Value:
    value, backward = m.unpack(function.call(m, args), 2)
    # Whatever the forward pass does, the backward function alone decides where gradients go.
    gradients = backward.call(m, Arguments(spread=[m.operation([])]))
    returned = gradients.items if isinstance(gradients, Sequence) else Items([gradients])
    inputs = args.everything
    if returned.exact and len(returned.values) == len(inputs):
        inputs = [
            _refused(m, given, backward) if is_none(gradient) else given
            for given, gradient in zip(inputs, returned.values, strict=True)
        ]
    captured = _captured(m, value, args)
    return map_structure(value, lambda _: m.node(Kind.UNKNOWN, Op.OTHER, inputs, captured))


def _refused(m: Machine, given: Value, backward: Value) -> Data:
    refused = m.operation([given], cut="custom-gradient")
    if isinstance(backward, Function):
        body = backward.node.body
        refused.place = Place(backward.document, body[-1] if isinstance(body, list) else body)
    return refused


def _captured(m: Machine, result: Value, args: Arguments) -> list[Value]:
    """The variables and networks that a function used besides its arguments."""
    pending, seen = m.leaves([result])[0], set(m.leaves(args.everything)[0])
    captured: list[Value] = []
    for node in pending:
        m.spend()
        if node not in seen:
            seen.add(node)
            if node.kind is Kind.VARIABLE or node.model or node.wild:
                captured.append(node)
            else:
                pending.extend(edge for edge in node.edges if isinstance(edge, Data))
    return captured


@registers(FUNCTIONS, "tf.numpy_function tf.py_func")
def _numpy_function(m: Machine, args: Arguments) -> Value:
    function, inputs = args.get(0, "func"), args.get(1, "inp")
    if function and inputs:
        return _call_on_arrays(m, function, _spread(m, inputs))
    return Builtin(lambda m, decorated: Wrapper(decorated.first, _call_on_arrays))


def _call_on_arrays(m: Machine, function: Value, args: Arguments) -> Value:
    """No gradient reaches its arguments, nor the models that its body calls."""

    def cut(result: Value) -> Value:
        node = m.operation([*args.everything, result], cut="host-function")
        node.kind = Kind.UNKNOWN
        return node

    if not isinstance(function, Function | Builtin):
        return cut(NONE)
    arrays = Arguments([m.plain() for _ in args.positional], spread=[m.plain() for _ in args.spread[:1]])
    with m.within(m.context._replace(compiled=False, host_function=m.place)):
        results = function.call(m, arrays)
    if isinstance(results, Sequence) and results.items.exact:
        return Sequence(map(cut, results.items.values))
    return cut(Sequence(m.leaves([results])[0]))


@registers(FUNCTIONS, "tf.py_function")
def _py_function(m: Machine, args: Arguments) -> Value:
    function, inputs = args.get(0, "func"), args.get(1, "inp")
    if function and inputs:
        return _call_eagerly(m, function, _spread(m, inputs))
    return Builtin(lambda m, decorated: Wrapper(decorated.first, _call_eagerly))


def _call_eagerly(m: Machine, function: Value, args: Arguments) -> Value:
    with m.within(m.context._replace(compiled=False, host_function=m.place)):
        return m.node(Kind.UNKNOWN, Op.MOVE, [function.call(m, args)])


@registers(FUNCTIONS, "tf.cond")
def _cond(m: Machine, args: Arguments) -> Value:
    arms = [args.get(1, "true_fn", "fn1") or NONE, args.get(2, "false_fn", "fn2") or NONE]
    return m.decided_by(args.first, m.branch(arms, lambda arm: arm.call(m, Arguments())) or NONE)


@registers(FUNCTIONS, "tf.while_loop")
def _while_loop(m: Machine, args: Arguments) -> Value:
    body, state = args.get(1, "body") or NONE, args.get(2, "loop_vars") or NONE
    state = map_structure(state, lambda value: value if isinstance(value, Data) else m.operation([value]))
    for _ in range(3):
        state = body.call(m, _spread(m, state))
        state = Sequence([state]) if isinstance(state, Data) else state
    return state


@registers(FUNCTIONS, "tf.map_fn tf.vectorized_map tf.map")
def _map_fn(m: Machine, args: Arguments) -> Value:
    element = _rows(m, args.get(1, "elems", "elements", "xs"))
    return _rows(m, (args.get(0, "fn", "function", "f") or NONE).call(m, Arguments([element])))


@registers(FUNCTIONS, "tf.scan tf.foldl tf.foldr")
def _scan(m: Machine, args: Arguments) -> Value:
    elements = args.get(1, "elems")
    if len(args.positional) > 2 or elements is None:  # the third position differs in `keras.ops.scan`
        return m.unknown(*args.everything)
    element = _rows(m, elements)
    state = args.get(None, "initializer") or element
    for _ in range(3):
        state = (args.get(0, "fn") or NONE).call(m, Arguments([state, element]))
    return _rows(m, state)


def _rows(m: Machine, nest: Value | None) -> Value:
    return map_structure(nest or NONE, lambda value: m.node(Kind.UNKNOWN, Op.MOVE, [value]))


@registers(FUNCTIONS, "tf.nest.flatten keras.tree.flatten")
def _flatten(m: Machine, args: Arguments) -> Value:
    return Sequence(Items(flatten(args.first), certain=False))


@registers(FUNCTIONS, "tf.nest.map_structure keras.tree.map_structure")
def _map_structure(m: Machine, args: Arguments) -> Value:
    function, *nests = args.positional or [NONE]
    leaves = [flatten(nest) for nest in nests]
    if len({len(each) for each in leaves}) != 1 or args.spread:
        return m.unknown(*args.everything)
    rows = iter(zipped(m, [Items(each) for each in leaves]).values)
    return map_structure(nests[0], lambda _: function.call(m, _spread(m, next(rows))))


class Strategy(Data):
    pass


for _name in ("MirroredStrategy", "OneDeviceStrategy", "MultiWorkerMirroredStrategy", "get_strategy"):
    FUNCTIONS[f"tf.distribute.{_name}"] = lambda m, args: Strategy(m, Kind.UNKNOWN, Op.INPUT)


@registers(METHODS, "run experimental_run_v2")
def _run(m: Machine, strategy: Data, args: Arguments) -> Value | None:
    function = args.get(0, "fn")
    if (
        not isinstance(strategy, Strategy)
        or function is None
        or isinstance(function, Symbol)
        or args.get(2, "kwargs")
    ):
        return None
    return function.call(m, _spread(m, args.get(1, "args")))
