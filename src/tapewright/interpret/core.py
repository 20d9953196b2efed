"""Values, and the machine that they act on. The two are defined in terms of each other."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, TypeVar

from tapewright.graph import DISCRETE, PASSIVE, LayerUse, Op, Unknown
from tapewright.interpret.budget import Budgeted, TooLongError, room
from tapewright.interpret.nodes import AbstractNode, Kind, Recording, Request
from tapewright.interpret.project import Project
from tapewright.interpret.undo import Junction, UndoLog, next_serial
from tapewright.source.document import Document, Spanned
from tapewright.source.places import Place

_MOST_ITEMS = 10_000

Handler = Callable[["Machine", "Arguments"], "Value"]
Member = Callable[["Machine", "Data", "Arguments"], "Value | None"]
"""It may answer None, for "not mine"."""
ARRAY_METHODS: dict[str, Member] = {}
"""Methods of tensors, arrays and unknown objects, whatever the framework."""
ARRAY_ATTRIBUTES: dict[str, Member] = {}
IDIOMS: list[Idiom] = []
"""The first is that of code which shows no sign of any."""

_T = TypeVar("_T")
_STORED, _BECAME, _PAUSE = "<stored>", ("<became>",), "<pause>"
_OWNED = (Kind.TENSOR, Kind.VARIABLE)
_CHOICES = DISCRETE | {Op.KEY, Op.CONDITION}
_KEEPS_SHAPE = {Op.IDENTITY, Op.CAST, Op.COPY, Op.RESULT, Op.COLLECT, Op.LABEL, Op.NEGATE, Op.MAP, Op.SQUASH}
_is_learned, _is_symbolic = attrgetter("learned"), attrgetter("symbolic")  # for the hottest two lines


class Value:
    """Each method is one thing that Python can do to an object. The defaults say that anything may result."""

    name = ""
    holds_weights = False
    """An object that a function may change or hand back, so that no call of it can be passed over."""

    def __init__(self) -> None:
        room.left -= 1
        if room.left < 0:
            raise TooLongError
        self.serial = next_serial()
        self.state: dict[Hashable, Value] = {}
        """All that can change. It is written through the undo log, so that a branch can be undone."""

    def call(self, m: Machine, args: Arguments) -> Value:
        return m.unknown(self, *args.everything)

    def get(self, m: Machine, name: str) -> Value:
        return self.state.get(name) or m.unknown(self)

    def set(self, m: Machine, name: str, value: Value) -> None:
        m.write(self, name, value)

    def item(self, m: Machine, key: Value) -> Value:
        return m.unknown(self, key)

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        pass

    def elements(self, m: Machine) -> Items:
        return Items((m.unknown(self),), exact=False)

    def enter(self, m: Machine) -> Value:
        """Start a `with` block. Changes to the machine's context last until its end."""
        return m.unknown(self)

    def bind(self, m: Machine, instance: Value) -> Value:
        """This class attribute, as seen through an instance."""
        return self

    def truth(self) -> bool | None:
        return None

    def is_tuple(self) -> bool:
        """Whether it is surely several values in a row."""
        return False

    def contents(self) -> Iterable[Value] | None:
        """What a plain container holds. None for an object that has behaviour of its own."""
        return None

    def expose(self, m: Machine) -> None:
        """Unknown code has been given this value, and may change it."""

    def is_instance(self, cls: Value) -> bool | None:
        return None

    def deep_copy(self, m: Machine) -> Value | None:
        """None if its make is not known."""
        return None


class Const(Value):
    def __init__(self, value: object) -> None:
        super().__init__()
        self.value = value

    def set(self, m: Machine, name: str, value: Value) -> None:
        pass

    def truth(self) -> bool:
        return bool(self.value)

    def contents(self) -> Iterable[Value]:
        return ()


NONE = Const(None)


