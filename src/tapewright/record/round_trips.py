"""Follow a value back through the source, to the recorded places where it left the framework.

A framework cannot see what happens to a value between leaving and coming back. Both ends were recorded with
their call stacks, so the gap is closed by following assignments, arguments and returns from one to the other.
"""

from __future__ import annotations

import ast
import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from tapewright.graph.ops import Op, host_op
from tapewright.record.positions import Stack, Syntax
from tapewright.record.source_index import SourceIndex
from tapewright.source import definitions
from tapewright.source.calls import bound_to, is_called_by, operands, parameters
from tapewright.source.definitions import EACH, Definition, Selector
from tapewright.source.document import Document, Spanned
from tapewright.source.places import Function, Place, Scope, callee_name, last_name

Context = tuple[Place, ...] | None
"""The calls that led to a function, or None when the value may come from any run of it."""

_METADATA = {"shape", "dtype", "ndim", "size"}
_IGNORES_VALUES = {"len", "range", "isinstance", "shape", "zeros_like", "ones_like", "empty_like"}
_KEEPS_ITEMS = {"list", "tuple", "reversed", "sorted", "iter", "deque"}
_MAX_STEPS = 5_000
_MAX_WORK = 50_000  # a common name leads to the same places from very many others
_MAX_SELECTOR = 4
_TRIPS_PER_VALUE = 2  # `p * np.log(p)` uses `p` twice


_ARITHMETIC = {ast.Add: Op.ADD, ast.Sub: Op.SUBTRACT, ast.Mult: Op.MULTIPLY, ast.Div: Op.DIVIDE}


class Hop(NamedTuple):
    """One thing that was done to a value outside the framework."""

    place: Place
    op: Op
    slot: int = 0


Trip = tuple[Hop, ...]
"""From the entry back to the escape."""


class Feeds(NamedTuple):
    """The escapes that an entry may have come from."""

    trips: list[tuple[Stack, Trip]]
    is_complete: bool


class _Step(NamedTuple):
    place: Place
    context: Context
    selector: Selector
    trip: Trip
    is_fallback: bool = False
    """It is taken only after all other steps, since a way that shows more may lead to the same escape."""

    def to(self, node: Spanned, selector: Selector = (), op: Op = Op.IDENTITY, slot: int = 0) -> _Step:
        trip = self.trip if op is Op.IDENTITY else (*self.trip, Hop(self.place, op, slot))
        return _Step(self.place.at(node), self.context, selector[:_MAX_SELECTOR], trip)


