"""Keras models: sequential, functional, subclassed, and those that are loaded or downloaded."""

from __future__ import annotations

from tapewright.frameworks.tensorflow.layer_advice import MODE
from tapewright.frameworks.tensorflow.library import training
from tapewright.frameworks.tensorflow.library.idiom import METHODS
from tapewright.frameworks.tensorflow.library.layers import Layer, LayerCall, LayerOutput, symbolic_input
from tapewright.frameworks.tensorflow.library.modes import Modes
from tapewright.frameworks.tensorflow.library.variables import variable
from tapewright.graph import LayerUse, Op
from tapewright.graph.facts.layers import Purpose
from tapewright.interpret import unknowns
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Mapping, Sequence, flatten, map_structure
from tapewright.interpret.core import NONE, Arguments, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import BASES, FAMILIES, FUNCTIONS, Symbol, registers
from tapewright.interpret.values import Builtin, Choice, constant, is_none

_LAYERS = "<layers>"
_SHAPE_OPTIONS = ("input_shape", "input_dim", "batch_input_shape", "input_length")


class Model(Layer):
    is_model = True

    def inherited(self, m: Machine, name: str) -> Value:
        if name in ("predict", "predict_on_batch"):
            return Builtin(self._predict)
        if name == "layers":
            return self.layers(m)
        if name == "get_layer":
            return Builtin(self._get_layer)
        if name in ("inputs", "outputs") and self.symbolic_calls:
            return Sequence(flatten(super().inherited(m, name[:-1])))
        if name in ("evaluate", "test_on_batch"):
            return Builtin(
                lambda m, args: m.scalar(_predicted(m, training.evaluate(m, self, args), Op.OTHER))
            )
        if name in training.METHODS_OF_MODELS:
            return Builtin(lambda m, args: training.METHODS_OF_MODELS[name](m, self, args))
        return super().inherited(m, name)

    def initialize(self, m: Machine, args: Arguments) -> Value:
        inputs, outputs = args.get(0, "inputs", "input"), args.get(1, "outputs", "output")
        if inputs and outputs:
            ends = flatten(inputs) + flatten(outputs)
            if all(isinstance(end, Data) and end.symbolic for end in ends):
                self.symbolic_calls.append((inputs, outputs))
                m.write(self, _LAYERS, Sequence(Items(_parts(m, _recipe(m, inputs, outputs)), exact=False)))
            else:  # made from parts of a network that is not in view
                self._become_unknown(m)
            self._build(m)
        return super().initialize(m, Arguments(keywords=args.keywords))

    def forward(self, m: Machine, args: Arguments) -> Value:
        if _LAYERS in self.state:
            return _replay(m, *self.symbolic_calls[0], args.first)
        self._become_unknown(m)
        return unknowns.call_network(m, self.unseen, args)

    def _become_unknown(self, m: Machine) -> None:
        self.unseen.model = True
        m.write(self, "<network>", self.unseen)

    def layers(self, m: Machine) -> Value:
        held = (layer for layer in self.modules() if layer is not self)
        return self.state.get(_LAYERS) or Sequence(Items([*held, m.foreign()], certain=False))

    def _get_layer(self, m: Machine, args: Arguments) -> Value:
        layers, name = self.layers(m), constant(args.get(0, "name"))
        for layer in layers.elements(m).values:
            if name and isinstance(layer, Layer) and constant(layer.options.get(None, "name")) == name:
                return layer
        return layers.item(m, args.get(1, "index") or m.plain())

    def _predict(self, m: Machine, args: Arguments) -> Value:
        return map_structure(
            training.infer(m, self, args, Purpose.PREDICTION), lambda output: _predicted(m, output)
        )


def _predicted(m: Machine, output: Value, op: Op = Op.IDENTITY) -> Data:
    array = m.to_host(op, [output])
    array.cut = "predict"
    return array


class Sequential(Model):
    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls, base)
        self.state[_LAYERS] = Sequence(())

    def inherited(self, m: Machine, name: str) -> Value:
        if name in ("add", "pop"):
            return Builtin(self._add) if name == "add" else self.layers(m).get(m, "pop")
        return super().inherited(m, name)

    def initialize(self, m: Machine, args: Arguments) -> Value:
        layers = args.get(0, "layers")
        items = Items(()) if layers is None or is_none(layers) else layers.elements(m)
        for layer in items.values:
            self._add(m, Arguments([layer]))
        m.write(self, _LAYERS, Sequence(items.like(()) + self.layers(m).elements(m)))
        return super().initialize(m, Arguments(keywords=args.keywords))

    def _add(self, m: Machine, args: Arguments) -> Value:
        layer, tail = args.first, self.notes.state.get("tail")
        if isinstance(layer, Data) and layer.symbolic:
            tail = layer
        else:
            self.layers(m).get(m, "append").call(m, Arguments([layer]))
            if not tail and isinstance(layer, Layer) and _knows_its_input(layer):
                tail = symbolic_input(m, Arguments())
            tail = tail and _apply(m, layer, tail)
        if tail:  # with its input known, each layer is built as it is added
            m.write(self.notes, "tail", tail)
            self._build(m)
        return NONE

    def build_by_hand(self, m: Machine, args: Arguments) -> Value:
        return self.call(m, Arguments([m.operation([])])) and NONE

    def forward(self, m: Machine, args: Arguments) -> Value:
        layers, value = self.layers(m).elements(m), args.first
        for layer in layers.values:
            applied = _apply(m, layer, value)
            value = applied if layers.certain else m.join([value, applied])
        return value


