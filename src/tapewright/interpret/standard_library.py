"""Python's built-in functions, and the parts of its standard library that move values about."""

from __future__ import annotations

import ast

from tapewright.graph import Op
from tapewright.interpret import operators
from tapewright.interpret.classes import COMPUTED_NAMES, ClassMethod, Instance, Property, Super
from tapewright.interpret.containers import Mapping, Sequence, flatten, map_structure, zipped
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.functions import RECEIVER
from tapewright.interpret.scopes import scope_of
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.values import ANYTHING, Builtin, constant, is_none

_LONGEST_UNROLLED_RANGE = 4


@registers(FUNCTIONS, "print repr str format id hash hasattr callable bool any all open input", "builtins.")
def _plain(m: Machine, args: Arguments) -> Value:
    return m.plain()


@registers(FUNCTIONS, "builtins.isinstance")
def _isinstance(m: Machine, args: Arguments) -> Value:
    operators.note_none_test(m, args.first)
    answers = {args.first.is_instance(cls) for cls in flatten(args.get(1) or NONE)}
    return Const(True in answers) if True in answers or answers == {False} else m.plain()


def _number(m: Machine) -> Data:
    number = m.plain()
    number.shape = ()
    return number


@registers(FUNCTIONS, "builtins.len")
def _len(m: Machine, args: Arguments) -> Value:
    known = isinstance(args.first, Sequence) and args.first.items.exact
    return Const(len(args.first.elements(m).values)) if known else _number(m)


@registers(FUNCTIONS, "builtins.range tqdm.trange")
def _range(m: Machine, args: Arguments) -> Value:
    bounds = [bound for bound in map(constant, args.positional) if isinstance(bound, int)]
    if 1 <= len(bounds) == len(args.positional) <= 3 and 0 not in bounds[2:]:
        numbers = range(*bounds)[: _LONGEST_UNROLLED_RANGE + 1]
        if len(numbers) <= _LONGEST_UNROLLED_RANGE:
            return Sequence(map(Const, numbers))
    return Sequence(Items([_number(m)], exact=False))


@registers(FUNCTIONS, "builtins.list builtins.tuple builtins.iter tqdm.tqdm tqdm.auto.tqdm")
def _list(m: Machine, args: Arguments) -> Value:
    return Sequence(args.positional[0].elements(m) if args.positional else ())


@registers(FUNCTIONS, "builtins.sorted builtins.set collections.deque itertools.cycle")
def _reordered(m: Machine, args: Arguments) -> Value:
    return Sequence(Items(args.positional[0].elements(m).values if args.positional else (), exact=False))


@registers(FUNCTIONS, "random.sample random.choices itertools.islice")
def _some(m: Machine, args: Arguments) -> Value:
    return Sequence(Items(args.first.elements(m).values, certain=False))


@registers(FUNCTIONS, "builtins.filter")
def _filter(m: Machine, args: Arguments) -> Value:
    items = (args.get(1) or NONE).elements(m)
    truths = [args.first.call(m, Arguments([value])).truth() for value in items.values]
    kept = (value for value, truth in zip(items.values, truths, strict=True) if truth is not False)
    return Sequence(Items(kept, exact=items.exact, certain=items.certain and None not in truths))


@registers(FUNCTIONS, "builtins.next random.choice")
def _one(m: Machine, args: Arguments) -> Value:
    return m.join([*args.first.elements(m).values, *args.positional[1:]])


@registers(FUNCTIONS, "builtins.reversed")
def _reversed(m: Machine, args: Arguments) -> Value:
    items = args.first.elements(m)
    return Sequence(items.like(reversed(items.values)))


@registers(FUNCTIONS, "builtins.zip")
def _zip(m: Machine, args: Arguments) -> Value:
    columns = [value.elements(m) for value in args.positional]
    if not args.spread:
        return Sequence(zipped(m, columns))
    # `zip(*rows)`, with an unknown number of rows: each result holds one field of them all.
    fields = zipped(m, columns + [row.elements(m) for row in args.spread])
    return Sequence(
        fields.like(Sequence(Items(each.elements(m).values, exact=False)) for each in fields.values)
    )


@registers(FUNCTIONS, "builtins.enumerate")
def _enumerate(m: Machine, args: Arguments) -> Value:
    items, start = args.first.elements(m), constant(args.get(1, "start") or Const(0))
    counted = items.exact and isinstance(start, int)
    numbered = enumerate(items.values, start if isinstance(start, int) else 0)
    return Sequence(
        items.like(Sequence([Const(n) if counted else _number(m), value]) for n, value in numbered)
    )


@registers(FUNCTIONS, "builtins.map")
def _map(m: Machine, args: Arguments) -> Value:
    rows = _zip(m, args.without_first()).elements(m)
    with m.within(m.context._replace(tapes=m.context.tapes or None)):  # lazy, like a generator
        return Sequence(
            rows.like([args.first.call(m, Arguments([*r.elements(m).values])) for r in rows.values])
        )


@registers(FUNCTIONS, "itertools.chain")
def _chain(m: Machine, args: Arguments) -> Value:
    return Sequence(sum((part.elements(m) for part in args.everything), Items((), exact=not args.spread)))