class RoundTrips:
    """The source of a running program, annotated with what was seen to happen at each expression."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._known: set[Stack] = set()
        self._seen_at: dict[ast.AST, list[tuple[Context, Stack]]] = defaultdict(list)
        self._callees: dict[ast.AST, dict[Scope, Place]] = defaultdict(dict)
        self._outermost: dict[Scope, Place] = {}
        self._gives_tensor: dict[Stack, bool] = {}
        self._indexes: dict[Document, SourceIndex] = {}
        self.work = 0
        """How many steps all searches have come across."""

    def learn(self, gives_tensor: dict[Stack, bool]) -> None:
        """Take in the stacks seen so far, each with whether it last gave a tensor or took a value out."""
        self._gives_tensor = gives_tensor
        for stack in gives_tensor.keys() - self._known:
            self._known.add(stack)
            frames = self._syntax.frames(stack)
            # A loop over `zip(tensor, array)` runs ops, which says nothing about its other items.
            if frames and not stack.frames[-1].is_iteration:
                self._seen_at[frames[-1].node].append((tuple(frames[:-1]), stack))
            if frames and not isinstance(frames[0].scope, ast.Module):
                self._outermost[frames[0].scope] = frames[0]
            for call, inside in itertools.pairwise(frames):
                self._callees[call.node][inside.scope] = inside

    def may_come_from(self, value: Place, origin: ast.AST) -> bool:
        """Whether an expression may be, or be computed from, the result of another."""
        pending = deque([_Step(value, None, (), ())])
        visited: set[tuple[Place, Context, Selector]] = set()
        while pending and len(visited) < _MAX_STEPS:
            step = pending.popleft()
            if step.place.node is origin:
                return True
            if step[:3] not in visited:
                visited.add(step[:3])
                pending.extend(each for each in self._inputs(step._replace(trip=())) if _is_value(each))
        return bool(pending)

    def escapes_feeding(self, entry: Stack, *, passed: bool) -> Feeds:
        """`passed` is false for a value that was no argument of the entry's own expression."""
        pending, found = deque[_Step](), []
        if frames := self._syntax.frames(entry):
            start = _Step(frames[-1], tuple(frames[:-1]), (), ())
            pending.extend(self._results(start))
            if passed:
                pending.extend(start.to(operand) for operand in operands(start.place.node))
                found.append((entry, start.trip))  # as in `tf.constant([a, b])`, which does both at once
        else:  # a library is in charge, and the value is what one of the user's functions gave it
            for scope, place in self._outermost.items():
                pending.extend(_returned(_Step(place, None, (), ()), place.document, scope))
        feeds, tensors = self._search(pending)
        mixed = [] if feeds.trips else [trip for step in tensors for trip in self._on_other_turns(step)]
        return Feeds([*found, *feeds.trips, *mixed], feeds.is_complete)

    def _on_other_turns(self, tensor: _Step) -> Iterator[tuple[Stack, Trip]]:
        """In a loop over losses, `weight * part` gives a tensor on some turns and a number on the others."""
        is_product = isinstance(node := tensor.place.node, ast.BinOp) and isinstance(node.op, ast.Mult)
        for operand in self._inputs(tensor) if is_product else ():
            feeds, tensors = self._search(deque([operand]))
            if any(_is_item(each.trip[len(operand.trip) :]) for each in tensors):
                yield from (each for each in feeds.trips if _is_item(each[1][len(operand.trip) :]))

    def _search(self, pending: deque[_Step]) -> tuple[Feeds, list[_Step]]:
        """Also gives the expressions at which it stopped, because they were seen to give a tensor."""
        found: list[tuple[Stack, Trip]] = []
        tensors = []
        visited: dict[tuple[Place, Context, Selector], set[Trip]] = defaultdict(set)
        fallbacks, most_trips = deque[_Step](), _TRIPS_PER_VALUE
        most_work = self.work + _MAX_WORK
        while (pending or fallbacks) and len(visited) < _MAX_STEPS and self.work < most_work:
            most_trips = most_trips if pending else 1
            step = (pending or fallbacks).popleft()
            trips = visited[step[:3]]
            if step.trip in trips or len(trips) >= most_trips:
                continue
            trips.add(step.trip)
            stacks = [
                stack for context, stack in self._seen_at.get(step.place.node, ()) if _fits(context, step)
            ]
            escapes = [stack for stack in stacks if not self._gives_tensor.get(stack, True)]
            found += [(stack, step.trip) for stack in escapes]
            if escapes or not stacks:  # a tensor's history is in the record, so its source is not followed
                for each in self._inputs(step):
                    self.work += 1
                    (fallbacks if each.is_fallback else pending).append(each)
            else:
                tensors.append(step)
        return Feeds(list(dict.fromkeys(found)), is_complete=not pending and not fallbacks), tensors

    def _inputs(self, step: _Step) -> Iterator[_Step]:
        node, selector = step.place.node, step.selector
        key, rest = (selector[0], selector[1:]) if selector else (EACH, ())
        if not isinstance(node, ast.Call):  # a property or an operator may have run the user's code
            yield from self._results(step)
        match node:
            case ast.Name(name):
                yield from self._name(step, name)
            case ast.Attribute(base, attribute) if attribute not in _METADATA:
                stores = list(self._attribute(step, attribute))
                yield from stores
                owners = self._constructions(step) if last_name(base) == "self" else [step.to(base)]
                for owner in owners if not stores else ():
                    yield owner.to(owner.place.node, (attribute, *selector))
            case ast.Subscript(container, index):
                yield step.to(container, (definitions.key_of(index), *selector))
                yield step.to(index, op=Op.KEY)
            case ast.Tuple(items) | ast.List(items):
                exact = isinstance(key, int) and key < len(items)
                exact = exact and not any(isinstance(item, ast.Starred) for item in items)
                yield from (step.to(item, rest) for i, item in enumerate(items) if not exact or i == key)
            case ast.Dict(keys, values):
                for name_node, value in zip(keys, values, strict=True):
                    if name_node is None or _same_key(definitions.key_of(name_node), key):
                        yield step.to(value, rest)
            case ast.ListComp(item) | ast.GeneratorExp(item) | ast.SetComp(item) | ast.DictComp(value=item):
                yield step.to(item, rest)
            case ast.IfExp(test, one, other):
                yield from (step.to(one, selector), step.to(other, selector), step.to(test, op=Op.CONDITION))
            case ast.Call():
                yield from self._call(step, node)
            case ast.BinOp(op=operator) | ast.AugAssign(op=operator):
                op = _ARITHMETIC.get(type(operator), Op.OTHER)
                yield from (step.to(each, op=op, slot=slot) for slot, each in enumerate(operands(node)))
            case ast.UnaryOp(ast.USub(), operand):
                yield step.to(operand, op=Op.NEGATE)
            case ast.Compare():
                yield from (step.to(operand, op=Op.COMPARE) for operand in operands(node))
            case ast.Attribute() | ast.Lambda() | ast.JoinedStr():
                pass
            case _:
                yield from (step.to(operand) for operand in operands(node))

    def _call(self, step: _Step, call: ast.Call) -> Iterator[_Step]:
        name, selector = callee_name(call), step.selector
        if name in _IGNORES_VALUES:
            return
        yield from self._results(step)
        if any(is_called_by(scope, call) for scope in self._callees.get(call, ())):
            return
        by_name = [] if call in self._seen_at else list(self._results_by_name(step, call))
        yield from by_name
        if name in _KEEPS_ITEMS and call.args:
            yield step.to(call.args[0], selector)
        elif name == "values" and isinstance(call.func, ast.Attribute) and not call.args:
            yield step.to(call.func.value, selector)
        elif name == "items" and isinstance(call.func, ast.Attribute) and selector[1:2] == (1,):
            yield step.to(call.func.value, (EACH, *selector[2:]))
        elif name == "zip" and len(call.args) == 1 and isinstance(call.args[0], ast.Starred):
            yield step.to(call.args[0].value, (EACH, *selector[:1]))
        elif name == "zip" and selector[1:] and isinstance(index := selector[1], int):
            yield from (step.to(column, (EACH, *selector[2:])) for column in call.args[index : index + 1])
        elif selector and (named := [word.value for word in call.keywords if word.arg == selector[0]]):
            yield step.to(named[0], selector[1:])  # dict(key=...), a dataclass or a named tuple
        else:
            for operand in operands(call):
                yield step.to(operand, op=host_op(name))._replace(is_fallback=bool(by_name))

    def _results(self, step: _Step) -> Iterator[_Step]:
        """What the user's functions that were seen to run under this call gave back."""
        for scope, inside in self._callees.get(step.place.node, {}).items():
            yield from _returned(step, inside.document, scope)

    def _results_by_name(self, step: _Step, call: ast.Call) -> Iterator[_Step]:
        """A function that only runs NumPy leaves no trace, and a generator runs where it is consumed."""
        if isinstance(call.func, ast.Lambda):
            yield from _returned(step, step.place.document, call.func)
        for index in self._all():
            for function in index.functions.get(callee_name(call) or "", ()):
                is_method = isinstance(index.document.parents[function], ast.ClassDef)
                if is_method == isinstance(call.func, ast.Attribute):
                    yield from _returned(step, index.document, function)

    def _index(self, document: Document) -> SourceIndex:
        if document not in self._indexes:
            self._indexes[document] = SourceIndex(document)
        return self._indexes[document]

    def _all(self) -> list[SourceIndex]:
        return list(map(self._index, list(self._syntax.documents.values())))

    def _calls_of(self, name: str | None) -> list[Place]:
        return [Place(index.document, call) for index in self._all() for call in index.calls.get(name, ())]

    def _name(self, step: _Step, name: str) -> Iterator[_Step]:
        index = self._index(step.place.document)
        found, certain = index.reaching(step.place, name)
        yield from _follow(step, found)
        place, context = step.place, step.context
        while not certain and not isinstance(scope := place.scope, ast.Module):
            if name in parameters(scope):
                yield from self._arguments(step._replace(context=context), scope, name)
                return
            if found and any(definition.replaces for definition in found):
                return
            place = place.at(scope)  # a free variable: any definition in the enclosing scope may have run
            callers = [caller.scope for caller in context or ()]
            context = context[: callers.index(place.scope)] if context and place.scope in callers else None
            found = index.names_in(place.scope).get(name, [])
            yield from _follow(step._replace(context=context), found)
        if not certain:
            yield from self._global(step, name)

    def _global(self, step: _Step, name: str) -> Iterator[_Step]:
        """What functions put in a module's containers, and what a notebook's other cells defined."""
        here = step.place.document
        for document in list(self._syntax.documents.values()):
            if document is here:
                found = self._index(here).changes_to_globals.get(name, [])
            elif here.cell is not None and document.cell is not None:
                found = self._index(document).names_in(document.tree).get(name, [])
            else:
                continue
            yield from _follow(step._replace(place=Place(document, step.place.node), context=None), found)

    def _attribute(self, step: _Step, attribute: str) -> Iterator[_Step]:
        for index in self._all():
            if found := index.attributes.get(attribute):
                anywhere = step._replace(place=Place(index.document, step.place.node), context=None)
                yield from _follow(anywhere, found)

    def _constructions(self, step: _Step) -> Iterator[_Step]:
        """The calls that make the class of `self`: the fields of a dataclass are set by no statement."""
        owner = step.place.document.parents.get(step.place.scope)
        if isinstance(owner, ast.ClassDef) and owner.decorator_list:
            yield from (step._replace(place=call, context=None) for call in self._calls_of(owner.name))

    def _arguments(self, step: _Step, function: Function, parameter: str) -> Iterator[_Step]:
        if step.context is None:
            name = getattr(function, "name", None)
            if name == "__init__":
                name = getattr(step.place.document.parents[function], "name", None)
            calls = self._calls_of(name)
        else:
            calls = list(step.context[-1:])
        outer = step.context[:-1] if step.context else None
        for call in calls:
            if not isinstance(call.node, ast.Call):
                continue
            if is_called_by(function, call.node, call.document.parents if step.context is None else None):
                for argument in bound_to(parameter, function, call.node):
                    yield step._replace(place=call, context=outer).to(argument, step.selector)