class Items(Value):
    """The elements of a sequence at one moment."""

    def __init__(self, values: Iterable[Value], *, exact: bool = True, certain: bool = True) -> None:
        super().__init__()
        self.values = tuple(values)
        room.left -= len(self.values) // 8
        if len(self.values) > _MOST_ITEMS:  # most likely repeats, as in a list that is doubled
            self.values, exact = tuple(dict.fromkeys(self.values)), False
        self.exact = exact and certain
        """One value for each element, in order. Otherwise a value may stand for any number of them."""
        self.certain = certain
        """Every value is surely among the elements."""

    def like(self, values: Iterable[Value]) -> Items:
        return Items(values, exact=self.exact, certain=self.certain)

    def __add__(self, other: Items) -> Items:
        exact, certain = self.exact and other.exact, self.certain and other.certain
        return Items(self.values + other.values, exact=exact, certain=certain)


@dataclass
class Arguments:
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    spread: list[Value] = field(default_factory=list)
    """From a `*` or `**` of unknown length: any of these may fill any parameter that is left."""

    def get(self, index: int | None, *names: str) -> Value | None:
        if index is not None and index < len(self.positional):
            return self.positional[index]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    @property
    def first(self) -> Value:
        return next(iter((*self.positional, *self.spread, *self.keywords.values())), NONE)

    @property
    def everything(self) -> list[Value]:
        return [*self.positional, *self.keywords.values(), *self.spread]

    def after(self, *values: Value) -> Arguments:
        return Arguments([*values, *self.positional], self.keywords, self.spread)

    def without_first(self) -> Arguments:
        return Arguments(self.positional[1:], self.keywords, self.spread)


class Idiom:
    """What a framework makes of the syntax that names no library: methods, attributes and assignments.

    A tensor keeps the idiom of the framework that made it. Any other value is read in that of its file.
    """

    package = ""
    """What its functions make is its own, in a file of any framework."""
    takes_prediction_first = False
    """The order of a loss's arguments."""

    def __init__(self) -> None:
        self.methods: dict[str, Member] = {}
        self.attributes: dict[str, Member] = {}
        self.undeclared: dict[str, str] = {}
        """What a name means in code that was pasted without its imports."""
        self.weight_lists: set[str] = set()
        """The attributes under which a model lists its weights."""
        IDIOMS.append(self)

    def claim(self, document: Document) -> int:
        """How strongly the file looks written for this framework: 0 for not at all."""
        return 0

    def call_method(self, m: Machine, owner: Data, name: str, args: Arguments) -> Value | None:
        handler = self.methods.get(name)
        return handler and handler(m, owner, args)

    def set_attribute(self, m: Machine, owner: Data, name: str, value: Value) -> bool:
        """Whether it dealt with it."""
        return False

    def set_item(self, m: Machine, owner: Data, key: Value, value: Value) -> bool:
        return False

    def augmented(self, m: Machine, owner: Data, result: Value) -> Value:
        """What `owner += ...` assigns, given what `owner + ...` is."""
        return result

    def leaving(self, value: Value) -> Value:
        """What really leaves the framework when this does: it may only have been made ready to."""
        return value


def idiom_of(document: Document) -> Idiom | None:
    if Idiom not in document.searches:
        claims = {idiom: claim for idiom in IDIOMS if (claim := idiom.claim(document))}
        document.searches[Idiom] = max(claims, key=claims.__getitem__, default=None)
    found: Idiom | None = document.searches[Idiom]
    return found


class Pause(Value):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place


class Switch(Value):
    """Whether a framework that records every operation has been told not to."""

    def __init__(self, pause: Value = NONE) -> None:
        super().__init__()
        self.state[_PAUSE] = pause

    @property
    def pause(self) -> Value:
        """NONE while it records, a `Pause` while it does not, and anything else where that is open."""
        return self.state[_PAUSE]

    def turn(self, m: Machine, pause: Value) -> None:
        m.write(self, _PAUSE, pause)


