"""`compile` and `fit`: the training step that Keras runs on the user's behalf."""

from __future__ import annotations

from collections.abc import Callable

from tapewright.frameworks.tensorflow.layer_advice import MODE
from tapewright.frameworks.tensorflow.library.idiom import METHODS
from tapewright.frameworks.tensorflow.library.layers import Layer, LayerOutput
from tapewright.frameworks.tensorflow.library.losses import built_in_loss
from tapewright.frameworks.tensorflow.library.modes import Modes, takes_mode
from tapewright.frameworks.tensorflow.library.tapes import ask, record
from tapewright.frameworks.tensorflow.library.weights import uses_keras_3
from tapewright.graph import Op, Unknown
from tapewright.graph.facts.layers import Purpose
from tapewright.interpret import unknowns
from tapewright.interpret.calls import NoWeights
from tapewright.interpret.containers import Mapping, Sequence, flatten
from tapewright.interpret.core import NONE, Arguments, Const, Data, Machine, Value
from tapewright.interpret.nodes import Kind, Request
from tapewright.interpret.symbols import registers
from tapewright.interpret.values import FALSE, TRUE, Builtin, constant, is_none
from tapewright.source.places import callee_name

METHODS_OF_MODELS: dict[str, Callable[[Machine, Layer, Arguments], Value]] = {}


def batch(m: Machine) -> Data:
    return m.node(Kind.UNKNOWN, Op.INPUT)


@registers(METHODS_OF_MODELS, "compile")
def _compile(m: Machine, model: Layer, args: Arguments) -> Value:
    loss = args.get(1, "loss") or (m.foreign() if args.spread else NONE)
    m.write(model.notes, "loss", loss)
    m.write(model.notes, "traced", FALSE)
    m.write(model.notes, "eager", args.get(None, "run_eagerly") or FALSE)
    m.write(model.notes, "had weights", Const(not _is_absent(m, model.trainable_weights(m))))
    context, at = m.context, m.at

    def fit_unseen() -> None:
        """A model that is compiled here will be fitted somewhere."""
        with m.within(context):
            m.at = at
            _fit(m, model, Arguments())

    m.at_exit.append(fit_unseen)
    return NONE


def _is_absent(m: Machine, weights: Sequence) -> bool:
    return any(isinstance(w, NoWeights) and w.is_frozen for w in weights.items.values)


@registers(METHODS_OF_MODELS, "fit fit_generator train_on_batch")
def _fit(m: Machine, model: Layer, args: Arguments) -> Value:
    # The step is traced once after each `compile`. Later changes to the model do not reach it.
    if model.notes.state.get("traced", FALSE).truth() is False:
        m.write(model.notes, "traced", TRUE)
        compiled = model.notes.state.get("eager", FALSE).truth() is False
        earlier = len(m.gradients)
        with m.within(m.context._replace(tapes=frozenset(), compiled=compiled)):
            model.method(m, "train_step").call(m, Arguments([batch(m)]))
        model.step = m.gradients[earlier:]
    if callee_name(m.at) != "compile":
        for request in model.step:
            request.repeated_at.append(m.place)
        if not is_none(args.get(None, "validation_data", "validation_split")) and Modes.of(m).is_any_on:
            evaluate(m, model, Arguments([batch(m)]))
    m.unfollowed[m.at] = Unknown(m.place, "runs a training step that was not followed")
    return m.plain()


def evaluate(m: Machine, model: Layer, args: Arguments) -> Value:
    """Gives the prediction, from which the scores are computed."""
    if not (model.overrides(m, "test_step") and Modes.of(m).is_any_on):
        return infer(m, model, args, Purpose.EVALUATION)
    with Modes.of(m).serving(Purpose.EVALUATION), m.within(m.context._replace(tapes=frozenset())):
        model.method(m, "test_step").call(m, Arguments([batch(m)]))
    return infer(m, model, args, Purpose.OTHER)


def infer(m: Machine, model: Layer, args: Arguments, purpose: Purpose) -> Value:
    # That no tape records this is not a further fault.
    with Modes.of(m).serving(purpose), m.within(m.context._replace(tapes=None)):
        return _run(m, model, args.get(0, "x") or NONE, FALSE)


def _run(m: Machine, model: Layer, inputs: Value, mode: Value) -> Value:
    is_told = takes_mode(m, model) or not uses_keras_3(m.context.document)
    return model.call(m, Arguments([inputs], {MODE: mode} if is_told else {}))