def _returned(call: _Step, document: Document, scope: Scope) -> Iterator[_Step]:
    is_known = call.context is not None and call.place not in call.context  # and not recursion
    context = (*(call.context or ()), call.place) if is_known else None
    callee = call._replace(place=Place(document, call.place.node), context=context)
    if isinstance(scope, ast.Lambda):
        yield callee.to(scope.body, call.selector)
        return
    for node in definitions.walk_scope(scope.body):
        if isinstance(node, ast.Return) and node.value:
            yield callee.to(node.value, call.selector)
            yield from _conditions(callee, node)
        elif isinstance(node, ast.Yield) and node.value:
            yield callee._replace(context=None).to(node.value, call.selector[1:])


def _follow(step: _Step, found: list[Definition]) -> Iterator[_Step]:
    for definition in found:
        into, wanted = definition.into, step.selector
        if into is None:
            wanted = ()
        elif all(map(_same_key, into, wanted)):
            wanted = wanted[len(into) :]
        else:
            continue
        op = Op.IDENTITY if definition.replaces else Op.COLLECT
        yield step.to(definition.value, (*definition.out_of, *wanted), op)
        yield from _conditions(step, definition.target)
        store: ast.AST = definition.target
        while isinstance(parent := step.place.document.parents[store], ast.Subscript):
            store = parent
        if isinstance(store, ast.Subscript):  # `array[i] = tensor` is itself an escape
            yield step.to(store)


def _conditions(step: _Step, node: ast.AST) -> Iterator[_Step]:
    """The tests that decide whether a node runs."""
    parents = step.place.document.parents
    while node in parents and not isinstance(node, Function):
        node = parents[node]
        if isinstance(node, ast.If):
            yield step.to(node.test, op=Op.CONDITION)


def _is_item(trip: Trip) -> bool:
    """The value is only handed on, through names and containers."""
    return all(hop.op is Op.COLLECT for hop in trip)


def _is_value(step: _Step) -> bool:
    return not any(hop.op is Op.CONDITION for hop in step.trip)


def _fits(context: Context, step: _Step) -> bool:
    return step.context is None or step.context == context


def _same_key(one: object, other: object) -> bool:
    return one is EACH or other is EACH or one == other
