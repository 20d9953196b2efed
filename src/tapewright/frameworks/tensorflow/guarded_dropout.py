"""Dropout behind `if training:`. When it is off it does not run at all, so only the source shows it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from tapewright.analysis.mode_settings import How, setting_of
from tapewright.frameworks.tensorflow.layer_advice import DRIVERS, MODE
from tapewright.graph import GradientCall, Node
from tapewright.graph.facts.layers import Effect, ModalLayer, Pass, Purpose
from tapewright.source import definitions
from tapewright.source.document import Document
from tapewright.source.places import Place, callee_name, last_name


def guarded_dropout(call: GradientCall) -> Iterator[ModalLayer]:
    by_place: dict[Place, list[Node]] = {}
    for node in call.graph.nodes if call.update else ():
        if node.place.caller and node.is_operation:
            by_place.setdefault(node.place, []).append(node)
    inside: dict[Place, dict[Place, list[Node]]] = {}
    for place, nodes in by_place.items():
        for frame in place.stack[1:]:
            if frame.caller and (dropout := _guarded(frame.document).get(frame.scope)):
                inside.setdefault(dropout, {}).setdefault(frame.caller, []).extend(nodes)
    for dropout, runs in inside.items():
        used = {edge.tail for nodes in runs.values() for node in nodes for edge in node.inputs}
        if trained := [source for source in call.sources if call.graph.sources[source] in used]:
            passes = [_pass(caller, nodes) for caller, nodes in runs.items()]
            yield ModalLayer(Effect.DROPOUT, dropout, trained, passes, False, False, MODE)


def _pass(caller: Place, nodes: list[Node]) -> Pass:
    stack = caller.stack
    outer = [place.caller for place in stack if getattr(place.scope, "name", None) == "call"]
    calls = [None if not p or DRIVERS.fullmatch(callee_name(p.node) or "") else p for p in (*outer, caller)]
    run = Pass(calls[0] or caller, False, Purpose.GRADIENT, calls, True, nodes)
    setting = setting_of(run, MODE)
    return run if setting and setting.how is How.LEFT_OUT else replace(run, is_on=None)


@lru_cache(maxsize=32)
def _guarded(document: Document) -> dict[ast.AST, Place]:
    """For each `call` whose mode is off unless it is given: the dropout that it then skips."""
    found: dict[ast.AST, Place] = {}
    for branch in document.parents if f"if {MODE}" in document.text else ():
        if isinstance(branch, ast.If | ast.IfExp) and getattr(branch.test, "id", None) == MODE:
            place = Place(document, branch)
            body: list[ast.AST] = [*branch.body] if isinstance(branch, ast.If) else [branch.body]
            calls = (place.at(node) for node in definitions.walk_scope(body) if isinstance(node, ast.Call))
            if _is_off_by_default(place.scope) and (dropout := next(filter(_is_dropout, calls), None)):
                found[place.scope] = dropout
    return found


def _is_off_by_default(scope: ast.AST) -> bool:
    if (
        not isinstance(scope, ast.FunctionDef)
        or scope.name != "call"
        or definitions.of_name(MODE, scope.body)
    ):
        return False
    pairs = zip(reversed(scope.args.args), reversed(scope.args.defaults), strict=False)
    return any(each.arg == MODE and isinstance(d, ast.Constant) and not d.value for each, d in pairs)


def _is_dropout(call: Place) -> bool:
    match call.node:
        case ast.Call(ast.Attribute(ast.Name("self"), name)):
            made = definitions.of_attribute(name, call.document)
            return bool(made) and all("Dropout" in (callee_name(_part(each)) or "") for each in made)
        case ast.Call(ast.Attribute(module, "dropout")):
            return last_name(module) in ("nn", "random")
    return False


def _part(made: definitions.Definition) -> ast.AST:
    match made.value, made.out_of:
        case ast.Tuple(items), (int(index),) if index < len(items):
            return items[index]
    return made.value
