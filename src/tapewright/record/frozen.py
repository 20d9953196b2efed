"""What a traced function took from Python, and whether the program has since moved on from it."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import NamedTuple, Protocol

from tapewright.graph.facts.traces import FrozenCounter, FrozenDraw, FrozenValue
from tapewright.record.namespaces import ABSENT, Namespace, Root, follow, weakly
from tapewright.source import changes
from tapewright.source.document import Document
from tapewright.source.places import Place, callee_name
from tapewright.source.traced import (
    GENERATORS,
    NO_DRAWS,
    RUNS_ONCE,
    Step,
    TracedCall,
    advances,
    key_name,
    path_of,
)

_DEEPEST_HELPER = 3
_NOT_THE_CONTENTS = {"shape", "dtype", "size", "ndim", "append", "extend", "add", "update", "pop", "clear"}


class Print(NamedTuple):
    """Equal for values that would give the same trace."""

    digest: object
    shown: str | None = None
    is_structure: bool = False
    setting: str | None = None
    """The attribute that it stands for, if not the value itself."""


class Objects(Protocol):
    """What a framework knows of the objects of its programs."""

    def print_of(self, value: object, member: Step | None) -> Print | None:
        """None if it cannot be frozen. `member` is what the program goes on to ask of it."""

    def is_generator(self, value: object) -> bool:
        """Of random numbers, outside the framework, or a method of one."""

    def definition(self, function: FunctionType) -> Place | None:
        """If it is the user's."""


@dataclass(eq=False)
class Reading:
    name: str
    key: object
    place: Place | None
    look: Callable[[], Print | None]
    is_field: bool = True
    called_at: Place | None = None
    traced: Print | None = None

    def staleness(self, documents: list[Document]) -> FrozenValue | None:
        then, now = self.traced, self.look()
        if then is None or now is None or then.digest == now.digest:
            return None
        own = [self.place.document] if self.place else []
        changed_at = changes.the_change(own + documents * self.is_field, self.key, is_field=self.is_field)
        values = (then.shown, now.shown) if then.shown and now.shown else None
        fact = FrozenValue(self.name, self.place, changed_at, values, then.is_structure)
        return fact if self.place or changed_at else None


@dataclass(eq=False)
class Frozen:
    readings: list[Reading] = field(default_factory=list)
    draws: list[FrozenDraw] = field(default_factory=list)
    counters: list[FrozenCounter] = field(default_factory=list)

    def include(self, other: Frozen) -> None:
        self.readings += [each for each in other.readings if each not in self.readings]
        self.draws += [each for each in other.draws if each not in self.draws]
        self.counters += [each for each in other.counters if each not in self.counters]


