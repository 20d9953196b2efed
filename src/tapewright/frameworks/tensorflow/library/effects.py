"""Apply a row of the tables to the arguments of one call."""

from __future__ import annotations

from functools import lru_cache

from tapewright.frameworks.tensorflow.library.spellings import names_in_tables
from tapewright.frameworks.tensorflow.library.table import OWN, Effect, Effects, Result, Row, find
from tapewright.graph import DISCRETE, Op
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import Arguments, Const, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import Symbol
from tapewright.interpret.unfolding import closure
from tapewright.source.document import Document
from tapewright.source.mentions import calls_named

Given = list[tuple[str, Value]]
"""Each argument with the name of its parameter."""
SPREAD = "*"
"""Stands for the name of an argument that may fill any parameter."""

_RULES = {Effect.NONE: "no-gradient-op", Effect.ZEROS: "zero-gradient-op"}


class Complex(Data):
    """A tensor of complex numbers."""


def row_of(symbol: Symbol, args: Arguments) -> Row | None:
    """Where versions differ in the names of the parameters, the keywords tell which one is meant."""

    def fit(row: Row) -> int:
        return sum(bool(row.effects.get(name, Effect.UNMEASURED).value) for name in args.keywords)

    return max(filter(None, map(find, names_in_tables(symbol))), key=fit, default=None)


def bind(row: Row, args: Arguments) -> Given:
    names = [name for name in row.effects if not name.startswith(OWN)]
    if star := next((name for name in names if name.startswith("*")), None):
        names[names.index(star) :] = [star] * len(args.positional)
    names += [""] * len(args.positional)
    spread = [(SPREAD, value) for value in args.spread]
    return [*zip(names, args.positional, strict=False), *args.keywords.items(), *spread]


def effects_of(row: Row, given: Given) -> list[tuple[Effect, Value]]:
    effects = _varied(row, given) if row.variants else row.effects
    measured = set(effects.values()) - {Effect.UNMEASURED}
    of_spread = Effect.PASSES if measured == {Effect.PASSES} else Effect.UNMEASURED
    return [
        (of_spread if name == SPREAD else effects.get(name, Effect.UNMEASURED), each) for name, each in given
    ]


def _varied(row: Row, given: Given) -> Effects:
    effects, values = dict(row.effects), dict(given)
    for (name, condition), changes in row.variants.items():
        holds = _is(values[name], condition) if name in values else False
        if holds is not False:
            effects |= changes if holds else dict.fromkeys(changes, Effect.UNMEASURED)
    return effects


def _is(value: Value, condition: str) -> bool | None:
    """None where that cannot be told."""
    match condition:
        case "<list>":
            return isinstance(value, Sequence)
        case "<variable>":
            return isinstance(value, Data) and value.kind is Kind.VARIABLE
        case "<complex>":
            behind = closure([value], lambda node: node.inputs) if isinstance(value, Data) else ()
            return isinstance(value, Complex) or (
                None if any(isinstance(n, Complex) for n in behind) else False
            )
    if not isinstance(value, Symbol | Const):
        return None
    word = (
        value.last if isinstance(value, Symbol) else str(value.value)
    ).lower()  # as of `ResizeMethod.AREA`
    return "float" in word or word == "double" if condition == "<float>" else word == condition


def operation(m: Machine, effects: list[tuple[Effect, Value]], op: Op, result: Result) -> Data:
    """The node for a call. Arguments that lose their gradient come in through a node that says so."""
    if result is Result.DISCRETE and all(effect is not Effect.PASSES for effect, _ in effects):
        return cut(m, [value for _, value in effects], op if op in DISCRETE else Op.COUNT, Effect.NONE)
    groups: dict[Effect, list[Value]] = {}
    settings: list[Value] = []
    for effect, value in effects:
        if effect is not Effect.UNUSED:
            is_setting = effect is not Effect.PASSES and _is_setting(m, value)
            (settings if is_setting else groups.setdefault(effect, [])).append(value)
    if len(groups) == 1 and (only := next(iter(groups))) in _RULES:
        node = cut(m, groups[only] + settings, op, only)
    else:
        inputs = groups.pop(Effect.PASSES, []) + settings
        node = m.operation(
            [*inputs, *(cut(m, values, Op.OTHER, each) for each, values in groups.items())], op
        )
    if result is Result.COMPLEX:
        return Complex(m, Kind.TENSOR, Op.IDENTITY, (node,))
    if result is Result.SEVERAL:
        node.kind = Kind.UNKNOWN
    return node


def _is_setting(m: Machine, value: Value) -> bool:
    """Whether it surely has no gradient to lose."""
    data, objects = m.leaves([value])
    return not objects and all(
        each.integer or each.op in DISCRETE or (each.kind is Kind.HOST and not each.learned) for each in data
    )


def cut(m: Machine, values: list[Value], op: Op, effect: Effect) -> Data:
    node = m.operation(values, op)
    if effect not in _RULES:
        node.doubt = "was not measured to pass a gradient to this argument"
    elif op not in DISCRETE and _overrides_gradients(m.context.document):
        node.doubt = "may have had its gradient overridden"
    else:
        node.cut = _RULES[effect]
    return node


@lru_cache(maxsize=32)
def _overrides_gradients(document: Document) -> bool:
    """TensorFlow 1's way to give `round` or `sign` a gradient."""
    return bool(calls_named(document, ["gradient_override_map"]))
