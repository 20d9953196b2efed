"""The user's classes and their instances."""

from __future__ import annotations

import ast

from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.scopes import Deferred, Scope, scope_of
from tapewright.interpret.symbols import CLASS_METHODS, Symbol
from tapewright.interpret.values import ANYTHING, Builtin

COMPUTED_NAMES = "<computed names>"


class ClassBody(Scope):
    def __init__(self, parent: Scope, defines: Class) -> None:
        super().__init__(parent)
        self.defines = defines


class Class(Value):
    def __init__(self, m: Machine, node: ast.ClassDef, bases: list[Value]) -> None:
        super().__init__()
        self.node, self.name, self.document = node, node.name, m.context.document
        self.body = ClassBody(scope_of(m), self)
        inherited = [each for base in bases for each in (base.lineage if isinstance(base, Class) else [base])]
        # Keeping each class's last appearance gives Python's order in all but contrived hierarchies.
        self.lineage: list[Value] = [self, *reversed(dict.fromkeys(reversed(inherited)))]

    def member(self, m: Machine, name: str, after: Value | None = None) -> Value | None:
        start = self.lineage.index(after) + 1 if after in self.lineage else 0
        for each in self.lineage[start:]:
            if isinstance(each, Class) and (value := each.body.state.get(name)):
                return value.resolve(m) if isinstance(value, Deferred) else value
        return None

    def get(self, m: Machine, name: str) -> Value:
        member = self.member(m, name)
        for base in () if member else self.lineage:
            if isinstance(base, Symbol) and (inherited := CLASS_METHODS.get(f"{base.dotted}.{name}")):
                return Builtin(lambda m, args: inherited(m, self, args))
        return member.bind(m, self) if isinstance(member, ClassMethod) else member or m.unknown(self)

    def set(self, m: Machine, name: str, value: Value) -> None:
        m.write(self.body, name, value)

    def item(self, m: Machine, key: Value) -> Value:
        return self

    def new(self, m: Machine) -> Instance:
        blanks = (base.blank(m, self) for base in self.lineage if isinstance(base, Symbol))
        return next((blank for blank in blanks if isinstance(blank, Instance)), None) or Instance(m, self)

    def any_instance(self, m: Machine) -> Instance:
        """One that was made and used by code that is not in view."""
        instance = self.new(m)
        instance.get(m, "__init__").call(m, Arguments(spread=[ANYTHING]))
        instance.forget(m)
        return instance

    def call(self, m: Machine, args: Arguments) -> Value:
        instance = self.new(m)
        if not self.member(m, "__init__"):
            fields = self._fill_fields(m, instance, args)
            if any(isinstance(base, Symbol) and base.last == "NamedTuple" for base in self.lineage):
                return Sequence([instance.get(m, name) for name in fields], fields)
        instance.get(m, "__init__").call(m, args)
        if hook := self.member(m, "__post_init__"):
            hook.bind(m, instance).call(m, Arguments())
        return instance

    def _fill_fields(self, m: Machine, instance: Instance, args: Arguments) -> list[str]:
        """As a dataclass or a named tuple does."""
        bodies = (each.node.body for each in reversed(self.lineage) if isinstance(each, Class))
        targets = (line.target for body in bodies for line in body if isinstance(line, ast.AnnAssign))
        fields = list(dict.fromkeys(target.id for target in targets if isinstance(target, ast.Name)))
        for index, name in enumerate(fields):
            if value := args.get(index, name) or (m.unknown(*args.spread) if args.spread else None):
                instance.set(m, name, value)
        return fields


class Instance(Value):
    """An object of one of the user's classes. Subclasses add what a library's base class provides."""

    def __init__(self, m: Machine, cls: Class | None) -> None:
        super().__init__()
        self.cls = cls
        self.unseen: Data = m.foreign()
        """The part of the object that is not in view: an unknown base class, or attributes set elsewhere."""

    def get(self, m: Machine, name: str) -> Value:
        return self.state.get(name) or self.method(m, name)

    def method(self, m: Machine, name: str, after: Value | None = None) -> Value:
        member = self.cls and self.cls.member(m, name, after)
        return member.bind(m, self) if member else self.inherited(m, name)

    def overrides(self, m: Machine, name: str) -> bool:
        return bool(self.cls and self.cls.member(m, name))

    def inherited(self, m: Machine, name: str) -> Value:
        if name == "__init__":
            return Builtin(self._unknown_init)
        if name == "__class__" and self.cls:
            return self.cls
        if COMPUTED_NAMES in self.state:
            return m.join([self.state[COMPUTED_NAMES], m.foreign(wild=True)])
        return self.unseen.get(m, name)

    def _unknown_init(self, m: Machine, args: Arguments) -> Value:
        if args.everything:
            self.unseen.store(m, m.unknown(*args.everything))
        return NONE

    def set(self, m: Machine, name: str, value: Value) -> None:
        member = self.cls and self.cls.member(m, name)
        if isinstance(member, Property) and member.setter:
            member.setter.call(m, Arguments([self, value]))
        else:
            m.write(self, name, value)

    def call(self, m: Machine, args: Arguments) -> Value:
        return self.method(m, "__call__").call(m, args)

    def item(self, m: Machine, key: Value) -> Value:
        return self.method(m, "__getitem__").call(m, Arguments([key]))

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        self.method(m, "__setitem__").call(m, Arguments([key, value]))

    def elements(self, m: Machine) -> Items:
        iterator = self.method(m, "__iter__").call(m, Arguments())
        return super().elements(m) if isinstance(iterator, Instance) else iterator.elements(m)

    def enter(self, m: Machine) -> Value:
        return self.method(m, "__enter__").call(m, Arguments())

    def expose(self, m: Machine) -> None:
        m.unseen_code_ran |= self.cls is not None

    def forget(self, m: Machine) -> None:
        """Other methods may have run since `__init__`: flags, counters and empty lists can hold anything."""
        for name, value in list(self.state.items()):
            if isinstance(name, str) and name.isidentifier() and is_placeholder(value):
                m.write(self, name, self.unseen.get(m, name))


def is_placeholder(value: Value) -> bool:
    return not isinstance(value, Data | Symbol) and (isinstance(value, Const) or _is_empty(value))


def _is_empty(value: Value) -> bool:
    contents = value.contents()
    return contents is not None and all(isinstance(item, Const) for item in contents)


class Super(Value):
    def __init__(self, after: Value, instance: Value) -> None:
        super().__init__()
        self._after, self._instance = after, instance

    def get(self, m: Machine, name: str) -> Value:
        if isinstance(self._instance, Instance):
            return self._instance.method(m, name, self._after)
        return m.unknown(self)


class Property(Value):
    def __init__(self, getter: Value, setter: Value | None = None) -> None:
        super().__init__()
        self._getter, self.setter = getter, setter

    def bind(self, m: Machine, instance: Value) -> Value:
        return self._getter.call(m, Arguments([instance]))

    def get(self, m: Machine, name: str) -> Value:
        return Builtin(
            lambda m, args: Property(self._getter, args.first if name == "setter" else self.setter)
        )


class ClassMethod(Value):
    def __init__(self, function: Value) -> None:
        super().__init__()
        self._function = function

    def bind(self, m: Machine, instance: Value) -> Value:
        cls = instance.cls if isinstance(instance, Instance) else instance
        return self._function.bind(m, cls or instance)
