"""Gradient tapes, the other ways to ask for a gradient, and the optimizers that apply it."""

from __future__ import annotations

from functools import partial

from tapewright.frameworks.tensorflow import calls
from tapewright.frameworks.tensorflow.calls import NAME
from tapewright.frameworks.tensorflow.library.graph_mode import GraphOptimizer
from tapewright.frameworks.tensorflow.library.idiom import METHODS
from tapewright.frameworks.tensorflow.library.remaking import remade_optimizer, remade_weights
from tapewright.graph import PASSIVE, Op, Unknown
from tapewright.interpret.containers import Sequence, flatten, map_structure
from tapewright.interpret.core import NONE, Arguments, Const, Data, Machine, Value
from tapewright.interpret.nodes import AbstractNode, Applied, Kind, Recording, Request
from tapewright.interpret.symbols import FUNCTIONS, Symbol, registers
from tapewright.interpret.undo import next_serial
from tapewright.interpret.values import ANYTHING, TRUE, Builtin, Choice, constant, is_none
from tapewright.source.places import callee_name


class TapeObject(Value):
    def __init__(self, tape: Recording) -> None:
        super().__init__()
        self.tape = tape
        self._entered = False

    def enter(self, m: Machine) -> Value:
        if not self._entered:
            self._entered, self.tape.place = True, m.place
        m.context = m.context._replace(tapes=(m.context.tapes or frozenset()) | {self.tape})
        return self

    def expose(self, m: Machine) -> None:
        self.tape.out_of_sight = True

    def get(self, m: Machine, name: str) -> Value:
        match name:
            case "watch":
                return Builtin(self._watch)
            case "gradient" | "jacobian" | "batch_jacobian":
                return Builtin(lambda m, args: self._gradient(m, args, zeros=name == "batch_jacobian"))
            case "stop_recording":
                return Builtin(lambda m, args: _Pause(self.tape))
            case "watched_variables" | "reset":
                return Builtin(lambda m, args: m.foreign())
        self.expose(m)
        return Builtin(lambda m, args: self)

    def _watch(self, m: Machine, args: Arguments) -> Value:
        nodes, objects = m.leaves(args.everything)
        self.tape.out_of_sight |= bool(objects)
        for node in nodes:
            node.learned = True
            self.tape.watched.setdefault(node, (next_serial(), m.place))
        return NONE

    def _gradient(self, m: Machine, args: Arguments, *, zeros: bool) -> Value:
        target, sources = args.get(0, "target"), args.get(1, "sources", "source")
        if not target or not sources:
            return m.unknown(ANYTHING, *args.everything)
        self.tape.out_of_sight |= not self._entered
        call = ask(m, target, sources, self.tape)
        unconnected = args.get(3, "unconnected_gradients")
        word = unconnected.last if isinstance(unconnected, Symbol) else constant(unconnected)
        call.zeros = zeros or (unconnected is not None and str(word).lower() != "none")
        return _results(m, call, sources, args.get(2, "output_gradients") or NONE)


class _Pause(Value):
    def __init__(self, tape: Recording) -> None:
        super().__init__()
        self._tape = tape

    def enter(self, m: Machine) -> Value:
        m.context = m.context._replace(tapes=m.context.tapes and m.context.tapes - {self._tape})
        return NONE


@registers(FUNCTIONS, "tf.GradientTape")
def _tape(m: Machine, args: Arguments) -> Value:
    automatic = (args.get(1, "watch_accessed_variables") or TRUE).truth()
    return TapeObject(Recording(m.place, watches_variables=automatic is not False))


def record(m: Machine, function: Value, args: Arguments) -> tuple[Recording, Value]:
    """Call the function under a new tape, as an optimizer or `fit` does."""
    tape = TapeObject(Recording(m.place))
    with m.within(m.context):
        tape.enter(m)
        return tape.tape, function.call(m, args)


def ask(m: Machine, target: Value, sources: Value | None, tape: Recording | None) -> Request:
    """Note a request for a gradient. It is judged later, once the program's use of the result is known."""
    nodes, certain = (None, False) if sources is None else _nodes(m, sources)
    whole = m.node(Kind.UNKNOWN, Op.IDENTITY, [target])
    call = Request(NAME, m.place, whole, nodes, tape, certain, m.whole_program)
    if not m.context.compiled:
        call.facts.append(remade_weights)
    m.gradients.append(call)
    return call


def _nodes(m: Machine, sources: Value, depth: int = 8) -> tuple[list[AbstractNode], bool]:
    """The nodes in a nest of sources, and whether each of them is surely there."""
    if isinstance(sources, Data):
        return [sources], True
    contents = sources.contents()
    if contents is None or not depth or isinstance(sources, Symbol):
        return [m.foreign()], False
    parts = [_nodes(m, part, depth - 1) for part in contents]
    unsure = isinstance(sources, Choice) or (isinstance(sources, Sequence) and not sources.items.certain)
    return [node for nodes, _ in parts for node in nodes], not unsure and all(sure for _, sure in parts)


