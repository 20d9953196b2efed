"""The functions that take logits or probabilities, noted for the gradient calls that they concern."""

from __future__ import annotations

import ast
from functools import partial

from tapewright.frameworks.tensorflow import intakes
from tapewright.graph import Op
from tapewright.graph.facts.logits import Intake, Taker
from tapewright.interpret.core import Arguments, Const, Data, Machine, Value
from tapewright.interpret.intakes import note_intake
from tapewright.interpret.symbols import MEASURED, Symbol, registers
from tapewright.interpret.unfolding import closure
from tapewright.source.places import Place

Made = tuple[Place, Arguments]
"""Where a loss object was made, and with what."""

_ALIASES = (Op.IDENTITY, Op.CHOICE)


def note_loss(m: Machine, name: str, args: Arguments, result: Data, made: Made | None = None) -> None:
    """`args` are those of the call, and `made` tells of the loss object if there is one."""
    given = args.get(1, "y_pred", "logits", "output")
    plain = name.lower().replace("_", "")
    if plain.endswith(("withlogits", "withlogitsv2")):
        note_intake(m, given, result, partial(Intake, taker=Taker.LOSS, wants_logits=True, place=m.place))
        return
    if plain not in [each.replace("_", "") for each in intakes.CROSS_ENTROPIES] + ["bce"]:
        return
    place, options = made or (m.place, args)
    switch = options.get(0 if made else 2, "from_logits") or Const(False)
    if options.spread or not isinstance(switch, Const) or not isinstance(given, Data):
        return
    if switch.value and _may_keep_its_logits(m, given):
        return
    is_written = not intakes.is_called_by_keras(place)
    intake = partial(Intake, taker=Taker.SWITCHED_LOSS if is_written else Taker.LOSS, place=place)
    intake = partial(intake, is_written=is_written, normalises=intakes.normalises(name))
    note_intake(m, given, result, partial(intake, wants_logits=bool(switch.value)))


def _may_keep_its_logits(m: Machine, given: Data) -> bool:
    """Keras finds the logits behind its own activations, and behind TensorFlow's in a traced function."""
    is_surely_eager = m.whole_program and not m.context.compiled
    for node in closure([given], lambda node: node.inputs if node.op in _ALIASES else ()):
        is_activation = node.op is Op.SOFTMAX or node.function == "sigmoid"
        if is_activation and not (is_surely_eager and _is_tensorflows(node.place)):
            return True
    return False


def _is_tensorflows(place: Place) -> bool:
    callee = place.at(place.node.func).code if isinstance(place.node, ast.Call) else ""
    return callee.startswith(("tf.nn.", "tf.math.", "tf.sigmoid"))


def note_distribution(m: Machine, name: str, parameter: str, given: Value) -> None:
    if parameter in ("logits", "probs"):
        intake = partial(Intake, taker=Taker.DISTRIBUTION, wants_logits=parameter == "logits", place=m.place)
        note_intake(m, given, None, partial(intake, normalises=intakes.normalises(name)))


@registers(MEASURED, "random.categorical random.stateless_categorical random.multinomial multinomial", "tf.")
def _draw(m: Machine, symbol: Symbol, args: Arguments) -> Value | None:
    note_intake(
        m, args.get(0, "logits"), None, partial(Intake, taker=Taker.DRAW, wants_logits=True, place=m.place)
    )
    return MEASURED["tf"](m, symbol, args)


@registers(MEASURED, "tf.weighted_cross_entropy_with_logits")
def _weighted_loss(m: Machine, symbol: Symbol, args: Arguments) -> Value | None:
    if isinstance(result := MEASURED["tf"](m, symbol, args), Data):
        note_loss(m, symbol.last, args, result)
    return result