def _knows_its_input(layer: Layer) -> bool:
    if isinstance(layer, Model):
        return layer.built()
    return layer.base == "InputLayer" or bool(
        layer.options.spread or layer.options.get(None, *_SHAPE_OPTIONS)
    )


def _apply(m: Machine, layer: Value, value: Value) -> Value:
    if isinstance(layer, Data):
        return unknowns.call_network(m, layer, Arguments([value]))
    return layer.call(m, Arguments([value]))


def _recipe(m: Machine, inputs: Value, outputs: Value) -> list[Data]:
    """The symbolic values between a functional model's inputs and its outputs, in the order of making."""
    seen = set(m.leaves([inputs])[0])
    pending, steps = m.leaves([outputs])[0], []
    for node in pending:
        if node.symbolic and node not in seen:
            seen.add(node)
            steps.append(node)
            given = node.made_by.args.everything if isinstance(node, LayerOutput) else _edges(node)
            pending += m.leaves(given)[0]
    return sorted(steps, key=lambda node: node.serial)


def _edges(node: Data) -> list[Value]:
    return [edge for edge in node.edges if isinstance(edge, Data)]


def _parts(m: Machine, steps: list[Data]) -> list[Value]:
    layers: list[Value] = [step.made_by.layer for step in steps if isinstance(step, LayerOutput)]
    others = (edge for step in steps if not isinstance(step, LayerOutput) for edge in _edges(step))
    unknown = (edge for edge in others if isinstance(edge, Data) and edge.kind is not Kind.TENSOR)
    return list(
        dict.fromkeys([*layers, *(edge for edge in unknown if edge.model or edge.kind is Kind.UNKNOWN)])
    )


def _replay(m: Machine, inputs: Value, outputs: Value, given: Value) -> Value:
    slots, values = flatten(inputs), flatten(given)
    if len(slots) != len(values) or isinstance(given, Mapping) or isinstance(inputs, Mapping):
        values = [m.join(values)] * len(slots)
    actual: dict[Value, Value] = dict(zip(slots, values, strict=True))
    results: dict[LayerCall, list[Value]] = {}

    def replaced(leaf: Value) -> Value:
        options = leaf.options if isinstance(leaf, Choice) else [leaf]
        return m.join(actual.get(option, option) for option in options)

    def substitute(value: Value) -> Value:
        return map_structure(value, replaced)

    for step in _recipe(m, inputs, outputs):
        if isinstance(step, LayerOutput):
            call = step.made_by
            if call not in results:
                keywords = {name: substitute(value) for name, value in call.args.keywords.items()}
                args = Arguments([*map(substitute, call.args.positional)], keywords, call.args.spread)
                Modes.of(m).pinned = None if is_none(keywords.get(MODE)) else call.place
                results[call] = flatten(call.layer.call(m, args))
            leaves = results[call]
            actual[step] = leaves[step.position] if step.position < len(leaves) else m.join(leaves)
        else:
            sure, unsure = _edges(step)[: len(step.inputs)], _edges(step)[len(step.inputs) :]
            again = m.node(step.kind, step.op, map(substitute, sure), map(substitute, unsure))
            again.cut, again.wild, again.foreign, again.doubt = step.cut, step.wild, step.foreign, step.doubt
            again.layer, again.number = LayerUse(step.name, step.place, replayed=True), step.number
            again.function, again.axes, again.shape = step.function, step.axes, step.shape
            actual[step] = again
    return substitute(outputs)


@registers(BASES, "keras.Model keras.Sequential")
def _model(m: Machine, dotted: str, cls: Class | None) -> Instance:
    return (Sequential if dotted == "keras.Sequential" else Model)(m, cls, Symbol(dotted).last)


@registers(FUNCTIONS, "keras.models.load_model keras.saving.load_model keras.models.clone_model")
def _ready_made(m: Machine, args: Arguments) -> Value:
    network = variable(m, None)
    network.model, network.layer = True, LayerUse("model", m.place, replayed=False)
    return network


@registers(FAMILIES, "keras.applications")
def _application(m: Machine, dotted: str, args: Arguments) -> Value | None:
    if Symbol(dotted).last == "preprocess_input":
        return m.compute(Op.MAP, [args.first])
    if not Symbol(dotted).last[:1].isupper():
        return None
    network = unknowns.StockModel(m, Kind.VARIABLE, Op.VARIABLE)
    network.model = network.learned = True
    return network


@registers(METHODS, "__call__ call")
def _call_unknown(m: Machine, network: Data, args: Arguments) -> Value:
    return unknowns.call_network(m, network, args)


@registers(METHODS, "predict predict_on_batch")
def _predict_unknown(m: Machine, network: Data, args: Arguments) -> Value | None:
    """Other classes have a `predict` too, and it may return a tensor, so this needs a sign of Keras."""
    signs = network.kind is Kind.VARIABLE or args.get(None, "verbose", "batch_size", "steps")
    usual = len(args.everything) == 1 and not m.project.defines(m.context.document, "predict")
    if not signs and not usual:
        return None
    with m.within(m.context._replace(tapes=None)):
        output = unknowns.call_network(m, network, args)
    return _predicted(m, output)