@registers(FUNCTIONS, "builtins.sum")
def _sum(m: Machine, args: Arguments) -> Value:
    values, start = args.first.elements(m).values, args.get(1, "start") or Const(0)
    if isinstance(start, Sequence):
        return _chain(m, Arguments([start], spread=list(values)))
    return m.compute(Op.SUM if isinstance(args.first, Data) else Op.ADD, [start, *values])


@registers(FUNCTIONS, "builtins.max builtins.min")
def _extreme(m: Machine, args: Arguments) -> Value:
    """These hand back one of their arguments, with its history."""
    return m.join(args.positional if len(args.positional) > 1 else args.first.elements(m).values)


@registers(FUNCTIONS, "builtins.abs builtins.pow builtins.round")
def _arithmetic(m: Machine, args: Arguments) -> Value:
    return m.compute(Op.MAP, args.everything)


@registers(FUNCTIONS, "builtins.dict collections.OrderedDict")
def _dict(m: Machine, args: Arguments) -> Value:
    mapping = Mapping()
    mapping.update(m, args)
    return mapping


@registers(FUNCTIONS, "collections.defaultdict")
def _defaultdict(m: Machine, args: Arguments) -> Value:
    mapping = Mapping()
    mapping.set_item(m, m.plain(), args.first.call(m, Arguments()))
    return mapping


@registers(FUNCTIONS, "types.SimpleNamespace argparse.Namespace")
def _namespace(m: Machine, args: Arguments) -> Value:
    namespace = Instance(m, None)
    namespace.state.update(args.keywords.items())
    return namespace


@registers(FUNCTIONS, "collections.namedtuple")
def _namedtuple(m: Machine, args: Arguments) -> Value:
    given = args.get(1, "field_names") or NONE
    names = (
        given.value
        if isinstance(given, Const)
        else " ".join(str(constant(v)) for v in given.elements(m).values)
    )
    fields = str(names).replace(",", " ").split()

    def make(m: Machine, args: Arguments) -> Value:
        return Sequence([args.get(i, name) or m.join(args.spread) for i, name in enumerate(fields)], fields)

    return m.foreign() if "None" in fields else Builtin(make)


@registers(FUNCTIONS, "builtins.getattr")
def _getattr(m: Machine, args: Arguments) -> Value:
    owner, name = args.first, constant(args.get(1))
    found = owner.get(m, name) if isinstance(name, str) else m.unknown(owner, ANYTHING)
    return m.join([found, *args.positional[2:]])


@registers(FUNCTIONS, "builtins.setattr")
def _setattr(m: Machine, args: Arguments) -> Value:
    owner, name, value = args.first, constant(args.get(1)), args.get(2) or NONE
    if isinstance(name, str):
        owner.set(m, name, value)
    else:
        owner.set(m, COMPUTED_NAMES, m.join([owner.state.get(COMPUTED_NAMES, value), value]))
    return NONE


@registers(FUNCTIONS, "builtins.super")
def _super(m: Machine, args: Arguments) -> Value:
    holder = scope_of(m).holder(RECEIVER)
    given = args.positional or (holder.state[RECEIVER].elements(m).values if holder else ())
    return Super(given[0], given[1]) if len(given) == 2 else m.foreign()


@registers(FUNCTIONS, "builtins.property functools.cached_property")
def _property(m: Machine, args: Arguments) -> Value:
    return Property(args.first, args.get(1, "fset"))


@registers(FUNCTIONS, "builtins.staticmethod")
def _staticmethod(m: Machine, args: Arguments) -> Value:
    return Builtin(args.first.call)


@registers(FUNCTIONS, "builtins.classmethod")
def _classmethod(m: Machine, args: Arguments) -> Value:
    return ClassMethod(args.first)


@registers(FUNCTIONS, "functools.partial")
def _partial(m: Machine, fixed: Arguments) -> Value:
    def call(m: Machine, args: Arguments) -> Value:
        merged = Arguments(args.positional, fixed.keywords | args.keywords, fixed.spread + args.spread)
        return fixed.first.call(m, merged.after(*fixed.positional[1:]))

    return Builtin(call)


@registers(FUNCTIONS, "functools.reduce")
def _reduce(m: Machine, args: Arguments) -> Value:
    values = [*args.positional[2:], *(args.get(1) or NONE).elements(m).values] or [NONE]
    result = values[0]
    for value in values[1:] or values:
        result = args.first.call(m, Arguments([result, value]))
    return result


@registers(FUNCTIONS, "operator.add")
def _add(m: Machine, args: Arguments) -> Value:
    return operators.binary(m, ast.Add(), args.first, args.get(1) or NONE)


@registers(FUNCTIONS, "copy.deepcopy")
def _deep_copy(m: Machine, args: Arguments) -> Value:
    return map_structure(args.first, lambda leaf: leaf.deep_copy(m) or _copy(m, Arguments([leaf])))


@registers(FUNCTIONS, "copy.copy")
def _copy(m: Machine, args: Arguments) -> Value:
    """A copied tensor keeps its place on the tape. A copied model is another model, of unknown make."""
    return map_structure(args.first, lambda leaf: leaf if is_none(leaf) else m.unknown(leaf))