@registers(METHODS_OF_MODELS, "train_step")
def _train_step(m: Machine, model: Layer, args: Arguments) -> Value:
    def forward(m: Machine, _: Arguments) -> Value:
        inputs, truth = batch(m), batch(m)
        prediction = _run(m, model, inputs, TRUE)
        return model.method(m, "compute_loss").call(m, Arguments([inputs, truth, prediction, m.plain()]))

    tape, loss = record(m, Builtin(forward), Arguments())
    weights = model.trainable_weights(m)
    # Keras 2 trains what was trainable at `compile`, which the classic GAN recipe relies on.
    remembered = model.notes.state.get("had weights", TRUE).truth() is not False
    if not (_is_absent(m, weights) and remembered and not uses_keras_3(m.context.document)):
        ask(m, loss, weights, tape).is_supposed = callee_name(m.at) == "compile"
    return m.unknown(loss)


@registers(METHODS_OF_MODELS, "compute_loss")
def _compute_loss(m: Machine, model: Layer, args: Arguments) -> Value:
    pair = Arguments([args.get(1, "y") or NONE, args.get(2, "y_pred") or NONE])
    return m.operation([_compiled_loss(m, model, pair), *model.extra_losses(m)], Op.ADD)


@registers(METHODS_OF_MODELS, "compiled_loss loss")
def _compiled_loss(m: Machine, model: Layer, args: Arguments) -> Value:
    truth, prediction = args.get(0, "y_true", "y") or NONE, args.get(1, "y_pred") or NONE
    loss = model.notes.state.get("loss") or Const("unknown")
    outputs = _named_outputs(model, prediction)
    if isinstance(loss, Mapping) and loss.exact and outputs and set(loss.state) <= set(outputs):
        pairs = [(each, outputs[name]) for name, each in loss.state.items()]
    elif isinstance(loss, Sequence) and loss.items.exact and len(flatten(loss)) == len(flatten(prediction)):
        pairs = list(zip(flatten(loss), flatten(prediction), strict=True))
    else:
        pairs = [(each, output) for each in flatten(loss) for output in flatten(prediction)]
    terms = [apply_loss(m, each, truth, output) for each, output in pairs if not is_none(each)]
    unpaired = isinstance(loss, Mapping | Sequence) and len(pairs) > len(flatten(loss))
    total = m.node(Kind.TENSOR, Op.CHOICE if unpaired else Op.ADD, terms)
    return m.operation([total, args.get(None, "regularization_losses") or NONE], Op.ADD)


def _named_outputs(model: Layer, prediction: Value) -> dict[object, Value]:
    if isinstance(prediction, Mapping):
        return dict(prediction.state.items())
    symbolic = flatten(model.symbolic_calls[0][1]) if model.symbolic_calls else []
    layers = (output.made_by.layer for output in symbolic if isinstance(output, LayerOutput))
    names = [constant(layer.options.get(None, "name")) for layer in layers]
    return (
        dict(zip(names, flatten(prediction), strict=True)) if len(names) == len(flatten(prediction)) else {}
    )


def apply_loss(m: Machine, loss: Value, truth: Value, prediction: Value) -> Value:
    pair = Arguments([truth, prediction])
    if isinstance(loss, Const):
        return built_in_loss(m, str(loss.value), pair, is_total=True)
    return m.scalar(m.operation([loss.call(m, pair)], Op.SUM))


def suppose_training(m: Machine, loss: Value, name: str) -> Request:
    """Ask for the gradient of a Keras loss, with a network that is not in view making the prediction."""

    network = m.node(Kind.UNKNOWN, Op.INPUT)
    network.name = name

    def forward(m: Machine, _: Arguments) -> Value:
        prediction = unknowns.call_network(m, network, Arguments([batch(m)]))
        return m.join(
            [apply_loss(m, each, batch(m), prediction) for each in flatten(loss) if not is_none(each)]
        )

    tape, total = record(m, Builtin(forward), Arguments())
    request = ask(m, total, network, tape)
    request.is_supposed = True
    return request


@registers(METHODS, "compile")
def _compile_unknown(m: Machine, network: Data, args: Arguments) -> Value | None:
    if loss := args.get(None, "loss"):
        suppose_training(m, loss, network.name or "model")
    return loss and NONE