def _results(m: Machine, call: Request, sources: Value, upstream: Value) -> Value:
    assert isinstance(call.target, Data)
    target = call.target

    def result(source: Value) -> Value:
        gradient = m.node(Kind.UNKNOWN, Op.GRADIENT, [target, upstream])
        gradient.gradient, gradient.taken_for = call, source if isinstance(source, Data) else None
        return gradient

    return map_structure(sources, result)


@registers(FUNCTIONS, "tf.gradients keras.backend.gradients")
def _graph_gradients(m: Machine, args: Arguments) -> Value:
    target, sources = args.get(0, "ys", "loss") or NONE, args.get(1, "xs", "variables") or m.foreign()
    call = ask(m, target, sources, None)
    listed = (
        Sequence([sources]) if isinstance(sources, Data) and sources.kind is not Kind.UNKNOWN else sources
    )
    return _results(m, call, listed, args.get(2, "grad_ys") or NONE)


@registers(FUNCTIONS, "tf.implicit_gradients tf.implicit_value_and_gradients")
def _implicit_gradients(m: Machine, made: Arguments) -> Value:
    return Builtin(lambda m, args: _minimize_function(m, made.first, args, None))


@registers(METHODS, "minimize compute_gradients")
def _minimize(m: Machine, optimizer: Data, args: Arguments) -> Value | None:
    loss, tape = args.get(0, "loss"), args.get(None, "tape")
    sources = args.get(None, "var_list") or next(iter(_lists(args.positional[1:2])), None)
    if isinstance(tape, TapeObject) and loss:
        return _results(m, ask(m, loss, sources, tape.tape), m.foreign(), NONE)
    if isinstance(optimizer, GraphOptimizer) and isinstance(loss, Data):
        return _results(m, ask(m, loss, None if is_none(sources) else sources, None), m.foreign(), NONE)
    if loss is None or isinstance(loss, Data | Const | Choice | Symbol):
        m.unfollowed[m.at] = Unknown(m.place, "is given a loss whose making was not followed")
        return None
    return _minimize_function(m, loss, Arguments(), None if is_none(sources) else sources)


def _lists(values: list[Value]) -> list[Value]:
    """In TensorFlow 1 the second argument is the step counter, not the variables."""
    return [value for value in values if isinstance(value, Sequence)]


def _minimize_function(m: Machine, loss: Value, args: Arguments, sources: Value | None) -> Value:
    tape, target = record(m, loss, args)
    call = ask(m, target, sources, tape)
    return _results(m, call, m.foreign(), NONE)


@registers(METHODS, "apply_gradients")
def _apply_gradients(m: Machine, optimizer: Data, args: Arguments) -> Value:
    items = args.first.elements(m)
    pairs = [m.unpack(pair, 2) for pair in items.values]
    columns = (Sequence(items.like(pair[side] for pair in pairs)) for side in (0, 1))
    return _apply(m, optimizer, Arguments(list(columns))) or NONE


@registers(METHODS, "apply")
def _apply(m: Machine, optimizer: Data, args: Arguments) -> Value | None:
    variables = args.get(1, "trainable_variables") or Sequence(())
    requests = _origins(m, args.first)
    if requests:
        gradients, updated = args.first.elements(m), variables.elements(m)
        in_step = len(gradients.values) == len(updated.values) and gradients.certain and updated.certain
        pairs = [
            (gradient.taken_for, variable)
            for gradient, variable in zip(gradients.values, updated.values, strict=False)
            if in_step and isinstance(gradient, Data) and gradient.taken_for and isinstance(variable, Data)
        ]
        applied = Applied(
            m.place, _nodes(m, variables)[0], requests, [*pairs], gradients.exact and updated.exact
        )
        for request in requests:
            request.update = request.update or applied
            if kind := not m.context.compiled and callee_name(optimizer.place.node):
                request.facts.append(partial(remade_optimizer, optimizer.place, kind, request.place))
    return NONE if requests else None


def _origins(m: Machine, gradients: Value) -> list[Request]:
    """The calls that these gradients came from, through any clipping or averaging."""
    pending: list[AbstractNode] = [*m.leaves(flatten(gradients))[0]]
    seen = set(pending)
    for node in pending:
        m.spend()
        if not node.gradient and node.op not in (Op.INPUT, Op.VARIABLE):
            fresh = [edge for edge in node.edges if edge not in seen]
            seen.update(fresh)
            pending.extend(fresh)
            for edge in node.inputs if node.kind is Kind.TENSOR and node.op not in PASSIVE else ():
                if edge.gradient:
                    edge.gradient.is_computed_on = True
    return list(dict.fromkeys(node.gradient for node in pending if node.gradient))


@registers(METHODS, " ".join(calls.OF_TAPES + calls.OF_MODELS))
def _of_unknown_object(m: Machine, owner: Data, args: Arguments) -> None:
    m.unfollowed[m.at] = Unknown(m.place, "is called on an object that was not followed")


@registers(METHODS, "scale_loss get_scaled_loss")
def _scale_loss(m: Machine, optimizer: Data, args: Arguments) -> Value:
    return m.node(Kind.UNKNOWN, Op.IDENTITY, [args.first])
