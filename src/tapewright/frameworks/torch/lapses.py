"""Which line to blame when `zero_grad` is out of turn, and what to advise. `run` and `check` share this."""

from __future__ import annotations

import ast
from dataclasses import replace

from tapewright.graph.facts.gradients import Lapse, OutOfTurn
from tapewright.source import definitions
from tapewright.source.changes import has_keyword
from tapewright.source.mentions import nodes_near
from tapewright.source.places import NOWHERE, Place, callee_name
from tapewright.source.repetition import loops_of
from tapewright.source.statements import is_written_before, uncalled

_BEFORE_BACKWARD = "call this optimizer's `zero_grad()` once for each `step()`, before the first `backward()`"
_ADVICE = {
    Lapse.LEAK: "call this optimizer's `zero_grad()` just before its own `backward()`",
    Lapse.OVERLAP: "finish one optimizer's step before the other's `backward()`, or give this call `inputs=`",
    Lapse.BEFORE_STEP: "move `zero_grad()` before `backward()`, or after `step()`",
    Lapse.EARLY_STEP: "move `step()` after `backward()`",
    Lapse.OUTER_STEP: "move `step()` into the loop, or to accumulate, move `zero_grad()` out of it",
    Lapse.DROPPED: "call `zero_grad()` once for each `step()`: straight after it, or before the first pass",
}
_BY_HAND = "set each `.grad` to None once it has been applied"


def out_of_turn(lapse: Lapse, place: Place, step: Place | None, *, is_by_hand: bool = False) -> OutOfTurn:
    advice = _BY_HAND if is_by_hand else _ADVICE.get(lapse, _BEFORE_BACKWARD)
    return OutOfTurn(lapse, place, advice, step)


def never_cleared(backward: Place, step: Place | None, *, accumulates: bool, is_by_hand: bool) -> OutOfTurn:
    """Where several passes share a step, the clearing belongs beside the step."""
    if named := uncalled(backward, "zero_grad"):
        return out_of_turn(Lapse.UNCALLED, named, step)
    place = step if step and step is not NOWHERE and (accumulates or backward is NOWHERE) else backward
    return out_of_turn(Lapse.MISSING, place, step, is_by_hand=is_by_hand)


def cleared_before_step(cleared: Place, backward: Place, step: Place) -> OutOfTurn:
    if is_written_before(cleared, step) and is_written_before(step, backward):
        return out_of_turn(Lapse.EARLY_STEP, step, step)
    return out_of_turn(Lapse.BEFORE_STEP, cleared, step)


def dropped(cleared: Place, backward: Place, step: Place) -> OutOfTurn:
    """A loss that is divided shows that its gradients were meant to add up."""
    is_outside = not set(loops_of(cleared)).issubset(loops_of(step))
    if is_outside and not is_averaged(backward) and step is not NOWHERE:
        return out_of_turn(Lapse.OUTER_STEP, step, step)
    return out_of_turn(Lapse.DROPPED, cleared, step)


def leak(cleared: Place, other: Place, step: Place | None) -> OutOfTurn:
    """A side loss may be meant to shape a shared trunk."""
    return replace(out_of_turn(Lapse.LEAK, cleared, step), other_call=other, may_be_meant=True)


def overlap(other: Place, step: Place | None) -> OutOfTurn | None:
    """None if that call says which weights it is for, or a library makes it."""
    if callee_name(other.node) != "backward" or has_keyword(other, "inputs"):
        return None
    return replace(out_of_turn(Lapse.OVERLAP, other, step), may_be_meant=True)


def has_hooks(backward: Place) -> bool:
    """They get at a gradient without `.grad`."""
    documents = {place.document for place in backward.stack}
    return any(
        isinstance(node, ast.Attribute) and node.attr.startswith("register_") and node.attr.endswith("hook")
        for document in documents
        for node in nodes_near(document, r"register_\w*hook")
    )


def is_averaged(backward: Place) -> bool:
    """Whether its loss is divided by something, as each part of an accumulation is."""
    callee = getattr(backward.node, "func", None)
    values: list[ast.AST] = [*getattr(backward.node, "args", ()), *filter(None, [callee])]
    names = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
    values += [each.value for name in names for each in definitions.reaching(backward, name)[0]]
    return any(isinstance(node, ast.Div) for value in values for node in ast.walk(value))
