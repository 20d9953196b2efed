"""The machine, completed with the parts that need every kind of value."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from tapewright.graph import Op
from tapewright.interpret import (  # noqa: F401
    command_lines,
    expressions,
    numpy_library,
    shapes,
    standard_library,
    statements,
    unknowns,
    workers,
)
from tapewright.interpret.core import Const, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import Symbol
from tapewright.interpret.values import Choice, is_none


class Interpreter(Machine):
    evaluate = expressions.evaluate
    execute = statements.execute
    assign = statements.assign
    call_unknown = unknowns.call

    def join(self, values: Iterable[Value]) -> Value:
        ways: list[Value] = [*values] or [self.foreign()]
        if ways.count(ways[0]) == len(ways):  # the usual case: no way changed it
            return ways[0]
        options = {
            _identity(option): option
            for value in ways
            for option in (value.options if isinstance(value, Choice) else (value,))
        }.values()
        self.spend(len(options) // 4)
        if len(options) == 1:
            return next(iter(options))
        if all(isinstance(option, Items) for option in options):
            return self._join_items([option for option in options if isinstance(option, Items)])
        data = [option for option in options if isinstance(option, Data)]
        numbers = [option for option in options if isinstance(option, Const) and not is_none(option)]
        others = [option for option in options if option not in data and option not in numbers]
        if data or numbers:
            merged = self._merge(data) if data else self.plain()
            merged.shape = shapes.common(map(shapes.of, (*data, *numbers)))
            others.append(merged)
        return others[0] if len(others) == 1 else Choice(others)

    def _join_items(self, options: list[Items]) -> Items:
        if all(items.exact and len(items.values) == len(options[0].values) for items in options):
            return Items(map(self.join, zip(*(items.values for items in options), strict=True)))
        return Items(dict.fromkeys(value for items in options for value in items.values), certain=False)

    def _merge(self, options: list[Data]) -> Data:
        kinds = {option.kind for option in options}
        merged = self.node(kinds.pop() if len(kinds) == 1 else Kind.UNKNOWN, Op.CHOICE, options)
        merged.foreign = any(option.foreign for option in options)
        return merged


def _identity(value: Value) -> Hashable:
    if isinstance(value, Const):
        return type(value.value), value.value
    return value.dotted if isinstance(value, Symbol) else value
