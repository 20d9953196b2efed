"""Names from outside the project, such as `np.mean`, and the registry of what they do."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tapewright.graph import Shape
from tapewright.interpret.core import IDIOMS, Arguments, Data, Handler, Machine, Value

# Any of these may answer None, for "not mine".
Family = Callable[[Machine, str, Arguments], Value | None]
Base = Callable[[Machine, str, Any], Value | None]
"""It is given the user's subclass, or None."""

SPELLINGS: dict[str, str] = {}
"""Other spellings of a dotted name, and the one that handlers are registered under."""
UNDECLARED: dict[str, str] = {}
"""What a name means in code that was pasted without its imports."""
FUNCTIONS: dict[str, Handler] = {}
MEASURED: dict[str, Callable[[Machine, Symbol, Arguments], Value | None]] = {}
"""For the functions without a handler whose dotted names start with the key, and that a table may list."""
FAMILIES: dict[str, Family] = {}
"""For every other function whose dotted name starts with the key."""
SHAPES: dict[str, Callable[[Data, Arguments], Shape]] = {}
"""The shape of a function's result, whichever of the above made it."""
BASES: dict[str, Base] = {}
"""Makes blank instances of the classes whose dotted names start with the key."""
CLASS_METHODS: dict[str, Callable[[Machine, Any, Arguments], Value]] = {}
"""Those that the user's classes inherit from a library's, by dotted name. Each is given the subclass."""
PLAIN_DECORATORS = ["abc.", "absl.", "functools.", "gin.", "pytest.", "type", "typing"]
"""Those with these prefixes leave a function as it is, as far as gradients go, unless they have a handler."""

_T = TypeVar("_T")


def registers(table: dict[str, _T], names: str, prefix: str = "") -> Callable[[_T], _T]:
    """A decorator that enters a handler under each of the space-separated names."""

    def register(handler: _T) -> _T:
        table.update({prefix + name: handler for name in names.split()})
        return handler

    return register


class Symbol(Value):
    def __init__(self, dotted: str, written: str = "") -> None:
        super().__init__()
        self.dotted = SPELLINGS.get(dotted, dotted)
        self.written = written or dotted
        """The name that the program used. Functions of one `dotted` name may differ in their gradients."""

    @staticmethod
    def named(dotted: str) -> Symbol:
        first, *rest = dotted.split(".")
        symbol = Symbol(first)
        for name in rest:
            symbol = symbol.member(name)
        return symbol

    @property
    def last(self) -> str:
        return self.dotted.rpartition(".")[2]

    def member(self, name: str) -> Symbol:
        return Symbol(f"{self.dotted}.{name}", f"{self.written}.{name}")

    def get(self, m: Machine, name: str) -> Value:
        return self.member(name)

    def set(self, m: Machine, name: str, value: Value) -> None:
        pass

    def item(self, m: Machine, key: Value) -> Value:
        return m.foreign()

    def call(self, m: Machine, args: Arguments) -> Value:
        package, own = self.written.partition(".")[0], m.context.idiom
        if maker := next((each for each in IDIOMS if each.package == package and each is not own), None):
            with m.within(m.context._replace(idiom=maker)):
                return self.call(m, args)
        result = self._result(m, args)
        if (rule := SHAPES.get(self.dotted)) and isinstance(result, Data) and result.place.node is m.at:
            result.shape = None if args.spread else rule(result, args)
        return result

    def _result(self, m: Machine, args: Arguments) -> Value:
        if handler := FUNCTIONS.get(self.dotted):
            return handler(m, args)
        if instance := self.blank(m, None):
            instance.get(m, "__init__").call(m, args)
            return instance
        if (measured := self._lookup(MEASURED)) and (result := measured(m, self, args)):
            return result
        family = self._lookup(FAMILIES)
        return (family and family(m, self.dotted, args)) or m.call_unknown(self, args)

    def blank(self, m: Machine, subclass: Value | None) -> Value | None:
        """If this is a library's class with behaviour of its own: an uninitialised instance."""
        base = self._lookup(BASES)
        return base(m, self.dotted, subclass) if base and self.last[:1].isupper() else None

    def _lookup(self, table: dict[str, _T]) -> _T | None:
        prefix = self.dotted
        while prefix and prefix not in table:
            prefix = prefix.rpartition(".")[0]
        return table.get(prefix)

    def contents(self) -> Iterable[Value]:
        return ()
