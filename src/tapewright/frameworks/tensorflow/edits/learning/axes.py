"""Make each example meet only its own target, and keep to its own axis."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import arguments, following, kinds, shapes, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

_REDUCTION = re.compile(r"(reduce_)?(sum|mean|a?max|logsumexp)")


def match_shapes(fault: Fault) -> Iterator[Proposal]:
    tf = tapes.tensorflow_name(fault.file)
    return shapes.matched(fault, f"{tf}.reshape({{}}, {tf}.shape({{}}))")


def work_along_last_axis(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if not isinstance(call, ast.Call) or "axis=-1" not in fault.finding.help:
        return
    call = call.func if isinstance(call.func, ast.Call) else call  # a layer that is made on the spot
    name, callee = syntax.last_name(call.func), kinds.callee(file, call)
    position = 0 if callee.startswith(".") or name == "Softmax" else 1
    is_softmax = name.lower().endswith("softmax") and syntax.argument(call, position, "axis")
    if not is_softmax and not (_REDUCTION.fullmatch(name) and "." in callee):
        return
    keeps = "keepdims" in fault.finding.help and not arguments.keyword(call, "keepdims")
    # Scores for attention have a last axis of one, and their own axis before that.
    is_score = is_softmax and any(shape[2:] == ["1"] for shape in shapes.named_in(fault.finding.label))
    code = "1" if is_score else "-1, keepdims=True" if keeps else "-1"
    yield fault.proposal(
        "work along each example's own axis",
        arguments.given(file, call, "axis", code, position),
        Change.FORWARD,
    )


def weight_before_reducing(fault: Fault) -> Iterator[Proposal]:
    file, call, summary = fault.file, fault.node, "keep one loss for each example until it is weighted"
    if not isinstance(call, ast.Call) or not fault.says("before it is weighted"):
        return
    if _REDUCTION.fullmatch(syntax.last_name(call.func)) and len(call.args) == 1 and not call.keywords:
        if [len(shape) for shape in shapes.named_in(fault.finding.label)] == [1]:
            yield fault.proposal(summary, syntax.unwrapped(file, call, call.args[0]), Change.LOSS)
        else:
            yield fault.proposal(summary, arguments.given(file, call, "axis", "-1"), Change.LOSS)
        return
    other, maker = following.origin(fault.project, file, call.func)
    is_loss = isinstance(maker, ast.Call) and ".losses." in syntax.qualified(other, maker.func)
    uses = [use for each in fault.project for use in syntax.mentions(each, syntax.last_name(call.func))]
    if isinstance(maker, ast.Call) and is_loss and len(uses) <= 1:
        yield fault.proposal(summary, arguments.given(other, maker, "reduction", '"none"'), Change.LOSS)
