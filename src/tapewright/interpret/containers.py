"""Lists, tuples and dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from tapewright.graph import Op
from tapewright.interpret import options
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.values import ANYTHING, Builtin, constant

_ITEMS = "<items>"
_OTHER_KEYS = ("<other keys>",)


class Slice(Value):
    def __init__(self, bounds: list[Value]) -> None:
        super().__init__()
        self.bounds = bounds

    @property
    def known(self) -> slice | None:
        numbers = [b.value for b in self.bounds if isinstance(b, Const) and isinstance(b.value, int | None)]
        return slice(*numbers) if len(numbers) == 3 and numbers[2] != 0 else None

    def contents(self) -> Iterable[Value]:
        return self.bounds


class Sequence(Value):
    """A list, tuple, set, queue or iterator."""

    yielded_under: Value | None = None
    """For a generator: the `Switch.pause` at its last `yield`."""

    def __init__(self, items: Items | Iterable[Value], fields: Iterable[str] = ()) -> None:
        super().__init__()
        self.state[_ITEMS] = items if isinstance(items, Items) else Items(items)
        self.fields = tuple(fields)
        """Of a named tuple."""

    @property
    def items(self) -> Items:
        items = self.state[_ITEMS]
        assert isinstance(items, Items)
        return items

    def replace(self, m: Machine, items: Items) -> Value:
        m.spend(len(items.values) // 8)
        m.write(self, _ITEMS, items)
        return NONE

    def append(self, m: Machine, value: Value) -> Value:
        return self.replace(m, self.items + Items([value]))

    def get(self, m: Machine, name: str) -> Value:
        if name in self.fields:
            return self.item(m, Const(self.fields.index(name)))
        return Builtin(lambda m, args: self._method(m, name, args))

    def _method(self, m: Machine, name: str, args: Arguments) -> Value:
        items = self.items
        match name:
            case "append" | "add" | "put":
                return self.append(m, _collected(m, args.first))
            case "appendleft" | "insert":
                return self.replace(m, items + Items(args.positional[-1:], exact=False))
            case "extend" | "update":
                return self.replace(m, items + args.first.elements(m))
            case "clear":
                return self.replace(m, Items(()))
            case "copy":
                return Sequence(items)
            case "reverse":
                return self.replace(m, items.like(reversed(items.values)))
            case "pop" if items.exact and items.values and not args.positional:
                self.replace(m, Items(items.values[:-1]))
                return items.values[-1]
            case "pop" | "popleft" | "remove" | "sort":
                self.replace(m, Items(items.values, certain=False))
                return m.join(items.values)
            case "index" | "count":
                return m.plain()
        return m.unknown(self, ANYTHING, *args.everything)

    def item(self, m: Machine, key: Value) -> Value:
        items = self.items
        if isinstance(key, Slice):
            if key.known and (items.exact or key.known == slice(None)):
                return Sequence(items.like(items.values[key.known]))
            return Sequence(Items(items.values, certain=False))
        position = self._position(key)
        return m.join(items.values) if position is None else items.values[position]

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        values, position = list(self.items.values), self._position(key)
        if position is None:
            added = value.elements(m).values if isinstance(key, Slice) else (value,)
            self.replace(m, Items((*values, *added), certain=False))
        else:
            values[position] = value
            self.replace(m, Items(values))

    def _position(self, key: Value) -> int | None:
        index, length = constant(key), len(self.items.values)
        return index if self.items.exact and isinstance(index, int) and -length <= index < length else None

    def elements(self, m: Machine) -> Items:
        return self.items

    def truth(self) -> bool | None:
        return bool(self.items.values) if self.items.exact else None

    def is_tuple(self) -> bool:
        return self.items.exact

    def contents(self) -> Iterable[Value]:
        return self.items.values

    def expose(self, m: Machine) -> None:
        if not self.items.values:  # an empty list is passed in order to be filled
            self.replace(m, Items([m.foreign(wild=True)], exact=False))


class Mapping(Value):
    """A dictionary. What is stored under keys that are not known is kept together."""

    def __init__(self, entries: Iterable[tuple[Hashable, Value]] = ()) -> None:
        super().__init__()
        self.state.update(entries)

    @property
    def exact(self) -> bool:
        return _OTHER_KEYS not in self.state

    def get(self, m: Machine, name: str) -> Value:
        return Builtin(lambda m, args: self._method(m, name, args))

    def _method(self, m: Machine, name: str, args: Arguments) -> Value:
        keys = self.elements(m)
        match name:
            case "keys":
                return Sequence(keys)
            case "values":
                return Sequence(keys.like(self.state.values()))
            case "items":
                return Sequence(keys.like(map(Sequence, zip(keys.values, self.state.values(), strict=True))))
            case "copy":
                return Mapping(self.state.items())
            case "get" | "pop" | "setdefault":
                is_chosen = m.assumed and constant(args.first) == m.assumed[1] and m.assumed[1] in self.state
                fallback = [] if is_chosen else [args.get(1, "default") or NONE]
                found = m.join([*self._candidates(m, args.first), *fallback])
                if name == "setdefault":
                    self.set_item(m, args.first, found)
                return found
            case "update":
                self.update(m, args)
                return NONE
        return m.unknown(self, *args.everything)

    def update(self, m: Machine, args: Arguments) -> None:
        for other in args.positional + args.spread:
            if isinstance(other, Mapping):
                pairs = [[_key(m, key), value] for key, value in other.state.items()]
            elif isinstance(other, Sequence):
                pairs = [m.unpack(pair, 2) for pair in other.items.values]
            else:
                pairs = [[m.plain(), other.item(m, m.plain())]]
            for key, value in pairs:
                self.set_item(m, key, value)
        for name, value in args.keywords.items():
            m.write(self, name, value)

    def _candidates(self, m: Machine, key: Value) -> list[Value]:
        if not isinstance(key, Const):
            options.note_values(m, key, map(Const, self.state))
            return list(self.state.values())
        return [self.state[slot] for slot in (key.value, _OTHER_KEYS) if slot in self.state]

    def item(self, m: Machine, key: Value) -> Value:
        return m.join(self._candidates(m, key))

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        if isinstance(key, Const):
            m.write(self, key.value, value)
        else:
            m.write(self, _OTHER_KEYS, m.join([self.state.get(_OTHER_KEYS, value), value]))

    def elements(self, m: Machine) -> Items:
        return Items((_key(m, key) for key in self.state), exact=self.exact)

    def contents(self) -> Iterable[Value]:
        return self.state.values()


def _collected(m: Machine, value: Value) -> Value:
    """An array that is put into a list, alone or in a transition, is marked as stored."""

    def has_left(item: Value) -> bool:
        return isinstance(item, Data) and item.kind is Kind.HOST and bool(item.inputs)

    def marked(item: Value) -> Value:
        return m.node(Kind.HOST, Op.COLLECT, [item]) if has_left(item) else item

    is_transition = (
        isinstance(value, Sequence) and value.items.exact and any(map(has_left, value.items.values))
    )
    return map_structure(value, marked, depth=1) if is_transition else marked(value)


def _key(m: Machine, slot: Hashable) -> Value:
    return m.plain() if slot is _OTHER_KEYS else Const(slot)


def map_structure(value: Value, change: Callable[[Value], Value], depth: int = 8) -> Value:
    """The same nest with each leaf changed. The depth limit ends a list that holds itself."""
    if depth and isinstance(value, Sequence):
        changed = (map_structure(item, change, depth - 1) for item in value.items.values)
        return Sequence(value.items.like(changed), value.fields)
    if depth and isinstance(value, Mapping):
        return Mapping([(key, map_structure(item, change, depth - 1)) for key, item in value.state.items()])
    return change(value)


def flatten(value: Value) -> list[Value]:
    """The leaves, in the order that `map_structure` visits them."""
    found: list[Value] = []

    def keep(leaf: Value) -> Value:
        found.append(leaf)
        return leaf

    map_structure(value, keep)
    return found


def zipped(m: Machine, columns: list[Items]) -> Items:
    """Rows of the columns. A column whose positions are unknown offers all its values to every row."""
    lengths = [len(column.values) for column in columns]
    exact = all(column.exact for column in columns)
    count = min(lengths, default=0) if exact or 0 in lengths else max(lengths)
    aligned = [
        column.values if exact or len(column.values) == count else (m.join(column.values),) * count
        for column in columns
    ]
    rows = (Sequence(row) for row in zip(*aligned, strict=False))
    return Items(rows, exact=exact, certain=all(column.certain for column in columns))
