"""Where names are looked up."""

from __future__ import annotations

import builtins
from typing import cast

from tapewright.interpret.core import Machine, Value
from tapewright.interpret.symbols import UNDECLARED, Symbol

_MOST_STARS = 50  # a catalogue of models imports hundreds, and one unknown name would load them all


class Deferred(Value):
    """An import or a definition, which is followed only if its name is used."""

    def resolve(self, m: Machine) -> Value:
        raise NotImplementedError


class Scope(Value):
    def __init__(self, parent: Scope | None = None) -> None:
        super().__init__()
        self.parent = parent
        self.globals: Scope = parent.globals if parent else self
        self.declared: dict[str, Scope] = {}
        """By `global` and `nonlocal`."""
        self.starred: list[Deferred] = []
        self._undefined: dict[str, Value] = {}

    def holder(self, name: str) -> Scope | None:
        scope: Scope | None = self.declared.get(name, self)
        while scope and name not in scope.state:
            scope = scope.parent
        return scope

    def lookup(self, m: Machine, name: str) -> Value:
        return self.find(m, name) or self.globals._guess(m, name)

    def find(self, m: Machine, name: str, depth: int = 4) -> Value | None:
        if holder := self.holder(name):
            value = holder.state[name]
            return value.resolve(m) if isinstance(value, Deferred) else value
        stars = self.globals.starred if len(self.globals.starred) <= _MOST_STARS else ()
        modules = (star.resolve(m) for star in stars if depth and not hasattr(builtins, name))
        found = (module.find(m, name, depth - 1) for module in modules if isinstance(module, Scope))
        return next(filter(None, found), None)

    def _guess(self, m: Machine, name: str) -> Value:
        if name not in self._undefined:
            usual = UNDECLARED.get(name) or m.context.idiom.undeclared.get(name)
            dotted = f"builtins.{name}" if hasattr(builtins, name) else usual
            self._undefined[name] = Symbol(dotted) if dotted else m.foreign(name)
        return self._undefined[name]

    def assign(self, m: Machine, name: str, value: Value) -> None:
        m.write(self.declared.get(name, self), name, value)


def scope_of(m: Machine) -> Scope:
    return cast(Scope, m.context.scope)
