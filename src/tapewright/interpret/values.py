"""Modelled functions, and values that are one of several."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tapewright.interpret.core import NONE, Arguments, Const, Handler, Items, Machine, Switch, Value

TRUE, FALSE = Const(True), Const(False)
ANYTHING = Value()
"""An object about which nothing is known. As the only spread argument: the caller is not in view."""


def constant(value: Value | None) -> object:
    """The Python value if it is known, and otherwise None."""
    return value.value if isinstance(value, Const) else None


def is_none(value: Value | None) -> bool:
    return value is None or (isinstance(value, Const) and value.value is None)


class Builtin(Value):
    """A function whose effect is modelled here."""

    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler

    def call(self, m: Machine, args: Arguments) -> Value:
        return self._handler(m, args)

    def expose(self, m: Machine) -> None:
        m.unseen_code_ran = True


class Wrapper(Builtin):
    """What a decorator returns: calls go to a handler, and as a class attribute it is a method."""

    def __init__(self, wrapped: Value, around: Callable[[Machine, Value, Arguments], Value]) -> None:
        super().__init__(lambda m, args: around(m, wrapped, args))
        self._wrapped, self._around = wrapped, around

    def get(self, m: Machine, name: str) -> Value:
        self.expose(m)  # as by `get_concrete_function`
        return super().get(m, name)

    def bind(self, m: Machine, instance: Value) -> Value:
        return Wrapper(self._wrapped.bind(m, instance), self._around)


class Choice(Value):
    """One of several values. Whatever is done to it is done to each, in a branch of its own."""

    def __init__(self, options: Iterable[Value]) -> None:
        super().__init__()
        self.options = tuple(options)

    def each(self, m: Machine, action: Callable[[Value], Value | None]) -> Value:
        """None is left out: the program would have stopped there."""
        usable = [option for option in self.options if not is_none(option)]
        return m.branch(usable, lambda option: action(option) or NONE) or m.unknown(self)

    def call(self, m: Machine, args: Arguments) -> Value:
        return self.each(m, lambda option: option.call(m, args))

    def get(self, m: Machine, name: str) -> Value:
        return self.each(m, lambda option: option.get(m, name))

    def set(self, m: Machine, name: str, value: Value) -> None:
        self.each(m, lambda option: option.set(m, name, value))

    def item(self, m: Machine, key: Value) -> Value:
        return self.each(m, lambda option: option.item(m, key))

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        self.each(m, lambda option: option.set_item(m, key, value))

    def elements(self, m: Machine) -> Items:
        merged = self.each(m, lambda option: option.elements(m))
        return merged if isinstance(merged, Items) else super().elements(m)

    def enter(self, m: Machine) -> Value:
        outer, entered, pauses = m.context.switch, [], []
        for option in self.options:
            entered.append(option.enter(m))
            pauses.append(m.context.switch.pause)
            m.context = m.context._replace(switch=outer)
        if any(pause is not outer.pause for pause in pauses):
            m.context = m.context._replace(switch=Switch(m.join(pauses)))
        return m.join(entered)

    def bind(self, m: Machine, instance: Value) -> Value:
        return self.each(m, lambda option: option.bind(m, instance))

    def contents(self) -> Iterable[Value]:
        return self.options