class Data(AbstractNode, Value):
    """A tensor, an array, or whatever else is not known."""

    owner: Data | None = None
    """The value of which this is an attribute."""
    whole: Data | None = None
    """The value of which this is an element or a slice."""
    called: tuple[str, Arguments] | None = None
    """The framework's function that gave it, where its library keeps that."""
    was_called = False
    stays_apart = False
    """A loop takes it by itself even from a long list, since what is done to it differs from the others."""

    def __init__(
        self, m: Machine, kind: Kind, op: Op, inputs: tuple[Data, ...] = (), maybe: tuple[Data, ...] = ()
    ) -> None:
        Value.__init__(self)
        context = m.context
        self.kind, self.op, self.inputs, self.maybe = kind, op, inputs, maybe
        self.place, self.tapes, self.layer = (
            Place(context.document, m.at, context.caller),
            context.tapes,
            context.layer,
        )
        self._attributes: dict[str, Data] = {}
        self.idiom = context.idiom
        if inputs or maybe:
            self.learned = any(map(_is_learned, inputs)) and op not in _CHOICES
            self.symbolic = any(map(_is_symbolic, inputs + maybe))
            for each in inputs:
                if each.kind in _OWNED:
                    self.idiom = each.idiom
                    break
            if self.learned:
                m.computed.append(self)
        if (pause := context.switch.state[_PAUSE]) is not NONE:
            self.may_be_paused = True
            self.paused_at = pause.place if isinstance(pause, Pause) else None
        for recording in context.tapes or ():
            recording.nodes.append(self)

    def idiom_in(self, m: Machine) -> Idiom:
        return self.idiom if self.kind in _OWNED else m.context.idiom

    @property
    def current(self) -> Data:
        """What operations in place have made of it."""
        node = self
        while isinstance(later := node.state.get(_BECAME), Data) and later.serial > node.serial:
            node = later
        return node

    def become(self, m: Machine, later: Data) -> None:
        self.state.setdefault(_BECAME, self)  # for the side of a branch that leaves it as it is
        later.name = later.name or self.name
        m.write(self, _BECAME, later)

    @property
    def stored(self) -> Data | None:
        """What has been put into this variable, array or unknown container since it was made."""
        stored = self.state.get(_STORED)
        return stored if isinstance(stored, Data) else None

    def store(self, m: Machine, value: Data) -> None:
        m.write(self, _STORED, m.join([self.stored or value, value]))
        if self.whole:
            self.whole.store(m, value)

    def get(self, m: Machine, name: str) -> Value:
        if name in self.state:
            return self.state[name]
        for attributes in (self.idiom_in(m).attributes, ARRAY_ATTRIBUTES):
            if (handler := attributes.get(name)) and (value := handler(m, self, Arguments())):
                return value
        # The same node each time, so that the `self.net` that is called is the `self.net` that is trained.
        if name not in self._attributes:
            view = m.node(Kind.UNKNOWN, Op.ATTRIBUTE, maybe=[self])
            view.name, view.owner, view.foreign = name, self, self.foreign
            self._attributes[name] = view
        return self._attributes[name]

    def call(self, m: Machine, args: Arguments) -> Value:
        if owner := self.owner:
            if result := owner.idiom_in(m).call_method(m, owner, self.name, args):
                return result
            if (handler := ARRAY_METHODS.get(self.name)) and (result := handler(m, owner, args)):
                return result
        self.was_called = True
        return m.call_unknown(self, args)

    def set(self, m: Machine, name: str, value: Value) -> None:
        if not self.idiom_in(m).set_attribute(m, self, name, value):
            m.write(self, name, value)

    def item(self, m: Machine, key: Value) -> Value:
        # One index may pick from a list, which is no operation. Several can only slice an array.
        if self.kind is Kind.UNKNOWN and not key.is_tuple():
            part = m.alias(self, m.role(Op.KEY, key))
        else:
            part = m.compute(Op.INDEX, [self, m.role(Op.KEY, key)], like=self)
        part.whole = self
        return part

    def set_item(self, m: Machine, key: Value, value: Value) -> None:
        if self.kind is Kind.HOST:
            self.store(m, m.to_host(Op.ASSIGN, [value]))
        elif not self.idiom_in(m).set_item(m, self, key, value):
            self.store(m, m.unknown(value))

    def elements(self, m: Machine) -> Items:
        part = m.alias(self)
        part.whole, part.shape = self, self.shape[1:] if self.shape else None
        return Items([part], exact=False)

    def enter(self, m: Machine) -> Value:
        return m.alias(self)

    def contents(self) -> Iterable[Value]:
        return (self.stored,) if self.stored else ()


