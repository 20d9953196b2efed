"""Bring operations into the forms that the rules about shapes know, as `recording/forms.py` does."""

from __future__ import annotations

from tapewright.frameworks.torch.kinds import KINDS, LOSSES, implicit_softmax_axis
from tapewright.frameworks.torch.library import operations
from tapewright.graph import Op, Shape
from tapewright.interpret import shapes
from tapewright.interpret.core import Arguments, Const, Data, Machine, Value
from tapewright.interpret.values import constant, is_none

_SOFTMAXES = (Op.SOFTMAX, Op.LOG_SOFTMAX)
_BY_CLASS = ("cross_entropy", "nll_loss")


def _reform(m: Machine, result: Data) -> None:
    name, args = result.called or ("", Arguments())
    if name in LOSSES and result.op is KINDS[name]:
        _loss(m, result, name, args)
    elif result.op in _SOFTMAXES and result.shape and not args.spread and is_none(args.get(1, "dim", "axis")):
        result.axes = (implicit_softmax_axis(len(result.shape)),)


def _loss(m: Machine, result: Data, name: str, args: Arguments) -> None:
    """One that reduces is an error for each element, and then their mean or their sum."""
    given, truth = args.get(0, "input"), args.get(1, "target")
    if isinstance(given, Data):  # it may have been named after its target
        result.inputs = tuple(sorted(result.inputs, key=lambda each: each is not given))
    if name in _BY_CLASS:
        _note_batch(given, truth)
        shape = shapes.of(given)
        each = (*shape[:1], *shape[2:]) if shape and shape[1:] else None
    else:
        each = shapes.broadcast([_beside(given, shapes.of(truth)), shapes.of(truth)])
    if result.shape != ():
        result.shape = each if constant(args.get(None, "reduction")) == "none" else None
    elif not (result.cut or result.doubt or result.wild):
        errors = m.operation([each for each in result.inputs if isinstance(each, Data)], result.op)
        errors.shape, errors.function = each, result.function
        errors.serial, result.serial = result.serial, errors.serial  # an input is numbered before its use
        result.op, result.inputs = Op.SUM, (errors,)
        result.function = "sum" if constant(args.get(None, "reduction")) == "sum" else "mean"


def _note_batch(scores: Value | None, labels: Value | None) -> None:
    """What goes straight into such a loss is a batch, unless its label is one number."""
    if isinstance(scores, Data) and scores.op in _SOFTMAXES and scores.shape is None:
        is_batch = isinstance(scores.units, int) and shapes.of(labels) != ()
        for each in (scores, *scores.inputs[:1]) if is_batch else ():
            each.shape = each.shape or (None, shapes.size(Const(scores.units)))


def _beside(prediction: Value | None, targets: Shape) -> Shape:
    """A layer's one output, beside several targets, has a row for each."""
    is_column = isinstance(prediction, Data) and prediction.units == 1
    if shapes.of(prediction) is None and is_column and targets and len(targets) == 1 and targets[0]:
        return (targets[0], 1)
    return shapes.of(prediction)


operations.WATCHERS.append(_reform)