class Survey:
    """Goes through the user's functions that took part in one trace, once that is complete."""

    def __init__(self, objects: Objects, traced: set[ast.AST]) -> None:
        """`traced` are the functions that made operations. The others can only be read."""
        self._objects, self._traced = objects, traced
        self._found = Frozen()
        self._writes: list[tuple[ast.expr, Place]] = []

    def visit(
        self, place: Place, call: TracedCall, names: Namespace, called_at: Place | None = None, depth: int = 0
    ) -> None:
        if getattr(call.function, "name", None) in RUNS_ONCE:
            return
        self._writes += [(target, place.at(statement)) for target, statement in call.writes]
        is_seeded = any(callee_name(node) == "seed" for node in ast.walk(call.function))
        kept = {statement for _, statement in call.writes}
        for node in call.shaping:
            here = place.at(node)
            if isinstance(node, ast.Call):
                is_random = self._draws(node, call, names) and not is_seeded
                if (is_random or self._takes_next(node, call, names)) and here.statement.node not in kept:
                    self._found.draws.append(FrozenDraw(here, called_at, is_random))
            elif path := path_of(node):
                root = _root(here, path[0], call, names)
                self._read(here, root, path[1], path[0] in call.own_names, called_at)
                if depth < _DEEPEST_HELPER:
                    self._enter(here, root(), path[1], called_at or here, depth)

    def result(self) -> Frozen:
        """What the trace sets for itself is not frozen, unless it builds on the last run, like a counter."""
        found, drawn = self._found, {draw.called_at for draw in self._found.draws if draw.called_at}
        readings, found.readings = found.readings, []
        for reading in readings:
            writes = [(target, at) for target, at in self._writes if key_name(target) == reading.key]
            if not writes and reading.called_at not in drawn:
                found.readings.append(reading)
            elif reading.place and writes and reading.traced and reading.traced.shown:
                own = [at.node for _, at in writes]
                counts = all(isinstance(at.node, ast.stmt) and advances(t, at.node) for t, at in writes)
                if counts and reading.place.statement.node not in own:
                    found.counters.append(FrozenCounter(reading.name, writes[0][1], reading.place))
        return found

    def _read(
        self, place: Place, root: Root, steps: tuple[Step, ...], is_own: bool, called_at: Place | None
    ) -> None:
        taken = follow(root(), steps)[1]
        is_counted = place.parent is not None and callee_name(place.parent) == "len"
        member = steps[taken] if taken < len(steps) else "__len__" if is_counted else None
        if (is_own and not steps) or member in _NOT_THE_CONTENTS:
            return

        def look() -> Print | None:
            value, reached = follow(root(), steps[:taken])
            return self._objects.print_of(value, member) if reached == taken and value is not ABSENT else None

        node = place.node
        for _ in steps[taken:]:
            assert isinstance(node, ast.Attribute | ast.Subscript)
            node = node.value
        assert isinstance(node, ast.expr)
        if traced := look():
            name, key = traced.setting or place.at(node).code, traced.setting or key_name(node)
            is_field = bool(taken or traced.setting)
            self._found.readings.append(Reading(name, key, place.at(node), look, is_field, called_at, traced))

    def _enter(
        self, place: Place, root: object, steps: tuple[Step, ...], called_at: Place, depth: int
    ) -> None:
        """Follow a call, or the reading of a property, into a function that is plain Python."""
        function, taken = follow(root, steps)
        is_called, receiver = getattr(place.parent, "func", None) is place.node, ABSENT
        member = steps[taken] if taken < len(steps) else "__call__"
        if type(function) is not FunctionType and isinstance(member, str):
            receiver, function = function, inspect.getattr_static(type(function), member, None)
            if type(function) is property:
                function, is_called = function.fget, True
        definition = (
            self._objects.definition(function) if is_called and type(function) is FunctionType else None
        )
        if definition and definition.node not in self._traced:
            assert isinstance(definition.node, ast.FunctionDef)
            names = Namespace.of_function(function, receiver)
            self.visit(definition, TracedCall(definition.node, ()), names, called_at, depth + 1)

    def _value(self, node: ast.expr, call: TracedCall, names: Namespace) -> object:
        """What a path leads to. A generator that the function makes for itself starts afresh at each call."""
        name, steps = path_of(node) or ("", ())
        if name in call.own_names:
            is_given = any(name == each.arg for each in call.function.args.args)
            return follow(names.own.get(name) if is_given else None, steps)[0]
        return follow(names.root(name, is_own=False)(), steps)[0]

    def _draws(self, node: ast.Call, call: TracedCall, names: Namespace) -> bool:
        if callee_name(node) in GENERATORS:
            return not (node.args or node.keywords)
        is_generator = self._objects.is_generator(self._value(node.func, call, names))
        return is_generator and callee_name(node) not in NO_DRAWS

    def _takes_next(self, node: ast.Call, call: TracedCall, names: Namespace) -> bool:
        if not (isinstance(node.func, ast.Name) and node.func.id == "next" and node.args):
            return False
        kind = type(self._value(node.args[0], call, names))
        return issubclass(kind, Iterator) and kind.__module__ in ("builtins", "itertools")


def _root(place: Place, name: str, call: TracedCall, names: Namespace) -> Root:
    """A trace may outlive its function, so it holds a closure's cell only if that may get another object."""
    root = names.root(name, is_own=name in call.own_names)
    is_fixed = name in names.cells and not changes.changes([place.document], name, is_field=False)
    return weak if is_fixed and (weak := weakly(root()))() is not ABSENT else root
