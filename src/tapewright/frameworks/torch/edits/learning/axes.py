"""Make each example meet only its own target, and keep to its own axis."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import arguments, shapes, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal
from tapewright.frameworks.torch.edits import losses, spelling

_SOFTMAXES = ("softmax", "log_softmax", "Softmax", "LogSoftmax")
_REDUCTIONS = ("sum", "mean", "amax", "max", "logsumexp", "norm")
_SUMMARY = "work along each example's own axis"


def match_shapes(fault: Fault) -> Iterator[Proposal]:
    return shapes.matched(fault, f"{spelling.torch_name(fault.file)}.reshape({{}}, {{}}.shape)")


def work_along_last_axis(fault: Fault) -> Iterator[Proposal]:
    file, call = losses.maker_of(fault, fault.file, fault.node)
    ranks = {len(shape) for shape in shapes.named_in(fault.finding.label) if shape[-1] != "1"}
    if spelling.is_call_of(call, file, *_SOFTMAXES):
        # Beyond two axes, the classes may be channels. Attention scores have a last axis of one.
        for dim in {frozenset({2}): ["-1"], frozenset(): ["1"]}.get(frozenset(ranks), ["-1", "1"]):
            edits = arguments.given(file, call, "dim", dim, spelling.dim_position(file, call))
            yield fault.proposal(_SUMMARY, edits, Change.FORWARD)
    elif (
        spelling.is_call_of(call, file, *_REDUCTIONS)
        and ranks == {2}
        and (value := spelling.operand(file, call))
    ):
        name = syntax.last_name(call.func)
        if len(call.args) > spelling.dim_position(file, call) + (name != "norm") or (
            name == "max" and spelling.dim_of(file, call)
        ):
            return
        start = f"{spelling.renamed(file, call, 'amax' if name == 'max' else name)}("
        start += f"{file.code(value)}, " * spelling.dim_position(file, call)
        if any(each.arg not in ("dim", "axis", "keepdim") for each in call.keywords):
            return
        # A total that goes back into the rows which it came from needs its axis.
        keeps = len(syntax.reads(fault.statement, ast.unparse(value))) > 1
        for is_fallback in (False, True):
            code = f"{start}dim=-1{', keepdim=True' * (keeps != is_fallback)})"
            yield fault.proposal(_SUMMARY, file.replace(call, code), Change.FORWARD, is_fallback=is_fallback)


def weight_before_reducing(fault: Fault) -> Iterator[Proposal]:
    file, call, summary = fault.file, fault.node, "keep one loss for each example until it is weighted"
    for loss in losses.losses_in(fault, file, call):
        uses = [
            use for each in fault.project for use in syntax.mentions(each, syntax.last_name(loss.call.func))
        ]
        if loss.call is call and (loss.maker[1] is call or len(uses) == 1):
            yield fault.proposal(summary, arguments.given(*loss.maker, "reduction", '"none"'), Change.LOSS)
    is_of_a_vector = [len(shape) for shape in shapes.named_in(fault.finding.label)] == [1]
    if (
        is_of_a_vector
        and spelling.is_call_of(call, file, "mean", "sum")
        and (value := spelling.operand(file, call))
    ):
        yield fault.proposal(summary, syntax.unwrapped(file, call, value), Change.LOSS)
