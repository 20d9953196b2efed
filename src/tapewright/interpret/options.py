"""The program's options: values that its user sets before it starts, by a flag or a configuration.

A branch that cannot be decided may be correlated with any other, so a cut on one side proves nothing. An
option is different: each of its values makes a whole program, which can be followed by itself.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from tapewright.graph import Op
from tapewright.interpret.core import Const, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import Symbol
from tapewright.source.places import callee_name

ANOTHER = "<another value>"
LEFT_OUT = ("<every argument whose default is None>", None)

_CONFIGURATION = re.compile(r"(?i)\w*(args|flags|conf|config|cfg|opts?|options|h?params|settings)")


class Typed(Data):
    """An argument that comes from the command line."""


def typed(m: Machine, name: str) -> Data:
    argument = Typed(m, Kind.UNKNOWN, Op.INPUT)
    argument.name = name
    return argument


def note_values(m: Machine, value: Value, constants: Iterable[Value]) -> None:
    """The program compares a value with these, or looks it up among them."""
    texts = [each.value for each in constants if isinstance(each, Const) and isinstance(each.value, str)]
    if texts and (name := _name(value)):
        for text in (*texts, ANOTHER):
            m.options.setdefault((name, text), m.place)


def note_switch(m: Machine, test: Value) -> None:
    """The program tests a value's truth. Only in a configuration is that surely the user's to set."""
    if (name := _name(test)) and _is_in_configuration(test):
        for value in (True, False):
            m.options.setdefault((name, value), m.place)


def as_assumed(m: Machine, value: Value) -> Value:
    assert m.assumed
    return Const(m.assumed[1]) if _name(value) == m.assumed[0] else value


def _name(value: Value) -> str | None:
    """Options go by their last name, so that `args.loss` and `self.config["loss"]` are one."""
    if isinstance(value, Symbol):
        return value.last if "FLAGS." in value.dotted else None
    if not isinstance(value, Data) or value.kind is not Kind.UNKNOWN or value.learned:
        return None
    if any(each.whole and not _key(each) for each in _chain(value)):
        return None  # an item of a list, which differs from one turn of a loop to the next
    is_named = value.op is Op.ATTRIBUTE or (value.op is Op.INPUT and value.foreign)
    return _key(value) or (value.name if is_named or isinstance(value, Typed) else None)


def _key(value: Data) -> str | None:
    match node := value.place.node:
        case ast.Subscript(slice=ast.Constant(str() as key)):
            return key
        case ast.Call(args=[ast.Constant(str() as key), *_]) if callee_name(node) in ("get", "getenv"):
            return key
    return None


def _chain(value: Data) -> list[Data]:
    """The value, and what it is a part of."""
    chain = [value]
    while whole := chain[-1].owner or chain[-1].whole:
        chain.append(whole)
    return chain


def _is_in_configuration(value: Value) -> bool:
    if not isinstance(value, Data) or isinstance(_chain(value)[-1], Typed):
        return True
    names = (name for each in _chain(value)[1:] for name in (each.name, callee_name(each.place.node) or ""))
    return any(map(_CONFIGURATION.fullmatch, names))