class Context(NamedTuple):
    document: Document
    scope: Value
    idiom: Idiom
    switch: Switch
    caller: Place | None = None
    tapes: frozenset[Recording] | None = frozenset()
    compiled: bool = False
    """Inside a function that the framework traces."""
    layer: LayerUse | None = None
    """The library's layer whose own code is running."""
    in_forward_pass: bool = False
    host_function: Place | None = None
    """The call by which the framework runs this Python code as one of its operations."""
    calls: tuple[Value, ...] = ()
    returns: Junction[Value] | None = None
    breaks: Junction[Value] | None = None
    continues: Junction[Value] | None = None


class Machine(Budgeted, ABC):
    def __init__(self, project: Project, document: Document, scope: Value) -> None:
        self.project = project
        self.context = Context(document, scope, idiom_of(document) or IDIOMS[0], Switch())
        self.at: Spanned = ast.Pass(lineno=1, col_offset=0)
        self.log: UndoLog[Value] = UndoLog()
        self.whole_program = True
        self.unseen_code_ran = False
        """One of the program's functions was handed to code that is not followed, which may call it."""
        self.gradients: list[Request] = []
        self.unfollowed: dict[ast.AST, Unknown] = {}
        """The calls that may take a gradient, and whose object is not known."""
        self.own_calls: set[ast.AST] = set()
        """The calls that went to one of the program's own functions."""
        self.defined: list[Value] = []
        self.followed: set[ast.AST] = set()
        """The definitions of the functions that have been called."""
        self.idle_steps: Counter[ast.AST] = Counter()
        """For each function, the steps spent in those of its calls that touched nothing trainable."""
        self.options: dict[tuple[str, object], Place] = {}
        """Each option's name with a value that the program tells apart, and where it does so."""
        self.assumed: tuple[str, object] | None = None
        self.learned_nodes = 0
        self.computed: list[Data] = []
        """Every value that was computed from something trainable, in order."""
        self.at_exit: list[Callable[[], None]] = []

    @property
    def place(self) -> Place:
        return Place(self.context.document, self.at, self.context.caller)

    @contextmanager
    def within(self, context: Context) -> Iterator[None]:
        outer, at = self.context, self.at
        self.context = context
        try:
            yield
        finally:
            self.context, self.at = outer, at

    def write(self, owner: Value, key: Hashable, value: Value) -> None:
        self.log.write(owner, key, value)

    def junction(self) -> Junction[Value]:
        return Junction(self.log, self.join)

    def branch(self, options: Iterable[_T], follow: Callable[[_T], Value | None]) -> Value | None:
        """Follow each option from the present state, then merge. None marks a way that does not come back."""
        junction = self.junction()
        for option in options:
            self.spend()
            junction.rewind()
            if result := follow(option):
                junction.results.append(result)
                junction.arrive()
        return self.join(junction.results) if junction.close(falls_through=False) else None

    @abstractmethod
    def join(self, values: Iterable[Value]) -> Value:
        """One value that stands for any of these."""

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, body: Iterable[ast.stmt]) -> bool:
        """Returns whether the program can go on to the next statement."""

    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def call_unknown(self, callee: Value, args: Arguments) -> Value: ...

    def unpack(self, value: Value, count: int) -> list[Value]:
        items = value.elements(self)
        if items.exact and len(items.values) == count:
            return list(items.values)
        return [self.join((items if index == 0 else value.elements(self)).values) for index in range(count)]

    def leaves(self, values: Iterable[Value]) -> tuple[list[Data], list[Value]]:
        """The graph nodes in these values and in their containers, and then the other objects."""
        data: list[Data] = []
        objects: list[Value] = []
        pending = list(values)
        seen: set[Value] = set()
        for value in pending:
            if value in seen:
                continue
            seen.add(value)
            if isinstance(value, Data):
                if not value.state:  # most values, and this is the hottest loop
                    data.append(value)
                    continue
                if (current := value.current) is not value:
                    pending.append(current)
                    continue
                data.append(value)
            if (contents := value.contents()) is None:
                objects.append(value)
            else:
                pending += contents
        self.spend(len(pending) // 4)
        return data, objects

    def node(self, kind: Kind, op: Op, inputs: Iterable[Value] = (), maybe: Iterable[Value] = ()) -> Data:
        sure, objects = self.leaves(inputs) if inputs else ((), ())
        unsure, others = self.leaves(maybe) if maybe else ((), ())
        node = Data(self, kind, op, tuple(sure), tuple(unsure))
        self.learned_nodes += node.learned and op not in PASSIVE
        if sure and sure[0].shape is not None and op in _KEEPS_SHAPE and inputs == sure[:1]:
            node.shape = sure[0].shape
        if objects or others:  # an object's methods can reach anything
            node.wild = node.foreign = True
        return node

    def scalar(self, node: Data, *, only_if: bool = True) -> Data:
        node.is_scalar = only_if
        node.shape = () if only_if else node.shape
        return node

    def plain(self) -> Data:
        """A number or string that is not known, and that owes nothing to any tensor."""
        return self.node(Kind.HOST, Op.INPUT)

    def foreign(self, name: str = "", *, wild: bool = False) -> Data:
        node = self.node(Kind.UNKNOWN, Op.INPUT)
        node.name, node.foreign, node.wild = name, True, wild
        node.tapes = None if wild else node.tapes
        return node

    def unknown(self, *given: Value) -> Data:
        """The result of code that is not followed, which may have used whatever it was given."""
        node = self.node(Kind.UNKNOWN, Op.UNKNOWN, maybe=given)
        node.foreign |= any(other.foreign for other in node.maybe)
        return node

    def alias(self, value: Data, *others: Value) -> Data:
        """The same value or a part of it, got without an operation."""
        node = self.node(value.kind, Op.IDENTITY, [value, *others])
        node.foreign |= value.foreign
        return node

    def role(self, op: Op, value: Value) -> Value:
        return self.node(Kind.UNKNOWN, op, [value]) if self.leaves([value])[0] else value

    def operation(self, inputs: Iterable[Value], op: Op = Op.OTHER, cut: str | None = None) -> Data:
        node = self.node(Kind.TENSOR, op, inputs)
        node.cut = cut
        return node

    def compute(self, op: Op, operands: Iterable[Value], like: Data | None = None) -> Data:
        """An operator or method: the framework's if it is given a tensor, or else NumPy's or Python's."""
        node = self.node(Kind.HOST, op, operands)
        kinds = {like.kind} if like else {operand.kind for operand in node.inputs}
        if kinds & {Kind.TENSOR, Kind.VARIABLE}:
            node.kind = Kind.TENSOR
        elif Kind.UNKNOWN in kinds or node.wild:
            node.kind = Kind.UNKNOWN
        return node

    def decided_by(self, test: Value, value: Value) -> Value:
        """A number that a branch chose depends on the tensor that was tested, though not differentiably."""
        decisive = isinstance(test, Data) and test.op in DISCRETE and any(i.learned for i in test.inputs)
        if (
            decisive
            and isinstance(value, Data)
            and value.kind in (Kind.HOST, Kind.TENSOR)
            and not value.learned
        ):
            return self.alias(value, self.role(Op.CONDITION, test))
        return value

    def to_host(self, op: Op, inputs: Iterable[Value]) -> Data:
        node = self.node(Kind.HOST, op, list(map(self.context.idiom.leaving, inputs)))
        node.wild = node.foreign = False
        node.cut = "host-escape"
        if self.context.host_function:
            node.cut, node.place = "host-function", self.context.host_function
        return node
