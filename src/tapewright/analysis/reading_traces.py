"""What the source alone shows to be frozen into a compiled step."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tapewright.graph import GradientCall, Op, upstream
from tapewright.graph.facts.traces import FrozenDraw, FrozenValue
from tapewright.source import changes, repetition
from tapewright.source.mentions import calls_named, imported_modules
from tapewright.source.places import Function, Place, callee_name, last_name
from tapewright.source.traced import GENERATORS, NO_DRAWS, RUNS_ONCE, TracedCall, key_name, path_of

_RUNS_PYTHON = ("numpy_function", "py_function", "py_func")
_CALLBACKS = ("on_epoch_", "on_batch_", "on_train_batch_")


class CompiledStep(NamedTuple):
    run_at: Place
    compiled_at: Place
    is_driven: bool = False
    """The call runs it many times, and may run callbacks in between."""


def frozen_in(step: CompiledStep, call: GradientCall) -> Iterator[FrozenDraw | FrozenValue]:
    made_in = repetition.loops_of(step.compiled_at)
    loops = [loop for loop in repetition.loops_of(step.run_at) if loop not in made_in]
    if not step.is_driven and (not loops or repetition.is_given_a_counter(step.run_at)):
        return
    for place, traced, called_at in _functions(step, call):
        kept = {statement for _, statement in traced.writes}
        is_seeded = any(callee_name(node) == "seed" for node in ast.walk(traced.function))
        for here in map(place.at, traced.shaping):
            if isinstance(here.node, ast.Call):
                if _draws(here) and not is_seeded and here.statement.node not in kept:
                    yield FrozenDraw(here, called_at)
            elif not called_at and (change := _change(here, traced, loops, step)):
                yield FrozenValue(here.code, here, change)


def _functions(step: CompiledStep, call: GradientCall) -> Iterator[tuple[Place, TracedCall, Place | None]]:
    """Each that the loss was computed in, and for one of plain Python, the traced line that leads to it."""
    lines: dict[Function, set[int]] = defaultdict(set)
    stacks: dict[Function, list[Place]] = {}
    has_operations: set[ast.AST] = set()
    behind = upstream([call.graph.target], lambda edge: edge.head.op is not Op.VARIABLE)
    for place, is_operation in {(node.place, node.is_operation) for node in behind}:
        stack = place.stack
        nodes = [each.node for each in stack]
        inside = stack[nodes.index(step.run_at.node) + 1 :] if step.run_at.node in nodes else []
        for depth, each in enumerate(inside):
            function = each.scope
            if isinstance(function, ast.Module) or getattr(function, "name", "") in RUNS_ONCE:
                break
            lines[function].add(each.node.lineno)
            stacks.setdefault(function, inside[: depth + 1])
            has_operations.update([function] * is_operation)
            if callee_name(each.node) in _RUNS_PYTHON:
                break
    for function in sorted(stacks, key=lambda each: each.lineno):
        decorators = {last_name(getattr(d, "func", d)) for d in getattr(function, "decorator_list", ())}
        *callers, place = stacks[function]
        traced = [each for each in callers if each.scope in has_operations] * (function not in has_operations)
        if not decorators & {*_RUNS_PYTHON, "cache", "lru_cache", "cached_property"}:
            yield place, TracedCall(function, lines[function]), traced[-1] if traced else None


def _draws(call: Place) -> bool:
    assert isinstance(call.node, ast.Call)
    callee = call.node.func
    if not isinstance(callee, ast.Attribute) or callee.attr in NO_DRAWS:
        return False
    if callee.attr in GENERATORS:
        return not (call.node.args or call.node.keywords)
    owner = ast.unparse(callee.value)
    if owner in ("np.random", "numpy.random"):
        return True
    stores = changes.stores(call.document, last_name(callee.value)) if path_of(callee.value) else []
    if owner == "random" and not stores:
        return "random" in imported_modules(call.document)
    values = [getattr(store.parent, "value", store.node) for store in stores if store.scope is not call.scope]
    return 0 < len(stores) == sum(callee_name(value) in GENERATORS for value in values)


def _change(read: Place, traced: TracedCall, loops: list[ast.AST], step: CompiledStep) -> Place | None:
    """The statement that changes this number between the runs of the step."""
    node, document = read.node, read.document
    assert isinstance(node, ast.expr)
    is_field = isinstance(node, ast.Attribute)
    if isinstance(node, ast.Subscript) or (isinstance(node, ast.Name) and node.id in traced.own_names):
        return None
    stores = changes.stores(document, key_name(node))
    first = next((each for each in stores if _is_number(getattr(each.parent, "value", None))), None)
    change = first and changes.the_change([document], key_name(node), is_field=is_field)
    if first is None or change is None or change.scope is traced.function or change.node is first.parent:
        return None
    target = next(each for each in stores if each.statement.node is change.node)
    if not _is_the_same(read, target, first):
        return None
    if _is_number(getattr(change.node, "value", None)) and not isinstance(change.node, ast.AugAssign):
        return None
    name = getattr(change.scope, "name", "")
    if name.startswith(_CALLBACKS):
        owner = getattr(document.parents[change.scope], "name", "")
        is_given = (
            step.is_driven
            and changes.has_keyword(step.run_at, "callbacks")
            and calls_named(document, [owner])
        )
        return change if is_given else None
    callers = [Place(document, each) for each in calls_named(document, [name])] if name else []
    around = {loop for each in (change, *callers) for loop in changes.loops_around(each)}
    return change if around.intersection(loops) else None


def _is_number(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _is_the_same(read: Place, target: Place, first: Place) -> bool:
    """Whether all three mean one variable, or one field of the objects of one class."""
    if isinstance(read.node, ast.Name):
        around = [each for each in _ancestors(read) if isinstance(each, Function | ast.Module)]
        stores = changes.stores(read.document, read.node.id)
        holders = {each.scope for each in stores if isinstance(each.node, ast.Name)}
        holders |= {each for each in around if any(a.arg == read.node.id for a in _parameters(each))}
        holder = next((each for each in around if each in holders), None)
        return holder is first.scope and (
            target.scope is holder or changes.declares(target.scope, read.node.id)
        )
    return _class_of(read) is not None and _class_of(read) is _class_of(target) is _class_of(first)


def _parameters(scope: ast.AST) -> list[ast.arg]:
    return [*scope.args.args, *scope.args.kwonlyargs] if isinstance(scope, Function) else []


def _ancestors(place: Place) -> Iterator[ast.AST]:
    node: ast.AST = place.node
    while node in place.document.parents:
        yield (node := place.document.parents[node])


def _class_of(field: Place) -> ast.AST | None:
    node, document = field.node, field.document
    if not isinstance(node, ast.Attribute) or ast.unparse(node.value) == "self":
        return next((each for each in _ancestors(field) if isinstance(each, ast.ClassDef)), None)
    made = {
        callee_name(getattr(s.parent, "value", s.node))
        for s in changes.stores(document, last_name(node.value))
    }
    return next((c for c in document.tree.body if isinstance(c, ast.ClassDef) and made == {c.name}), None)
